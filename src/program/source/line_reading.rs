//! Where a program may read a file a piece at a time.

use std::collections::HashSet;

use ruff_python_ast::{
    Expr, ExprContext, ModModule, Stmt,
    visitor::{self, Visitor},
};
use ruff_text_size::{Ranged, TextRange};

use super::names::last_word;

/// The first use of a file that is open for reading, other than to take all of it or to close it.
pub fn first(tree: &ModModule) -> Option<TextRange> {
    let mut search = Search::default();
    search.visit_body(&tree.body);
    search.found
}

#[derive(Default)]
struct Search<'a> {
    /// The names that now stand for such a file.
    files: HashSet<&'a str>,
    found: Option<TextRange>,
}

fn opens_for_reading(expression: &Expr) -> bool {
    let Some(call) = expression.as_call_expr().filter(|call| last_word(&call.func) == Some("open")) else {
        return false;
    };
    let mode = call.arguments.find_argument_value("mode", usize::from(call.func.is_name_expr()));
    mode.is_none_or(|mode| mode.as_string_literal_expr().is_some_and(|mode| mode.value.to_str().starts_with('r')))
}

impl<'a> Search<'a> {
    fn bind(&mut self, target: Option<&'a Expr>, value: &'a Expr) {
        match target.and_then(Expr::as_name_expr) {
            Some(name) if opens_for_reading(value) => {
                self.files.insert(&name.id);
            }
            Some(name) => {
                self.visit_expr(value);
                self.files.remove(name.id.as_str());
            }
            None => self.visit_expr(value),
        }
    }

    fn is_file(&self, expression: &Expr) -> bool {
        let is_its_name =
            |name: &ruff_python_ast::ExprName| name.ctx == ExprContext::Load && self.files.contains(name.id.as_str());
        opens_for_reading(expression) || expression.as_name_expr().is_some_and(is_its_name)
    }
}

impl<'a> Visitor<'a> for Search<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::With(block) => {
                block.items.iter().for_each(|item| self.bind(item.optional_vars.as_deref(), &item.context_expr));
                self.visit_body(&block.body);
            }
            Stmt::Assign(assignment) => self.bind(assignment.targets.first(), &assignment.value),
            // It is opened only to see whether it can be.
            Stmt::Expr(alone) if opens_for_reading(&alone.value) => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Call(call) = expression
            && let Expr::Attribute(method) = &*call.func
            && matches!(method.attr.as_str(), "read" | "readlines" | "close")
            && call.arguments.is_empty()
            && self.is_file(&method.value)
        {
            return;
        }
        if self.is_file(expression) {
            self.found.get_or_insert(expression.range());
        }
        visitor::walk_expr(self, expression);
    }
}
