//! The edits that make Monty give CPython's answer, each a call into `runtime/core.py`.

use std::collections::BTreeSet;

use ruff_python_ast::{
    Alias, CmpOp, Expr, ExprAttribute, ExprCall, ExprContext, ExprGenerator, ModModule, Stmt, StmtAugAssign,
    visitor::{self, Visitor},
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{
    MENDS, PROVIDED, Site,
    effects::{BLOCKING, Effects, is_of_sq},
    laziness::{self, Consumed},
    line_at, line_ends,
    names::{Names, last_word},
};
use crate::domain::{task::Program, text::to_json};

/// What Monty lacks or does otherwise, by its dotted path, and the runtime's function for it.
const STAND_INS: [(&str, &str); 13] = [
    ("asyncio.gather", "gather"),
    ("sys.exit", "exit"),
    ("exit", "exit"),
    ("quit", "exit"),
    ("functools.wraps", "wraps"),
    ("open", "open_file"),
    ("os.environ.get", "getenv"),
    ("os.mkdir", "make_folder"),
    ("os.makedirs", "make_folders"),
    ("sys.stdout.write", "write_stdout"),
    ("sys.stderr.write", "write_stderr"),
    ("sys.stdout.flush", "flush"),
    ("sys.stderr.flush", "flush"),
];
/// The same for methods, whose object the runtime has to look at.
const METHODS: [&str; 6] = ["read_text", "write_text", "write_bytes", "writelines", "close", "mkdir"];
/// What a result of `sq` may work out only when it is asked for.
const LATE_ATTRIBUTES: [&str; 6] = ["stdout", "stderr", "stdout_bytes", "stderr_bytes", "text", "content"];

pub struct Rewriter<'a> {
    program: &'a Program,
    all_names: &'a [Names],
    effects: Effects<'a>,
    /// Without it there are no files and no module `sq`, and only what Monty gets wrong is rewritten.
    has_library: bool,
    pub sites: Vec<Site>,
    pub provided: BTreeSet<&'static str>,
    pub warnings: Vec<String>,
}

impl<'a> Rewriter<'a> {
    pub fn new(program: &'a Program, all_names: &'a [Names], has_library: bool) -> Self {
        let effects = Effects::of(all_names);
        Self {
            program,
            all_names,
            effects,
            has_library,
            sites: Vec::new(),
            provided: BTreeSet::new(),
            warnings: Vec::new(),
        }
    }

    pub fn rewrite(&mut self, index: usize, file: &str, source: &str, tree: &ModModule) -> String {
        let names = &self.all_names[index];
        let mut pass = Pass {
            rewriter: self,
            index,
            file,
            source,
            line_ends: line_ends(source),
            names,
            edits: Vec::new(),
            function: None,
            is_in_coroutine: false,
            overlaps: source.contains("gather(") || source.contains("sq.map("),
            consumed: Consumed::default(),
        };
        pass.visit_body(&tree.body);
        // At one offset, what opens the outer expression was added first, and so was what closes the inner one.
        pass.edits.sort_by_key(|(range, _)| range.start());
        let mut rewritten = String::with_capacity(source.len());
        let mut copied = 0;
        for (range, text) in &pass.edits {
            rewritten += &source[copied..range.start().to_usize()];
            rewritten += text;
            copied = range.end().to_usize();
        }
        rewritten + &source[copied..]
    }
}

/// Whether the runtime provides what has this dotted path, or this end of one.
pub fn has_stand_in(path: &str) -> bool {
    let last = path.rsplit('.').next().unwrap_or(path);
    path == "__file__"
        || METHODS.contains(&last)
        || STAND_INS.iter().any(|(known, _)| *known == path || known.ends_with(&format!(".{path}")))
}

/// Whether the subject of a `with` may be a file that is open for writing.
fn may_write(subject: &Expr) -> bool {
    let Some(call) = subject.as_call_expr() else { return true };
    let mode = call.arguments.find_argument_value("mode", usize::from(call.func.is_name_expr()));
    let only_reads =
        |mode: &Expr| mode.as_string_literal_expr().is_some_and(|mode| mode.value.to_str().starts_with('r'));
    last_word(&call.func) != Some("open") || !mode.is_none_or(only_reads)
}

fn stand_in(path: &str) -> Option<String> {
    STAND_INS.iter().find(|(known, _)| *known == path).map(|(_, name)| format!("_sq['{name}']"))
}

struct Pass<'a, 'r> {
    rewriter: &'r mut Rewriter<'a>,
    index: usize,
    file: &'r str,
    source: &'r str,
    line_ends: Vec<usize>,
    names: &'a Names,
    edits: Vec<(TextRange, String)>,
    function: Option<String>,
    is_in_coroutine: bool,
    /// Whether the file runs coroutines side by side.
    overlaps: bool,
    consumed: Consumed,
}

impl Pass<'_, '_> {
    fn insert(&mut self, at: TextSize, text: impl Into<String>) {
        self.edits.push((TextRange::empty(at), text.into()));
    }

    /// An expression with as many line breaks as `range` has.
    fn keeping_lines(&self, range: TextRange, expression: &str) -> String {
        match self.source[range].matches('\n').count() {
            0 => expression.to_owned(),
            breaks => format!("({expression}{})", "\n".repeat(breaks)),
        }
    }

    fn replace(&mut self, range: TextRange, expression: &str) {
        self.edits.push((range, self.keeping_lines(range, expression)));
    }

    fn mend(&mut self, name: &str) -> String {
        self.rewriter.provided.insert(MENDS);
        format!("_sq['load']('{MENDS}').{name}")
    }

    fn replace_by_mend(&mut self, range: TextRange, name: &str) {
        let mend = self.mend(name);
        self.replace(range, &mend);
    }

    /// The function that is given a method's object, and gives what to call in the method's place.
    fn method_stand_in(&mut self, method: &str) -> Option<String> {
        if method == "strptime" {
            return Some(self.mend(method));
        }
        (self.rewriter.has_library && METHODS.contains(&method)).then(|| format!("_sq['{method}']"))
    }

    fn is_environment(&self, expression: &Expr) -> bool {
        self.rewriter.has_library && self.names.path_of(expression).as_deref() == Some("os.environ")
    }

    /// `(f(x) for x in xs)` becomes `(generate(lambda feed: [f(x) for x in feed(lambda: xs)]))`.
    fn make_lazy(&mut self, generator: &ExprGenerator) {
        let feed = format!("_sq{}", generator.start().to_u32());
        let margin = TextSize::new(generator.parenthesized.into());
        let generate = self.mend("generate");
        self.insert(generator.start() + margin, format!("{generate}(lambda {feed}: ["));
        self.visit_expr(&generator.elt);
        for (at, clause) in generator.generators.iter().enumerate() {
            let is_first = at == 0;
            // It is evaluated at once, and may call the host: `generate` is plain Python.
            if is_first {
                self.insert(clause.iter.start(), format!("{feed}(lambda: ("));
            }
            self.visit_expr(&clause.iter);
            if is_first {
                self.insert(clause.iter.end(), "))");
            }
            clause.ifs.iter().for_each(|condition| self.visit_expr(condition));
        }
        self.insert(generator.end() - margin, "])");
    }

    /// `a |= b` becomes `a = in_place(a, '|', (b))`.
    fn change_in_place(&mut self, assignment: &StmtAugAssign) {
        let target = &self.source[assignment.target.range()];
        let operator = format!("{}=", assignment.op.as_str());
        let after_target = assignment.target.end().to_usize();
        if target.contains('\n') {
            return;
        }
        let Some(at) = self.source[after_target..].find(&operator) else { return };
        let start = TextSize::new((after_target + at) as u32);
        let in_place = self.mend("in_place");
        let opening = format!("= {in_place}({target}, '{}', (", assignment.op.as_str());
        self.edits.push((TextRange::at(start, TextSize::of(&operator)), opening));
        self.visit_expr(&assignment.value);
        self.insert(assignment.end(), "))");
    }

    fn line_of(&self, range: TextRange) -> u32 {
        line_at(&self.line_ends, range.start().to_usize())
    }

    /// Whether the runtime loads it, and not Monty.
    fn is_ours(&mut self, module: &str) -> bool {
        if self.rewriter.program.modules.contains_key(module) {
            return true;
        }
        let provided = PROVIDED.iter().map(|(name, _)| *name).find(|name| *name == module);
        let provided = provided.filter(|name| self.rewriter.has_library || *name == "re");
        self.rewriter.provided.extend(provided);
        provided.is_some()
    }

    /// Makes one statement of each imported name. `ours` gives the name's binding and value, if the runtime has it.
    fn split_import(&mut self, range: TextRange, prefix: &str, aliases: &[Alias], ours: Vec<Option<(String, String)>>) {
        if ours.iter().all(Option::is_none) {
            return;
        }
        let mut statements = Vec::new();
        let mut has_kept_lines = false;
        for (alias, ours) in aliases.iter().zip(ours) {
            statements.push(match ours {
                Some((name, value)) if std::mem::replace(&mut has_kept_lines, true) => format!("{name} = {value}"),
                Some((name, value)) => format!("{name} = {}", self.keeping_lines(range, &value)),
                None => format!(
                    "{prefix}import {}{}",
                    alias.name,
                    alias.asname.as_ref().map_or(String::new(), |name| format!(" as {name}"))
                ),
            });
        }
        self.edits.push((range, statements.join("; ")));
    }

    /// Has the runtime note a site just before the function is called.
    fn mark(&mut self, callee: &Expr, which: usize, function: Option<String>) {
        let site = self.rewriter.sites.len();
        let line = self.line_of(callee.range());
        self.rewriter.sites.push(Site { file: self.index, line, function });
        self.insert(callee.start(), format!("_sq['marked']({which}, {site}, "));
        self.visit_expr(callee);
        self.insert(callee.end(), ")");
    }

    fn visit_call(&mut self, call: &ExprCall) {
        let path = self.names.path_of(&call.func);
        let path = path.as_deref().unwrap_or("");
        let word = last_word(&call.func).unwrap_or("");
        let first = call.arguments.args.first();
        self.consumed.note_call(call, self.source);
        if let (Some(Expr::Generator(generator)), "any" | "all" | "next") = (first, path) {
            self.stop_early(generator, path);
            call.arguments.args[1..].iter().for_each(|argument| self.visit_expr(argument));
            return;
        }
        if path == "asyncio.gather" {
            call.arguments.args.iter().for_each(|argument| self.warn_if_plain(argument));
        }
        if self.is_in_coroutine && self.overlaps && BLOCKING.contains(&path) && path != "sq.approve" {
            self.warn(
                call.range(),
                &format!("{path} holds up every other coroutine; for calls that overlap, await sq.aio"),
            );
        }
        let is_method = call.func.is_attribute_expr() && METHODS.contains(&word);
        let is_lazy = laziness::is_lazy(path) && !self.consumed.is_taken_whole(call.range());
        if is_lazy {
            self.replace_by_mend(call.func.range(), &format!("lazy_{path}"));
        } else if path == "round" && call.arguments.len() > 1 {
            self.replace_by_mend(call.func.range(), "exact_round");
        } else if path == "sorted" && self.rewriter.all_names.iter().any(|names| names.modules.contains("pathlib")) {
            self.replace_by_mend(call.func.range(), "sorted_with_paths");
        } else if !self.rewriter.has_library {
            self.visit_expr(&call.func);
        } else if is_of_sq(path) || path == "open" || is_method {
            self.mark(&call.func, 0, self.function.clone());
        } else if self.rewriter.effects.helpers.contains(word) {
            self.mark(&call.func, 1, Some(word.to_owned()));
        } else if path == "SystemExit" {
            self.replace(call.func.range(), "_sq['system_exit']");
        } else if path == "print"
            && call.arguments.find_keyword("file").is_some_and(|file| !self.is_standard_stream(&file.value))
        {
            self.replace(call.func.range(), "_sq['print_to']");
        } else {
            self.visit_expr(&call.func);
        }
        self.visit_arguments(&call.arguments);
    }

    fn is_standard_stream(&self, expression: &Expr) -> bool {
        matches!(self.names.path_of(expression).as_deref(), Some("sys.stdout" | "sys.stderr"))
    }

    /// `any(f(x) for x in xs)` becomes `any([s.see(f(x)) for s in [Search(True)] for x in s.over(xs)])`.
    fn stop_early(&mut self, generator: &ExprGenerator, consumer: &str) {
        let search = format!("_sq{}", generator.start().to_u32());
        let settles = match consumer {
            "any" => "True",
            "all" => "False",
            _ => "None",
        };
        let margin = TextSize::new(generator.parenthesized.into());
        let first_for = generator.generators[0].start();
        self.insert(generator.start() + margin, format!("_sq['iterate']([{search}.see("));
        self.visit_expr(&generator.elt);
        self.insert(first_for, format!(") for {search} in [_sq['Search']({settles})] "));
        for clause in &generator.generators {
            self.insert(clause.iter.start(), format!("{search}.over(("));
            self.visit_expr(&clause.iter);
            self.insert(clause.iter.end(), "))");
            clause.ifs.iter().for_each(|condition| self.visit_expr(condition));
        }
        self.insert(generator.end() - margin, "])");
    }

    fn warn_if_plain(&mut self, awaited: &Expr) {
        let path = awaited.as_call_expr().and_then(|call| self.names.path_of(&call.func));
        if let Some(path) = path.filter(|path| BLOCKING.contains(&path.as_str())) {
            self.warn(awaited.range(), &format!("{path} returns its result, and nothing to await; use sq.aio"));
        }
    }

    /// A line gets one warning.
    fn warn(&mut self, range: TextRange, text: &str) {
        let place = format!("{}:{}: ", self.file, self.line_of(range));
        if !self.rewriter.warnings.last().is_some_and(|last| last.starts_with(&place)) {
            self.rewriter.warnings.push(place + text);
        }
    }

    fn may_be_late(&self, attribute: &ExprAttribute) -> bool {
        // A call's callee is a method, and `f"{x.text=}"` shows its own source.
        let after = self.source[attribute.end().to_usize()..].trim_start();
        let is_plain = !after.starts_with('(') && !["=}", "=!", "=:"].iter().any(|end| after.starts_with(end));
        let uses_sq = self.rewriter.all_names.iter().any(|names| names.modules.contains("sq"));
        self.rewriter.has_library && uses_sq && is_plain && LATE_ATTRIBUTES.contains(&attribute.attr.as_str())
    }

    /// Whether `module.name` must be looked up each time, since some code assigns to it.
    fn is_variable_of_module(&self, module: &Expr, name: &str) -> bool {
        self.names
            .path_of(module)
            .is_some_and(|path| self.rewriter.program.modules.contains_key(&path) && self.names.modules.contains(&path))
            && self.rewriter.all_names.iter().any(|names| names.rebound.contains(name))
    }
}

impl Visitor<'_> for Pass<'_, '_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        self.consumed.note_statement(statement);
        match statement {
            Stmt::AugAssign(assignment)
                if laziness::changes_in_place(assignment) && laziness::can_be_read_twice(&assignment.target) =>
            {
                self.change_in_place(assignment)
            }
            Stmt::Import(import) => {
                let mut bind = |alias: &Alias| {
                    let module = alias.name.as_str();
                    self.is_ours(module).then(|| match &alias.asname {
                        Some(name) => (name.to_string(), format!("_sq['load']('{module}')")),
                        None => (
                            module.split('.').next().unwrap_or(module).to_owned(),
                            format!("_sq['load_top']('{module}')"),
                        ),
                    })
                };
                let ours = import.names.iter().map(&mut bind).collect();
                self.split_import(import.range, "", &import.names, ours);
            }
            Stmt::ImportFrom(import) if import.names.iter().all(|alias| alias.name.as_str() != "*") => {
                let module = self.names.module_of(import);
                let is_ours = self.is_ours(&module);
                let has_library = self.rewriter.has_library;
                let bind = |alias: &Alias| {
                    let loaded = is_ours.then(|| format!("_sq['load_from']('{module}', '{}')", alias.name));
                    let value = loaded
                        .or_else(|| if has_library { stand_in(&format!("{module}.{}", alias.name)) } else { None })?;
                    Some((alias.asname.as_ref().unwrap_or(&alias.name).to_string(), value))
                };
                let ours = import.names.iter().map(bind).collect();
                self.split_import(import.range, &format!("from {module} "), &import.names, ours);
            }
            Stmt::With(block)
                if self.rewriter.has_library && block.items.iter().any(|item| may_write(&item.context_expr)) =>
            {
                self.insert(block.items[0].start(), "_sq['Closing'](), ");
                visitor::walk_stmt(self, statement);
            }
            Stmt::FunctionDef(function) => {
                let outer = self.function.replace(function.name.to_string());
                let was_in_coroutine = std::mem::replace(&mut self.is_in_coroutine, function.is_async);
                visitor::walk_stmt(self, statement);
                self.is_in_coroutine = was_in_coroutine;
                self.function = outer;
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    /// Annotations are never evaluated.
    fn visit_annotation(&mut self, _: &Expr) {}

    fn visit_expr(&mut self, expression: &Expr) {
        self.consumed.note_expression(expression);
        let is_read = matches!(expression, Expr::Name(name) if name.ctx == ExprContext::Load)
            || matches!(expression, Expr::Attribute(attribute) if attribute.ctx == ExprContext::Load);
        let path = is_read.then(|| self.names.path_of(expression)).flatten();
        if let Some(stand_in) = path.as_deref().and_then(stand_in)
            && self.rewriter.has_library
        {
            return self.replace(expression.range(), &stand_in);
        }
        match expression {
            Expr::Name(_)
                if path.as_deref() == Some("__file__")
                    && let Some(main) = &self.rewriter.program.path =>
            {
                let folder = std::path::Path::new(&self.rewriter.program.file).parent().unwrap_or("".as_ref());
                let below = std::path::Path::new(self.file).strip_prefix(folder).unwrap_or(self.file.as_ref());
                let own = std::path::Path::new(main).with_file_name(below);
                self.replace(expression.range(), &to_json(&own));
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::Lambda(_) if self.function.is_none() => {
                self.function = Some("<lambda>".into());
                visitor::walk_expr(self, expression);
                self.function = None;
            }
            Expr::Attribute(attribute) if self.is_variable_of_module(&attribute.value, &attribute.attr) => {
                self.edits.push((attribute.attr.range(), format!("_names['{}']", attribute.attr)));
            }
            Expr::Attribute(attribute) if is_read && let Some(function) = self.method_stand_in(&attribute.attr) => {
                let dot = self.source[..attribute.attr.start().to_usize()].rfind('.').unwrap_or(0);
                self.insert(attribute.start(), format!("{function}("));
                self.visit_expr(&attribute.value);
                let tail = TextRange::new(TextSize::new(dot as u32), attribute.end());
                self.edits.push((tail, format!("{})", "\n".repeat(self.source[tail].matches('\n').count()))));
            }
            Expr::Attribute(attribute) if is_read && path.is_none() && self.may_be_late(attribute) => {
                let dot = self.source[..attribute.attr.start().to_usize()].rfind('.').unwrap_or(0);
                self.insert(attribute.start(), "_sq['attribute'](");
                self.visit_expr(&attribute.value);
                let tail = TextRange::new(TextSize::new(dot as u32), attribute.end());
                let breaks = "\n".repeat(self.source[tail].matches('\n').count());
                self.edits.push((tail, format!("{breaks}, '{}')", attribute.attr)));
            }
            Expr::Await(awaited) => {
                self.warn_if_plain(&awaited.value);
                visitor::walk_expr(self, expression);
            }
            Expr::Generator(generator) if !self.consumed.is_taken_whole(generator.range) => self.make_lazy(generator),
            Expr::Subscript(item) if item.ctx == ExprContext::Load && self.is_environment(&item.value) => {
                // The brackets stay, and make a list of the name.
                self.insert(item.start(), "_sq['variable'](");
                self.edits
                    .push((item.value.range(), "\n".repeat(self.source[item.value.range()].matches('\n').count())));
                self.visit_expr(&item.slice);
                self.insert(item.end(), ")");
            }
            Expr::Compare(test)
                if matches!(*test.ops, [CmpOp::In | CmpOp::NotIn]) && self.is_environment(&test.comparators()[0]) =>
            {
                self.insert(test.first_operand().start(), "_sq['is_set'](");
                self.visit_expr(test.first_operand());
                self.insert(test.first_operand().end(), ")");
                self.replace(test.comparators()[0].range(), "[True]");
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}
