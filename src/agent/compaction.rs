//! Making room in a conversation: its middle is replaced by the model's own summary of it.

use crate::{
    domain::text,
    llm::{
        Model,
        message::{Block, Message, Role},
    },
};

pub const BRIEF: &str = "You are given the record of an agent's work on a task, which has grown too long to go on with. \
    Write the summary from which the agent will continue: what is done, which files were changed and why, what was \
    learned, what failed, and what is left. Keep names, paths and commands exact. Call no tool.";

/// Code has fewer bytes to a token than prose, and too low a guess only compacts a little early.
const BYTES_PER_TOKEN: usize = 3;
/// No model is so small that a conversation of this many tokens is worth looking up its window for.
const SURELY_FITS: u64 = 3_000;
const TOKENS_OF_AN_IMAGE: u64 = 1_600;

/// How many tokens the next request will have: the last count that the provider gave, and a guess for what came since.
#[derive(Default)]
pub struct Gauge {
    counted: Option<(u64, usize)>,
}

impl Gauge {
    pub fn note(&mut self, tokens: Option<u64>, messages: &[Message]) {
        self.counted = tokens.map(|tokens| (tokens, messages.len())).or(self.counted);
    }

    /// A fifth of the window is left for the reply. `fixed_bytes` are the system prompt's and the tools'.
    pub fn is_full(&self, model: &Model, fixed_bytes: usize, messages: &[Message]) -> bool {
        let (counted, covered) = self.counted.unwrap_or(((fixed_bytes / BYTES_PER_TOKEN) as u64, 0));
        let tokens = counted + messages[covered..].iter().map(guess_tokens).sum::<u64>();
        let is_worth_asking = tokens > SURELY_FITS || model.policy.context_window.is_some();
        is_worth_asking && model.context_window().is_some_and(|window| tokens > window / 5 * 4)
    }
}

fn guess_tokens(message: &Message) -> u64 {
    (as_text(message).len() / BYTES_PER_TOKEN) as u64 + TOKENS_OF_AN_IMAGE * message.images().count() as u64
}

fn as_text(message: &Message) -> String {
    let speaker = match message.role {
        Role::Assistant => "Agent",
        Role::ToolResult => "Tool",
        Role::User | Role::System => "User",
    };
    let call = |block: &Block| match block {
        Block::ToolCall { name, arguments, .. } => Some(format!("\n[calls {name} {arguments}]")),
        _ => None,
    };
    format!("{speaker}: {}{}\n\n", message.text(), message.content.iter().filter_map(call).collect::<String>())
}

/// Where the part begins that is kept as it is: the last turn, if it is a small part of the whole.
pub fn start_of_tail(messages: &[Message]) -> usize {
    let size = |messages: &[Message]| messages.iter().map(guess_tokens).sum::<u64>();
    let last_turn = messages.iter().rposition(|message| message.role == Role::Assistant);
    last_turn.filter(|start| size(&messages[*start..]) * 4 <= size(messages)).unwrap_or(messages.len())
}

/// The most bytes of record that a request for a summary may have, once `refusals` longer ones did not fit.
pub fn room(model: &Model, messages: &[Message], refusals: u32) -> usize {
    let whole: usize = messages.iter().map(|message| as_text(message).len()).sum();
    let by_window = model.context_window().map_or(whole / 4 * 3, |window| window as usize / 2 * BYTES_PER_TOKEN);
    by_window.min(whole) >> refusals
}

/// The messages as one text of about `room` bytes. The longest are cut first, and then the oldest are left out.
pub fn record(messages: &[Message], room: usize) -> String {
    const SHORTEST: usize = 200;
    let texts: Vec<_> = messages.iter().map(as_text).collect();
    let mut longest = room.max(SHORTEST);
    while longest > SHORTEST && texts.iter().map(|text| text.len().min(longest)).sum::<usize>() > room {
        longest = longest / 4 * 3;
    }
    let shorten = |mut said: String| {
        if text::cut(&mut said, longest) {
            said += " […]\n\n";
        }
        said
    };
    let mut texts: Vec<_> = texts.into_iter().map(shorten).collect();
    let mut size: usize = texts.iter().map(String::len).sum();
    // The first two are the task and the summary so far.
    while size > room && texts.len() > 3 {
        size -= texts.remove(2).len();
    }
    texts.concat()
}

pub fn summary_message(summary: &str) -> Message {
    Message::new(Role::User, format!("A summary of the conversation so far:\n{summary}"), [])
}
