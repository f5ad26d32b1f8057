//! A file as the text that a model saw, and changes to that text which keep every other byte.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    /// Some code page. Nothing says which, so only ASCII can be written to it.
    Unknown,
}

pub struct TextFile {
    bytes: Vec<u8>,
    encoding: Encoding,
    /// With no byte-order mark, `\n` for every line end, and U+FFFD for what cannot be decoded.
    pub text: String,
    /// For each byte of `text` and for its end: where in `bytes` that character begins.
    origins: Vec<usize>,
}

/// Text from a model, spelled as in `TextFile::text`.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl TextFile {
    pub fn decode(bytes: Vec<u8>) -> Self {
        let encoding = match bytes.as_slice() {
            [0xff, 0xfe, ..] => Encoding::Utf16 { is_big_endian: false },
            [0xfe, 0xff, ..] => Encoding::Utf16 { is_big_endian: true },
            other if str::from_utf8(other).is_ok() => Encoding::Utf8,
            _ => Encoding::Unknown,
        };
        let mut text = String::new();
        let mut origins = Vec::new();
        let mut offset = 0;
        let mut previous = None;
        let mut take = |character: char, width: usize| {
            let is_mark = previous.is_none() && character == '\u{feff}';
            let ends_crlf = previous == Some('\r') && character == '\n';
            if !is_mark && !ends_crlf {
                text.push(if character == '\r' { '\n' } else { character });
                origins.resize(text.len(), offset);
            }
            offset += width;
            previous = Some(character);
        };
        if let Encoding::Utf16 { is_big_endian } = encoding {
            let unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            for decoded in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)) {
                let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                take(character, character.len_utf16() * 2);
            }
        } else {
            for chunk in bytes.utf8_chunks() {
                chunk.valid().chars().for_each(|character| take(character, character.len_utf8()));
                if !chunk.invalid().is_empty() {
                    take(char::REPLACEMENT_CHARACTER, chunk.invalid().len());
                }
            }
        }
        origins.push(offset);
        Self { bytes, encoding, text, origins }
    }

    /// The file with each place of `text` replaced. The places are in order.
    pub fn spliced(&self, splices: &[(Range<usize>, String)]) -> Result<Vec<u8>, &'static str> {
        if splices.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
            return Err("two of the edits overlap");
        }
        let mut edited = Vec::new();
        let mut copied = 0;
        for (place, new) in splices {
            // What an edit only quotes, to say where it goes, keeps its own bytes.
            let old = &self.text[place.clone()];
            let before = common_length(old.chars(), new.chars());
            let after = common_length(old[before..].chars().rev(), new[before..].chars().rev());
            let start = place.start + before;
            edited.extend(&self.bytes[copied..self.origins[start]]);
            edited.extend(self.encode(&new[before..new.len() - after].replace('\n', self.line_end_near(start)))?);
            copied = self.origins[place.end - after];
        }
        edited.extend(&self.bytes[copied..]);
        Ok(edited)
    }

    fn line_end_near(&self, at: usize) -> &'static str {
        let next = self.text[at..].find('\n').map(|distance| at + distance);
        let Some(end) = next.or_else(|| self.text.rfind('\n')) else { return "\n" };
        let spelling = &self.bytes[self.origins[end]..self.origins[end + 1]];
        match (spelling.contains(&b'\r'), spelling.contains(&b'\n')) {
            (true, true) => "\r\n",
            (true, false) => "\r",
            (false, _) => "\n",
        }
    }

    fn encode(&self, text: &str) -> Result<Vec<u8>, &'static str> {
        Ok(match self.encoding {
            Encoding::Utf16 { is_big_endian: true } => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Utf16 { is_big_endian: false } => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Unknown if !text.is_ascii() => {
                return Err("it is not UTF-8, so an edit can write only ASCII; edit around the other characters");
            }
            Encoding::Utf8 | Encoding::Unknown => text.into(),
        })
    }
}

fn common_length(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::TextFile;

    fn edited(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
        let file = TextFile::decode(bytes.to_vec());
        let at = file.text.find(old).unwrap();
        file.spliced(&[(at..at + old.len(), new.into())])
    }

    #[test]
    fn an_edit_keeps_marks_line_ends_and_bytes_that_it_cannot_read() {
        assert_eq!(
            edited(b"\xef\xbb\xbfa\r\nb\nc\r\n", "a\nb\nc", "x\ny\nb\nc").unwrap(),
            b"\xef\xbb\xbfx\r\ny\r\nb\nc\r\n"
        );
        assert_eq!(edited(b"a\rb\r", "a\nb", "a\nn\nb").unwrap(), b"a\rn\rb\r");
        assert_eq!(edited(b"caf\xe9 = 1\n", "caf\u{fffd} = 1", "caf\u{fffd} = 2").unwrap(), b"caf\xe9 = 2\n");
        edited(b"caf\xe9 = 1\n", "1", "\u{e9}").unwrap_err();
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(edited(&wide("\u{feff}é😀\r\nb"), "b", "ü\nc").unwrap(), wide("\u{feff}é😀\r\nü\r\nc"));
    }
}
