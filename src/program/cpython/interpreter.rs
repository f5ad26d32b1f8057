//! Which Python runs a script, and the package that it starts with.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use crate::{
    domain::{Code, EngineRemedy, Error, Result, text},
    os::{self, files},
};

macro_rules! sources {
    ($($file:literal),+ $(,)?) => { [$(($file, include_str!(concat!("../python/", $file)))),+] };
}

pub const PACKAGE: [(&str, &str); 31] = sources![
    "boot.py",
    "check.py",
    "sq/__init__.py",
    "sq/_api.py",
    "sq/_bridge.py",
    "sq/_engine/__init__.py",
    "sq/_engine/callers.py",
    "sq/_engine/clock.py",
    "sq/_engine/commands.py",
    "sq/_engine/console.py",
    "sq/_engine/databases.py",
    "sq/_engine/early.py",
    "sq/_engine/entropy.py",
    "sq/_engine/files.py",
    "sq/_engine/functions.py",
    "sq/_engine/imports.py",
    "sq/_engine/link.py",
    "sq/_engine/looks.py",
    "sq/_engine/main.py",
    "sq/_engine/network.py",
    "sq/_engine/patching.py",
    "sq/_engine/paths.py",
    "sq/_engine/placeholders.py",
    "sq/_engine/races.py",
    "sq/_engine/readings.py",
    "sq/_engine/sql_values.py",
    "sq/_engine/steps.py",
    "sq/_engine/strands.py",
    "sq/_engine/tls.py",
    "sq/_engine/values.py",
    "sq/_engine/variables.py",
];

/// The status with which `boot.py` says that its Python is too old, once it has printed the version.
pub const TOO_OLD: i32 = 110;

/// The Python of the virtual environment that is active.
pub fn active() -> Option<PathBuf> {
    os::env("VIRTUAL_ENV").map(|folder| Path::new(&folder).join("bin/python")).filter(|python| python.is_file())
}

/// The one that was asked for, or else the active environment's, the repository's `.venv`, or `python3`.
pub fn find(asked: Option<&Path>, repo: &Path) -> Result<PathBuf> {
    let on_path =
        |name: &Path| os::process::find_program(name.as_os_str(), os::env("PATH").unwrap_or_default().as_ref(), repo);
    let found = match asked {
        Some(asked) => on_path(asked),
        None => active().or_else(|| on_path(&repo.join(".venv/bin/python"))).or_else(|| on_path("python3".as_ref())),
    };
    found.ok_or_else(|| {
        let message = match asked {
            Some(asked) => format!("there is no Python at {}", asked.display()),
            None => "this program needs CPython, and there is no `python3` on the PATH".into(),
        };
        Error::new(Code::InvalidConfig, message).remedy(EngineRemedy::NamePython)
    })
}

pub fn too_old(python: &Path, version: &str) -> Error {
    let message = format!("{} is Python {}, and sq needs 3.10 or newer", python.display(), version.trim());
    Error::new(Code::InvalidConfig, message).remedy(EngineRemedy::NamePython)
}

/// The folder with the package's files. It outlasts us, so that Python compiles them only once.
pub fn package() -> Result<PathBuf> {
    static NAME: LazyLock<String> =
        LazyLock::new(|| text::sha256(PACKAGE.map(|(_, source)| source).concat())[..16].into());
    let user = rustix::process::geteuid().as_raw();
    let parent = std::env::temp_dir().join(format!("sq-python-{user}"));
    let unpack = || {
        files::create_private_dir(&parent)?;
        if fs::symlink_metadata(&parent)?.uid() != user {
            return Err(io::Error::other("it belongs to another user"));
        }
        let folder = parent.canonicalize()?.join(&*NAME);
        // A cleaner of old temporary files may have taken any of them.
        for (name, source) in PACKAGE.iter().filter(|(name, _)| !folder.join(name).exists()) {
            files::replace_private(&folder.join(name), source.as_bytes())?;
        }
        Ok(folder)
    };
    unpack().map_err(|cause| Error::io("write sq's Python package to", &parent, cause))
}
