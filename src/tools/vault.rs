//! Bytes that a replay needs and that are too large for the store: replies, output, and files as they were.
//!
//! They are owner-only files under `.superqode/cache/runs/`, named by their SHA-256. A run shares its folder with its forks.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::masks::{self, Audience, Masks, Source};
use crate::{
    domain::{Code, EngineRemedy, Error, OrderId, Result, text},
    os::{self, files},
};

/// Says which order last used the folder.
const OWNER: &str = "order";
const SUCCEEDED: &str = "succeeded";
/// A run that has succeeded can still be forked, as to send its failed calls again.
const KEPT_AFTER_SUCCESS: Duration = Duration::from_secs(24 * 3600);

const CHECK_ROOM_EVERY: u64 = 64 << 20;

pub struct Vault {
    folder: PathBuf,
    order_id: OrderId,
    /// This attempt's own files. Most runs need none, so nothing is made until one does.
    scratch: OnceLock<PathBuf>,
    /// All of it goes when the run ends.
    is_temporary: bool,
}

/// As it is recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Base64(String),
    Kept { sha256: String, size: u64 },
}

/// As it is at hand.
pub enum Bytes {
    Small(Vec<u8>),
    Large { file: NamedTempFile, sha256: String, size: u64 },
}

/// Takes any amount, and holds only the first of it in memory.
pub struct Spool<'a> {
    vault: &'a Vault,
    most_in_memory: usize,
    memory: Vec<u8>,
    file: Option<(NamedTempFile, Sha256)>,
    size: u64,
}

fn runs(home: &Path) -> PathBuf {
    home.join(files::PROJECT_DIR).join("cache/runs")
}

/// Removes what these orders kept, and what runs that succeeded have kept for long enough.
pub fn sweep(home: &Path, removed: &[&OrderId]) {
    for folder in fs::read_dir(runs(home)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let since_success = folder.join(SUCCEEDED).metadata().and_then(|mark| mark.modified());
        let has_expired = since_success.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_AFTER_SUCCESS));
        let is_removed = || {
            fs::read_to_string(folder.join(OWNER)).is_ok_and(|id| removed.iter().any(|order| order.to_string() == id))
        };
        if has_expired || (!removed.is_empty() && is_removed()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

impl Vault {
    /// A fork has its parent's seed, and so its folder.
    pub fn open(home: &Path, seed: &str, order_id: &OrderId) -> Self {
        let folder = runs(home).join(&text::sha256(seed)[..24]);
        if folder.is_dir() {
            let _ = fs::remove_file(folder.join(SUCCEEDED));
            let _ = fs::write(folder.join(OWNER), order_id.to_string());
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            for left_by_a_kill in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"attempt-"))
            {
                let _ = fs::remove_dir_all(left_by_a_kill.path());
            }
        }
        Self { folder, order_id: order_id.clone(), scratch: OnceLock::new(), is_temporary: false }
    }

    /// For what promises to leave nothing behind.
    pub fn temporary() -> Self {
        let folder = std::env::temp_dir().join(format!("sq-run-{}", os::random_hex(12)));
        Self { folder, order_id: OrderId::default(), scratch: OnceLock::new(), is_temporary: true }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.folder)
    }

    pub fn scratch(&self) -> io::Result<&Path> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch);
        }
        let scratch = self.path(format!("attempt-{}", os::random_hex(4)));
        files::create_private_dir(&scratch)?;
        fs::write(self.path(OWNER), self.order_id.to_string())?;
        Ok(self.scratch.get_or_init(|| scratch))
    }

    pub fn note_success(&self) {
        let _ = fs::write(self.path(SUCCEEDED), "");
    }

    pub fn spool(&self, most_in_memory: usize) -> Spool<'_> {
        Spool { vault: self, most_in_memory, memory: Vec::new(), file: None, size: 0 }
    }

    /// For what is recorded outside a call's result, which the toolbox would mask.
    pub fn keep_masked(&self, bytes: Bytes, masks: &Masks) -> io::Result<Content> {
        let mut content = self.keep(bytes)?;
        if let Content::Text(text) | Content::Base64(text) = &mut content {
            masks.hide(text, Source::Data);
        }
        Ok(content)
    }

    /// What is large is on the disk before its record can be.
    pub fn keep(&self, bytes: Bytes) -> io::Result<Content> {
        match bytes {
            Bytes::Small(small) => Ok(match String::from_utf8(small) {
                Ok(text) => Content::Text(text),
                Err(not_text) => Content::Base64(BASE64_STANDARD.encode(not_text.as_bytes())),
            }),
            Bytes::Large { file, sha256, size } => {
                if !self.path(&sha256).exists() {
                    file.as_file().sync_data()?;
                    file.persist(self.path(&sha256))?;
                    File::open(&self.folder)?.sync_all()?;
                }
                Ok(Content::Kept { sha256, size })
            }
        }
    }

    pub fn read(&self, content: &Content, masks: &Masks) -> Result<Box<dyn Read + Send>> {
        let revealed = |text: &String| {
            let mut text = text.clone();
            masks.reveal(&mut text, Audience::Program).map(|()| text)
        };
        Ok(match content {
            Content::Text(text) => Box::new(io::Cursor::new(revealed(text)?)),
            Content::Base64(encoded) => {
                let bytes = BASE64_STANDARD.decode(revealed(encoded)?).map_err(|_| masks::lost_credential())?;
                Box::new(io::Cursor::new(bytes))
            }
            Content::Kept { sha256, size } => Box::new(self.kept(sha256, *size)?),
        })
    }

    pub fn kept(&self, sha256: &str, size: u64) -> Result<File> {
        let path = self.path(sha256);
        let file = File::open(&path).ok().filter(|file| file.metadata().is_ok_and(|found| found.len() == size));
        file.ok_or_else(|| {
            let message = format!(
                "the run kept {size} bytes outside the store, in {}, and they are not there: it began on another machine, or that folder was cleaned",
                path.display()
            );
            Error::new(Code::Drift, message).remedy(EngineRemedy::StartOver)
        })
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        if let Some(scratch) = self.scratch.get() {
            let _ = fs::remove_dir_all(if self.is_temporary { &self.folder } else { scratch });
        }
    }
}

impl Spool<'_> {
    pub fn finish(self) -> Bytes {
        match self.file {
            Some((file, hasher)) => Bytes::Large { file, sha256: hex::encode(hasher.finalize()), size: self.size },
            None => Bytes::Small(self.memory),
        }
    }
}

impl Write for Spool<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len() as u64;
        self.memory.extend(bytes);
        if self.file.is_none() && self.memory.len() > self.most_in_memory {
            self.file = Some((NamedTempFile::new_in(self.vault.scratch()?)?, Sha256::new()));
        }
        if let Some((file, hasher)) = &mut self.file {
            if self.size % CHECK_ROOM_EVERY < bytes.len() as u64 {
                require_room(file.as_file())?;
            }
            hasher.update(&self.memory);
            file.write_all(&self.memory)?;
            self.memory.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Output that never ends must not fill the disk that the store is on.
fn require_room(file: &File) -> io::Result<()> {
    let disk = rustix::fs::fstatvfs(file)?;
    if disk.f_bavail * disk.f_frsize < 4 * CHECK_ROOM_EVERY { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
}

impl Bytes {
    pub fn size(&self) -> u64 {
        match self {
            Self::Small(small) => small.len() as u64,
            Self::Large { size, .. } => *size,
        }
    }

    pub fn reader(&self) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(match self {
            Self::Small(small) => Box::new(small.as_slice()),
            Self::Large { file, .. } => Box::new(file.reopen()?),
        })
    }

    pub fn tail(&self, most: u64) -> io::Result<Vec<u8>> {
        let start = self.size().saturating_sub(most);
        let mut tail = vec![0; (self.size() - start) as usize];
        match self {
            Self::Small(small) => tail.copy_from_slice(&small[start as usize..]),
            Self::Large { file, .. } => file.as_file().read_exact_at(&mut tail, start)?,
        }
        Ok(tail)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Small(small) = self { str::from_utf8(small).ok() } else { None }
    }

    /// It is the same after a credential in it has been rotated.
    pub fn digest(&self, masks: &Masks) -> String {
        match (self, self.text()) {
            (_, Some(text)) => text::sha256(masks.hidden(text, Source::Arguments)),
            (Self::Small(small), None) => text::sha256(small),
            (Self::Large { sha256, .. }, None) => sha256.clone(),
        }
    }

    /// For people, hooks and policy.
    pub fn outline(&self, masks: &Masks) -> String {
        const LONGEST: usize = 8_000;
        match self.text() {
            Some(text) if text.len() <= LONGEST => shown(text, masks),
            Some(text) => format!("{}… ({} bytes)", text::abbreviate(&shown(text, masks), 2_000), text.len()),
            None => format!("({} bytes, SHA-256 {})", self.size(), &self.digest(masks)[..16]),
        }
    }
}

/// Text of a call that is sent from elsewhere than its record, which therefore needs none of its secrets.
pub fn shown(text: &str, masks: &Masks) -> String {
    os::secrets::redact(&masks.hidden(text, Source::Arguments).replace("{{sq-secret:", "{{ "))
}
