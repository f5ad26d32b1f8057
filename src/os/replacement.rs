//! New content for a file, which keeps all else that the file has: its other names, its owner and its mode.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use rustix::fs::{Access, access};

/// Where it can, it is written beside the file and renamed, so that readers see the old content or the new.
pub struct Replacement {
    pub file: File,
    path: PathBuf,
    temporary: Option<PathBuf>,
}

impl Replacement {
    /// With the same `key`, it takes up the temporary file that a kill left behind.
    pub fn begin(path: &Path, key: &str) -> io::Result<Self> {
        let old = path.metadata().ok();
        if old.is_some() {
            access(path, Access::WRITE_OK)?;
        }
        if old.as_ref().is_none_or(|old| old.is_file() && old.nlink() == 1) {
            match Self::beside(path, key, old.as_ref()) {
                // The folder is read-only, or the file is another user's.
                Err(cause) if matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {}
                begun => return begun,
            }
        }
        Ok(Self { file: File::create(path)?, path: path.to_owned(), temporary: None })
    }

    fn beside(path: &Path, key: &str, old: Option<&fs::Metadata>) -> io::Result<Self> {
        let temporary = path.with_file_name(format!(".sq-{key}.tmp"));
        let _ = fs::remove_file(&temporary);
        let file = OpenOptions::new().write(true).create_new(true).open(&temporary)?;
        let replacement = Self { file, path: path.to_owned(), temporary: Some(temporary) };
        if let Some(old) = old {
            fchown(&replacement.file, Some(old.uid()), Some(old.gid()))?;
            replacement.file.set_permissions(old.permissions())?;
        }
        Ok(replacement)
    }

    /// It is on the disk when this returns.
    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()?;
        let Some(temporary) = &self.temporary else { return Ok(()) };
        match fs::rename(temporary, &self.path) {
            // The file is a mount of its own, as in a container.
            Err(cause) if cause.kind() == ErrorKind::ResourceBusy => {
                let mut mounted = File::create(&self.path)?;
                io::copy(&mut File::open(temporary)?, &mut mounted)?;
                mounted.sync_all()
            }
            renamed => renamed.and_then(|()| sync_parent(&self.path)),
        }
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        let _ = self.temporary.as_ref().map(fs::remove_file);
    }
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent().map(File::open) {
        // A folder may be writable and not readable.
        Some(Err(cause)) if cause.kind() == ErrorKind::PermissionDenied => Ok(()),
        folder => folder.map_or(Ok(()), |folder| folder?.sync_all()),
    }
}
