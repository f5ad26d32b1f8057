//! Counts Ctrl-C, SIGTERM and SIGHUP, so that each one can ask for a firmer stop than the last.

use std::sync::{
    Once,
    atomic::{AtomicUsize, Ordering},
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::domain::{Code, Error, RunRemedy};

static RECEIVED: AtomicUsize = AtomicUsize::new(0);

/// Survives the first `tolerated` signals. One more ends the process, which is always safe.
pub fn tolerate(tolerated: usize) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let Ok(mut signals) =
            Signals::new([SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP)))
        else {
            return;
        };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                // A closing terminal can send it twice, and means it once.
                if signal == SIGHUP {
                    RECEIVED.fetch_max(1, Ordering::SeqCst);
                } else if RECEIVED.fetch_add(1, Ordering::SeqCst) >= tolerated {
                    std::process::exit(1);
                }
            }
        });
    });
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in `current`, for which zeroes are valid.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

pub fn received() -> usize {
    RECEIVED.load(Ordering::SeqCst)
}

pub fn interrupted() -> Error {
    Error::new(Code::Interrupted, "interrupted").remedy(RunRemedy::RunAgain)
}
