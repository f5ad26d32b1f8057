//! The secrets that one attempt at a run knows of.

use std::{cell::Cell, collections::HashMap};

use super::marks::{self, FIRST_PARTIAL, GARBLED, IN_BASE64, IN_FORM, Kind, Mark};
use crate::os::{finder::Finder, keyring, secrets};

#[derive(Default)]
pub struct Known {
    pub secrets: Vec<Secret>,
    pub finder: Finder<Find>,
    by_id: HashMap<String, usize>,
}

pub struct Secret {
    pub id: String,
    pub variable: Option<String>,
    pub is_granted: bool,
    pub reach: Reach,
    /// Of the value that the program has.
    pub spellings: Vec<String>,
    /// Of the value that a new login gave.
    pub renewed: Option<Vec<String>>,
    /// The keyring lacks it, so the program has a stand-in.
    pub is_lost: bool,
    is_kept: Cell<bool>,
}

/// Where a secret is looked for.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    /// It could be ordinary text, and is hidden only where its place gives it away, as in a URL.
    InPlace,
    /// The same, and the record of a reply hides it too, which the program does not notice.
    Word,
    /// Anywhere but in a call's arguments, which must not depend on when it was learned.
    Replies,
    Everywhere,
}

/// Secrets and spellings are named by their places.
pub enum Find {
    /// Data that begins as a mark does.
    Lookalike,
    Placeholder {
        secret: usize,
        spelling: usize,
    },
    Value {
        secret: usize,
        spelling: usize,
    },
}

impl Reach {
    pub fn widest_for(value: &str) -> Self {
        if secrets::is_plain_word(value) { Self::Word } else { Self::Everywhere }
    }
}

impl Secret {
    pub fn keep(&self, must_last: bool) {
        if !self.is_lost && !self.is_kept.replace(true) {
            keyring::keep(&self.spellings[0], must_last);
        }
    }

    pub fn mark(&self, kind: Kind, spelling: usize) -> Mark<'_> {
        let name = match &self.variable {
            Some(variable) if kind != Kind::Kept => variable,
            _ => &self.id,
        };
        Mark { kind, name, spelling }
    }
}

impl Known {
    pub fn variable(&self, name: &str) -> Option<&Secret> {
        self.secrets.iter().find(|secret| secret.variable.as_deref() == Some(name))
    }

    pub fn with_id(&mut self, id: &str) -> Option<&mut Secret> {
        self.by_id.get(id).map(|at| &mut self.secrets[*at])
    }

    pub fn learn(&mut self, value: &str, reach: Reach) -> &mut Secret {
        let id = keyring::id_of(value);
        let at = match self.by_id.get(&id) {
            Some(at) if !self.secrets[*at].is_lost => *at,
            _ => self.add(id, value, reach),
        };
        let secret = &mut self.secrets[at];
        if reach > secret.reach {
            secret.reach = reach;
        }
        secret
    }

    /// A token, and not a variable's value.
    pub fn learn_token(&mut self, value: &str) -> &mut Secret {
        self.learn(value, if secrets::is_plain_word(value) { Reach::InPlace } else { Reach::Replies })
    }

    pub fn learn_variable(&mut self, mut name: String, value: &str, is_granted: bool) {
        if !is_granted && self.by_id.contains_key(&keyring::id_of(value)) {
            return;
        }
        // Two sources may give one name two values.
        while self.variable(&name).is_some() {
            name.push('+');
        }
        let at = self.push(keyring::id_of(value), Reach::widest_for(value));
        self.spell(at, value);
        self.secrets[at].variable = Some(name);
        self.secrets[at].is_granted = is_granted;
        secrets::register(value);
    }

    /// From here on, this run's placeholders are told from data.
    pub fn expect_placeholders(&mut self, nonce: &str) {
        let mut finds = vec![(marks::START.to_owned(), Find::Lookalike)];
        for (at, secret) in self.secrets.iter().enumerate().filter(|(_, secret)| secret.is_granted) {
            let placeholder = |spelling| secret.mark(Kind::Placeholder, spelling).with_nonce(nonce);
            let find = |spelling| Find::Placeholder { secret: at, spelling };
            finds.extend((0..secret.spellings.len()).map(|spelling| (placeholder(spelling), find(spelling))));
            // What a program does to a placeholder is done to the secret, where that is possible.
            for (spelling, text) in marks::spellings(&placeholder(0)).into_iter().enumerate().skip(IN_FORM) {
                finds.push((text, find(if spelling <= IN_BASE64 { spelling } else { GARBLED })));
            }
        }
        self.finder.add(finds);
    }

    /// The secret with this id, from the keyring if need be.
    pub fn recall(&mut self, id: &str) -> &mut Secret {
        if let Some(at) = self.by_id.get(id) {
            return &mut self.secrets[*at];
        }
        if let Some(value) = keyring::fetch(id) {
            let secret = self.learn_token(&value);
            secret.is_kept.set(true);
            return secret;
        }
        // A replay that passes the stand-in on makes the same calls as before.
        let at = self.add(id.to_owned(), &format!("sq-lost-{id}"), Reach::Replies);
        self.secrets[at].is_lost = true;
        &mut self.secrets[at]
    }

    fn add(&mut self, id: String, value: &str, reach: Reach) -> usize {
        let at = self.by_id.get(&id).copied().unwrap_or_else(|| self.push(id, reach));
        self.spell(at, value);
        self.secrets[at].is_lost = false;
        at
    }

    fn push(&mut self, id: String, reach: Reach) -> usize {
        self.by_id.entry(id.clone()).or_insert(self.secrets.len());
        self.secrets.push(Secret {
            id,
            variable: None,
            is_granted: false,
            reach,
            spellings: Vec::new(),
            renewed: None,
            is_lost: false,
            is_kept: false.into(),
        });
        self.secrets.len() - 1
    }

    fn spell(&mut self, secret: usize, value: &str) {
        let spellings = marks::spellings(value);
        let is_new = |(at, text): &(usize, &String)| *at >= FIRST_PARTIAL || !spellings[..*at].contains(text);
        let finds = spellings.iter().enumerate().filter(is_new);
        self.finder.add(finds.map(|(spelling, text)| (text.clone(), Find::Value { secret, spelling })).collect());
        self.secrets[secret].spellings = spellings;
    }
}
