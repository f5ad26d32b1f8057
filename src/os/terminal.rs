//! Lending our terminal to a command, for a prompt such as ssh's or sudo's.

use std::{fs::File, mem::zeroed, ptr::null_mut, sync::Mutex};

use rustix::{
    process::{Pid, getpgrp},
    termios::{tcgetpgrp, tcsetpgrp},
};

/// The terminal comes back when this is dropped.
pub struct Loan(File);

impl Loan {
    /// `None` if we are not in the foreground, as while another command has the terminal.
    pub fn to(group: Pid) -> Option<Self> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = super::lock(&ONE_AT_A_TIME);
        let terminal = File::open("/dev/tty").ok()?;
        let is_lent = tcgetpgrp(&terminal) == Ok(getpgrp()) && tcsetpgrp(&terminal, group).is_ok();
        is_lent.then(|| Self(terminal))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the pointers are to local sets. Unblocked, the signal would stop us for asking from the background.
        unsafe {
            let (mut stopping, mut before) = (zeroed(), zeroed());
            libc::sigemptyset(&raw mut stopping);
            libc::sigaddset(&raw mut stopping, libc::SIGTTOU);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const stopping, &raw mut before);
            let _ = tcsetpgrp(&self.0, getpgrp());
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, null_mut());
        }
    }
}
