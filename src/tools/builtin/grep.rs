//! `grep`.

use std::fs;

use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks::Bytes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        budget::Risk,
        call::Dispatched,
        text,
        tool_names::Group,
        tool_result::{AsRead, ToolResult},
    },
    tools::{
        Spec, Toolbox,
        listing::{self, Found},
        spec::Count,
        tool::{Conduct, Refusal, Sending, Tool, View, answered, bad_arguments},
    },
};

pub struct Grep;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Arguments {
    /// A regular expression
    pattern: String,
    /// Where to look; the whole repository by default
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// Only files that match, such as *.py
    #[serde(skip_serializing_if = "Option::is_none")]
    glob: Option<String>,
    /// Ignore case
    #[serde(skip_serializing_if = "Option::is_none")]
    ignore_case: Option<bool>,
    /// Take the pattern as plain text
    #[serde(skip_serializing_if = "Option::is_none")]
    literal: Option<bool>,
    /// The most results to return
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<Count>,
}

impl Tool for Grep {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        let description =
            "Search the contents of files for a regular expression. Ignored and binary files are skipped.";
        Spec::of::<Arguments>("grep", description)
            .classed(&[Group::Read, Group::Search], &[Risk::Low])
            .with_details::<GrepDetails>()
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.harness.has_tool("grep")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        answered(grep(call, &arguments))
    }

    fn files_shown(&self, _: &Arguments, result: &ToolResult) -> Vec<String> {
        let matches = GrepDetails::deserialize(&result.details).map_or(Vec::new(), |details| details.matches);
        let mut paths: Vec<_> = matches.into_iter().map(|found| found.path).collect();
        paths.dedup();
        paths
    }

    fn workbench(&self) -> Option<View> {
        Some(View {
            spec: Spec::of::<WorkbenchArguments>("grep", "Search the contents of files for a regular expression."),
            translate,
            render,
        })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct GrepDetails {
    matches: Vec<GrepMatch>,
    match_count: usize,
    limit_reached: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(title = "GrepMatch")]
struct GrepMatch {
    path: String,
    line: u64,
    text: String,
}

const USUAL_LINE_CHARACTERS: usize = 500;

fn grep(call: &Sending, arguments: &Arguments) -> Result<ToolResult, Refusal> {
    let tools = call.tools;
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(arguments.ignore_case == Some(true))
        .fixed_strings(arguments.literal == Some(true))
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&arguments.pattern)
        .map_err(|cause| {
            bad_arguments(format!("grep: the pattern is not valid (`literal` takes it as plain text): {cause}"))
        })?;
    let mut searcher = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build();
    let mut found = Found::new(tools, arguments.limit, 100);
    let mut as_read = AsRead::default();
    let folder = arguments.path.as_deref().unwrap_or("");
    for (file, name) in listing::files_matching(tools, folder, arguments.glob.as_deref().unwrap_or(""))? {
        if found.has_more || call.watch.has_fired() {
            break;
        }
        let path = listing::readable_name(tools, &file);
        let Ok(before) = fs::symlink_metadata(&file) else { continue };
        if !before.is_file() || !tools.may_reveal_contents(&path) {
            continue;
        }
        let mut has_match = false;
        let collect = Bytes(|number, bytes: &[u8]| {
            has_match = true;
            if str::from_utf8(bytes).is_err() {
                found.note_not_text(&format!("{path}:{number}"));
            }
            let line = String::from_utf8_lossy(bytes);
            let line = line.trim_end_matches(['\r', '\n']);
            let line =
                if tools.gives_whole_results() { line.into() } else { text::abbreviate(line, USUAL_LINE_CHARACTERS) };
            let shown = format!("{name}:{number}: {line}");
            Ok(found.add(shown, GrepMatch { path: path.to_string(), line: number, text: line.into_owned() }))
        });
        let searched = searcher.search_path(&matcher, &file, collect).or_else(crate::workspace::pass_over);
        searched.map_err(|cause| crate::tools::paths::failure(&name, &cause))?;
        if has_match {
            as_read.stats.extend(tools.workspace.before_reading(&file, &before).stats);
        }
    }
    let details = |matches: Vec<_>, limit_reached| GrepDetails { match_count: matches.len(), matches, limit_reached };
    Ok(ToolResult { as_read, ..found.into_result("matches", "No matches found", details) })
}

#[derive(Deserialize, JsonSchema)]
struct WorkbenchArguments {
    /// A regular expression
    pattern: String,
    /// Where to look; the whole repository by default
    path: Option<String>,
    /// Only files that match, such as *.py
    include: Option<String>,
    /// False by default
    case_sensitive: Option<bool>,
}

fn translate(given: &Value) -> serde_json::Result<Value> {
    let given = WorkbenchArguments::deserialize(given)?;
    serde_json::to_value(Arguments {
        pattern: given.pattern,
        path: given.path,
        glob: given.include,
        ignore_case: Some(given.case_sensitive != Some(true)),
        literal: None,
        limit: None,
    })
}

fn render(_: &Value, result: &ToolResult) -> Option<Vec<String>> {
    let details = GrepDetails::deserialize(&result.details).ok().filter(|details| details.match_count > 0)?;
    let mut lines = vec![format!("Found {} match(es):\n", details.match_count)];
    lines.extend(details.matches.iter().map(|GrepMatch { path, line, text }| format!("{path}:{line}: {text}")));
    Some(listing::with_notice(lines, details.limit_reached))
}
