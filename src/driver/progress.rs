//! A program's own account of its progress, with a rate and the time left.

use std::time::{Duration, Instant};

use super::Driver;
use crate::domain::{log::Advance, text};

/// The task's row is rewritten for it no more often than this.
const STORED_EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Pace {
    /// When this attempt first did new work, and how much was done by then.
    start: Option<(Instant, f64)>,
    stored_at: Option<Instant>,
}

impl Driver<'_> {
    /// It goes with a later commit, and has none of its own.
    pub fn report(&mut self, mut advance: Advance) {
        let now = Instant::now();
        // A replay is no measure of speed, and a count that falls is a new count.
        if self.journal.is_replaying() || self.pace.start.is_some_and(|(_, done)| advance.done < done) {
            self.pace.start = None;
        }
        let (since, done_before) = *self.pace.start.get_or_insert((now, advance.done));
        advance.rate = Some((advance.done - done_before) / (now - since).as_secs_f64())
            .filter(|rate| rate.is_finite() && *rate > 0.0);
        advance.seconds_left =
            advance.total.zip(advance.rate).map(|(total, rate)| (total - advance.done).max(0.0) / rate);
        advance.text = advance.text.map(|said| text::abbreviate(&said, 200).into_owned());
        self.held.spectator.advanced(&advance);
        if self.pace.stored_at.is_none_or(|at| now - at >= STORED_EVERY) {
            self.pace.stored_at = Some(now);
            self.extras.advance = Some(advance.clone());
        }
        self.advance = Some(advance);
    }
}
