//! A piece of what one task left for the next to read.

use serde::Serialize;

use super::text;

/// Its positions count characters.
#[derive(Serialize)]
pub struct Chunk<'a> {
    reference: &'a str,
    pub text: String,
    offset: usize,
    next_offset: Option<usize>,
    total_chars: usize,
    digest: String,
    eof: bool,
}

impl<'a> Chunk<'a> {
    pub const USUAL: usize = 4_000;
    pub const LONGEST: usize = 12_000;

    pub fn of(reference: &'a str, whole: &str, offset: usize, limit: usize) -> Self {
        let total_chars = whole.chars().count();
        let limit = limit.min(Self::LONGEST);
        let next_offset = Some(offset.saturating_add(limit)).filter(|next| *next < total_chars);
        Self {
            reference,
            text: whole.chars().skip(offset).take(limit).collect(),
            offset,
            next_offset,
            total_chars,
            digest: text::sha256(whole),
            eof: next_offset.is_none(),
        }
    }
}
