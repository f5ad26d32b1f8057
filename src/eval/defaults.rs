//! All in which `sq eval run` and `sq harness eval` differ.

use super::variant_name;

#[derive(Clone)]
pub struct Defaults {
    pub command: Command,
    /// Otherwise the files are only checked.
    pub is_live: bool,
    /// Whether the cases are committed to a store that lasts.
    pub is_stored: bool,
    pub files: Files,
    /// Whether a request that got no reply is sent again.
    pub asks_again: bool,
    /// Otherwise a case with an error is left out of the score.
    pub counts_errors: bool,
    /// After so many refusals in a row, the key or the address is wrong, and the other cases would only say so again.
    pub most_refusals: usize,
    /// Whether it takes over the cases and answers of earlier evaluations that are the same.
    pub reuses_unchanged: bool,
    pub accepts_drift: bool,
    /// Whether a variant that does worse than the first has regressed, with no flag that asks for a gate.
    pub gates_variants: bool,
    pub allows_regressions: bool,
    /// `--runtime` and `--sandbox`, which only tell evaluations apart.
    pub labels: [String; 2],
}

/// It decides how a report is worded, and keeps the two commands' stored evaluations apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Eval,
    HarnessEval,
}

/// Where cases work.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    /// In the workspace, one after another.
    Shared,
    /// Each in a copy of it.
    Copied,
    /// Each that can change a file in a worktree, with its checks in the sandbox. No case changes the workspace.
    Worktrees,
}

impl Defaults {
    pub fn of_eval() -> Self {
        Self {
            command: Command::Eval,
            is_live: true,
            is_stored: true,
            files: Files::Worktrees,
            asks_again: true,
            counts_errors: false,
            most_refusals: 20,
            reuses_unchanged: true,
            accepts_drift: false,
            gates_variants: false,
            allows_regressions: false,
            labels: Default::default(),
        }
    }
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Eval => "sq eval",
            Self::HarnessEval => "sq harness eval",
        }
    }

    /// What its stored evaluations are marked with. The older command's have no mark.
    pub(super) fn mark(self) -> Option<&'static str> {
        (self == Self::Eval).then(|| self.name())
    }

    /// `has_namesake` says whether another variant has the same harness.
    pub fn variant_name(self, harness: &str, model: &str, has_namesake: bool) -> String {
        match self {
            Self::Eval => variant_name(harness, model),
            Self::HarnessEval if has_namesake => format!("{harness} {model}"),
            Self::HarnessEval => harness.to_owned(),
        }
    }
}
