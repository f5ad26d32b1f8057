//! Looking at files, copying them and putting them back. A database is copied through SQLite, which heeds its locks.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{
    Connection, OpenFlags,
    backup::{Backup, StepResult},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const BESIDE_A_DATABASE: [&str; 3] = ["-wal", "-journal", "-shm"];
const PATIENCE_WITH_A_LOCK: Duration = Duration::from_secs(10);

/// Changes when a file is written, and not when it is renamed or copied with its times.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    nanoseconds: i64,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The database that a file would be the log or the journal of.
pub fn database_of(path: &Path) -> Option<&Path> {
    BESIDE_A_DATABASE.iter().find_map(|suffix| path.to_str()?.strip_suffix(suffix)).map(Path::new)
}

/// A database's commits may be in its log alone.
fn parts(path: &Path) -> impl Iterator<Item = fs::Metadata> {
    let log = fs::metadata(beside(path, "-wal")).ok().filter(|log| log.len() > 0);
    fs::metadata(path).ok().filter(fs::Metadata::is_file).into_iter().chain(log)
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    let stamps = parts(path)
        .map(|part| Stamp { size: part.len(), nanoseconds: part.mtime() * 1_000_000_000 + part.mtime_nsec() });
    stamps.reduce(|file, log| Stamp { size: file.size + log.size, nanoseconds: file.nanoseconds.max(log.nanoseconds) })
}

/// Whether it was written or replaced after the other file was written.
pub fn is_newer(path: &Path, than: &fs::Metadata) -> bool {
    parts(path).any(|part| (part.ctime(), part.ctime_nsec()) > (than.mtime(), than.mtime_nsec()))
}

pub fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

pub fn sync(path: &Path) -> io::Result<()> {
    // One may have been removed, or made so that not even its owner can read it.
    path.ancestors().take(2).flat_map(File::open).try_for_each(|file| file.sync_all())
}

fn from_offset(path: &Path, offset: u64) -> io::Result<BufReader<File>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(BufReader::new(file))
}

/// Whether `real` has, from `offset` on, the lines that `copy` has there. It may go on after them.
pub fn has_lines_of(real: &Path, copy: &Path, offset: u64, in_any_order: bool) -> io::Result<bool> {
    let length = copy.metadata()?.len().saturating_sub(offset);
    let digest = |path| {
        let mut part = from_offset(path, offset)?.take(length);
        let mut sum = 0u128;
        let mut line = Vec::new();
        for number in 0u64.. {
            line.clear();
            if (&mut part).take(1 << 20).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let place = if in_any_order { 0 } else { number };
            let hash = Sha256::new().chain_update(place.to_le_bytes()).chain_update(&line).finalize();
            sum = sum.wrapping_add(u128::from_le_bytes(hash[..16].try_into().expect("it has 32 bytes")));
        }
        Ok::<_, io::Error>(sum)
    };
    Ok(real.is_file() && digest(real)? == digest(copy)?)
}

/// In place, so that its links, owner and mode stay.
pub fn write_from(real: &Path, offset: u64, mut content: impl Read) -> io::Result<()> {
    real.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().write(true).create(true).truncate(false).open(real)?;
    file.set_len(offset)?;
    file.seek(SeekFrom::End(0))?;
    io::copy(&mut content, &mut file)?;
    file.sync_all()
}

pub fn copy_from(real: &Path, copy: &Path, offset: u64) -> io::Result<()> {
    write_from(real, offset, from_offset(copy, offset)?)
}

pub fn copy_database(from: &Path, to: &Path) -> io::Result<()> {
    let copy = || {
        let from = Connection::open_with_flags(from, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        let mut to = Connection::open(to)?;
        from.busy_timeout(PATIENCE_WITH_A_LOCK)?;
        to.busy_timeout(PATIENCE_WITH_A_LOCK)?;
        Backup::new(&from, &mut to)?.step(-1)
    };
    match copy().map_err(io::Error::other)? {
        StepResult::Done => Ok(()),
        _ => Err(io::Error::other("another process keeps the database locked")),
    }
}

/// Whether the file alone is the whole database, as it is when nobody has it open in the middle of a write.
pub fn stands_alone(database: &Path) -> bool {
    BESIDE_A_DATABASE.iter().all(|suffix| !beside(database, suffix).exists())
}

pub fn remove(path: &Path, is_database: bool) -> io::Result<()> {
    let suffixes = if is_database { &BESIDE_A_DATABASE[..] } else { &[] };
    let others = suffixes.iter().map(|suffix| beside(path, suffix));
    others.chain([path.to_owned()]).filter(|part| part.exists()).try_for_each(fs::remove_file)
}
