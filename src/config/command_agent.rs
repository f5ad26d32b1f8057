//! An agent that is a command: any that a harness names, and the two that most people have.

use std::path::PathBuf;

use super::{
    backends::{self, Dialect},
    harness_spec::RuntimeConfig,
};

#[derive(Debug, Clone)]
pub struct CommandAgent {
    pub dialect: Dialect,
    pub words: Vec<String>,
    /// The variables that it is given. A name that ends in `*` is a prefix.
    pub variables: Vec<String>,
    /// Its own files, in which it may renew a login.
    pub logins: Vec<PathBuf>,
    pub settings: Vec<PathBuf>,
    pub is_replay_safe: bool,
}

impl CommandAgent {
    /// `None` for a backend of another kind.
    pub(super) fn of(backend: &str, config: &RuntimeConfig) -> Option<Self> {
        let dialect = backends::dialect(backend)?;
        // Their own sandboxes and questions are switched off, since they run in ours and nobody is there to answer.
        let [line, credentials, settings] = match dialect {
            Dialect::Plain => ["", "", ""],
            Dialect::Claude => [
                "claude --print --output-format json --dangerously-skip-permissions --no-session-persistence",
                "ANTHROPIC_* CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_DISABLE_* ~/.claude/.credentials.json",
                "~/.claude/settings.json",
            ],
            Dialect::Codex => [
                "codex exec --json --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check --ephemeral",
                "OPENAI_* CODEX_API_KEY ~/.codex/auth.json",
                "~/.codex/config.toml",
            ],
        };
        let words = match config.command.as_ref().map(|words| words.0.as_slice()) {
            Some([line]) => shlex::split(line).unwrap_or_default(),
            Some(words) => words.to_vec(),
            None => line.split_whitespace().map(str::to_owned).collect(),
        };
        let credentials = credentials.split_whitespace().chain(config.credentials.iter().map(String::as_str));
        let (files, variables): (Vec<_>, Vec<_>) = credentials.partition(|name| name.contains('/'));
        Some(Self {
            dialect,
            words,
            variables: variables.into_iter().map(str::to_owned).collect(),
            logins: files.into_iter().map(|file| super::from_home(file.as_ref())).collect(),
            settings: settings.split_whitespace().map(|file| super::from_home(file.as_ref())).collect(),
            is_replay_safe: config.replay_safe,
        })
    }
}
