//! Reading an agent's answer and its usage from what it printed.

use serde::Deserialize;

use super::Report;
use crate::config::backends::Dialect;

/// What `claude --print --output-format json` ends with. Any command may print the same.
#[derive(Deserialize)]
struct ClaudeResult {
    result: String,
    #[serde(default)]
    is_error: bool,
    #[serde(default)]
    num_turns: u64,
    total_cost_usd: Option<f64>,
    usage: Option<Usage>,
}

/// A line of `codex exec --json`.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum CodexEvent {
    #[serde(rename = "item.completed")]
    Item { item: CodexItem },
    #[serde(rename = "turn.completed")]
    Completed { usage: Usage },
    #[serde(rename = "turn.failed")]
    Failed { error: CodexError },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CodexItem {
    AgentMessage { text: String },
}

#[derive(Deserialize)]
struct CodexError {
    message: String,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    /// Anthropic counts these two apart from the input.
    #[serde(default)]
    cache_read_input_tokens: u64,
    #[serde(default)]
    cache_creation_input_tokens: u64,
}

impl Report {
    fn count(&mut self, usage: &Usage) {
        let input = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
        self.tokens_in = Some(self.tokens_in.unwrap_or(0) + input);
        self.tokens_out = Some(self.tokens_out.unwrap_or(0) + usage.output_tokens);
    }
}

/// Where it is in no shape that we know, all of it is the answer, and the usage is unknown.
pub fn read(dialect: Dialect, printed: &str) -> Report {
    let mut report = Report { content: printed.trim().to_owned(), ..Report::default() };
    if dialect == Dialect::Codex {
        for event in printed.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match event {
                CodexEvent::Item { item: CodexItem::AgentMessage { text } } => report.content = text,
                CodexEvent::Completed { usage } => report.count(&usage),
                CodexEvent::Failed { error } => report.error = Some(error.message),
            }
        }
    } else if let Some(Ok(last)) = printed.trim_end().lines().next_back().map(serde_json::from_str::<ClaudeResult>) {
        report.error = last.is_error.then(|| last.result.clone());
        report.content = last.result;
        report.iterations = last.num_turns;
        report.cost_usd = last.total_cost_usd;
        last.usage.iter().for_each(|usage| report.count(usage));
    }
    report
}
