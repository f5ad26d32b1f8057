//! What `grep`, `find` and `ls` share: walking files, and collecting results up to a limit.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;
use serde::Serialize;

use super::{
    Caller, Toolbox, paths,
    spec::Count,
    tool::{Refusal, bad_arguments},
};
use crate::domain::{limit::Limit, text, tool_result::ToolResult};

/// Results as text and as data, up to a count and the `text` limit.
pub struct Found<Item> {
    asked_for: Option<Count>,
    most: usize,
    bytes_left: usize,
    lines: Vec<String>,
    items: Vec<Item>,
    pub has_more: bool,
    is_for_a_program: bool,
    /// The first thing found that is not UTF-8.
    not_text: Option<String>,
}

impl<Item: Serialize> Found<Item> {
    pub fn new(tools: &Toolbox, asked_for: Option<Count>, usual_limit: usize) -> Self {
        Self {
            asked_for,
            most: tools.most_results(asked_for, usual_limit),
            bytes_left: tools.limits.size(Limit::Text).saturating_sub(100),
            lines: Vec::new(),
            items: Vec::new(),
            has_more: false,
            is_for_a_program: tools.caller == Caller::Program,
            not_text: None,
        }
    }

    pub fn note_not_text(&mut self, what: &str) {
        self.not_text.get_or_insert(what.to_owned());
    }

    /// Like `add`, for a line that is a file's name.
    pub fn add_name(&mut self, line: String, item: Item) -> bool {
        if line.contains(char::REPLACEMENT_CHARACTER) {
            self.note_not_text(&format!("the name {line}"));
        }
        self.add(line, item)
    }

    /// Whether there was room.
    pub fn add(&mut self, line: String, item: Item) -> bool {
        let room =
            if self.items.len() < self.most { self.bytes_left.checked_sub(text::json_size(&item) + 1) } else { None };
        self.has_more = room.is_none();
        if let Some(room) = room {
            self.bytes_left = room;
            self.lines.push(line);
            self.items.push(item);
        }
        !self.has_more
    }

    /// `details` gets the items, and whether there are more.
    pub fn into_result<D: Serialize>(
        self,
        noun: &str,
        when_empty: &str,
        details: impl FnOnce(Vec<Item>, bool) -> D,
    ) -> ToolResult {
        if let Some(what) = self.not_text
            && self.is_for_a_program
        {
            return paths::not_text(&what);
        }
        let count = self.items.len();
        let mut output = if count == 0 && !self.has_more { when_empty.to_owned() } else { self.lines.join("\n") };
        if self.has_more && count == self.most {
            output.push_str(&format!("\n\n[{count} {noun} limit reached. Use limit={} for more]", count * 2));
        }
        let was_asked_for = self.asked_for.is_some_and(|limit| limit.0 == count);
        let details = text::to_value(&details(self.items, self.has_more));
        ToolResult { output_truncated: self.has_more && !was_asked_for, details, ..ToolResult::text(output) }
    }
}

/// The workbench's lines for a listing.
pub fn with_notice(mut lines: Vec<String>, limit_reached: bool) -> Vec<String> {
    if limit_reached {
        lines.push("[There are more results. Narrow the search.]".to_owned());
    }
    lines
}

/// A path that `read` accepts.
pub fn readable_name<'p>(tools: &Toolbox, file: &'p Path) -> Cow<'p, str> {
    tools.workspace.relative(file).to_string_lossy()
}

/// The files under `folder` that `pattern` matches, each with its name from there.
pub fn files_matching(tools: &Toolbox, folder: &str, pattern: &str) -> Result<Vec<(PathBuf, String)>, Refusal> {
    let base = paths::resolve(tools, folder)?;
    let is_dir = base.metadata().map_err(|cause| paths::failure(folder, &cause))?.is_dir();
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    let glob = glob.map_err(|cause| bad_arguments(cause.to_string()))?.compile_matcher();
    let from = if is_dir { &base } else { base.parent().unwrap_or(&base) };
    let files = if is_dir {
        tools.workspace.files(&base, usize::MAX).map_err(|cause| paths::failure(folder, &cause))?
    } else {
        vec![base.clone()]
    };
    let name_if_matching = |file: PathBuf| {
        let name = file.strip_prefix(from).unwrap_or(&file);
        let spellings = [name, Path::new(file.file_name()?), tools.workspace.relative(&file)];
        let matches = pattern.is_empty() || spellings.iter().any(|spelling| glob.is_match(spelling));
        let name = matches.then(|| name.to_string_lossy().into_owned())?;
        Some((file, name))
    };
    Ok(files.into_iter().filter_map(name_if_matching).collect())
}
