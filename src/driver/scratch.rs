//! A task in a temporary store, for work whose steps are not kept.

use super::{HeldTask, NOBODY};
use crate::{
    domain::{
        Error, Result,
        order::Order,
        task::{Program, Task},
    },
    os::stop::Stop,
    store::{Claimant, Claimed, Created, Location, NewOrder, NewTask, Store},
};

pub struct Scratch {
    store: Store,
    claimed: Claimed,
}

impl Scratch {
    pub fn empty() -> Result<Self> {
        let task = Task { id: Program::DEFAULT_ID.into(), max_attempts: 1, ..Task::default() };
        Self::of(Order::default(), NewTask { task, ..NewTask::default() })
    }

    /// A fork of an order that is in `source`.
    pub fn of_fork(source: &Store, order: Order, mut task: NewTask) -> Result<Self> {
        let mut calls = Vec::new();
        if let Some(inherited) = &mut task.inherited {
            calls = std::mem::take(&mut inherited.calls);
            // A temporary store loads no snapshot.
            inherited.head_start = None;
        }
        let scratch = Self::of(order, task)?;
        scratch.store.inherit_from(source, &scratch.claimed.lease, &calls)?;
        Ok(scratch)
    }

    pub fn of(order: Order, task: NewTask) -> Result<Self> {
        let store = Store::open(&Location::Temporary)?;
        // Nobody else can see this store, so the lease need never end.
        let claimant = Claimant { worker_id: "temporary".into(), holder: None, lease_seconds: 1e9 };
        match store.create(&NewOrder {
            order,
            tasks: vec![task],
            queue: true,
            claimant: Some(&claimant),
            ..NewOrder::default()
        })? {
            Created::New(_, Some(claimed)) => Ok(Self { store, claimed: *claimed }),
            Created::New(id, None) | Created::Existing(id) => {
                Err(store.first_task(&id)?.problem.unwrap_or(Error::damaged("a new task cannot be claimed")))
            }
        }
    }

    pub fn held<'a>(&'a self, stop: &'a Stop) -> HeldTask<'a> {
        HeldTask { store: &self.store, claimed: &self.claimed, stop, spectator: &NOBODY }
    }
}
