//! Letting a paused or blocked order go on.

use super::{reconcile::fingerprint, review::with_edits};
use crate::{
    domain::{OrderId, Result, status::OrderStatus},
    store::{Resumption, Store},
    worker::guards,
};

/// Drift that is accepted includes the workspace as it is now.
pub fn resume(store: &Store, id: &OrderId, mut resumption: Resumption) -> Result<()> {
    store.recover(Some(id), None)?;
    let order = store.order(id)?;
    if resumption.accept_drift.is_some() && order.objecting_rules.is_some() {
        store.waive_objection(id, &resumption.author)?;
        if order.status != OrderStatus::Blocked && !order.is_paused {
            return Ok(());
        }
    }
    if resumption.task_id.is_none() && !order.is_paused {
        guards::require_no_open_call(store, id)?;
    }
    if order.worktrees.is_some() && order.repository.is_dir() {
        with_edits(store, &order, &order.repository, &resumption.author.actor)?;
    }
    if let Some(accepted) = &mut resumption.accept_drift {
        // On a machine without the checkout, only the state that the block named is accepted.
        accepted.extend(fingerprint(&order.repository, store.location().files(), &[]));
    }
    store.resume(id, &resumption)
}
