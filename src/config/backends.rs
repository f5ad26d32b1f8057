//! The names by which a harness asks for an agent that is a command.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dialect {
    Plain,
    Claude,
    Codex,
}

/// The presets go by SuperQode's names.
const BACKENDS: [(&str, Dialect); 7] = [
    ("command", Dialect::Plain),
    ("claude", Dialect::Claude),
    ("claude-code", Dialect::Claude),
    ("claude-agent-sdk", Dialect::Claude),
    ("codex", Dialect::Codex),
    ("codex-cli", Dialect::Codex),
    ("codex-sdk", Dialect::Codex),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().map(|(name, _)| *name)
}

pub fn dialect(name: &str) -> Option<Dialect> {
    BACKENDS.iter().find(|(known, _)| *known == name).map(|(_, dialect)| *dialect)
}

pub fn is_preset(name: &str) -> bool {
    dialect(name).is_some_and(|dialect| dialect != Dialect::Plain)
}
