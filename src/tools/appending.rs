//! An append that lands exactly once, beside other writers. Equal bytes in the file may be anybody's, so each append
//! leaves receipts in the vault: one before it begins, and one for each piece, with the place where that landed.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::vault::Vault;
use crate::{
    domain::text,
    os::{files, replacement::sync_parent},
};

const RECEIPTS: &str = "appends";

/// The first `landed` bytes of an append are in the file, and end at `end`. With none, that is the file's length.
#[derive(Serialize, Deserialize)]
struct Receipt {
    key: String,
    landed: usize,
    end: u64,
}

pub struct Append<'a> {
    pub path: &'a Path,
    pub content: &'a [u8],
    pub key: &'a str,
    pub vault: &'a Vault,
}

fn open_receipts(vault: &Vault) -> io::Result<File> {
    vault.scratch().and_then(|_| files::private_file().append(true).open(vault.path(RECEIPTS)))
}

/// Call it before an append's intent. From then on, one that has no receipt has not begun.
pub fn expect_append(vault: &Vault) {
    let _ = open_receipts(vault);
}

impl Append<'_> {
    /// Writes all after the first `landed` bytes.
    pub fn write(&self, mut landed: usize) -> io::Result<()> {
        let is_new = !self.path.exists();
        let mut file = OpenOptions::new().append(true).create(true).open(self.path)?;
        // Without receipts, a kill may need a person.
        let receipts = open_receipts(self.vault);
        let note = |landed, end| {
            let line = text::to_json(&Receipt { key: self.key.to_owned(), landed, end }) + "\n";
            receipts.iter().try_for_each(|mut receipts| receipts.write_all(line.as_bytes()))
        };
        note(landed, file.metadata()?.len())?;
        receipts.iter().try_for_each(File::sync_data)?;
        while landed < self.content.len() {
            landed += file.write(&self.content[landed..])?;
            note(landed, file.stream_position()?)?;
        }
        file.sync_data()?;
        if is_new { sync_parent(self.path) } else { Ok(()) }
    }

    /// How much of it an earlier sending wrote, if that can be told. The file had `length` before that.
    pub fn landed(&self, length: u64) -> io::Result<Option<usize>> {
        let Ok(mut file) = File::open(self.path) else { return Ok(Some(0)) };
        let Ok(receipts) = fs::read_to_string(self.vault.path(RECEIPTS)) else {
            return Ok((!self.may_be_after(&mut file, length)?).then_some(0));
        };
        let mut receipts = receipts.lines().rev().filter_map(|line| serde_json::from_str::<Receipt>(line).ok());
        let Some(Receipt { landed, end, .. }) = receipts.find(|receipt| receipt.key == self.key) else {
            return Ok(Some(0));
        };
        let (written, rest) = self.content.split_at(landed.min(self.content.len()));
        let start = end.saturating_sub(landed as u64);
        let mut found = vec![0; written.len()];
        if file.read_exact_at(&mut found, start).is_err() || found != written {
            // A power cut can keep a receipt and lose what it is for.
            return Ok((file.metadata()?.len() == start).then_some(0));
        }
        if rest.is_empty() {
            return Ok(Some(landed));
        }
        // What follows the last receipt is the piece that a kill came just after, unless it is somebody else's.
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(end))?;
        file.take(rest.len() as u64 + 1).read_to_end(&mut tail)?;
        Ok(rest.starts_with(&tail).then_some(landed + tail.len()))
    }

    fn may_be_after(&self, file: &mut File, length: u64) -> io::Result<bool> {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(length))?;
        file.read_to_end(&mut tail)?;
        let first_line = self.content.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        Ok(!tail.is_empty() && (self.content.starts_with(&tail) || memchr::memmem::find(&tail, first_line).is_some()))
    }
}
