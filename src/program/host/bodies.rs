//! The bytes of replies and outputs, as the module `sq` asks for them. Neither function needs a record of its own.

use std::io::{Read, Seek, SeekFrom};

use base64::{Engine, prelude::BASE64_STANDARD};
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Host;
use crate::{
    domain::{
        Error, Result,
        raise::{Answer, Raise},
    },
    tools::masks::{Audience, Source},
};

const PIECE: u64 = 4 << 20;

/// A place in a file of the vault.
#[derive(Deserialize)]
pub struct Wanted {
    sha256: String,
    size: u64,
    offset: u64,
}

#[derive(Deserialize)]
pub struct Encoded {
    base64: String,
    content_type: String,
}

impl Host<'_> {
    /// The next piece, in Base64, and the offset after it.
    pub(super) fn fetch(&self, Wanted { sha256, size, offset }: Wanted) -> Result<Value> {
        let tools = &self.driver.tools;
        let mut file = tools.vault.kept(&sha256.replace('/', ""), size)?;
        let mut piece = Vec::new();
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(PIECE).read_to_end(&mut piece));
        read.map_err(|cause| Error::io("read", &tools.vault.path(&sha256), cause))?;
        // Whole lines have whole secrets.
        piece.truncate(memchr::memrchr(b'\n', &piece).map_or(piece.len(), |end| end + 1));
        let next = offset + piece.len() as u64;
        if let Ok(text) = str::from_utf8(&piece) {
            let mut text = tools.masks.hidden(text, Source::Reply);
            tools.masks.reveal(&mut text, Audience::Program)?;
            piece = text.into_bytes();
        }
        Ok(json!([BASE64_STANDARD.encode(piece), next]))
    }
}

/// By the charset that a reply declares, unless it begins with a byte-order mark.
pub fn decode(Encoded { base64, content_type }: Encoded) -> Answer {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|cause| Raise::value_error(cause.to_string()))?;
    let media_type = content_type.parse::<mime::Mime>().ok();
    let declared =
        media_type.and_then(|media| Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes()));
    match declared.unwrap_or(UTF_8).decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => Err(Raise::value_error(format!("the reply is not {}", encoding.name()))),
    }
}
