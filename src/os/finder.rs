//! Finds any of a growing set of texts in one pass.

use std::{cmp::Reverse, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// An automaton cannot grow, so there are several, each smaller than the one before. A text is so compiled only a few
/// times, however many follow it.
pub struct Finder<T> {
    tiers: Vec<(AhoCorasick, Vec<(String, T)>)>,
}

impl<T> Default for Finder<T> {
    fn default() -> Self {
        Self { tiers: Vec::new() }
    }
}

impl<T> Finder<T> {
    pub fn add(&mut self, mut entries: Vec<(String, T)>) {
        entries.retain(|(text, _)| !text.is_empty());
        if entries.is_empty() {
            return;
        }
        while let Some((_, mut older)) = self.tiers.pop_if(|(_, older)| older.len() <= entries.len()) {
            older.append(&mut entries);
            entries = older;
        }
        let texts = entries.iter().map(|(text, _)| text);
        let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(texts);
        self.tiers.push((automaton.expect("the texts fit in memory"), entries));
    }

    /// Every find, overlapping ones too. Of those in one place, the one that was added first comes first.
    pub fn find<'a>(&'a self, haystack: &'a [u8]) -> impl Iterator<Item = (Range<usize>, &'a T)> {
        self.tiers.iter().flat_map(move |(automaton, entries)| {
            let mut finds: Vec<_> = automaton.find_overlapping_iter(haystack).collect();
            finds.sort_by_key(|found| found.pattern());
            finds.into_iter().map(|found| (found.range(), &entries[found.pattern().as_usize()].1))
        })
    }

    /// Replaces the leftmost and longest of the finds for which `with` has a replacement.
    pub fn replace(&self, text: &mut String, mut with: impl FnMut(&T) -> Option<String>) {
        let mut finds: Vec<_> = self.find(text.as_bytes()).collect();
        if finds.is_empty() {
            return;
        }
        finds.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
        let mut replaced = String::with_capacity(text.len());
        let mut copied = 0;
        for (place, entry) in finds {
            if place.start >= copied
                && let Some(replacement) = with(entry)
            {
                replaced.extend([&text[copied..place.start], &replacement]);
                copied = place.end;
            }
        }
        *text = replaced + &text[copied..];
    }
}
