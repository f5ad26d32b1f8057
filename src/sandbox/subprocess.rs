//! The worker's side: Monty's protocol on standard input and output.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    os::fd::AsFd,
    process,
    sync::atomic::Ordering::Relaxed,
};

use monty_proto::{
    FrameError, FrameReader, encode_framed_into, pb,
    worker::{Child, EventSink, HandleOutcome, protocol_violation},
};
use monty_types::{LIVE_MEMORY, memory_limit_with_headroom};

/// The first argument with which the pool starts a worker.
const ARGUMENT: &str = "subprocess";
/// No message of the protocol is longer.
const LARGEST_DUMP: usize = 256 << 20;
/// Deeply nested source needs it.
pub const STACK_BYTES: usize = 16 << 20;

/// If this process was started as a sandbox worker, serves as one and never returns. Otherwise it does nothing.
pub fn serve_if_worker() {
    if std::env::args_os().nth(1).is_some_and(|first| first == ARGUMENT) {
        serve();
    }
}

fn serve() -> ! {
    // Ctrl-C and a service manager signal every process; the parent decides what they mean.
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let interpreter = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let served = std::panic::catch_unwind(serve_requests);
        process::exit(i32::from(!matches!(served, Ok(Ok(())))))
    });
    if interpreter.is_ok() {
        wait_for_parent_to_end();
    }
    process::exit(1)
}

/// A worker in an endless loop reads nothing, so it would not notice on its own.
fn wait_for_parent_to_end() {
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLHUP, revents: 0 };
    // SAFETY: the pointer is to one valid `pollfd`.
    while unsafe { libc::poll(&raw mut input, 1, -1) } <= 0 {}
}

struct Pipe {
    file: File,
    frame: Vec<u8>,
}

impl EventSink for Pipe {
    fn send(&mut self, event: &pb::ChildEvent) -> Result<(), FrameError> {
        match encode_framed_into(event, &mut self.frame) {
            Err(_) if matches!(event.kind, Some(pb::child_event::Kind::DumpResult(_))) => return self.send(&no_dump()),
            encoded => encoded?,
        };
        self.file.write_all(&self.frame)?;
        // A buffer kept at the size of a snapshot would count against the program's memory.
        self.frame.clear();
        self.frame.shrink_to(64 << 10);
        Ok(())
    }
}

fn is_dump(request: &pb::ParentRequest) -> bool {
    matches!(request.kind, Some(pb::parent_request::Kind::Dump(_)))
}

fn no_dump() -> pb::ChildEvent {
    pb::ChildEvent { kind: Some(pb::child_event::Kind::DumpResult(Default::default())), ..Default::default() }
}

fn serve_requests() -> Result<(), Box<dyn std::error::Error>> {
    let mut requests = FrameReader::new(BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?)));
    let mut events = Pipe { file: io::stdout().as_fd().try_clone_to_owned()?.into(), frame: Vec::new() };
    let mut child = Child::default();
    loop {
        match requests.read::<pb::ParentRequest>() {
            Ok(Some(request)) if is_dump(&request) && LIVE_MEMORY.load(Relaxed) > LARGEST_DUMP => {
                events.send(&no_dump())?
            }
            Ok(Some(request)) => {
                // A snapshot is ours, and must not count against the program's memory.
                if is_dump(&request) {
                    monty_alloc::set_hard_limit(None)?;
                }
                if child.handle(request, &mut events)? != HandleOutcome::Continue {
                    return Ok(());
                }
            }
            Ok(None) => return Ok(()),
            Err(FrameError::Decode(cause)) => {
                events.send(&protocol_violation(&format!("malformed request: {cause}")))?
            }
            Err(cause) => return Err(cause.into()),
        }
        let budget = child.session_budget();
        if let Err(cause) =
            monty_alloc::set_hard_limit(memory_limit_with_headroom(budget.max_memory, budget.type_check))
        {
            events.send(&child.fatal_event(cause))?;
            return Err(cause.into());
        }
    }
}
