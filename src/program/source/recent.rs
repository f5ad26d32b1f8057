//! What was last worked out from a program's source. A worker's tasks mostly share a few programs.

use std::{collections::VecDeque, sync::Mutex};

use super::units;
use crate::{
    domain::{task::Program, text},
    os,
};

const MOST_KEPT: usize = 8;
const LARGEST_KEPT: usize = 1 << 20;

pub struct Recent<T>(Mutex<VecDeque<(String, T)>>);

impl<T: Clone> Recent<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// `work` may depend on nothing but the paths and the text of the program's files.
    pub fn get_or(&self, program: &Program, work: impl FnOnce() -> Option<T>) -> Option<T> {
        if program.code_bytes() > LARGEST_KEPT {
            return work();
        }
        let key = text::sha256(text::to_json(&(&program.path, Vec::from_iter(units(program)))));
        if let Some((_, known)) = os::lock(&self.0).iter().find(|(other, _)| *other == key) {
            return Some(known.clone());
        }
        let made = work()?;
        let mut kept = os::lock(&self.0);
        kept.push_front((key, made.clone()));
        kept.truncate(MOST_KEPT);
        Some(made)
    }
}
