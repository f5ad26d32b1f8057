//! A file system that is empty but for what the bounds list.

use std::{
    ffi::CString,
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::symlink},
    },
    path::{Path, PathBuf},
};

use rustix::{
    mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind_recursive, mount_change, unmount},
    process::pivot_root,
};

use super::{Bounds, Failure, checked, filters::DEVICES};
use crate::domain::text;

const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Of two at one place, the later covers the earlier.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shown {
    ReadOnly(PathBuf),
    Writable(PathBuf),
    /// A folder, and where changes to it go.
    Lent(PathBuf, PathBuf),
    Hidden,
}

pub fn enter(bounds: &Bounds) -> Result<(), Failure> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let root = bounds.scratch.join("root");
    fs::create_dir_all(&root)?;
    mount("tmpfs", &root, "tmpfs", PLAIN, None)?;
    let mut covers = Vec::new();
    for (place, shown) in plan(bounds) {
        let target = root.join(place.strip_prefix("/")?);
        let done = match &shown {
            Shown::Hidden if target.is_dir() => {
                covers.push(target.clone());
                mount("tmpfs", &target, "tmpfs", PLAIN, None).map_err(io::Error::from)
            }
            Shown::Hidden if target.is_file() => bind("/dev/null".as_ref(), &target, true),
            Shown::Hidden => Ok(()),
            // A listed folder shows it already, perhaps through a link.
            Shown::ReadOnly(_) if target.is_symlink() => Ok(()),
            Shown::ReadOnly(source) => make_place(&root, &target, source).and_then(|()| bind(source, &target, true)),
            Shown::Writable(source) => make_place(&root, &target, source).and_then(|()| bind(source, &target, false)),
            // The worktree has put something of its own there.
            Shown::Lent(source, _) if make_place(&root, &target, source).is_err() => Ok(()),
            // Not every file system can hold a layer.
            Shown::Lent(source, layer) => overlay(source, layer, &target).or_else(|_| bind(source, &target, true)),
        };
        done.map_err(|cause| format!("{}: {cause}", place.display()))?;
    }
    for (name, kind, flags) in [("proc", "proc", PLAIN | MountFlags::RDONLY), ("dev/shm", "tmpfs", PLAIN)] {
        fs::create_dir_all(root.join(name))?;
        mount(kind, root.join(name), kind, flags, None)?;
    }
    for (name, number) in [("fd", ""), ("stdin", "0"), ("stdout", "1"), ("stderr", "2")] {
        symlink(Path::new("/proc/self/fd").join(number), root.join("dev").join(name))?;
    }
    for cover in covers.iter().chain([&root]) {
        make_read_only(cover, 0)?;
    }
    std::env::set_current_dir(&root)?;
    pivot_root(".", ".")?;
    Ok(unmount(".", UnmountFlags::DETACH)?)
}

/// A folder comes before what lies in it.
fn plan(bounds: &Bounds) -> Vec<(PathBuf, Shown)> {
    let mut plan = vec![("/tmp".into(), Shown::Writable(bounds.scratch.join("tmp")))];
    plan.extend(DEVICES.map(|device| (device.into(), Shown::ReadOnly(device.into()))));
    let existing = |paths: &[PathBuf]| paths.iter().filter(|path| path.exists()).cloned().collect::<Vec<_>>();
    plan.extend(existing(&bounds.readable).into_iter().map(|path| (path.clone(), Shown::ReadOnly(path))));
    plan.extend(existing(&bounds.writable).into_iter().map(|path| (path.clone(), Shown::Writable(path))));
    plan.extend(bounds.hidden.iter().filter_map(|path| Some((path.canonicalize().ok()?, Shown::Hidden))));
    if let Some(stand_in) = &bounds.stand_in {
        plan.push((stand_in.checkout.clone(), Shown::Writable(stand_in.worktree.clone())));
        for name in &stand_in.lent {
            let folder = stand_in.checkout.join(name);
            let layer = stand_in.layers.join(&text::sha256(name.as_os_str().as_bytes())[..16]);
            plan.push((folder.clone(), Shown::Lent(folder, layer)));
        }
    }
    plan.sort();
    plan
}

/// It follows no link, since an earlier command could have made one that leads out of `root`.
fn make_place(root: &Path, target: &Path, source: &Path) -> io::Result<()> {
    let way: Vec<_> = target.ancestors().take_while(|step| *step != root).collect();
    for step in way.into_iter().rev() {
        let is_folder = step != target || source.is_dir();
        match step.symlink_metadata() {
            Ok(found) if !found.is_symlink() && found.is_dir() == is_folder => {}
            Ok(_) => return Err(io::Error::other("a link or a file is in its place")),
            Err(_) if is_folder => fs::create_dir(step)?,
            Err(_) => drop(File::create_new(step)?),
        }
    }
    Ok(())
}

fn bind(source: &Path, target: &Path, is_read_only: bool) -> io::Result<()> {
    mount_bind_recursive(source, target)?;
    if is_read_only { make_read_only(target, libc::AT_RECURSIVE) } else { Ok(()) }
}

/// Test runners keep caches among the dependencies, and fail where they cannot.
fn overlay(source: &Path, layer: &Path, target: &Path) -> io::Result<()> {
    // `volatile` spares a sync of the whole disk after each command, and marks this folder as used.
    let _ = fs::remove_dir_all(layer.join("work"));
    let mut options = String::from("userxattr,volatile");
    let mut opened = Vec::new();
    for (name, folder) in [("lower", source.to_owned()), ("upper", layer.join("changes")), ("work", layer.join("work"))]
    {
        fs::create_dir_all(&folder)?;
        // A path could hold a comma or a colon.
        let folder = File::open(folder)?;
        options += &format!(",{name}dir=/proc/self/fd/{}", folder.as_raw_fd());
        opened.push(folder);
    }
    Ok(mount("overlay", target, "overlay", PLAIN, CString::new(options)?.as_c_str())?)
}

fn make_read_only(path: &Path, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers are to values that outlive the call, and the size is the struct's.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    };
    checked(returned).map(drop)
}
