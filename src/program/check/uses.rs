//! What a file asks of Monty's modules and of the world, as far as its text tells.

use std::collections::BTreeSet;

use monty::MontyRun;
use monty_types::{CompileOptions, ExcType};
use ruff_python_ast::{
    Expr, ExprCall, ExprContext, Stmt,
    visitor::{self, Visitor},
};
use ruff_text_size::Ranged;

use super::Finding;
use crate::{
    domain::grant::{Grant, GrantKind, Grants},
    program::source::{
        self,
        names::{Names, last_word},
    },
    sandbox,
};

const WRITING_METHODS: [&str; 6] = ["write_text", "write_bytes", "mkdir", "makedirs", "unlink", "rmdir"];

pub struct Uses<'a> {
    source: &'a str,
    names: Names,
    grants: &'a Grants,
    /// Inside `try` or `if`, a program may be ready for what is missing.
    is_guarded: bool,
    pub findings: Vec<Finding>,
    pub needs: BTreeSet<Grant>,
}

impl<'a> Uses<'a> {
    pub fn of(module: &str, file: &str, source: &'a str, grants: &'a Grants) -> Self {
        let tree = source::parse(source);
        let names = Names::of(tree.as_ref(), module, file);
        let mut uses = Self { source, names, grants, is_guarded: false, findings: Vec::new(), needs: BTreeSet::new() };
        if let Some(tree) = &tree {
            uses.visit_body(&tree.body);
        }
        uses
    }

    fn refuse(&mut self, node: &impl Ranged, message: String, hint: Option<String>, is_about_host: bool) {
        if self.is_guarded {
            return;
        }
        let before = &self.source[..node.start().to_usize()];
        let line = before.matches('\n').count() as u64 + 1;
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() as u64 + 1;
        self.findings.push(Finding { file: None, line, column, kind: "unsupported", message, hint, is_about_host });
    }

    /// The checker's stubs have names that Monty lacks, so Monty itself is asked.
    fn require_member(&mut self, node: &impl Ranged, module: &str, name: &str) {
        if !sandbox::MODULES.contains(&module) || name == "*" || source::has_stand_in(&format!("{module}.{name}")) {
            return;
        }
        let probe =
            MontyRun::new(format!("from {module} import {name}"), "probe.py", Vec::new(), CompileOptions::default());
        if probe
            .and_then(|mut probe| probe.run_no_limits(Vec::new()))
            .is_err_and(|raised| raised.exc_type() == ExcType::ImportError)
        {
            self.refuse(
                node,
                format!("`{module}` has no `{name}` here"),
                Some(source::advice::THROUGH_CPYTHON.into()),
                false,
            );
        }
    }

    /// The file that a request's reply goes to.
    fn download_of(&self, call: &ExprCall) -> Option<Grant> {
        let is_request = matches!(self.names.path_of(&call.func).as_deref(), Some("sq.http" | "sq.aio.http"));
        let to = call.arguments.find_keyword("to")?;
        is_request.then(|| Grant { kind: GrantKind::Write, scope: literal(&to.value).map(str::to_owned) })
    }

    fn need_of(&self, call: &ExprCall) -> Option<Grant> {
        let argument = |name, position| call.arguments.find_argument_value(name, position);
        let scoped = |kind, scope: Option<&str>| Grant { kind, scope: scope.map(str::to_owned) };
        let path = self.names.path_of(&call.func);
        Some(match path.as_deref().unwrap_or("") {
            "sq.run" | "sq.aio.run" => {
                scoped(GrantKind::Run, argument("argv", 0)?.as_list_expr().and_then(|argv| literal(argv.elts.first()?)))
            }
            "sq.http" | "sq.aio.http" => Grant { kind: GrantKind::Net, scope: host_of(argument("url", 1)?) },
            "sq.ask" | "sq.aio.ask" => Grant::whole(GrantKind::Model),
            "sq.call" | "sq.aio.call" => Grant::of(GrantKind::Mcp, literal(call.arguments.args.first()?)?),
            "sq.secret" => Grant::of(GrantKind::Secret, literal(argument("name", 0)?)?),
            "os.getenv" | "os.environ.get" => Grant::of(GrantKind::Env, literal(argument("key", 0)?)?),
            "open" if literal(argument("mode", 1)?)?.contains(['w', 'a']) => {
                scoped(GrantKind::Write, literal(argument("file", 0)?))
            }
            _ if WRITING_METHODS.contains(&last_word(&call.func)?) => {
                let made = call.func.as_attribute_expr().and_then(|method| method.value.as_call_expr());
                let made = made.filter(|made| last_word(&made.func) == Some("Path") && made.arguments.len() == 1);
                scoped(GrantKind::Write, made.and_then(|made| literal(made.arguments.args.first()?)))
            }
            _ => return None,
        })
    }
}

fn literal(expression: &Expr) -> Option<&str> {
    Some(expression.as_string_literal_expr()?.value.to_str())
}

/// The host of a URL that begins with literal text.
fn host_of(url: &Expr) -> Option<String> {
    let beginning = match url {
        Expr::BinOp(sum) => return host_of(&sum.left),
        Expr::FString(formatted) => &*formatted.value.elements().next()?.as_literal()?.value,
        other => literal(other)?,
    };
    let authority = beginning.split_once("://")?.1.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?.trim_end_matches(':');
    (!host.is_empty() && !host.ends_with(['.', '-'])).then(|| host.to_lowercase())
}

impl Visitor<'_> for Uses<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::ImportFrom(import) = statement {
            let module = self.names.module_of(import);
            import.names.iter().for_each(|alias| self.require_member(alias, &module, &alias.name));
        }
        let was_guarded = self.is_guarded;
        self.is_guarded |= matches!(statement, Stmt::Try(_) | Stmt::If(_));
        visitor::walk_stmt(self, statement);
        self.is_guarded = was_guarded;
    }

    /// Annotations are never evaluated.
    fn visit_annotation(&mut self, _: &Expr) {}

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Attribute(member)
                if member.ctx == ExprContext::Load
                    && member.value.is_name_expr()
                    && let Some(path) = self.names.path_of(expression)
                    && let Some((module, name)) = path.split_once('.') =>
            {
                self.require_member(member, module, name);
            }
            Expr::Call(call) => self.needs.extend(self.need_of(call).into_iter().chain(self.download_of(call))),
            Expr::Subscript(item)
                if item.ctx == ExprContext::Load
                    && self.names.path_of(&item.value).as_deref() == Some("os.environ")
                    && let Some(name) = literal(&item.slice) =>
            {
                let grant = Grant::of(GrantKind::Env, name);
                if !self.grants.cover(&grant) {
                    self.refuse(
                        item,
                        format!("the variable {name} is not granted"),
                        Some(format!("Add {}.", grant.flag())),
                        true,
                    );
                }
                self.needs.insert(grant);
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}
