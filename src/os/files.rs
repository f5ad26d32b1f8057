//! Reading people's text files, and writing our own private ones.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use crate::domain::{Code, Error, FileRemedy, Result, tool_result::Image};

/// The folder of a project's settings and of our state.
pub const PROJECT_DIR: &str = ".superqode";

/// The limit `payload` is lower, and is the one that users meet.
const LARGEST_SOURCE: usize = 256 << 20;

/// Reads a text file of at most `most` bytes; `-` is standard input.
pub fn read_text(path: &Path, most: usize) -> Result<String> {
    decode(path, &read_bytes(path, most)?)
}

/// The content of `path` as text.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(Error::new(Code::InvalidInput, format!("{}:{line}: not valid UTF-8", path.display()))
            .remedy(FileRemedy::SaveAsUtf8));
    }
    Ok(text.into_owned())
}

/// Python source, with line ends as Python reads them.
pub fn read_source(path: &Path) -> Result<String> {
    Ok(read_text(path, LARGEST_SOURCE)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_bytes(path: &Path, most: usize) -> Result<Vec<u8>> {
    let failed = |cause| Error::io("read", path, cause);
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(failed)?) };
    let mut bytes = Vec::new();
    source.take(most as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > most {
        return Err(Error::new(Code::LimitReached, format!("{} is larger than {most} bytes", path.display()))
            .remedy(FileRemedy::UseSmallerFile));
    }
    Ok(bytes)
}

pub fn read_image(path: &Path) -> Result<Image> {
    Image::from_bytes(&read_bytes(path, Image::MOST_BYTES)?).ok_or_else(|| {
        Error::new(Code::InvalidInput, format!("{} is not a PNG, JPEG, GIF or WebP image", path.display()))
            .remedy(FileRemedy::ConvertImage)
    })
}

pub fn canonical_dir(path: &Path) -> Result<PathBuf> {
    let dir = path.canonicalize().map_err(|cause| Error::io("open the folder", path, cause))?;
    match (dir.is_dir(), dir.to_str()) {
        (true, Some(_)) => Ok(dir),
        (false, _) => Err(Error::io("open the folder", path, "it is a file")),
        (_, None) => Err(Error::io("open the folder", path, "its name is not UTF-8")),
    }
}

/// Changes whenever the file is written or replaced, without reading it.
pub fn stamp(path: &Path) -> Option<String> {
    let file = fs::metadata(path).ok()?;
    Some(format!("{}:{}:{}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

pub fn git_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|ancestor| ancestor.join(".git").exists())
}

/// The git root above the working directory, or else the working directory.
pub fn project_root() -> Result<PathBuf> {
    let here = canonical_dir(Path::new("."))?;
    Ok(git_root(&here).unwrap_or(&here).to_owned())
}

/// Where we keep what belongs to the user, and to no repository.
pub fn state_folder() -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    Some(super::env("XDG_STATE_HOME").map(PathBuf::from).or_else(usual)?.join("sq"))
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

/// Creates an owner-only folder. Under `.superqode`, it also keeps our state, and no settings, out of git.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let Some(project) = dir.ancestors().find(|ancestor| ancestor.ends_with(PROJECT_DIR)) else { return Ok(()) };
    let ignore = project.join(".gitignore");
    let is_users = ignore.metadata().is_ok_and(|file| file.len() > 0);
    let state = [".gitignore", "*.sqlite3*", "/cache/", "/composition-evidence/", "/sessions/", "/mcp-auth/"];
    // A file that was there before us is the user's, to commit or not.
    add_rules(&ignore, &state[usize::from(is_users)..])
}

/// Has git ignore a database and its companions, in this clone alone.
pub fn keep_out_of_git(database: &Path) -> io::Result<()> {
    let has_usual_name = database.extension().is_some_and(|extension| extension == "sqlite3");
    if has_usual_name && database.parent().is_some_and(|folder| folder.ends_with(PROJECT_DIR)) {
        return Ok(());
    }
    let database = database.canonicalize()?;
    let Some(root) = git_root(&database) else { return Ok(()) };
    let mut exclude = root.join(".git/info/exclude");
    // In a linked worktree or a submodule, `.git` only says where the rest is.
    if root.join(".git").is_file() {
        let asked = std::process::Command::new("git")
            .args(["rev-parse", "--git-path", "info/exclude"])
            .current_dir(root)
            .output()?;
        exclude = root.join(String::from_utf8_lossy(&asked.stdout).trim_end());
    }
    let name = database.strip_prefix(root).unwrap_or(&database).to_string_lossy();
    let escaped: String =
        name.chars().flat_map(|letter| r"\*?[ ".contains(letter).then_some('\\').into_iter().chain([letter])).collect();
    let rules = ["", "-wal", "-shm", "-journal"].map(|suffix| format!("/{escaped}{suffix}"));
    exclude.parent().map_or(Ok(()), fs::create_dir_all)?;
    add_rules(&exclude, &rules.each_ref().map(String::as_str))
}

fn add_rules(ignore: &Path, wanted: &[&str]) -> io::Result<()> {
    let present = fs::read_to_string(ignore).unwrap_or_default();
    let missing: String = wanted
        .iter()
        .filter(|rule| !present.lines().any(|line| line == **rule))
        .map(|rule| format!("{rule}\n"))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let separator = if present.is_empty() || present.ends_with('\n') { "" } else { "\n" };
    private_file().append(true).open(ignore)?.write_all(format!("{separator}{missing}").as_bytes())
}

/// Replaces an owner-only file in one step, so that readers see the old content or the new.
pub fn replace_private(path: &Path, content: &[u8]) -> io::Result<File> {
    let dir = path.parent().unwrap_or(Path::new("."));
    create_private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(content)?;
    Ok(file.persist(path)?)
}

/// With all that is in it, also where a folder is not open to its owner.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    fn open_up(folder: &Path) -> io::Result<()> {
        fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let mut inner =
            fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        inner.try_for_each(|entry| open_up(&entry.path()))
    }
    fs::remove_dir_all(folder).or_else(|_| open_up(folder).and_then(|()| fs::remove_dir_all(folder)))
}
