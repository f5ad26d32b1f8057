//! Where it matters that Monty makes all of an iterator's items at once, and a new set or list for `|=` and its like.

use std::collections::HashSet;

use ruff_python_ast::{Expr, ExprCall, ExprGenerator, Operator, Stmt, StmtAugAssign};
use ruff_text_size::{Ranged, TextRange};

use super::names::last_word;

/// These take all of an iterable at once, so CPython makes each of its items too.
const CONSUMERS: [&str; 15] = [
    "list",
    "tuple",
    "set",
    "frozenset",
    "dict",
    "sum",
    "min",
    "max",
    "sorted",
    "join",
    "extend",
    "update",
    "writerows",
    "writelines",
    "Counter",
];

pub fn is_lazy(builtin: &str) -> bool {
    matches!(builtin, "map" | "filter" | "zip" | "enumerate" | "reversed")
}

/// What a generator expression evaluates only as its items are needed.
pub fn lazy_parts(generator: &ExprGenerator) -> impl Iterator<Item = &Expr> {
    let inner = generator.generators[1..].iter().map(|clause| &clause.iter);
    generator.generators.iter().flat_map(|clause| &clause.ifs).chain(inner).chain([&*generator.elt])
}

/// The expressions whose items are all taken as soon as they are made. A walk tells it of each node before its children.
#[derive(Default)]
pub struct Consumed(HashSet<TextRange>);

impl Consumed {
    pub fn is_taken_whole(&self, range: TextRange) -> bool {
        self.0.contains(&range)
    }

    pub fn note_call(&mut self, call: &ExprCall, source: &str) {
        let Some(first) = call.arguments.args.first() else { return };
        let word = last_word(&call.func).unwrap_or("");
        // As in `seen.extend(x for x in xs if x not in seen)`.
        let looks_at_receiver = matches!(word, "extend" | "update")
            && call
                .func
                .as_attribute_expr()
                .is_some_and(|method| source[first.range()].contains(&source[method.value.range()]));
        // The rewriter has these stop early.
        let is_search = matches!(word, "any" | "all" | "next") && call.func.is_name_expr() && first.is_generator_expr();
        let passes_it_on = word == "enumerate" && self.is_taken_whole(call.range());
        if (CONSUMERS.contains(&word) && !looks_at_receiver) || is_search || passes_it_on {
            self.0.insert(first.range());
        }
    }

    pub fn note_statement(&mut self, statement: &Stmt) {
        if let Stmt::Assign(assignment) = statement
            && matches!(assignment.targets.as_slice(), [Expr::Tuple(_) | Expr::List(_)])
        {
            self.0.insert(assignment.value.range());
        }
    }

    pub fn note_expression(&mut self, expression: &Expr) {
        let clauses: &[_] = match expression {
            Expr::Starred(starred) => {
                self.0.insert(starred.value.range());
                return;
            }
            Expr::ListComp(list) => &list.generators,
            Expr::SetComp(set) => &set.generators,
            Expr::DictComp(dict) => &dict.generators,
            _ => return,
        };
        let only_pairs_up = |iterable: &&Expr| {
            iterable
                .as_call_expr()
                .is_some_and(|call| matches!(last_word(&call.func), Some("zip" | "enumerate" | "reversed")))
        };
        self.0.extend(clauses.iter().map(|clause| &clause.iter).filter(only_pairs_up).map(Ranged::range));
    }
}

/// Whether it may be an operation that changes a set or a list.
pub fn changes_in_place(assignment: &StmtAugAssign) -> bool {
    match assignment.op {
        Operator::BitOr | Operator::BitAnd | Operator::BitXor | Operator::Sub => {
            !assignment.value.is_number_literal_expr()
        }
        Operator::Mult => assignment.value.as_number_literal_expr().is_none_or(|number| number.value.is_int()),
        _ => false,
    }
}

pub fn can_be_read_twice(target: &Expr) -> bool {
    !ruff_python_ast::helpers::any_over_expr(target, &|part: &Expr| {
        matches!(part, Expr::Call(_) | Expr::Await(_) | Expr::Named(_))
    })
}
