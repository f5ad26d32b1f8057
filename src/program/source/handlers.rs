//! Which calls a program makes in `except` and `finally` blocks, where it undoes its own work.

use ruff_python_ast::{
    Stmt,
    statement_visitor::{StatementVisitor, walk_stmt},
};
use ruff_text_size::{Ranged, TextRange};

use super::{imports::uses_library, line_at, line_ends, parse, with_deep_stack};
use crate::domain::{call::Request, task::Program};

/// Whether a failed run's last effect may have undone the ones before it. Scripts written before there was a module `sq`
/// rely on a fork that goes on after any handler.
pub fn is_clean_up(program: &Program, last_effect: &Request) -> bool {
    uses_library(program) && is_in_handler(program, last_effect)
}

/// Whether the call stands in such a block, or the call of the function that it is in.
fn is_in_handler(program: &Program, request: &Request) -> bool {
    let own = (request.file.as_deref().unwrap_or(&program.file), request.line);
    let caller = request.caller.as_deref().and_then(|place| {
        let (file, line) = place.rsplit_once(':')?;
        Some((file, line.parse().ok()?))
    });
    [own].into_iter().chain(caller).any(|(file, line)| {
        let source = program
            .modules
            .values()
            .find(|module| module.file == file)
            .map_or(&program.source, |module| &module.source);
        with_deep_stack(source.len(), || has_handler_at(source, line)) == Some(true)
    })
}

fn has_handler_at(source: &str, line: u32) -> bool {
    let mut handlers = Handlers(Vec::new());
    parse(source).iter().for_each(|tree| handlers.visit_body(&tree.body));
    let ends = line_ends(source);
    handlers
        .0
        .iter()
        .any(|range| (line_at(&ends, range.start().into())..=line_at(&ends, range.end().into())).contains(&line))
}

struct Handlers(Vec<TextRange>);

impl StatementVisitor<'_> for Handlers {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Try(block) = statement {
            self.0.extend(block.handlers.iter().map(Ranged::range).chain(block.finalbody.iter().map(Ranged::range)));
        }
        walk_stmt(self, statement);
    }
}
