//! `read`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read as _},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    domain::{
        budget::Risk,
        call::Dispatched,
        limit::Limit,
        text,
        tool_names::Group,
        tool_result::{Image, ToolResult},
    },
    os::files,
    tools::{
        Caller, Spec, Toolbox,
        paths::{self, USUAL_BYTES},
        spec::Count,
        tool::{Conduct, Sending, Tool, View, answered},
    },
    workspace::Digesting,
};

const USUAL_LINES: usize = 2_000;

pub struct Read;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    /// The file, relative to the repository
    path: String,
    /// The first line, from 1
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<Count>,
    /// How many lines
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<Count>,
}

impl Tool for Read {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("read", "Read the contents of a file.")
            .alias("read_file")
            .classed(&[Group::Read], &[Risk::Low])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.harness.has_tool("read")
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, arguments: Arguments) -> Dispatched<ToolResult> {
        let read = |path: PathBuf| {
            read_file(call.tools, &arguments, &path).map_err(|cause| paths::failure(&arguments.path, &cause))
        };
        answered(paths::resolve(call.tools, &arguments.path).and_then(read))
    }

    fn files_shown(&self, arguments: &Arguments, _: &ToolResult) -> Vec<String> {
        vec![arguments.path.clone()]
    }

    fn workbench(&self) -> Option<View> {
        Some(View {
            spec: Spec::of::<WorkbenchArguments>("read_file", "Read a file, with line numbers."),
            translate,
            render,
        })
    }
}

fn read_file(tools: &Toolbox, arguments: &Arguments, path: &Path) -> io::Result<ToolResult> {
    let mut as_read = tools.workspace.before_reading(path, &paths::require_file(path)?);
    let result = if Image::has_usual_extension(path) {
        let image = files::read_image(path).map_err(|refusal| io::Error::other(refusal.message))?;
        ToolResult { images: vec![image.clone()], ..ToolResult::text(format!("Read an image ({})", image.mime_type)) }
    } else if arguments.offset.is_some() || arguments.limit.is_some() {
        read_text(tools, arguments, File::open(path)?)?
    } else {
        let mut file = Digesting::new(File::open(path)?);
        let result = read_text(tools, arguments, &mut file)?;
        as_read.whole = file.digest().map(|digest| (tools.workspace.name_at(path), digest));
        result
    };
    Ok(ToolResult { as_read, ..result })
}

fn read_text(tools: &Toolbox, arguments: &Arguments, source: impl io::Read) -> io::Result<ToolResult> {
    let mut file = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source));
    let first = arguments.offset.map_or(1, |first| first.0);
    skip_lines(&mut file, first - 1)?;

    let text_limit = tools.limits.size(Limit::Text);
    let most_bytes = if tools.gives_whole_results() { text_limit } else { text_limit.min(USUAL_BYTES) };
    let most_lines = tools.most_results(arguments.limit, USUAL_LINES);
    let mut bytes = Vec::new();
    let mut lines = 0;
    // A few bytes more show whether there is more, and complete the last character.
    let mut window = file.by_ref().take(most_bytes as u64 + 4);
    while lines < most_lines && window.read_until(b'\n', &mut bytes)? > 0 {
        lines += 1;
    }
    let is_malformed = str::from_utf8(&bytes).is_err_and(|fault| fault.valid_up_to() < most_bytes);
    if is_malformed && tools.caller == Caller::Program {
        return Ok(paths::not_text(&arguments.path));
    }
    let mut result = ToolResult::text(text::lossy(bytes));
    if text::cut(&mut result.output, most_bytes) {
        result.output_truncated = true;
        result.details = json!({ "next_offset": first + result.output.matches('\n').count().max(1) });
    } else if let remaining @ 1.. = skip_lines(&mut file, usize::MAX)? {
        let next = first + lines;
        result.output_truncated = arguments.limit.is_none();
        result.details = json!({ "lines": lines, "remaining_lines": remaining, "next_offset": next });
        if !tools.gives_whole_results() {
            result.output.push_str(&format!("\n[{remaining} more lines in file. Use offset={next} to continue.]"));
        }
    }
    if is_malformed {
        result.details["invalid_utf8"] = true.into();
    }
    Ok(result)
}

fn skip_lines(file: &mut impl BufRead, most: usize) -> io::Result<usize> {
    let mut skipped = 0;
    while skipped < most && file.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    Ok(skipped)
}

#[derive(Deserialize, JsonSchema)]
struct WorkbenchArguments {
    /// The file, relative to the repository
    path: String,
    /// From 1
    start_line: Option<Count>,
    /// Inclusive
    end_line: Option<Count>,
}

fn translate(given: &Value) -> serde_json::Result<Value> {
    let given = WorkbenchArguments::deserialize(given)?;
    let first = given.start_line.unwrap_or(Count(1));
    let limit = given.end_line.map(|last| Count(last.0.saturating_sub(first.0) + 1));
    serde_json::to_value(Arguments { path: given.path, offset: Some(first), limit })
}

/// The details of a read that stopped before the end.
#[derive(Default, Deserialize)]
struct Remainder {
    lines: Option<usize>,
    next_offset: Option<usize>,
}

fn render(arguments: &Value, result: &ToolResult) -> Option<Vec<String>> {
    if !result.images.is_empty() {
        return None;
    }
    let first = Arguments::deserialize(arguments).ok()?.offset.map_or(1, |first| first.0);
    let remainder = Option::<Remainder>::deserialize(&result.details).ok()?.unwrap_or_default();
    let shown = result.output.lines().take(remainder.lines.unwrap_or(usize::MAX));
    let mut lines: Vec<_> = shown.enumerate().map(|(at, line)| format!("{}: {line}", first + at)).collect();
    lines.extend(remainder.next_offset.map(|next| format!("[More follows. Use start_line={next} to continue.]")));
    Some(lines)
}
