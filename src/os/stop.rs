//! How running work learns that it must stop, and why.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use crate::domain::{Cause, Code, Error, Result, StoreRemedy};

const RENEWAL_PATIENCE: Duration = Duration::from_secs(30);

/// The first reason given wins.
#[derive(Clone, Default)]
pub struct Stop(Arc<State>);

#[derive(Default)]
struct State {
    reason: OnceLock<Error>,
    requested: CancellationToken,
    cancelled: CancellationToken,
    clocks: Mutex<Clocks>,
    parent: Option<Stop>,
}

#[derive(Default)]
struct Clocks {
    deadline: Option<(Instant, Error)>,
    lease_ends: Option<Instant>,
}

/// What a call in flight listens to.
#[derive(Clone, Default)]
pub struct Watch {
    token: CancellationToken,
    deadline: Option<Instant>,
}

impl Watch {
    pub async fn fired(&self) {
        match self.deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), self.token.cancelled()).await),
            None => self.token.cancelled().await,
        }
    }

    pub fn has_fired(&self) -> bool {
        self.token.is_cancelled() || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }
}

impl Stop {
    /// A stop for a part of the work, which also follows this one.
    pub fn child(&self) -> Self {
        let requested = self.0.requested.child_token();
        let cancelled = self.0.cancelled.child_token();
        Self(Arc::new(State { requested, cancelled, parent: Some(self.clone()), ..State::default() }))
    }

    pub fn request(&self, reason: Error) {
        // Only a person's cancellation is worth the outcome of an unsafe call in flight.
        let cancels = reason.code == Code::Cancelled && reason.cause() != Some(&Cause::OrderFailed);
        let _ = self.0.reason.set(reason);
        self.0.requested.cancel();
        if cancels {
            self.0.cancelled.cancel();
        }
    }

    /// Stops for `reason` after `wait`, unless an earlier deadline is set.
    pub fn after(&self, wait: Duration, reason: Error) {
        let at = Instant::now() + wait;
        let deadline = &mut super::lock(&self.0.clocks).deadline;
        if deadline.as_ref().is_none_or(|(earlier, _)| at < *earlier) {
            *deadline = Some((at, reason));
        }
    }

    /// Moves the deadline on, for time that does not count against it.
    pub fn postpone(&self, by: Duration) {
        if let Some((at, _)) = &mut super::lock(&self.0.clocks).deadline {
            *at += by;
        }
    }

    pub fn lease_holds_until(&self, until: Instant) {
        super::lock(&self.0.clocks).lease_ends = Some(until);
    }

    /// Reads the clocks itself, so a process that was frozen finds out before it acts again.
    pub fn check(&self) -> Result<()> {
        self.0.parent.as_ref().map_or(Ok(()), Self::check)?;
        self.await_renewal();
        let clocks = super::lock(&self.0.clocks);
        let now = Instant::now();
        match (self.0.reason.get(), &clocks.deadline) {
            (Some(reason), _) => Err(reason.clone()),
            (_, Some((at, reason))) if *at <= now => Err(reason.clone()),
            _ => Ok(()),
        }
    }

    /// A lease that has run out is renewed if nobody took the task meanwhile. Nothing happens until that is known.
    fn await_renewal(&self) {
        let began = Instant::now();
        while self.0.reason.get().is_none()
            && super::lock(&self.0.clocks).lease_ends.is_some_and(|end| end <= Instant::now())
        {
            if began.elapsed() > RENEWAL_PATIENCE {
                self.request(
                    Error::new(Code::Fenced, "the lease ran out before it could be renewed")
                        .remedy(StoreRemedy::CheckStoreReachable),
                );
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// The reason, for a caller whose watch has fired.
    pub fn reason(&self) -> Error {
        self.check().err().unwrap_or_else(super::signals::interrupted)
    }

    /// Fires for any reason to stop.
    pub fn watch(&self) -> Watch {
        let own = super::lock(&self.0.clocks).deadline.as_ref().map(|(at, _)| *at);
        let inherited = self.0.parent.as_ref().and_then(|parent| parent.watch().deadline);
        Watch { token: self.0.requested.clone(), deadline: own.into_iter().chain(inherited).min() }
    }

    /// Fires only on cancellation: cutting an unsafe call short would lose its outcome.
    pub fn watch_cancellation(&self) -> Watch {
        Watch { token: self.0.cancelled.clone(), deadline: None }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            self.check()?;
            let Some(left) = duration.checked_sub(start.elapsed()) else { return Ok(()) };
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
    }
}
