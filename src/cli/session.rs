use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Context, Exit, output::Both};
use crate::{
    agent::session,
    domain::Result,
    llm::message::{Block, Message},
};

commands! { Session { Show(Show) } }

/// Print the context that a model would see of a version 3 session file
#[derive(Args)]
pub struct Show {
    /// The session file
    file: PathBuf,
}

impl Show {
    fn run(self, context: &Context) -> Result<Exit> {
        let projected = session::Context::read(&self.file)?;
        let report = Both(&projected, json!({ "usage": projected.spend.report() }));
        let block = |block: &Block| match block {
            Block::Text { text } => format!("{text}\n"),
            Block::Thinking { .. } => String::new(),
            Block::Image(image) => format!("({})\n", image.mime_type),
            Block::ToolCall { name, arguments, .. } => format!("-> {name} {arguments}\n"),
        };
        let message = |message: &Message| {
            let speaker = message.tool_name.clone().unwrap_or_else(|| format!("{:?}", message.role).to_lowercase());
            format!("[{speaker}]\n{}\n", message.content.iter().map(block).collect::<String>())
        };
        context.show(&report, || {
            projected
                .system
                .iter()
                .map(|text| format!("[system]\n{text}\n\n"))
                .chain(projected.messages.iter().map(message))
                .collect()
        })
    }
}
