//! Finding a program's mistakes before it runs: syntax, Python that Monty lacks, and types.

mod cpython;
mod types;
mod uses;

use std::collections::BTreeSet;

use monty::MontyRun;
use monty_types::{CompileOptions, ExcType};
use serde::Serialize;

use self::{types::Types, uses::Uses};
use super::{
    choice::{self, Choice, Wish},
    cpython::interpreter,
    source::{self, Bundle, Dialect, advice},
};
use crate::{
    domain::{
        Result,
        grant::{Grant, Grants},
        task::{Engine, Program},
    },
    tools::Toolbox,
};

const MOST_REFUSALS: usize = 50;
#[derive(Debug, Serialize)]
pub struct Finding {
    /// Absent for the main file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u64,
    pub column: u64,
    /// `syntax`, `unsupported`, `import` or `type`.
    pub kind: &'static str,
    pub message: String,
    pub hint: Option<String>,
    /// It is a mistake in the call of a tool, or a variable that is not granted.
    #[serde(skip)]
    pub is_about_host: bool,
}

impl Finding {
    pub fn show(&self, main_file: &str) -> String {
        let file = self.file.as_deref().unwrap_or(main_file);
        let hint = self.hint.as_ref().map_or(String::new(), |hint| format!("\n  {hint}"));
        format!("{file}:{}:{}: {}: {}{hint}", self.line, self.column, self.kind, self.message)
    }

    fn of_checker(message: String) -> Self {
        Self {
            file: None,
            line: 1,
            column: 1,
            kind: "type",
            message: format!("the checker gave up: {message}"),
            hint: None,
            is_about_host: false,
        }
    }
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub warnings: Vec<String>,
    /// The grants that the source shows it needs.
    pub needs: BTreeSet<Grant>,
    pub engine: Option<Engine>,
    /// Which it is, and why.
    pub engine_in_words: String,
}

/// Chooses a person's program its engine, and checks it for that one.
pub fn for_its_engine(program: &Program, tools: &Toolbox, wish: Wish) -> Result<Checked> {
    let Choice { engine, reason, differences } = choice::choose(program, tools, wish);
    let mut checked = check(program, Dialect::Full, &super::stubs(tools)?, &tools.grants);
    checked.engine = Some(engine);
    if engine == Engine::Cpython {
        let report = cpython::ask(program, &interpreter::find(wish.python, &tools.home)?)?;
        // Of Monty's findings, only those about the host's own functions hold for any Python.
        checked.findings.retain(|finding| finding.is_about_host);
        checked.findings.extend(report.findings(program));
        checked.warnings.clear();
        checked.engine_in_words =
            format!("It runs on CPython {} ({}), because {reason}.", report.version, report.executable);
        return Ok(checked);
    }
    checked.engine_in_words = format!("It runs on Monty, because {reason}.");
    checked.findings.extend(differences.into_iter().map(|(remark, instead)| Finding {
        file: (remark.file != program.file).then_some(remark.file),
        line: remark.line,
        column: remark.column,
        kind: "unsupported",
        message: format!("Monty would not run {} as Python does", remark.what),
        hint: Some(instead.into()),
        is_about_host: false,
    }));
    Ok(checked)
}

/// `stubs` are those of the bare host functions.
pub fn check(program: &Program, dialect: Dialect, stubs: &str, grants: &Grants) -> Checked {
    let checked = source::with_deep_stack(program.code_bytes(), || check_files(program, dialect, stubs, grants));
    checked
        .unwrap_or_else(|| Checked { findings: vec![Finding::of_checker("it crashed".into())], ..Checked::default() })
}

fn check_files(program: &Program, dialect: Dialect, stubs: &str, grants: &Grants) -> Checked {
    let mut checked = Checked { warnings: Bundle::of(program, dialect).warnings, ..Checked::default() };
    let types = Types::new(program, dialect, stubs);
    let modules = program.modules.iter().map(|(name, module)| (name.as_str(), &module.file, &module.source));
    for (module, file, source) in [("__main__", &program.file, &program.source)].into_iter().chain(modules) {
        let mut findings = refusals(file, source, module != "__main__");
        if findings.iter().all(|finding| finding.kind != "syntax") {
            findings.extend(types.errors(module, file, source));
            if dialect == Dialect::Full {
                let mut uses = Uses::of(module, file, source, grants);
                uses.findings.retain(|found| findings.iter().all(|known| known.line != found.line));
                findings.extend(uses.findings);
                checked.needs.extend(uses.needs);
            }
        }
        findings.sort_by_key(|finding| (finding.line, finding.column));
        let file = (module != "__main__").then_some(file);
        checked.findings.extend(findings.into_iter().map(|finding| Finding { file: file.cloned(), ..finding }));
    }
    checked
}

/// The byte at a line and a column of characters, both from 1.
fn offset(source: &str, line: u64, column: u64) -> usize {
    let start: usize = source.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
    source[start..].char_indices().nth(column.saturating_sub(1) as usize).map_or(source.len(), |(at, _)| start + at)
}

/// Monty stops at the first thing that it cannot compile, so each is blanked out to find the next.
fn refusals(file: &str, original: &str, is_imported: bool) -> Vec<Finding> {
    let mut source = original.to_owned();
    let mut findings: Vec<Finding> = Vec::new();
    let compile = |source: &str| {
        MontyRun::new(source.into(), file, vec!["input".into(), "results".into()], CompileOptions::default())
    };
    while let (Err(refused), true) = (compile(&source), findings.len() < MOST_REFUSALS) {
        let message = refused.message().unwrap_or_default().to_owned();
        let is_syntax = refused.exc_type() == ExcType::SyntaxError;
        let span = refused
            .traceback()
            .last()
            .map(|frame| [frame.start, frame.end].map(|at| (u64::from(at.line), u64::from(at.column))));
        let [(line, column), end] = span.unwrap_or([(1, 1); 2]);
        let rewrite = if is_syntax { None } else { advice::for_syntax(&message).map(str::to_owned) };
        let mut range = offset(&source, line, column)..offset(&source, end.0, end.1);
        if findings.last().is_some_and(|last| (last.line, last.column) == (line, column)) {
            break;
        }
        // A later syntax error comes from the blanking.
        let is_ours_to_resolve = message.contains("relative import") && is_imported;
        if (!is_syntax || findings.is_empty()) && !is_ours_to_resolve {
            findings.push(Finding {
                file: None,
                line,
                column,
                kind: if is_syntax { "syntax" } else { "unsupported" },
                hint: rewrite,
                is_about_host: false,
                message,
            });
        }
        if is_syntax || range.is_empty() {
            break;
        }
        let mut blank = format!("({})", "\n".repeat(source[range.clone()].matches('\n').count()));
        // A decorator that is blanked is still one, unless its sign goes too.
        if let Some(before) = source[..range.start]
            .trim_end_matches(' ')
            .strip_suffix('@')
            .filter(|before| before.trim_end_matches([' ', '\t']).ends_with('\n'))
        {
            range.start = before.len();
            blank = blank.trim_matches(['(', ')']).to_owned();
        }
        source.replace_range(range, &blank);
    }
    findings
}
