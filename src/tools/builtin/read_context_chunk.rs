//! `read_context_chunk`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    domain::{budget::Risk, call::Dispatched, evidence::Chunk, text, tool_result::ToolResult},
    tools::{
        Caller, Conduct, Spec, Toolbox,
        spec::Count,
        tool::{Sending, Tool, answered, not_allowed},
    },
};

pub struct ReadContextChunk;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A reference that begins with ctx_
    reference: String,
    /// In characters, from 0
    offset: Option<usize>,
    /// Characters; 4000 by default, 12000 at most
    limit: Option<Count>,
}

impl Tool for ReadContextChunk {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::of::<Arguments>("read_context_chunk", "Read a reply or a tool output of a task that this one depends on.")
            .classed(&[], &[Risk::Low])
    }

    fn is_offered(&self, tools: &Toolbox) -> bool {
        tools.caller == Caller::Model && !tools.handed_over.is_empty()
    }

    fn conduct(&self, _: &Toolbox) -> Conduct {
        Conduct::READS
    }

    fn send(&self, call: &Sending, Arguments { reference, offset, limit }: Arguments) -> Dispatched<ToolResult> {
        let whole = call.tools.handed_over.get(&reference).ok_or_else(|| not_allowed("Evidence unavailable or denied"));
        let limit = limit.map_or(Chunk::USUAL, |limit| limit.0);
        answered(
            whole.map(|whole| {
                ToolResult::text(text::to_json(&Chunk::of(&reference, whole, offset.unwrap_or(0), limit)))
            }),
        )
    }
}
