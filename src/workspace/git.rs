//! Running git, and what only it knows about a checkout: its revision, and which files it tracks.

use std::{
    ffi::OsStr,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::{Arc, Mutex},
};

use crate::{
    domain::{Code, Error, Result, WorktreeRemedy, text},
    os::{self, files},
};

/// Empty for a plain folder, and where git is not installed.
#[derive(Default)]
pub struct View {
    pub revision: Vec<u8>,
    listing: Vec<u8>,
}

impl View {
    /// Paths relative to the folder, sorted by their bytes.
    pub fn tracked(&self) -> impl Iterator<Item = &[u8]> {
        fields(&self.listing)
    }
}

type Stamps = [Option<String>; 3];

/// A worker looks at the same checkout for task after task.
static LAST: Mutex<Option<(PathBuf, Stamps, Arc<View>)>> = Mutex::new(None);

pub fn view(dir: &Path) -> io::Result<Arc<View>> {
    let Some(root) = files::git_root(dir) else { return Ok(Arc::default()) };
    let stamps = ["HEAD", "logs/HEAD", "index"].map(|name| files::stamp(&root.join(".git").join(name)));
    // A commit shows in the log of HEAD. Without a log, only a repository with nothing staged is known to be still.
    let trusted = stamps[0].is_some() && (stamps[1].is_some() || stamps[2].is_none());
    // Held throughout, so that a second caller waits for this answer and does not ask again.
    let mut last = os::lock(&LAST);
    if let Some((last_dir, last_stamps, view)) = last.as_ref()
        && trusted
        && (last_dir.as_path(), last_stamps) == (dir, &stamps)
    {
        return Ok(view.clone());
    }
    let revision = Git::in_folder(dir).start(&["rev-parse", "--quiet", "--verify", "HEAD"]);
    let listing = Git::in_folder(dir).start(&["ls-files", "-z"]);
    let view = match revision.and_then(|revision| Ok((revision.wait_with_output()?, listing?.wait_with_output()?))) {
        Ok((revision, listing)) if listing.status.success() => {
            View { revision: revision.stdout, listing: listing.stdout }
        }
        Ok((_, listing)) if !listing.stderr.starts_with(b"fatal: not a git repository") => {
            return Err(io::Error::other(refusal("ls-files", &listing)));
        }
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
        _ => View::default(),
    };
    let view = Arc::new(view);
    *last = Some((dir.to_owned(), stamps, view.clone()));
    Ok(view)
}

/// Git's hooks set these, and they would turn a command on another repository.
pub const LOCATION_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

pub struct Git(pub Command);

impl Git {
    pub fn in_folder(dir: &Path) -> Self {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.args(["-c", "core.fsmonitor=false"]).env("LC_ALL", "C").current_dir(dir);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command)
    }

    fn start(mut self, arguments: &[&str]) -> io::Result<Child> {
        self.0.args(arguments).spawn()
    }

    /// Whatever its exit status.
    pub fn attempt(mut self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let failed =
            |cause: io::Error| Error::new(Code::Git, format!("cannot run git: {cause}")).remedy(WorktreeRemedy::FixGit);
        self.0.stdin(Stdio::piped());
        let mut child = self.start(arguments).map_err(failed)?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin
                && !input.is_empty()
            {
                // If git stops reading, its status says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output().map_err(failed)
        })
    }

    pub fn feed(self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.attempt(arguments, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(refusal(arguments[0], &output)) }
    }

    pub fn run(self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.feed(arguments, &[])
    }

    /// For a command that prints an id or a path.
    pub fn line(self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).trim_end_matches('\n').to_owned())
    }
}

pub fn refusal(command: &str, output: &Output) -> Error {
    let said = String::from_utf8_lossy(&output.stderr);
    Error::new(Code::Git, format!("git {command} failed: {}", text::abbreviate(said.trim(), 2_000)))
        .remedy(WorktreeRemedy::FixGit)
}

/// The entries of what git printed under `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub fn name(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// For a command that reads its paths under `-z`.
pub fn terminated(paths: &[&[u8]]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.iter().chain(&[0])).copied().collect()
}
