//! What our HTML pages share. A page has nothing to fetch, and runs no script but its own.

pub mod evaluation;
pub mod trace;

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use crate::{
    domain::{Error, Result, text},
    os::secrets,
};

pub const STYLE: &str = include_str!("page.css");

/// Anybody's text, for an element or an attribute.
pub fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&text::printable(&secrets::redact(text))).into_owned()
}

pub struct Page<'a> {
    pub title: &'a str,
    pub style: &'a str,
    /// It may be empty.
    pub script: &'a str,
    pub body: &'a str,
}

pub fn write(path: &Path, Page { title, style, script, body }: &Page) -> Result<()> {
    let digest = BASE64_STANDARD.encode(Sha256::digest(script));
    let script = if script.is_empty() { String::new() } else { format!("<script>{script}</script>") };
    let page = format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">\
         <title>{}</title><style>{}{style}</style>{body}{script}</html>\n",
        escaped(title),
        STYLE,
    );
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, page));
    written.map_err(|cause| Error::io("write", path, cause))
}
