//! Tokens, and the passes that stand for them. Each look-up reads the token's row, so a removal holds at once.

use super::Store;
use crate::{
    domain::{
        Code, Error, Result,
        access::{Bearer, Pass, Rank},
        text::{sha256, to_json},
    },
    os,
};

const ADDRESS: &str = "address";

impl Store {
    /// Gives the token, which cannot be had again.
    pub fn add_token(&self, name: &str, role: Rank, is_from_link: bool) -> Result<String> {
        let token = format!("sq_{}", os::random_hex(32));
        let added = self.write(|db| {
            let bearer = Bearer { name: name.into(), role, created_at: db.now()?, is_from_link };
            let sql = "INSERT INTO tokens VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING RETURNING 1";
            db.first(sql, params![sha256(&token), name, to_json(&bearer)])
        })?;
        added.map(|_| token).ok_or_else(|| {
            Error::new(Code::InvalidInput, format!("there is a token `{name}` already"))
                .hint("Choose another name, or remove that one. See them: sq token list")
        })
    }

    pub fn remove_token(&self, name: &str) -> Result<()> {
        let removed = self.write(|db| db.first("DELETE FROM tokens WHERE name = ?1 RETURNING 1", params![name]))?;
        removed.map(drop).ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no token `{name}`")).hint("See them: sq token list")
        })
    }

    pub fn bearers(&self) -> Result<Vec<Bearer>> {
        self.read(|db| db.states("SELECT state FROM tokens ORDER BY name", &[]))
    }

    pub fn bearer_of_token(&self, token: &str) -> Result<Option<Bearer>> {
        Ok(self.read(|db| db.states("SELECT state FROM tokens WHERE digest = ?1", params![sha256(token)]))?.pop())
    }

    pub fn bearer_of_pass(&self, kind: Pass, pass: &str) -> Result<Option<Bearer>> {
        self.read(|db| {
            let clock = db.dialect().clock;
            let sql = format!(
                "SELECT state FROM passes JOIN tokens ON tokens.digest = token \
                 WHERE passes.digest = ?1 AND kind = ?2 AND expires_at > {clock}"
            );
            Ok(db.states(&sql, params![sha256(pass), kind.name()])?.pop())
        })
    }

    pub fn issue_pass(&self, kind: Pass, bearer: &str) -> Result<String> {
        let pass = os::random_hex(32);
        self.write(|db| {
            let now = db.now()?;
            db.execute("DELETE FROM passes WHERE expires_at <= ?1", params![now])?;
            let sql = "INSERT INTO passes SELECT ?1, ?2, digest, ?3 FROM tokens WHERE name = ?4";
            db.execute(sql, params![sha256(&pass), kind.name(), now + kind.lifetime_seconds(), bearer])
        })?;
        Ok(pass)
    }

    /// False if another has been quicker.
    pub fn end_pass(&self, pass: &str) -> Result<bool> {
        let sql = "DELETE FROM passes WHERE digest = ?1 RETURNING 1";
        Ok(self.write(|db| db.first(sql, params![sha256(pass)]))?.is_some())
    }

    pub fn has_session(&self, bearer: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM passes JOIN tokens ON tokens.digest = token WHERE name = ?1 AND kind = ?2 AND expires_at > ?3";
        let now = self.now()?;
        Ok(self.read(|db| db.first(sql, params![bearer, Pass::Session.name(), now]))?.is_some())
    }

    /// Where people reach the console, for the links in notices.
    pub fn console_address(&self) -> Result<Option<String>> {
        Ok(self.read(|db| db.texts("SELECT state FROM settings WHERE name = ?1", params![ADDRESS]))?.pop())
    }

    pub fn set_console_address(&self, url: &str) -> Result<()> {
        let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET state = excluded.state";
        self.write(|db| db.execute(sql, params![ADDRESS, url]))
    }
}
