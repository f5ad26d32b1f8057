//! Supervision by seccomp's notifications, which need no privileges.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Address, Attempt, Notice, Verdict};

/// `seccompiler` has no action that notifies, so this one is compiled in its place, and then replaced.
const STAND_IN: SeccompAction = SeccompAction::Trace(1);
const PAGE: u64 = 4096;

/// Where a call has its arguments.
#[derive(Clone, Copy)]
enum Shape {
    /// An address, followed by its length.
    Address(usize),
    Message,
    Execute {
        is_at: bool,
    },
    /// With `is_at`, a folder's descriptor comes before the path.
    Open {
        is_at: bool,
    },
    Change {
        path: usize,
        is_at: bool,
    },
    /// Whoever asks for it falls back on calls that we can read.
    Unavailable,
}

const CALLS: &[(libc::c_long, Shape)] = &[
    (libc::SYS_connect, Shape::Address(1)),
    (libc::SYS_sendto, Shape::Address(4)),
    (libc::SYS_sendmsg, Shape::Message),
    (libc::SYS_sendmmsg, Shape::Message),
    (libc::SYS_execve, Shape::Execute { is_at: false }),
    (libc::SYS_execveat, Shape::Execute { is_at: true }),
    (libc::SYS_openat, Shape::Open { is_at: true }),
    (libc::SYS_unlinkat, Shape::Change { path: 1, is_at: true }),
    (libc::SYS_mkdirat, Shape::Change { path: 1, is_at: true }),
    (libc::SYS_renameat2, Shape::Change { path: 3, is_at: true }),
    (libc::SYS_linkat, Shape::Change { path: 3, is_at: true }),
    (libc::SYS_symlinkat, Shape::Change { path: 2, is_at: true }),
    (libc::SYS_truncate, Shape::Change { path: 0, is_at: false }),
    (libc::SYS_openat2, Shape::Unavailable),
    (libc::SYS_io_uring_setup, Shape::Unavailable),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(libc::c_long, Shape)] = &[
    (libc::SYS_open, Shape::Open { is_at: false }),
    (libc::SYS_creat, Shape::Change { path: 0, is_at: false }),
    (libc::SYS_unlink, Shape::Change { path: 0, is_at: false }),
    (libc::SYS_mkdir, Shape::Change { path: 0, is_at: false }),
    (libc::SYS_rmdir, Shape::Change { path: 0, is_at: false }),
    (libc::SYS_rename, Shape::Change { path: 1, is_at: false }),
    (libc::SYS_renameat, Shape::Change { path: 3, is_at: true }),
    (libc::SYS_link, Shape::Change { path: 1, is_at: false }),
    (libc::SYS_symlink, Shape::Change { path: 1, is_at: false }),
];
/// The number of `renameat`, for which the crate `libc` has no name here.
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(libc::c_long, Shape)] = &[(38, Shape::Change { path: 3, is_at: true })];

/// The script's own line to us, whose messages need no look.
const LINE: u64 = 3;

pub struct Supervisor(OwnedFd);

fn program(watches_reads: bool) -> Result<BpfProgram, Box<dyn std::error::Error + Send + Sync>> {
    let rule = |index: usize, comparison, value| {
        SeccompRule::new(vec![SeccompCondition::new(index as u8, SeccompCmpArgLen::Dword, comparison, value)?])
    };
    let mut rules = std::collections::BTreeMap::new();
    for (number, shape) in CALLS.iter().chain(OLDER_CALLS) {
        let when = match *shape {
            Shape::Address(at) => vec![rule(at + 1, SeccompCmpOp::Ne, 0)?],
            Shape::Message => vec![rule(0, SeccompCmpOp::Ne, LINE)?],
            Shape::Open { is_at } if !watches_reads => [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT]
                .map(|flag| rule(1 + usize::from(is_at), SeccompCmpOp::MaskedEq(flag as u64), flag as u64))
                .into_iter()
                .collect::<Result<_, _>>()?,
            _ => Vec::new(),
        };
        rules.insert(*number, when);
    }
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, STAND_IN, std::env::consts::ARCH.try_into()?)?;
    let mut program = BpfProgram::try_from(filter)?;
    for step in program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET && step.k == u32::from(STAND_IN))
    {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

impl Supervisor {
    /// Supervises the calling thread for good, and so all the processes that it starts.
    pub fn of_this_thread(watches_reads: bool) -> io::Result<Self> {
        let program = program(watches_reads).map_err(io::Error::other)?;
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
        rustix::thread::set_no_new_privs(true)?;
        // Some kernels would otherwise slow the process down, to protect what is no sandbox.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program outlives the call, which copies it.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just given us this descriptor.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as i32) }))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Call it when the descriptor is readable. `None` if there was nothing to judge after all.
    pub fn next(&self) -> Option<Notice> {
        // SAFETY: zeroes are a valid notification, and are what the kernel demands.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request fills in exactly this struct.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            return None;
        }
        let (_, shape) =
            CALLS.iter().chain(OLDER_CALLS).find(|(number, _)| *number == libc::c_long::from(call.data.nr))?;
        let verdict = match (shape, Caller::open(call.pid).and_then(|caller| caller.attempt(*shape, call.data.args))) {
            (Shape::Unavailable, _) => Verdict::Fail(libc::ENOSYS),
            (_, Ok(Some(attempt))) => return Some(Notice { id: call.id, thread: call.pid, attempt }),
            (_, Ok(None)) => Verdict::Allow,
            (_, Err(_)) => Verdict::Fail(libc::EPERM),
        };
        self.respond(call.id, verdict);
        None
    }

    pub fn answer(&self, notice: &Notice, verdict: Verdict) {
        self.respond(notice.id, verdict);
    }

    /// It fails only if the thread has stopped waiting.
    fn respond(&self, id: u64, verdict: Verdict) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match verdict {
            Verdict::Allow => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Verdict::Fail(errno) => response.error = -errno,
            Verdict::Give(file) => {
                let srcfd = file.as_raw_fd().cast_unsigned();
                let gift =
                    libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags: libc::O_CLOEXEC as u32 };
                // SAFETY: the request reads exactly this struct.
                match unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) } {
                    given @ 0.. => response.val = given.into(),
                    _ => response.error = -libc::EIO,
                }
            }
        }
        // SAFETY: as above.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }
}

struct Caller {
    thread: u32,
    memory: File,
}

impl Caller {
    fn open(thread: u32) -> io::Result<Self> {
        Ok(Self { thread, memory: File::open(format!("/proc/{thread}/mem"))? })
    }

    fn attempt(&self, shape: Shape, arguments: [u64; 6]) -> io::Result<Option<Attempt>> {
        let path = |at: usize, is_at: bool| self.path(is_at.then(|| arguments[at - 1] as i32), arguments[at]);
        Ok(match shape {
            Shape::Address(at) => self.address(arguments[at], arguments[at + 1] as u32)?.map(Attempt::Reach),
            Shape::Message => {
                self.address(self.word(arguments[1])?, self.word(arguments[1] + 8)? as u32)?.map(Attempt::Reach)
            }
            Shape::Execute { is_at } => {
                let at = usize::from(is_at);
                let name = String::from_utf8_lossy(&self.text(self.word(arguments[at + 1])?)?).into_owned();
                Some(Attempt::Execute { program: path(at, is_at)?, name })
            }
            Shape::Open { is_at } => {
                let at = usize::from(is_at);
                Some(Attempt::Open { path: path(at, is_at)?, flags: arguments[at + 1] as i32 })
            }
            Shape::Change { path: at, is_at } => Some(Attempt::Change(path(at, is_at)?)),
            Shape::Unavailable => None,
        })
    }

    fn word(&self, at: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.memory.read_exact_at(&mut bytes, at).map(|()| u64::from_ne_bytes(bytes))
    }

    /// It is read a page at a time, since the next may not be mapped.
    fn text(&self, start: u64) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let at = start + text.len() as u64;
            let mut piece = vec![0; (PAGE - at % PAGE) as usize];
            self.memory.read_exact_at(&mut piece, at)?;
            let end = memchr::memchr(0, &piece);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
        }
        Ok(text)
    }

    fn path(&self, folder: Option<i32>, at: u64) -> io::Result<PathBuf> {
        let path = PathBuf::from(OsStr::from_bytes(&self.text(at)?));
        let start = match folder {
            _ if path.is_absolute() => return Ok(path),
            None | Some(libc::AT_FDCWD) => "cwd".to_owned(),
            Some(descriptor) => format!("fd/{descriptor}"),
        };
        Ok(fs::read_link(format!("/proc/{}/{start}", self.thread))?.join(path))
    }

    /// `None` for one that leads to no other program, such as the kernel's own.
    fn address(&self, at: u64, length: u32) -> io::Result<Option<Address>> {
        if at == 0 {
            return Ok(None);
        }
        let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
        let length = bytes.len().min(length as usize);
        self.memory.read_exact_at(&mut bytes[..length], at)?;
        let port = u16::from_be_bytes([bytes[2], bytes[3]]);
        let network = |ip: IpAddr| Some(Address::Network(SocketAddr::new(ip, port)));
        Ok(match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            libc::AF_INET => network(IpAddr::from(<[u8; 4]>::try_from(&bytes[4..8]).expect("it has four bytes"))),
            libc::AF_INET6 => network(IpAddr::from(<[u8; 16]>::try_from(&bytes[8..24]).expect("it has sixteen"))),
            libc::AF_UNIX => {
                let name = bytes[2..].split(|byte| *byte == 0).find(|name| !name.is_empty()).unwrap_or(&[]);
                Some(Address::Local(OsStr::from_bytes(name).into()))
            }
            _ => None,
        })
    }
}

/// Sends a signal to one thread of a process, or to the process if the thread is a child's.
pub fn interrupt(pid: u32, thread: u32, signal: i32) {
    // SAFETY: neither takes a pointer.
    unsafe {
        if libc::syscall(libc::SYS_tgkill, pid, thread, signal) != 0 {
            libc::kill(pid.cast_signed(), signal);
        }
    }
}

/// Where the process stands in a file, if it has that open.
pub fn position_in(pid: u32, file: &Path) -> Option<u64> {
    let real = file.canonicalize().ok()?;
    let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
    let descriptor = descriptors.find(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == real))?;
    let facts = fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display())).ok()?;
    facts.lines().find_map(|line| line.strip_prefix("pos:"))?.trim().parse().ok()
}

/// How long it has computed, in the system's own unit.
pub fn processor_ticks(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = status.rsplit_once(')')?.1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
}
