//! A task's part in the limits that its store's runs share.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{Prepared, Toolbox};
use crate::{
    domain::{
        Result,
        order::Order,
        rate::{Destination, Obstacle, Sender},
        task::Task,
    },
    os::{self, stop::Stop},
    store::{Asked, Store},
};

/// A limit that is set, changed or removed holds after this long.
const FRESH_FOR: Duration = Duration::from_secs(1);
const WORTH_TELLING: Duration = Duration::from_secs(5);
const WHILE_FULL: Duration = Duration::from_millis(10);

/// Which targets have a limit. A runner keeps it between its tasks.
pub struct Rates {
    store: Arc<Store>,
    targets: Mutex<Option<(Arc<[String]>, Instant)>>,
    swept_at: Mutex<Option<Instant>>,
    /// The end of the latest wait that a person was told of.
    told_until: Mutex<Option<Instant>>,
}

impl Rates {
    pub fn of(store: &Arc<Store>) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            targets: Mutex::default(),
            swept_at: Mutex::default(),
            told_until: Mutex::default(),
        })
    }

    fn targets(&self) -> Result<Arc<[String]>> {
        let mut known = os::lock(&self.targets);
        if let Some((targets, _)) = known.as_ref().filter(|(_, at)| at.elapsed() < FRESH_FOR) {
            return Ok(targets.clone());
        }
        let targets = self.store.rates()?.into_iter().map(|rate| rate.target).collect();
        Ok(known.insert((targets, Instant::now())).0.clone())
    }

    /// A run that is silent for long would look hung.
    fn tell_of_wait(&self, targets: &[String], wait: Duration) {
        let mut told_until = os::lock(&self.told_until);
        if wait > WORTH_TELLING && told_until.is_none_or(|until| until <= Instant::now()) {
            *told_until = Some(Instant::now() + wait);
            tracing::warn!(
                "a request waits {} s for the limit on {}; see: sq rate list",
                wait.as_secs(),
                targets.join(" and ")
            );
        }
    }

    fn free_lost_shares(&self, targets: &[String]) -> Result<()> {
        let mut swept_at = os::lock(&self.swept_at);
        if swept_at.is_some_and(|at| at.elapsed() < FRESH_FOR / 4) {
            return Ok(());
        }
        *swept_at = Some(Instant::now());
        self.store.free_lost_shares(targets)
    }
}

/// One attempt under a store's limits. The default one is under none.
#[derive(Clone, Default)]
pub struct Pacer(Option<(Arc<Rates>, Sender)>);

impl Pacer {
    pub fn new(rates: &Arc<Rates>, order: &Order, task: &Task) -> Self {
        let sender = Sender { order_id: order.id.clone(), task_id: task.id.clone(), claim: task.claims };
        Self(Some((rates.clone(), sender)))
    }

    /// `None` for a destination that has no limit. In a store that has none at all, it is not even worked out.
    pub fn lane(&self, destination: impl FnOnce() -> Option<Destination>) -> Result<Option<Lane>> {
        let Some((rates, sender)) = &self.0 else { return Ok(None) };
        let all = rates.targets()?;
        let Some(destination) = (!all.is_empty()).then(destination).flatten() else { return Ok(None) };
        let targets: Vec<_> = all.iter().filter(|target| destination.is_under(target)).cloned().collect();
        Ok((!targets.is_empty()).then(|| Lane { rates: rates.clone(), sender: sender.clone(), targets }))
    }

    /// Blocks until a request may be sent.
    pub fn await_turn(&self, destination: impl FnOnce() -> Destination, stop: &Stop) -> Result<Turn> {
        let Some(lane) = self.lane(|| Some(destination()))? else { return Ok(Turn::default()) };
        loop {
            match lane.ask()? {
                Offer::Now(turn) => return Ok(turn),
                Offer::AskAgainIn(wait) => stop.sleep(wait)?,
            }
        }
    }
}

/// The limits that one destination is under.
#[derive(Clone)]
pub struct Lane {
    rates: Arc<Rates>,
    sender: Sender,
    pub targets: Vec<String>,
}

pub enum Offer {
    Now(Turn),
    AskAgainIn(Duration),
}

impl Lane {
    pub fn ask(&self) -> Result<Offer> {
        self.ask_for(Some(&self.sender))
    }

    fn ask_for(&self, sender: Option<&Sender>) -> Result<Offer> {
        Ok(match self.rates.store.take_turn(&self.targets, sender)? {
            Asked::Taken { holds_share } => Offer::Now(Turn { lane: Some(self.clone()), holds_share }),
            Asked::Refused(Obstacle::Early(seconds)) => {
                let wait = Duration::from_secs_f64(seconds);
                self.rates.tell_of_wait(&self.targets, wait);
                Offer::AskAgainIn(wait.min(FRESH_FOR))
            }
            Asked::Refused(Obstacle::Full) => {
                self.rates.free_lost_shares(&self.targets)?;
                Offer::AskAgainIn(WHILE_FULL)
            }
        })
    }
}

/// Leave to send one request, which counts as in flight until this is dropped.
#[derive(Default)]
pub struct Turn {
    lane: Option<Lane>,
    holds_share: bool,
}

impl Turn {
    /// Has everyone under the same limits wait, as the server has asked.
    pub fn hold_all_back(&self, seconds: f64) {
        if let Some(lane) = &self.lane
            && let Err(error) = lane.rates.store.pause_rates(&lane.targets, seconds)
        {
            tracing::warn!("{error}");
        }
    }

    /// Blocks until the same request may be sent once more.
    pub fn await_another(&self, stop: &Stop) -> Result<()> {
        while let Some(lane) = &self.lane
            && let Offer::AskAgainIn(wait) = lane.ask_for(None)?
        {
            stop.sleep(wait)?;
        }
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Failing that, the share comes back when the attempt ends.
        if let Some(lane) = &self.lane
            && self.holds_share
            && let Err(error) = lane.rates.store.give_back_share(&lane.targets, &lane.sender)
        {
            tracing::warn!("{error}");
        }
    }
}

impl Toolbox {
    pub fn lane_of(&self, call: &Prepared) -> Result<Option<Lane>> {
        if call.tool != "sq.http" {
            return Ok(None);
        }
        self.pacer.lane(|| match &call.relay {
            Some(relay) => relay.destination(),
            None => {
                let authority = self.tool(&call.tool)?.tool.destination(&self.for_rules(&call.arguments))?;
                Some(Destination { authority, ..Destination::default() })
            }
        })
    }
}
