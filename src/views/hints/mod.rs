//! Remedies as words, and as commands that work when they are pasted.

mod engines;
mod files;
mod mcp;
mod models;
mod orders;
mod runs;
mod stores;
mod worktrees;

use super::FailureView;
use crate::{
    domain::{Error, OrderId, Remedy, text::shell_word},
    store::Location,
};

#[derive(Clone)]
pub struct Hints {
    /// As the commands in a hint must name it, if they must.
    store: Option<String>,
    /// False in a temporary run, of which a hint must not say that nothing is lost.
    pub keeps_record: bool,
}

impl Hints {
    /// `store` is as it was given with `--store`.
    pub fn new(store: Option<&str>) -> Self {
        let shown = |typed: &str| match Location::resolve(Some(typed)) {
            Ok(server @ Location::Postgres(_)) => server.to_string(),
            _ => typed.to_owned(),
        };
        Self { store: store.map(shown), keeps_record: true }
    }

    pub fn hint(&self, error: &Error) -> Option<String> {
        let lines: Vec<_> = error.remedies.iter().map(|remedy| words(remedy, self.keeps_record)).collect();
        (!lines.is_empty()).then(|| self.pasteable(&lines.join("\n")))
    }

    pub fn failure<'a>(&self, error: &'a Error) -> FailureView<'a> {
        FailureView::new(error, self.hint(error))
    }

    /// Makes the commands in a hint use the store that this command used.
    pub fn pasteable(&self, hint: &str) -> String {
        let Some(store) = &self.store else { return hint.to_owned() };
        let with_store =
            |hint: String, command: &str| hint.replace(command, &format!("{command}--store {} ", shell_word(store)));
        let commands = ["sq work ", "sq eval ", "sq schedule ", "sq token ", "sq webhook ", "sq rate "];
        commands.into_iter().fold(hint.to_owned(), with_store)
    }
}

pub fn fix_and_fork(order_id: &OrderId) -> String {
    format!("Fix the program, then go on without repeating its effects: sq work fork {order_id} --code FILE")
}

fn words(remedy: &Remedy, keeps_record: bool) -> String {
    match remedy {
        Remedy::Worded(words) => words.clone(),
        Remedy::Run(remedy) => runs::words(remedy, keeps_record),
        Remedy::Engine(remedy) => engines::words(remedy),
        Remedy::Order(remedy) => orders::words(remedy),
        Remedy::Worktree(remedy) => worktrees::words(remedy),
        Remedy::Store(remedy) => stores::words(remedy, keeps_record),
        Remedy::File(remedy) => files::words(remedy),
        Remedy::Mcp(remedy) => mcp::words(remedy),
        Remedy::Model(remedy) => models::words(remedy),
    }
}

fn reassurance(keeps_record: bool) -> &'static str {
    if keeps_record { "Nothing is lost. " } else { "" }
}
