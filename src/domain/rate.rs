//! A limit on the requests to a host or a model, which all runs of a store share.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{OrderId, TaskId, Time};

/// A sender that wakes this many seconds late has lost no turn.
const LEEWAY: f64 = 0.02;
const UNITS: [(&str, u32); 4] = [("s", 1), ("min", 60), ("h", 3_600), ("d", 86_400)];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Frequency {
    pub requests: u32,
    pub seconds: u32,
}

impl FromStr for Frequency {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let expected = "expected a whole number above 0 and a unit, such as 50/s, 600/min, 1000/h or 5000/d";
        let (requests, unit) = typed.split_once('/').ok_or(expected)?;
        let requests = requests.parse().ok().filter(|requests| *requests > 0).ok_or(expected)?;
        let (_, seconds) = *UNITS.iter().find(|(name, _)| *name == unit).ok_or(expected)?;
        Ok(Self { requests, seconds })
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, _) = UNITS.iter().find(|(_, seconds)| *seconds == self.seconds).unwrap_or(&UNITS[0]);
        write!(f, "{}/{unit}", self.requests)
    }
}

/// Where a request goes.
#[derive(Debug, Clone, Default)]
pub struct Destination {
    /// A host and a port.
    pub authority: String,
    /// Unknown for a script's own client, whose model is then matched by its name alone.
    pub provider: Option<String>,
    pub model: Option<String>,
}

impl Destination {
    pub fn of(url: &url::Url) -> Self {
        let authority = format!("{}:{}", url.host_str().unwrap_or(""), url.port_or_known_default().unwrap_or(80));
        Self { authority, ..Self::default() }
    }

    pub fn is_under(&self, target: &str) -> bool {
        match target.split_once('/') {
            Some((provider, model)) => {
                self.model.as_deref() == Some(model) && self.provider.as_deref().is_none_or(|own| own == provider)
            }
            None => target == self.authority || self.authority.rsplit_once(':').is_some_and(|(host, _)| host == target),
        }
    }
}

/// The attempt that has a request in flight. Its share ends with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub order_id: OrderId,
    pub task_id: TaskId,
    pub claim: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rate {
    /// `HOST`, `HOST:PORT` or `PROVIDER/MODEL`.
    pub target: String,
    pub frequency: Option<Frequency>,
    pub most_in_flight: Option<u32>,
    /// When the latest request had its turn.
    pub last_turn: Option<Time>,
    /// As a server has asked.
    pub paused_until: Option<Time>,
    pub in_flight: Vec<Sender>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Obstacle {
    /// By so many seconds.
    Early(f64),
    Full,
}

impl Rate {
    pub fn new(target: String) -> Self {
        Self {
            target,
            frequency: None,
            most_in_flight: None,
            last_turn: None,
            paused_until: None,
            in_flight: Vec::new(),
        }
    }

    /// Requests are spaced evenly, since a server's own window may begin anywhere.
    fn next_turn(&self, now: Time) -> Option<Time> {
        let Frequency { requests, seconds } = self.frequency?;
        // A turn in the future shows that the clock has been set back.
        let last = self.last_turn.filter(|last| *last <= now)?;
        Some(last + f64::from(seconds) / f64::from(requests))
    }

    /// Without `needs_share`, it is for a request that has its place among those in flight.
    pub fn obstacle(&self, now: Time, needs_share: bool) -> Option<Obstacle> {
        let not_before = [self.next_turn(now), self.paused_until].into_iter().flatten().fold(now, Time::max);
        let is_full = self.most_in_flight.is_some_and(|most| self.in_flight.len() >= most as usize);
        if not_before > now {
            Some(Obstacle::Early(not_before - now))
        } else {
            (needs_share && is_full).then_some(Obstacle::Full)
        }
    }

    pub fn take_turn(&mut self, now: Time, sender: Option<&Sender>) {
        let due = self.next_turn(now).unwrap_or(now);
        self.last_turn = Some(due.max(now - LEEWAY));
        if self.most_in_flight.is_some() {
            self.in_flight.extend(sender.cloned());
        }
    }

    pub fn give_back(&mut self, sender: &Sender) {
        if let Some(at) = self.in_flight.iter().position(|other| other == sender) {
            self.in_flight.remove(at);
        }
    }

    pub fn pause_until(&mut self, until: Time) {
        self.paused_until = Some(self.paused_until.map_or(until, |earlier| earlier.max(until)));
    }
}
