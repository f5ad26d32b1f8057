//! Which of a program's functions call the host, as far as their names tell.

use std::collections::HashSet;

use ruff_python_ast::{Expr, helpers::any_over_expr};

use super::names::{Names, last_word};
use crate::program::host;

/// The calls that wait for the outside world.
pub const BLOCKING: [&str; 7] = ["tool_call", "sq.child", "sq.run", "sq.http", "sq.ask", "sq.call", "sq.approve"];
/// Python's own functions and methods that the host answers.
const OF_THE_SYSTEM: [&str; 18] = [
    "open",
    "read_text",
    "read_bytes",
    "write_text",
    "write_bytes",
    "write",
    "exists",
    "is_file",
    "is_dir",
    "stat",
    "resolve",
    "listdir",
    "getsize",
    "now",
    "today",
    "sleep",
    "getenv",
    "uuid4",
];

pub struct Effects<'a> {
    /// The functions that call `sq` themselves.
    pub helpers: HashSet<&'a str>,
    /// Those that reach the host by any route.
    callers: HashSet<&'a str>,
}

pub fn is_of_sq(path: &str) -> bool {
    path.starts_with("sq.") && !matches!(path, "sq.secret" | "sq.progress" | "sq.map")
}

impl<'a> Effects<'a> {
    pub fn of(all_names: &'a [Names]) -> Self {
        let calls = || {
            all_names
                .iter()
                .flat_map(|names| names.calls_by_function().map(move |(function, callee)| (names, function, callee)))
        };
        let helpers = calls().filter(|(names, _, callee)| names.path_of(callee).is_some_and(|path| is_of_sq(&path)));
        let mut effects = Self { helpers: helpers.map(|(_, function, _)| function).collect(), callers: HashSet::new() };
        loop {
            let is_new = |(names, function, callee): &(&Names, &str, &Expr)| {
                !effects.callers.contains(function) && effects.reaches_host(names, callee)
            };
            let more: Vec<_> = calls().filter(is_new).map(|(_, function, _)| function).collect();
            if more.is_empty() {
                return effects;
            }
            effects.callers.extend(more);
        }
    }

    fn reaches_host(&self, names: &Names, callee: &Expr) -> bool {
        names
            .path_of(callee)
            .is_some_and(|path| path.starts_with("sq.") || path == "time.time" || host::signature(&path).is_some())
            || last_word(callee).is_some_and(|word| self.callers.contains(word) || OF_THE_SYSTEM.contains(&word))
    }

    /// Whether to evaluate it, or with `is_called` also to call what it gives, may call the host or await.
    pub fn may_call_out(&self, names: &Names, expression: &Expr, is_called: bool) -> bool {
        let calls_out = |part: &Expr| {
            part.is_await_expr() || part.as_call_expr().is_some_and(|call| self.reaches_host(names, &call.func))
        };
        (is_called && self.reaches_host(names, expression)) || any_over_expr(expression, &calls_out)
    }
}
