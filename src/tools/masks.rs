//! Credentials that a script holds as they are. A record has a mark in their place, which is filled in on the way back.

use std::sync::Mutex;

use serde_json::Value;

use super::secret::each_text;
use crate::{
    domain::{Code, Error, Remedy, Result},
    os::{self, secrets},
};

const MARK: &str = "{{sq-env:";
const END: &str = "}}";
/// What the mark's own spelling becomes where data has it, so that it is never filled in.
const SPELLED: &str = "{{sq-env:}}";

#[derive(Default)]
pub struct Masks {
    /// Names and values, the longest value first. `None` masks nothing, and takes no text for a mark.
    credentials: Option<Mutex<Vec<(String, String)>>>,
}

impl Masks {
    pub fn of_environment() -> Self {
        let masks = Self { credentials: Some(Mutex::default()) };
        masks.learn(secrets::credentials());
        masks
    }

    /// Takes in those variables that are credentials, as from a `.env` file.
    pub fn learn(&self, variables: impl Iterator<Item = (String, String)>) {
        let Some(mut known) = self.credentials.as_ref().map(os::lock) else { return };
        for (mut name, value) in variables.filter(|(name, value)| secrets::can_be_hidden(name, value)) {
            if known.iter().any(|(_, other)| *other == value) {
                continue;
            }
            // Two sources may give one name two values.
            while known.iter().any(|(other, _)| *other == name) {
                name.push('+');
            }
            secrets::register(&value);
            known.push((name, value));
        }
        known.sort_by_key(|(name, value)| (std::cmp::Reverse(value.len()), name.clone()));
    }

    pub fn hide(&self, text: &mut String) {
        let Some(credentials) = &self.credentials else { return };
        if text.contains(MARK) {
            *text = text.replace(MARK, SPELLED);
        }
        for (name, value) in os::lock(credentials).iter() {
            if text.contains(value) {
                *text = text.replace(value, &format!("{MARK}{name}{END}"));
            }
        }
    }

    pub fn hidden(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.hide(&mut text);
        text
    }

    pub fn hide_in(&self, value: &mut Value) {
        if self.credentials.is_some() {
            each_text(value, &mut |text| self.hide(text));
        }
    }

    pub fn reveal(&self, text: &mut String) -> Result<()> {
        if self.credentials.is_none() || !text.contains(MARK) {
            return Ok(());
        }
        let mut pieces = text.split(MARK);
        let mut revealed = pieces.next().unwrap_or("").to_owned();
        for piece in pieces {
            match piece.split_once(END) {
                Some(("", rest)) => revealed.extend([MARK, rest]),
                Some((name, rest)) => revealed.extend([self.value_of(name)?.as_str(), rest]),
                None => revealed.extend([MARK, piece]),
            }
        }
        *text = revealed;
        Ok(())
    }

    pub fn reveal_in(&self, value: &mut Value) -> Result<()> {
        let mut revealed = Ok(());
        if self.credentials.is_some() {
            each_text(value, &mut |text| revealed = self.reveal(text).and(revealed.clone()));
        }
        revealed
    }

    fn value_of(&self, name: &str) -> Result<String> {
        let known = self.credentials.as_ref().map(os::lock);
        let learned =
            known.and_then(|known| known.iter().find(|(other, _)| other == name).map(|(_, value)| value.clone()));
        learned.or_else(|| os::env(name)).ok_or_else(|| {
            let message = format!("the record of this run stands on the value of {name}, which is no longer set");
            Error::new(Code::InvalidConfig, message).remedy(Remedy::SetVariable(name.into()))
        })
    }
}
