//! An order's own git repository, which borrows the objects of the user's and never writes there.
//!
//! Its trees hold files byte for byte: no line end is converted and no filter runs, whatever attributes say. So no file
//! that a model writes can make git run a program. It is only a cache, and is rebuilt from the packs in the store.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
};

use super::git::{self, Git};
use crate::{
    domain::{
        Code, Error, OrderId, Remedy, Result, TreeId,
        delivery::{Move, Pack},
        text,
    },
    os::{self, files, process::ProcessGroup},
};

const LARGEST_PACK: usize = 256 << 20;
const CONFIG: &str = "[core]\nbare = true\nautocrlf = false\nfileMode = true\nsymlinks = true\nfsmonitor = false\n\
    hooksPath = /dev/null\nsparseCheckout = false\nsplitIndex = false\nignoreStat = false\n[index]\nskipHash = true\n[gc]\nauto = 0\n\
    [merge]\ndirectoryRenames = false\n[user]\nname = sq\nemail = sq@localhost\n";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !eol !merge !diff\n";
/// What running Python leaves behind.
const BYPRODUCTS: &str = "__pycache__/\n.pytest_cache/\n.venv/\n.superqode/cache/\n";

pub struct Trees {
    /// The top of the user's checkout.
    pub checkout: PathBuf,
    /// The user's `.git`.
    pub users_git: PathBuf,
    /// All that the order has on this machine: this repository, and its worktrees.
    pub home: PathBuf,
    /// A git that outlived us could write into a worktree that has a new holder.
    group: ProcessGroup,
}

/// Two lines of change as one tree. A file in `conflicts` has markers there.
pub struct Merged {
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Trees {
    pub fn home_of(repo: &Path, order_id: &OrderId) -> PathBuf {
        let in_home = || PathBuf::from(os::env("HOME").unwrap_or_else(|| "/tmp".into())).join(files::PROJECT_DIR);
        let base = os::env("SUPERQODE_HOME").map_or_else(in_home, PathBuf::from);
        let name = repo.file_name().map_or("root".into(), |name| name.to_string_lossy());
        let digest = text::sha256(repo.as_os_str().as_encoded_bytes());
        base.join("working").join(format!("{name}-{}", &digest[..8])).join("workspace").join(&**order_id)
    }

    /// `own_files` are left out of every tree.
    pub fn open(repo: &Path, order_id: &OrderId, own_files: &[PathBuf]) -> Result<Self> {
        if !repo.is_dir() {
            return Err(Error::new(Code::NotFound, format!("the order's repository {} is not here", repo.display()))
                .remedy(Remedy::NameCheckout));
        }
        let Some(checkout) = files::git_root(repo) else {
            let message = format!("{} is not in a git repository, so it can have no worktrees", repo.display());
            return Err(Error::new(Code::InvalidState, message).remedy(Remedy::WaiveIsolation));
        };
        let users_git = Git::in_folder(checkout).line(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
        let home = Self::home_of(repo, order_id);
        files::create_private_dir(&home).map_err(|cause| Error::io("make", &home, cause))?;
        let trees = Self {
            checkout: checkout.to_owned(),
            users_git: users_git.into(),
            home: files::canonical_dir(&home)?,
            group: ProcessGroup::new().map_err(|cause| Error::io("start", Path::new("/bin/sh"), cause))?,
        };
        let _lock = trees.lock("repository")?;
        if !trees.dir().join("imported").exists() {
            let format = Git::in_folder(checkout).line(&["rev-parse", "--show-object-format"])?;
            trees.create(&format, own_files).map_err(|cause| Error::io("make", &trees.dir(), cause))?;
        }
        Ok(trees)
    }

    fn create(&self, object_format: &str, own_files: &[PathBuf]) -> io::Result<()> {
        let dir = self.dir();
        for folder in ["objects/info", "objects/pack", "refs", "info"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        let version = match object_format {
            "sha1" => "[core]\nrepositoryformatversion = 0\n".to_owned(),
            other => format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {other}\n"),
        };
        fs::write(dir.join("config"), version + CONFIG)?;
        fs::write(dir.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(dir.join("info/attributes"), ATTRIBUTES)?;
        fs::write(dir.join("objects/info/alternates"), format!("{}\n", self.users_git.join("objects").display()))?;
        if self.users_git.join("shallow").exists() {
            fs::copy(self.users_git.join("shallow"), dir.join("shallow"))?;
        }
        let mut excluded = fs::read(self.users_git.join("info/exclude")).unwrap_or_else(|_| Vec::new());
        excluded.extend(format!("\n{BYPRODUCTS}").bytes());
        let inside = own_files.iter().map(PathBuf::as_path).chain([self.home.as_path()]);
        for own in inside.filter_map(|file| file.strip_prefix(&self.checkout).ok()) {
            excluded.extend(format!("/{}\n", globset::escape(&own.to_string_lossy())).bytes());
        }
        fs::write(dir.join("info/exclude"), excluded)?;
        // It comes last, and says that all the rest is there.
        fs::create_dir(dir.join("imported"))
    }

    pub fn dir(&self) -> PathBuf {
        self.home.join("repository.git")
    }

    pub(super) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.home.join(format!("{name}.lock"));
        files::private_file().open(&path).map_err(|cause| Error::io("open", &path, cause))
    }

    /// Waits for it.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = self.lock_file(name)?;
        file.lock().map_err(|cause| Error::io("lock", &self.home, cause))?;
        Ok(file)
    }

    pub(super) fn git(&self) -> Git {
        let mut git = Git::in_folder(&self.home);
        git.0.env("GIT_DIR", self.dir()).process_group(self.group.id());
        git
    }

    /// The user's HEAD, if there is a commit yet.
    pub fn head(&self) -> Result<Option<String>> {
        let asked = Git::in_folder(&self.checkout).attempt(&["rev-parse", "--quiet", "--verify", "HEAD"], &[])?;
        Ok(asked.status.success().then(|| git::name(asked.stdout.trim_ascii())))
    }

    pub fn tree_of(&self, commit: Option<&str>) -> Result<TreeId> {
        let Some(commit) = commit else { return Ok(self.git().line(&["mktree"])?.into()) };
        let tree = self.git().line(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).map_err(|_| {
            let message =
                format!("the order began at commit {commit}, which {} does not have", self.checkout.display());
            Error::new(Code::Git, message).remedy(Remedy::FetchBase)
        })?;
        Ok(tree.into())
    }

    pub fn has_folder(&self, tree: &TreeId, folder: &Path) -> Result<bool> {
        Ok(self.git().attempt(&["cat-file", "-e", &format!("{tree}:{}", folder.display())], &[])?.status.success())
    }

    pub fn submodules(&self, tree: &TreeId) -> Result<Vec<String>> {
        let listing = self.git().run(&["ls-tree", "-r", "-d", "-z", tree])?;
        let entries = git::fields(&listing).filter(|entry| entry.starts_with(b"160000")).map(git::name);
        Ok(entries.filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned())).collect())
    }

    pub(super) fn commit(&self, tree: &TreeId, parent: Option<&str>, message: &str) -> Result<String> {
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        self.git().line(&arguments)
    }

    pub fn merge(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> Result<Merged> {
        if base == ours || base == theirs {
            let changed = if base == ours { theirs } else { ours };
            return Ok(Merged { tree: changed.clone(), conflicts: Vec::new() });
        }
        let base = self.commit(base, None, "base")?;
        let ours = self.commit(ours, Some(&base), "ours")?;
        let theirs = self.commit(theirs, Some(&base), "theirs")?;
        let output = self
            .git()
            .attempt(&["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours, &theirs], &[])?;
        let mut fields = git::fields(&output.stdout).map(git::name);
        let tree = fields.next().filter(|_| matches!(output.status.code(), Some(0 | 1)));
        let tree = tree.ok_or_else(|| git::refusal("merge-tree", &output))?;
        // Where a file and a folder want one name, git moves the file aside.
        let aside = [ours, theirs].map(|commit| format!("~{commit}"));
        let own_name = |name: String| aside.iter().fold(name, |name, suffix| name.replace(suffix, ""));
        Ok(Merged { tree: tree.into(), conflicts: fields.map(own_name).collect() })
    }

    pub fn patch(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        self.git().run(&["diff-tree", "-r", "-p", "--binary", "--full-index", from, to])
    }

    /// For a reader: with renames, and without the contents of binary files.
    pub fn readable_patch(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        self.git().line(&["diff-tree", "-r", "-M", "--stat", "-p", from, to])
    }

    pub fn changed_files(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(git::fields(&self.git().run(&["diff-tree", "-r", "-z", "--name-only", from, to])?).map(git::name).collect())
    }

    /// What a machine that has `from` needs in order to have `to`.
    pub fn pack(&self, Move { from, to }: &Move) -> Result<Option<Pack>> {
        if from == to {
            return Ok(None);
        }
        let data =
            self.git().feed(&["pack-objects", "--revs", "--stdout", "-q"], format!("{to}\n^{from}\n").as_bytes())?;
        if data.len() > LARGEST_PACK {
            let files = text::list_some(&self.changed_files(from, to)?, 10);
            let message = format!("the files that are new or changed come to over {} MiB: {files}", LARGEST_PACK >> 20);
            return Err(Error::new(Code::LimitReached, message).remedy(Remedy::IgnoreLargeFiles));
        }
        let name = format!("{from}-{to}");
        self.note_imported(&name)?;
        Ok(Some(Pack { name, data }))
    }

    pub fn has_pack(&self, name: &str) -> bool {
        self.dir().join("imported").join(name).exists()
    }

    pub fn import(&self, pack: &Pack) -> Result<()> {
        self.git().feed(&["unpack-objects", "-q"], &pack.data)?;
        self.note_imported(&pack.name)
    }

    fn note_imported(&self, name: &str) -> Result<()> {
        let marker = self.dir().join("imported").join(name);
        fs::write(&marker, "").map_err(|cause| Error::io("write", &marker, cause))
    }
}
