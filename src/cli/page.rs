//! What our HTML pages share. A page has no script and nothing to fetch.

use std::path::Path;

use crate::{
    domain::{Error, Result, text},
    os::secrets,
};

/// Anybody's text, for an element or an attribute.
pub fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&text::printable(&secrets::redact(text))).into_owned()
}

pub fn write(path: &Path, title: &str, style: &str, body: &str) -> Result<()> {
    let page = format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>{}</title><style>{}{style}</style>{body}</html>\n",
        escaped(title),
        include_str!("page.css"),
    );
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, page));
    written.map_err(|cause| Error::io("write", path, cause))
}
