//! Counts Ctrl-C and SIGTERM, so that each one can ask for a firmer stop than the last.

use std::sync::{
    Once,
    atomic::{AtomicUsize, Ordering},
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::domain::{Code, Error, Remedy};

static RECEIVED: AtomicUsize = AtomicUsize::new(0);

/// Survives the first `tolerated` signals. One more ends the process, which is always safe.
pub fn tolerate(tolerated: usize) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
        std::thread::spawn(move || {
            for _ in signals.forever() {
                if RECEIVED.fetch_add(1, Ordering::SeqCst) >= tolerated {
                    std::process::exit(1);
                }
            }
        });
    });
}

pub fn received() -> usize {
    RECEIVED.load(Ordering::SeqCst)
}

pub fn interrupted() -> Error {
    Error::new(Code::Interrupted, "interrupted").remedy(Remedy::RunAgain)
}
