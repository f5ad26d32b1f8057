//! Monty's type checker, given stubs of what the host adds.

use monty_type_checking::{SourceFile, TypeCheckContext, TypeChecker};
use monty_types::{ExcType, ModuleStub, TypeCheckingConfig, TypeCheckingFormat};
use regex::Regex;
use serde::Deserialize;

use super::{Finding, offset};
use crate::{
    domain::{task::Program, text},
    program::source::{self, Dialect, PROVIDED, SQ_STUB, advice},
};

/// Monty has these, and so do its exceptions, but its stubs of the built-ins leave some out.
const UNKNOWN_TO_THE_CHECKER: [&str; 7] = ["open", "map", "filter", "format", "getattr", "hasattr", "setattr"];

#[derive(Deserialize)]
struct Diagnostic {
    code: Option<String>,
    message: String,
    location: Option<Location>,
    end_location: Option<Location>,
}

#[derive(Clone, Copy, Deserialize)]
struct Location {
    row: u64,
    column: u64,
}

pub struct Types<'a> {
    dialect: Dialect,
    stubs: &'a str,
    modules: Vec<ModuleStub>,
}

impl<'a> Types<'a> {
    pub fn new(program: &Program, dialect: Dialect, stubs: &'a str) -> Self {
        let provided = PROVIDED
            .iter()
            .filter(|(name, _)| dialect == Dialect::Full && *name != "re" && !program.modules.contains_key(*name));
        let provided = provided.map(|(name, source)| (*name, if *name == "sq" { SQ_STUB } else { source }));
        let own = program.modules.iter().map(|(name, module)| (name.as_str(), module.source.as_str()));
        // The checker keeps a few names, such as `types`, for modules of its own.
        let modules = provided.chain(own).filter_map(|(name, source)| ModuleStub::new(name, source).ok()).collect();
        Self { dialect, stubs, modules }
    }

    pub fn errors(&self, module: &str, file: &str, source: &str) -> Vec<Finding> {
        let config = TypeCheckingConfig { format: TypeCheckingFormat::Json, color: false };
        // Relative imports start from the folder that it is checked in.
        let package = if file.ends_with("__init__.py") {
            Some(module)
        } else {
            module.rsplit_once('.').map(|(parent, _)| parent)
        };
        let path =
            package.map_or("__program__.py".into(), |package| format!("{}/__program__.py", package.replace('.', "/")));
        let stubs = SourceFile::new(self.stubs, "__host__.pyi");
        let context = TypeCheckContext { stubs: Some(&stubs), module_stubs: &self.modules, prelude: "" };
        let report = TypeChecker::default()
            .run_with(&SourceFile::new(source, &path), &context, config)
            .map(|found| found.map_or("[]".to_owned(), |found| found.to_string()));
        match report
            .and_then(|report| serde_json::from_str::<Vec<Diagnostic>>(&report).map_err(|cause| cause.to_string()))
        {
            Ok(diagnostics) => {
                diagnostics.into_iter().filter_map(|diagnostic| self.finding(diagnostic, source)).collect()
            }
            Err(cause) => vec![Finding::of_checker(cause)],
        }
    }

    /// `None` for a false alarm.
    fn finding(
        &self,
        Diagnostic { code: rule, message, location, end_location }: Diagnostic,
        source: &str,
    ) -> Option<Finding> {
        let start = location.unwrap_or(Location { row: 1, column: 1 });
        let end = end_location.unwrap_or(start);
        let code =
            source.get(offset(source, start.row, start.column)..offset(source, end.row, end.column)).unwrap_or("");
        let rule = rule.as_deref().unwrap_or("");
        let is_stood_in_for =
            rule.starts_with("unresolved-") && source::has_stand_in(code.split(" as ").next().unwrap_or(code));
        let (kind, hint) = match rule {
            _ if is_stood_in_for && self.dialect == Dialect::Full => return None,
            // Whether a value can be None where it is used is for the run to show.
            _ if ["| None`", "`None | ", "| None |"].iter().any(|optional| message.contains(optional))
                && !message.contains("Expected `") =>
            {
                return None;
            }
            "invalid-argument-type"
                if message
                    .rsplit_once("found `")
                    .is_some_and(|(_, found)| found.contains("| None") || found.contains("None |")) =>
            {
                return None;
            }
            "unresolved-reference" if code.parse::<ExcType>().is_ok() || UNKNOWN_TO_THE_CHECKER.contains(&code) => {
                return None;
            }
            "invalid-argument-type"
                if message.contains("`Fields") && message.contains("dict[") && !code.starts_with('{') =>
            {
                return None;
            }
            // An imported file is read as a stub, where `count = 0` declares a constant.
            "invalid-assignment"
                if message.contains("to attribute")
                    && !self.modules.is_empty()
                    && message.contains("` of type `Literal[") =>
            {
                return None;
            }
            "unknown-argument" | "no-matching-overload"
                if code.contains("return_exceptions") && self.dialect == Dialect::Full =>
            {
                return None;
            }
            "no-matching-overload" if code.starts_with("tool_call") => ("type", Some(fault_in_call(code, self.stubs)?)),
            "unresolved-import" if message.contains("has no member") => ("unsupported", None),
            "unresolved-import" => ("unsupported", Some(advice::for_module(code))),
            _ => ("type", None),
        };
        let is_about_host = code.starts_with("tool_call") || message.contains("TypedDict");
        Some(Finding { file: None, line: start.row, column: start.column, kind, message, hint, is_about_host })
    }
}

/// `None` if the call is not spelled out. To the checker, a dict in a variable has lost its keys and so matches no tool.
fn fault_in_call(call: &str, stubs: &str) -> Option<String> {
    let pattern = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let name = pattern(r#"^tool_call\(\s*["']([^"']*)["']\s*[,)]\s*(.?)"#).captures(call)?;
    let declared =
        stubs.lines().filter_map(|line| line.strip_prefix("def tool_call(name: Literal[")?.split(']').next());
    let known: Vec<_> = declared.flat_map(|names| names.split(", ")).map(|name| name.trim_matches('"')).collect();
    if !known.contains(&&name[1]) {
        return Some(text::unknown("tool", &name[1], &known));
    }
    let is_computed = !matches!(&name[2], "{" | "")
        || pattern(r#"["']arguments["']\s*:\s*[^{\s]|["'](server|tool)["']\s*:\s*[^"'\s]|\*\*\w"#).is_match(call);
    (!is_computed).then(|| {
        "An argument, or the MCP tool's name, is wrong. `sq check --stubs` shows what this harness has.".to_owned()
    })
}
