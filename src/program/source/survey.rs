//! What a program uses of Python, as far as its text tells: whether Monty is known to run all of that rightly, and what
//! Monty is known to get wrong.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use ruff_python_ast::{
    Arguments, CmpOp, Expr, ExprCall, ExprContext, ModModule, Operator, Stmt, StmtClassDef,
    visitor::{self, Visitor},
};
use ruff_python_stdlib::builtins::is_python_builtin;
use ruff_text_size::{Ranged, TextRange};

use super::{
    effects::Effects,
    laziness::{self, Consumed},
    names::{Names, last_word},
    parse,
    recent::Recent,
    units, with_deep_stack,
};
use crate::{domain::task::Program, os::secrets, program::host, sandbox};

/// The special methods that Monty calls where CPython does. It passes over the others, mostly without a word.
const HONOURED: &str = "init post_init repr str eq hash iter next contains enter exit call getitem setitem deepcopy index \
    int float abs neg pos invert round floor ceil trunc add sub mul matmul truediv floordiv mod divmod pow and or xor lshift \
    rshift radd rsub rmul rmatmul rtruediv rfloordiv rmod rdivmod rpow rand ror rxor rlshift rrshift";
/// What the results of `sq`'s own functions have.
const OF_RESULTS: [&str; 10] =
    ["returncode", "stdout", "stderr", "stdout_bytes", "stderr_bytes", "json", "status", "headers", "text", "content"];

pub static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let lines = include_str!("known.txt").lines().filter(|line| !line.starts_with('#'));
    let lines = lines.filter_map(|line| line.split_once(' '));
    lines.flat_map(|(kind, names)| names.split(' ').map(move |name| format!("{kind} {name}"))).collect()
});

#[derive(Debug, Clone)]
pub struct Remark {
    pub file: String,
    pub line: u64,
    pub column: u64,
    pub what: String,
}

#[derive(Clone, Default)]
pub struct Survey {
    /// The first thing that is not on the list.
    pub unknown: Option<Remark>,
    /// What Monty would get wrong, each with what to write instead.
    pub differences: Vec<(Remark, &'static str)>,
    /// It imports a module that Monty lacks, and is not ready for that to fail.
    pub lacks_a_module: bool,
    /// All that it uses of the list.
    pub features: BTreeSet<String>,
    /// It means Python's function `input`, and not the variable.
    pub calls_input: bool,
    /// It was written for plain Python, and its last line is a call that is made for its effect.
    pub ends_in_a_statement: bool,
    /// Its last line is a call, in a program that imports more than `sq`.
    pub may_end_in_a_statement: bool,
}

impl Survey {
    pub fn of(program: &Program) -> Self {
        static RECENT: Recent<Survey> = Recent::new();
        RECENT.get_or(program, || with_deep_stack(program.code_bytes(), || Self::take(program))).unwrap_or_default()
    }

    /// A snippet's `os.environ` is only what it was given, and so is whole.
    pub fn of_snippet(program: &Program) -> Self {
        let mut survey = Self::of(program);
        survey.differences.retain(|(remark, _)| !remark.what.contains("os.environ"));
        survey
    }

    fn take(program: &Program) -> Self {
        let units: Vec<_> = units(program).collect();
        let trees: Vec<_> = units.iter().map(|(.., source)| parse(source)).collect();
        let all_names: Vec<_> =
            units.iter().zip(&trees).map(|((module, file, _), tree)| Names::of(tree.as_ref(), module, file)).collect();
        let effects = Effects::of(&all_names);
        let mut survey = Self::default();
        let mut uses_sq = all_names.iter().any(|names| names.modules.contains("sq"));
        let mut imports_others = false;
        for (((_, file, source), tree), names) in units.iter().zip(&trees).zip(&all_names) {
            let mut walk = Walk {
                survey: &mut survey,
                program,
                all_names: &all_names,
                effects: &effects,
                names,
                file,
                source,
                consumed: Consumed::default(),
                open_files: 0,
                guards: 0,
                uses_sq,
                imports_others,
            };
            // Monty reads a file whole, and so could not do that with one of any size.
            if let Some(range) = tree.as_ref().and_then(super::line_reading::first) {
                walk.is_unknown(range, "a file that is read by lines");
            }
            // A syntax error is the same on both.
            tree.iter().for_each(|tree| walk.visit_body(&tree.body));
            uses_sq = walk.uses_sq;
            imports_others = walk.imports_others;
        }
        let last_call = trees[0].as_ref().and_then(last_call);
        let writes = |call: &ExprCall| last_word(&call.func).is_some_and(|word| word.starts_with("write"));
        survey.may_end_in_a_statement = imports_others && last_call.is_some();
        survey.ends_in_a_statement = !uses_sq && last_call.is_some_and(|call| imports_others || writes(call));
        survey
    }
}

fn last_call(tree: &ModModule) -> Option<&ExprCall> {
    tree.body.last()?.as_expr_stmt()?.value.as_call_expr()
}

fn literal(expression: &Expr) -> Option<&str> {
    Some(expression.as_string_literal_expr()?.value.to_str())
}

fn special_name(name: &str) -> Option<&str> {
    name.strip_prefix("__")?.strip_suffix("__")
}

struct Walk<'a> {
    survey: &'a mut Survey,
    program: &'a Program,
    all_names: &'a [Names],
    effects: &'a Effects<'a>,
    names: &'a Names,
    file: &'a str,
    source: &'a str,
    consumed: Consumed,
    /// How many `with open(…)` stand around here.
    open_files: u32,
    /// How many `try` and `if` do.
    guards: u32,
    uses_sq: bool,
    /// It imports a module that Monty lacks.
    imports_others: bool,
}

impl Walk<'_> {
    fn remark(&self, range: TextRange, what: String) -> Remark {
        let before = &self.source[..range.start().to_usize()];
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() as u64 + 1;
        Remark { file: self.file.to_owned(), line: before.matches('\n').count() as u64 + 1, column, what }
    }

    fn is_unknown(&mut self, range: TextRange, what: impl Into<String>) {
        if self.survey.unknown.is_none() {
            self.survey.unknown = Some(self.remark(range, what.into()));
        }
    }

    fn differs(&mut self, range: TextRange, what: String, instead: &'static str) {
        self.is_unknown(range, what.clone());
        self.survey.differences.push((self.remark(range, what), instead));
    }

    fn uses(&mut self, range: TextRange, kind: &str, name: &str) {
        let feature = format!("{kind} {name}");
        if KNOWN.contains(&feature) {
            self.survey.features.insert(feature);
            return;
        }
        let what = match kind {
            "syntax" => format!("`{}`", self.source[range].lines().next().unwrap_or("").trim_end_matches(':')),
            "method" => format!("`.{name}`"),
            _ => format!("`{name}`"),
        };
        self.is_unknown(range, crate::domain::text::abbreviate(&what, 60));
    }

    fn is_own_module(&self, path: &str) -> bool {
        self.program.modules.contains_key(path.split('.').next().unwrap_or(path))
    }

    fn defines(&self, attribute: &str) -> bool {
        self.all_names.iter().any(|names| names.defines(attribute))
    }

    fn imports(&mut self, range: TextRange, module: &str) {
        let top = module.split('.').next().unwrap_or(module);
        if top == "sq" || self.is_own_module(top) {
            return;
        }
        let is_lacking = !sandbox::MODULES.contains(&top) && !["logging", "uuid"].contains(&top);
        self.imports_others |= is_lacking;
        self.survey.lacks_a_module |= is_lacking && self.guards == 0;
        let members = format!("member {module}.");
        if !KNOWN.iter().any(|feature| feature.starts_with(&members)) {
            self.is_unknown(range, format!("the module `{module}`"));
        }
    }

    /// A dotted path that begins with an import, or the name of a built-in.
    fn uses_path(&mut self, range: TextRange, path: &str) {
        let is_of_host = path == "input" || path == "results" || host::signature(path).is_some();
        match path {
            _ if is_of_host => self.uses_sq = true,
            "sq.step" => self.differs(range, "a step".into(), "Only CPython has steps. Use sq.run or sq.http."),
            "sys.argv" | "sys.stdin" => {
                self.differs(range, format!("`{path}`"), "Pass --arg NAME=TEXT, and read input[\"NAME\"].")
            }
            "os.environ" => self.differs(
                range,
                "all of `os.environ`".into(),
                "Read each variable by its name: os.environ.get(NAME).",
            ),
            // `sq.aio` is meant to go with this one, which lets the other calls finish before it raises.
            "asyncio.gather" if self.uses_sq => {}
            _ if path == "sq" || path.starts_with("sq.") || self.is_own_module(path) => {}
            _ if path.contains('.') => self.uses(range, "member", path),
            _ if special_name(path).is_some() => self.uses(range, "special", path),
            // A name that nothing defines is a `NameError` on both.
            _ if !is_python_builtin(path, u8::MAX, false) => {}
            _ => self.uses(range, "builtin", path),
        }
    }

    fn reads_variable(&mut self, range: TextRange, feature: &str, name: Option<&Expr>) {
        self.uses(range, "member", feature);
        // Monty would keep its value in a snapshot.
        let may_be_secret =
            |name: &str| secrets::is_secret_name(name) || secrets::credentials().any(|(known, _)| known == name);
        if name.and_then(literal).is_none_or(may_be_secret) {
            self.is_unknown(range, "a variable that may be a credential");
        }
    }

    fn visit_class(&mut self, class: &StmtClassDef) {
        if !class.bases().is_empty() || !class.keywords().is_empty() {
            self.is_unknown(class.name.range, "a base class");
        }
        if self.source.contains(&format!("_{}__", class.name)) {
            self.differs(
                class.name.range,
                "a private name that is spelled out".into(),
                "Begin it with one underscore.",
            );
        }
        for statement in &class.body {
            let name = match statement {
                Stmt::FunctionDef(function) => function.name.as_str(),
                Stmt::Assign(assignment) => assignment.targets[0].as_name_expr().map_or("", |name| name.id.as_str()),
                _ => continue,
            };
            match special_name(name) {
                Some(word) if HONOURED.split(' ').any(|honoured| honoured == word) => {
                    self.uses(statement.range(), "special", name)
                }
                Some(_) => self.differs(statement.range(), format!("`{name}`"), "Write a plain method, and call it."),
                None => {}
            }
        }
    }

    fn visit_keywords(&mut self, kind: &str, callee: &str, arguments: &Arguments) {
        for keyword in &arguments.keywords {
            let takes_any = KNOWN.contains(&format!("{kind} {callee}(**)"));
            let feature = match &keyword.arg {
                Some(name) if !takes_any => format!("{callee}({name}=)"),
                _ => format!("{callee}(**)"),
            };
            if matches!(feature.as_str(), "json.dumps(default=)" | "json.dumps(cls=)") {
                self.differs(keyword.range, format!("`{feature}`"), "Convert the values first.");
            }
            self.uses(keyword.range, kind, &feature);
        }
    }

    /// Where an argument decides whether Monty can do it.
    fn visit_values(&mut self, call: &ExprCall, path: &str, word: &str) {
        let argument = |name, position| call.arguments.find_argument_value(name, position);
        let is_one_of = |given: Option<&Expr>, known: &[&str]| {
            given.is_none_or(|given| literal(given).is_some_and(|text| known.contains(&&*text.to_lowercase())))
        };
        let encoding = if matches!(word, "encode" | "decode") {
            argument("encoding", 0)
        } else {
            argument("encoding", usize::MAX)
        };
        if !is_one_of(encoding, &["utf-8", "utf8"]) || (matches!(word, "encode" | "decode") && call.arguments.len() > 1)
        {
            self.is_unknown(call.range(), "an encoding other than strict UTF-8");
        }
        if path == "open"
            && (!is_one_of(argument("mode", 1), &["r", "w", "a", "rb", "wb", "ab"]) || call.arguments.args.len() > 2)
        {
            self.is_unknown(call.range(), "that way to open a file");
        }
        if (path.ends_with("Error") || path == "Exception")
            && call.arguments.args.iter().enumerate().any(|(at, given)| at > 0 || given.is_number_literal_expr())
        {
            self.is_unknown(call.range(), "an exception with other arguments than a text");
        }
        if word == "seek" && self.open_files > 0 {
            self.differs(
                call.range(),
                "`seek` in a file that is being written".into(),
                "Build the content first, and write it once.",
            );
        }
        let renames = matches!(path, "os.rename" | "os.replace") || word == "rename";
        if renames && self.open_files > 0 {
            self.differs(
                call.range(),
                "a rename while a file is being written".into(),
                "Rename it after the `with` block.",
            );
        }
        // A path has this method too, with one argument.
        if word == "replace" && call.arguments.len() == 1 {
            self.is_unknown(call.range(), "`.replace` of a path or a time");
        }
    }

    fn visit_call(&mut self, call: &ExprCall) {
        self.consumed.note_call(call, self.source);
        let path = self.names.path_of(&call.func);
        let word = last_word(&call.func).unwrap_or("");
        self.visit_values(call, path.as_deref().unwrap_or(""), word);
        match path.as_deref() {
            Some("input") => {
                self.survey.calls_input = true;
                self.differs(call.range(), "`input()`".into(), "Pass --arg NAME=TEXT, and read input[\"NAME\"].");
                return self.visit_arguments(&call.arguments);
            }
            Some(reader @ ("os.environ.get" | "os.getenv")) => {
                self.reads_variable(call.range(), reader, call.arguments.args.first());
                return self.visit_arguments(&call.arguments);
            }
            Some(lazy) if laziness::is_lazy(lazy) && !self.consumed.is_taken_whole(call.range()) => {
                let function = if matches!(lazy, "map" | "filter") { call.arguments.args.first() } else { None };
                let may_call_out =
                    function.is_some_and(|function| self.effects.may_call_out(self.names, function, true));
                self.is_lazy(call.range(), &format!("`{lazy}()`"), may_call_out, function.is_none());
            }
            _ => {}
        }
        match path {
            Some(path) if path.starts_with("sq.") || self.is_own_module(&path) || host::signature(&path).is_some() => {}
            Some(path)
                if path == "asyncio.gather" || !(path.contains('.') || is_python_builtin(&path, u8::MAX, false)) => {}
            Some(path) => {
                self.visit_keywords(if path.contains('.') { "member" } else { "builtin" }, &path, &call.arguments)
            }
            None if call.func.is_attribute_expr() && !self.defines(word) => {
                self.visit_keywords("method", word, &call.arguments)
            }
            None => {}
        }
        self.visit_expr(&call.func);
        self.visit_arguments(&call.arguments);
    }

    /// The rewriter makes it lazy, and Monty can make no call of the host from inside such an iterator.
    fn is_lazy(&mut self, range: TextRange, what: &str, may_call_out: bool, is_known: bool) {
        if may_call_out {
            self.differs(
                range,
                format!("{what} that makes calls as its items are needed"),
                "Write a loop, or a list comprehension if all of the calls are to be made.",
            );
        } else if !is_known {
            self.is_unknown(range, format!("{what} whose items are not taken at once"));
        }
    }

    fn is_writing_open(&self, expression: &Expr) -> bool {
        expression.as_call_expr().filter(|call| last_word(&call.func) == Some("open")).is_some_and(|call| {
            let modes = call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|keyword| &keyword.value));
            modes.filter_map(literal).any(|mode| {
                mode.len() <= 3
                    && mode.contains(['w', 'a', '+'])
                    && mode.chars().all(|letter| "rwabt+".contains(letter))
            })
        })
    }
}

/// `Try` for `StmtTry`.
fn kind_of(node: ruff_python_ast::AnyNodeRef) -> String {
    let kind = format!("{:?}", node.kind());
    kind.strip_prefix("Stmt").or(kind.strip_prefix("Expr")).unwrap_or(&kind).to_owned()
}

impl Visitor<'_> for Walk<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let range = statement.range();
        self.consumed.note_statement(statement);
        let kind = match statement {
            Stmt::FunctionDef(function) if function.is_async => "AsyncFunctionDef".into(),
            Stmt::For(repeat) if repeat.is_async => "AsyncFor".into(),
            Stmt::With(block) if block.is_async => "AsyncWith".into(),
            Stmt::Try(block) if block.is_star => "TryStar".into(),
            Stmt::Raise(raise) if raise.cause.is_some() => "RaiseFrom".into(),
            Stmt::AugAssign(_) => "Assign".into(),
            _ => kind_of(statement.into()),
        };
        self.uses(range, "syntax", &kind);
        match statement {
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.imports(range, &alias.name)),
            Stmt::ImportFrom(import) => {
                let module = self.names.module_of(import);
                self.imports(range, &module);
                for alias in
                    import.names.iter().filter(|alias| (module.as_str(), alias.name.as_str()) != ("os", "environ"))
                {
                    if alias.name.as_str() == "*" {
                        self.is_unknown(range, "`import *`")
                    } else {
                        self.uses_path(range, &format!("{module}.{}", alias.name))
                    }
                }
            }
            Stmt::ClassDef(class) => self.visit_class(class),
            Stmt::FunctionDef(function) if !function.decorator_list.is_empty() => {
                function.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
                self.is_unknown(range, "a decorator");
            }
            Stmt::AugAssign(assignment) => {
                self.uses(range, "operator", &format!("{}=", assignment.op.as_str()));
                if laziness::changes_in_place(assignment)
                    && !laziness::can_be_read_twice(&assignment.target)
                    && assignment.op != Operator::Sub
                {
                    self.differs(
                        range,
                        format!("`{}=` on what a call gives", assignment.op.as_str()),
                        "Give the object a name first.",
                    );
                }
            }
            _ => {}
        }
        let opened = statement.as_with_stmt().map_or(0, |block| {
            block.items.iter().filter(|item| self.is_writing_open(&item.context_expr)).count() as u32
        });
        let is_guard = u32::from(statement.is_try_stmt() || statement.is_if_stmt());
        self.open_files += opened;
        self.guards += is_guard;
        visitor::walk_stmt(self, statement);
        self.guards -= is_guard;
        self.open_files -= opened;
    }

    /// Monty does not evaluate annotations.
    fn visit_annotation(&mut self, _: &Expr) {}

    fn visit_expr(&mut self, expression: &Expr) {
        let range = expression.range();
        self.consumed.note_expression(expression);
        let kind = match expression {
            Expr::BinOp(operation) => {
                return (self.uses(range, "operator", operation.op.as_str()), visitor::walk_expr(self, expression)).1;
            }
            Expr::If(_) => "IfExp".into(),
            Expr::NumberLiteral(number) if number.value.is_complex() => "Complex".into(),
            _ => kind_of(expression.into()),
        };
        self.uses(range, "syntax", &kind);
        let is_environ = |subject: &Expr| self.names.path_of(subject).as_deref() == Some("os.environ");
        match expression {
            Expr::Call(call) => return self.visit_call(call),
            Expr::Subscript(item) if item.ctx == ExprContext::Load && is_environ(&item.value) => {
                self.reads_variable(range, "os.environ[]", Some(&item.slice));
                return self.visit_expr(&item.slice);
            }
            Expr::Compare(test)
                if matches!(*test.ops, [CmpOp::In | CmpOp::NotIn]) && is_environ(&test.comparators()[0]) =>
            {
                self.reads_variable(range, "os.getenv", Some(test.first_operand()));
                return self.visit_expr(test.first_operand());
            }
            Expr::Name(_) | Expr::Attribute(_) if let Some(path) = self.names.path_of(expression) => {
                return self.uses_path(range, &path);
            }
            Expr::Attribute(attribute) if attribute.ctx == ExprContext::Load && !self.defines(&attribute.attr) => {
                match self.names.path_of(&attribute.value) {
                    // Such as `str.lower`.
                    Some(owner) if !["input", "results", "__name__", "__file__"].contains(&&*owner) => {
                        self.is_unknown(range, format!("`{owner}.{}`", attribute.attr))
                    }
                    _ if self.uses_sq && OF_RESULTS.contains(&attribute.attr.as_str()) => {}
                    _ => self.uses(range, "method", &attribute.attr),
                }
            }
            Expr::Generator(generator) if !self.consumed.is_taken_whole(range) => {
                let may_call_out =
                    laziness::lazy_parts(generator).any(|part| self.effects.may_call_out(self.names, part, false));
                self.is_lazy(range, "a generator expression", may_call_out, false);
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

#[cfg(test)]
mod tests {
    use super::{KNOWN, Survey};
    use crate::program::source;

    #[test]
    fn the_probes_use_all_that_is_listed_and_nothing_else() {
        let mut unused = KNOWN.clone();
        for probe in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/monty")).unwrap() {
            let survey = Survey::of(&source::read(&probe.unwrap().path()).unwrap());
            assert!(survey.unknown.is_none(), "{:?}", survey.unknown);
            unused.retain(|feature| !survey.features.contains(feature));
        }
        assert!(unused.is_empty(), "{unused:?}");
    }
}
