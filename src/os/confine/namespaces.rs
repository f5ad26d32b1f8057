//! A view of the system that is read-only, with processes and a loopback of its own.

use std::{
    ffi::CString,
    fs, io,
    net::UdpSocket,
    os::{fd::AsRawFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change},
    process::{WaitOptions, getegid, geteuid, wait},
};

use super::{Bounds, Failure};

/// Returns in a grandchild. Its parent is the namespace's first process, whose end ends all the others.
pub fn enter(bounds: &Bounds) -> Result<(), Failure> {
    let folder = std::env::current_dir()?;
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    let network = if bounds.has_network { 0 } else { libc::CLONE_NEWNET };
    let kinds = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network;
    // SAFETY: it takes no pointer, and this process has one thread.
    checked(unsafe { libc::unshare(kinds) }.into())?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    if !bounds.has_network {
        raise_loopback()?;
    }
    go_on_in_child()?;

    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    set_read_only(Path::new("/"), true)?;
    // A folder's mount comes before those of what lies in it.
    let mut mounts: Vec<_> = bounds.writable.iter().map(|path| (path, false)).collect();
    mounts.extend(bounds.hidden_in_writable().map(|path| (path, true)));
    mounts.sort();
    for (path, is_read_only) in mounts {
        mount_bind_recursive(path, path)?;
        set_read_only(path, is_read_only)?;
    }
    if !bounds.writable.iter().any(|writable| writable.starts_with("/dev/shm")) {
        mount("tmpfs", "/dev/shm", "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?;
    }
    // The current folder is still on the read-only mount beneath.
    std::env::set_current_dir(folder)?;
    Ok(go_on_in_child()?)
}

fn checked(returned: libc::c_long) -> io::Result<libc::c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// The parent waits for the child, reaping any others meanwhile, and exits as the child did.
fn go_on_in_child() -> io::Result<()> {
    // SAFETY: this process has one thread.
    let child = checked(unsafe { libc::fork() }.into())?;
    if child == 0 {
        return Ok(());
    }
    loop {
        if let Some((ended, status)) = wait(WaitOptions::empty())?
            && libc::c_long::from(ended.as_raw_pid()) == child
        {
            std::process::exit(status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0)));
        }
    }
}

fn set_read_only(path: &Path, is_read_only: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let (attr_set, attr_clr) = if is_read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    // SAFETY: both pointers are to values that outlive the call, and the size is the struct's.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    };
    checked(returned).map(drop)
}

/// Test suites start servers there.
fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    let request =
        libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short } };
    // SAFETY: the request is the struct that this call reads.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) }.into()).map(drop)
}
