//! What a case answered, stored apart from its grade. So a new grader neither asks a model nor repeats an effect.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use super::{ToolUse, dataset::Case, verdict::Reply, worktree::Changes};
use crate::{
    domain::{
        Error, Payload, Result, TreeId,
        budget::Spend,
        call::{Call, CallKind},
        delivery::Pack,
        text,
        tool_result::ToolResult,
    },
    os::secrets,
    store::Store,
};

const LARGEST_PACK: usize = 8 << 20;
const MOST_TOOL_CALLS: usize = 500;
const LONGEST_TEXT: usize = 1_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub reply: Reply,
    /// Why it has failed, whatever a grader would say.
    pub failure: Option<String>,
    /// What it cost when it was made.
    pub spend: Spend,
    pub tool_calls: Vec<ToolUse>,
    pub diff: String,
    /// The files as it left them, and their pack in Base64.
    files: Option<(TreeId, String)>,
    /// They cannot be put back as they were, so a check needs the case to run again.
    lacks_files: bool,
}

impl Answer {
    pub fn of(reply: Reply, failure: Option<String>, spend: Spend, calls: &[Call], changes: Option<Changes>) -> Self {
        let tool_calls = calls.iter().filter_map(tool_use).take(MOST_TOOL_CALLS).collect();
        let mut answer = Self { reply, failure, spend, tool_calls, ..Self::default() };
        if let Some(Changes { tree, pack, diff, has_ignored_files }) = changes {
            answer.diff = secrets::redact_known(&diff);
            answer.lacks_files = has_ignored_files || pack.as_ref().is_some_and(|pack| pack.data.len() > LARGEST_PACK);
            if !answer.lacks_files {
                answer.files = pack.map(|pack| (tree, BASE64_STANDARD.encode(pack.data)));
            }
        }
        answer
    }

    /// `grounds` stand for all but the case: the harness, the model, its server and the workspace.
    fn key(grounds: &str, case: &Case) -> String {
        format!("answer/{}", text::sha256(format!("{grounds}/{}", case.work_digest)))
    }

    pub fn stored(store: &Store, grounds: &str, case: &Case) -> Result<Option<Self>> {
        let stored: Option<Self> = store.reply(&Self::key(grounds, case))?.map(|stored| stored.read()).transpose()?;
        Ok(stored.filter(|answer| !answer.lacks_files || case.checks().next().is_none()))
    }

    pub fn keep(&self, store: &Store, grounds: &str, case: &Case) -> Result<()> {
        store.keep_reply(&Self::key(grounds, case), &Payload::of(self))
    }

    pub fn files(&self) -> Result<Option<(&TreeId, Pack)>> {
        let Some((tree, encoded)) = &self.files else { return Ok(None) };
        let data =
            BASE64_STANDARD.decode(encoded).map_err(|_| Error::damaged("a stored answer's files cannot be read"))?;
        Ok(Some((tree, Pack { name: tree.to_string(), data })))
    }
}

fn tool_use(call: &Call) -> Option<ToolUse> {
    if call.request.kind != CallKind::Tool {
        return None;
    }
    let result: ToolResult = call.shown_result()?.read().ok()?;
    let short = |said: &str| secrets::redact(&text::abbreviate(said, LONGEST_TEXT));
    Some(ToolUse {
        tool: call.label(),
        arguments: short(&text::to_json(call.shown_arguments())),
        success: result.success,
        output: short(if result.success { &result.output } else { result.error.as_deref().unwrap_or("") }),
    })
}
