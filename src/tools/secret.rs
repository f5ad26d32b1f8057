//! Granted secrets: a program holds a placeholder, which is filled in as a call leaves, if a grant lets it go there.

use super::{
    Toolbox,
    masks::{self, Audience, SHORTEST_GRANTED, Source},
};
use crate::{
    domain::{
        Code, Error, FileRemedy, Result,
        grant::{Grant, GrantKind},
    },
    os,
};

impl Toolbox {
    /// Blocks unless the variable is granted as a secret, to some host, and is set.
    pub fn require_secret(&self, name: &str) -> Result<()> {
        if !self.grants.secret_names().any(|granted| granted == name) {
            return Err(Error::needs(Grant::of(GrantKind::Secret, name), &format!("use the secret {name}")));
        }
        let refuse = |problem: String, remedy| Err(Error::new(Code::InvalidConfig, problem).remedy(remedy));
        match os::env(name) {
            None => refuse(
                format!("the secret {name} is granted, but that variable is not set"),
                FileRemedy::SetVariable(name.into()),
            ),
            Some(value) if value.len() < SHORTEST_GRANTED => refuse(
                format!(
                    "the secret {name} has under {SHORTEST_GRANTED} characters, too few to keep it out of the journal"
                ),
                FileRemedy::LengthenSecret,
            ),
            Some(_) => Ok(()),
        }
    }

    /// Blocks unless each secret in a record's text may go to `host`, or without one, anywhere.
    pub(super) fn require_secrets(&self, record: &str, host: Option<&str>) -> Result<()> {
        for name in masks::placeholders_in(record) {
            self.require_secret(name)?;
            let scope = host.map_or_else(|| name.to_owned(), |host| format!("{name}@{host}"));
            self.require(
                Grant::of(GrantKind::Secret, scope),
                &format!("send the secret {name} to {}", host.unwrap_or("a command or a tool")),
            )?;
        }
        Ok(())
    }

    /// Text that a script sends by itself, with its placeholders filled in and its tokens renewed.
    pub fn as_sent(&self, text: &str, host: Option<&str>, audience: Audience) -> Result<String> {
        let mut text = self.masks.hidden(text, Source::Traffic);
        self.require_secrets(&text, host)?;
        self.masks.reveal(&mut text, audience).map(|()| text)
    }
}
