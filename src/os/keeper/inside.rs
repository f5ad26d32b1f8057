//! The keeper's own process. It is a fork that never calls `exec`, of a process with other threads. So it allocates
//! nothing, takes no lock, and makes only system calls.

use std::{io, mem::zeroed, os::fd::RawFd, ptr::null_mut};

use libc::{c_int, pid_t};

/// What the keeper can be told. At the end of its line it does the same as for `END`.
pub const RELEASE: u8 = b'r';
pub const END: u8 = b'e';

const LINE: RawFd = 0;
const LOCK: RawFd = 1;
const CHILDREN: RawFd = 2;

#[derive(Clone, Copy)]
pub struct Plan {
    pub line: RawFd,
    /// Our presence lock, or -1.
    pub lock: RawFd,
    /// The command's process group, or 0 for one of its own.
    pub group: pid_t,
    /// The length of our own command line.
    pub name_length: usize,
}

/// Forks. The child returns, to become the command. The parent never does.
pub fn split(plan: Plan) -> io::Result<()> {
    // SAFETY: each is a system call on local values or on descriptors that the plan keeps open.
    unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&raw mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const all, &raw mut before);
        libc::setpgid(0, 0);
        let children = adopt_orphans();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, plan.group);
                libc::sigprocmask(libc::SIG_SETMASK, &raw const before, null_mut());
                Ok(())
            }
            command => {
                libc::setpgid(command, plan.group);
                rename(plan.name_length);
                keep_only([plan.line, plan.lock, children]);
                keep(command)
            }
        }
    }
}

/// Makes us the parent of every descendant whose own parent ends, and gives the list of our children, or -1.
#[cfg(target_os = "linux")]
fn adopt_orphans() -> RawFd {
    // SAFETY: the path is a C string, and the other call takes no pointer.
    unsafe {
        let children = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        if children >= 0 {
            libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        }
        children
    }
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> RawFd {
    -1
}

/// Whoever kills `sq` by its name or its command line must not hit the keeper too.
#[cfg(target_os = "linux")]
fn rename(length: usize) {
    unsafe extern "C" {
        static program_invocation_name: *mut libc::c_char;
    }
    let name = c"keeper";
    // SAFETY: the arguments lie one after the other from the first one on, and this process never reads them.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        program_invocation_name.write_bytes(0, length);
        program_invocation_name.copy_from(name.as_ptr(), name.count_bytes().min(length - 1));
    }
}

#[cfg(not(target_os = "linux"))]
fn rename(_: usize) {}

/// Moves these to `LINE`, `LOCK` and `CHILDREN`, and closes all others.
fn keep_only(descriptors: [RawFd; 3]) {
    // SAFETY: nothing in this process uses another descriptor from here on.
    unsafe {
        for (to, from) in (0..).zip(descriptors) {
            if libc::dup2(from, to) < 0 {
                libc::close(to);
            }
        }
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) == 0 {
            return;
        }
        for descriptor in 3..libc::getdtablesize().min(1 << 16) {
            libc::close(descriptor);
        }
    }
}

fn report(number: c_int) {
    // SAFETY: the pointer is to those four bytes.
    unsafe { libc::write(LINE, number.to_ne_bytes().as_ptr().cast(), 4) };
}

/// Reports the command's pid, and then each of its statuses. It ends when nothing is left, or when it is told to.
fn keep(command: pid_t) -> ! {
    extern "C" fn wake(_: c_int) {}
    report(command);
    let mut is_reaped = false;
    let mut word = 0u8;
    // SAFETY: each pointer is to a local value of the right type.
    unsafe {
        libc::signal(libc::SIGCHLD, wake as extern "C" fn(c_int) as libc::sighandler_t);
        let mut all_but_children = zeroed();
        libc::sigfillset(&raw mut all_but_children);
        libc::sigdelset(&raw mut all_but_children, libc::SIGCHLD);
        loop {
            let mut status = 0;
            match libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) {
                -1 => libc::_exit(0),
                0 => {
                    let mut line = zeroed();
                    libc::FD_SET(LINE, &raw mut line);
                    if libc::pselect(1, &raw mut line, null_mut(), null_mut(), null_mut(), &raw const all_but_children)
                        > 0
                    {
                        break;
                    }
                }
                child if child == command => {
                    is_reaped = !libc::WIFSTOPPED(status);
                    report(status);
                }
                _ => {}
            }
        }
        let was_told = libc::read(LINE, (&raw mut word).cast(), 1) == 1;
        if word != RELEASE {
            end_all(command, is_reaped);
        }
        if !was_told {
            // The file's time says when the last of a dead holder's processes ended.
            libc::write(LOCK, c"\n".as_ptr().cast(), 1);
        }
        libc::_exit(0)
    }
}

/// The children of a killed child become ours, so this goes on until there are none.
fn end_all(command: pid_t, is_reaped: bool) {
    let mut list = [0u8; 4096];
    // SAFETY: each pointer is to a local value of the right size.
    unsafe {
        if !is_reaped {
            libc::kill(-command, libc::SIGKILL);
            libc::kill(command, libc::SIGKILL);
        }
        loop {
            let length = libc::pread(CHILDREN, list.as_mut_ptr().cast(), list.len(), 0).max(0).cast_unsigned();
            // A number that the end of the buffer has cut off has no space after it.
            let words = list[..length].split_inclusive(|byte| *byte == b' ').filter_map(|word| word.strip_suffix(b" "));
            for child in words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok()) {
                libc::kill(child, libc::SIGKILL);
            }
            let mut status = 0;
            match libc::waitpid(-1, &raw mut status, 0) {
                -1 => return,
                child if child == command => report(status),
                _ => {}
            }
        }
    }
}
