//! An order's own git repository, which borrows the objects of the user's.
//!
//! Its trees hold files byte for byte: no line end is converted and no filter runs, whatever attributes say. So no file
//! that a model writes can make git run a program. It is only a cache, and is rebuilt from the packs in the store.

use std::{
    fs::{self, File},
    io,
    os::unix::{fs::symlink, process::CommandExt},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::{
    difference::Difference,
    git::{self, Git},
};
use crate::{
    domain::{Code, Error, OrderId, OrderRemedy, Result, TreeId, WorktreeRemedy, text},
    os::{self, files, process::ProcessGroup},
};

const CONFIG: &str = "[core]\nbare = true\nautocrlf = false\nfileMode = true\nsymlinks = true\nfsmonitor = false\n\
    hooksPath = /dev/null\nsparseCheckout = true\nsparseCheckoutCone = false\nsplitIndex = false\nignoreStat = false\n[index]\nskipHash = true\nsparse = false\n[checkout]\nworkers = 0\n[gc]\nauto = 0\n\
    [merge]\ndirectoryRenames = false\n[user]\nname = sq\nemail = sq@localhost\n";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !eol !merge !diff\n";
/// What running tests leaves behind, and the folders of dependencies. With no `/` at its end, a name fits a link too.
pub(super) const BYPRODUCTS: [&str; 6] =
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules"];
/// Unless git tracks it, such a file is kept from a model as if it were ignored.
pub(super) const CREDENTIAL_FILES: [&str; 11] = [
    ".env",
    ".env.*",
    "!.env.example",
    ".envrc",
    ".npmrc",
    ".pypirc",
    ".netrc",
    "*.pem",
    "*.key",
    "id_rsa",
    "id_ed25519",
];

pub struct Trees {
    /// The top of the user's checkout.
    pub checkout: PathBuf,
    /// The user's `.git`.
    pub users_git: PathBuf,
    /// All that the order has on this machine: this repository, and its worktrees.
    pub home: PathBuf,
    /// A git that outlived us could write into a worktree that has a new holder.
    group: ProcessGroup,
    /// The files of the baseline that git does not track. The store has one only once a task has changed it.
    pub(super) untracked: OnceLock<Vec<Difference>>,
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
                .remedy(OrderRemedy::NameCheckout));
        }
        let Some(checkout) = files::git_root(repo) else {
            let message = format!("{} is not in a git repository, so it can have no worktrees", repo.display());
            return Err(Error::new(Code::InvalidState, message).remedy(OrderRemedy::WaiveIsolation));
        };
        let users_git = Git::in_folder(checkout).line(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
        Self::at(&Self::home_of(repo, order_id), checkout, users_git.into(), own_files)
    }

    /// `users_git` is the repository whose objects it borrows.
    pub(super) fn at(home: &Path, checkout: &Path, users_git: PathBuf, own_files: &[PathBuf]) -> Result<Self> {
        files::create_private_dir(home).map_err(|cause| Error::io("make", home, cause))?;
        let trees = Self {
            checkout: checkout.to_owned(),
            users_git,
            home: files::canonical_dir(home)?,
            group: ProcessGroup::new().map_err(|cause| Error::io("start", Path::new("/bin/sh"), cause))?,
            untracked: OnceLock::new(),
        };
        let _lock = trees.lock("repository")?;
        if !trees.borrowed_objects().is_symlink() {
            let mut format = "sha1".to_owned();
            if files::git_root(checkout).is_some() {
                format = Git::in_folder(checkout).line(&["rev-parse", "--show-object-format"])?;
            }
            let excludes = Git::in_folder(checkout).line(&["config", "--path", "--default=", "core.excludesFile"])?;
            trees.create(&format, &excludes, own_files).map_err(|cause| Error::io("make", &trees.dir(), cause))?;
        }
        Ok(trees)
    }

    fn create(&self, object_format: &str, excludes_file: &str, own_files: &[PathBuf]) -> io::Result<()> {
        let dir = self.dir();
        for folder in ["objects/info", "objects/pack", "refs", "info", "imported"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        let version = match object_format {
            "sha1" => "[core]\nrepositoryformatversion = 0\n".to_owned(),
            other => format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {other}\n"),
        };
        fs::write(dir.join("config"), version + CONFIG)?;
        fs::write(dir.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(dir.join("info/attributes"), ATTRIBUTES)?;
        fs::write(dir.join("objects/info/alternates"), format!("{}\n", self.borrowed_objects().display()))?;
        if self.users_git.join("shallow").exists() {
            fs::copy(self.users_git.join("shallow"), dir.join("shallow"))?;
        }
        let mut excluded = Vec::new();
        for list in [self.checkout.join(excludes_file), self.users_git.join("info/exclude")] {
            excluded.extend(fs::read(list).into_iter().flatten().chain(*b"\n"));
        }
        excluded.extend(format!("{}\n.superqode/cache/\n", BYPRODUCTS.join("\n")).bytes());
        let inside = own_files.iter().map(PathBuf::as_path).chain([self.home.as_path()]);
        for own in inside.filter_map(|file| file.strip_prefix(&self.checkout).ok()) {
            excluded.extend(pattern_for(&own.to_string_lossy()).bytes());
        }
        fs::write(dir.join("info/exclude"), excluded)?;
        // It comes last, and says that all the rest is there.
        symlink(self.users_git.join("objects"), self.borrowed_objects())
    }

    /// A link to the user's. In the sandbox their own path belongs to the worktree.
    pub(super) fn borrowed_objects(&self) -> PathBuf {
        self.home.join("borrowed-objects")
    }

    /// Where tasks' ignored files are kept. No command removes it.
    pub(super) fn outputs(&self) -> PathBuf {
        let of_the_repository = self.home.ancestors().nth(2).expect("see `home_of`");
        of_the_repository.join("outputs").join(self.home.file_name().expect("it is the order's id"))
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
            Error::new(Code::Git, message).remedy(WorktreeRemedy::FetchBase)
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
        let tree = if matches!(output.status.code(), Some(0 | 1)) { fields.next() } else { None };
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

    pub fn summary(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        self.git().line(&["diff-tree", "-r", "-M", "--stat", from, to])
    }

    pub fn changed_files(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(git::fields(&self.git().run(&["diff-tree", "-r", "-z", "--name-only", from, to])?).map(git::name).collect())
    }
}

/// The line that stands for just this path, in a file like `.gitignore`.
pub(super) fn pattern_for(path: &str) -> String {
    format!("/{}\n", globset::escape(path))
}
