//! Credentials that a script holds as they are. A record has a mark in their place, which is filled in on the way back.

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
    /// Each value with its mark, the longest first. `None` masks nothing, and takes no text for a mark.
    credentials: Option<Vec<(String, String)>>,
}

impl Masks {
    pub fn of_environment() -> Self {
        let mut credentials: Vec<_> =
            secrets::credential_values().map(|(name, value)| (value, format!("{MARK}{name}{END}"))).collect();
        credentials.sort_by_key(|(value, mark)| (std::cmp::Reverse(value.len()), mark.clone()));
        Self { credentials: Some(credentials) }
    }

    pub fn hide(&self, text: &mut String) {
        let Some(credentials) = &self.credentials else { return };
        if text.contains(MARK) {
            *text = text.replace(MARK, SPELLED);
        }
        for (value, mark) in credentials {
            if text.contains(value) {
                *text = text.replace(value, mark);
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
                Some((name, rest)) => revealed.extend([value_of(name)?.as_str(), rest]),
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
}

fn value_of(name: &str) -> Result<String> {
    os::env(name).ok_or_else(|| {
        let message = format!("the record of this run stands on the value of {name}, which is no longer set");
        Error::new(Code::InvalidConfig, message).remedy(Remedy::SetVariable(name.into()))
    })
}
