//! A root, processes and a loopback of the command's own.

use std::{fs, io, net::UdpSocket, os::fd::AsRawFd};

use rustix::process::{WaitOptions, getegid, geteuid, wait};

use super::{Bounds, Failure, checked, root};

/// Returns in a grandchild. Its parent is the namespace's first process, whose end ends all the others.
pub fn enter(bounds: &Bounds) -> Result<(), Failure> {
    let mut folder = std::env::current_dir()?;
    if let Some(stand_in) = &bounds.stand_in
        && let Ok(inside) = folder.strip_prefix(&stand_in.worktree)
    {
        folder = stand_in.checkout.join(inside);
    }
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
    root::enter(bounds)?;
    std::env::set_current_dir(folder)?;
    Ok(go_on_in_child()?)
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
