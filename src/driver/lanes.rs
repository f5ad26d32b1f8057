//! Calls that wait for their turn under a shared limit. They have no intent yet, so a kill leaves none of them in doubt.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::{
    domain::Result,
    journal::Ticket,
    tools::{Lane, Offer, Turn},
};

#[derive(Default)]
pub(super) struct Lanes(Vec<Line>);

/// It is never empty.
struct Line {
    lane: Lane,
    tickets: VecDeque<Ticket>,
    ask_at: Instant,
}

impl Lanes {
    pub fn join(&mut self, lane: Lane, ticket: Ticket) {
        match self.0.iter_mut().find(|line| line.lane.targets == lane.targets) {
            Some(line) => line.tickets.push_back(ticket),
            None => self.0.push(Line { lane, tickets: [ticket].into(), ask_at: Instant::now() }),
        }
    }

    pub fn forget(&mut self, ticket: Ticket) {
        self.0.retain_mut(|line| {
            line.tickets.retain(|waiting| *waiting != ticket);
            !line.tickets.is_empty()
        });
    }

    pub fn until_next_ask(&self) -> Option<Duration> {
        self.0.iter().map(|line| line.ask_at.saturating_duration_since(Instant::now())).min()
    }

    /// A call whose turn has come.
    pub fn next(&mut self) -> Result<Option<(Ticket, Turn)>> {
        for line in self.0.iter_mut().filter(|line| line.ask_at <= Instant::now()) {
            match line.lane.ask()? {
                Offer::AskAgainIn(wait) => line.ask_at = Instant::now() + wait,
                Offer::Now(turn) => {
                    let ticket = line.tickets.pop_front().expect("a line is never empty");
                    self.0.retain(|line| !line.tickets.is_empty());
                    return Ok(Some((ticket, turn)));
                }
            }
        }
        Ok(None)
    }
}
