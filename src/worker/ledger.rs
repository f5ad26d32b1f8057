//! A task's account, kept in the store.

use std::sync::Arc;

use crate::{
    domain::{
        Result,
        account::{Account, Amount},
        budget::Spend,
        task::Lease,
    },
    store::{Claimed, Store},
    tools::Ledger,
};

pub struct StoredLedger {
    store: Arc<Store>,
    lease: Lease,
}

impl StoredLedger {
    /// A task has one only for as long as it `is_capped`.
    pub fn open(store: &Arc<Store>, claimed: &Claimed, is_capped: bool) -> Result<Option<Self>> {
        let lease = &claimed.lease;
        if is_capped {
            store.open_account(lease)?;
            return Ok(Some(Self { store: store.clone(), lease: lease.clone() }));
        }
        if claimed.order.accounts.contains_key(&lease.task_id) {
            store.drop_account(lease)?;
        }
        Ok(None)
    }
}

impl Ledger for StoredLedger {
    fn reserve(&self, size: &dyn Fn(&Account) -> Result<Option<Amount>>) -> Result<Option<Amount>> {
        let amount = self.store.reserve(&self.lease, size)?;
        // The request that holds the room may be a dead worker's.
        if amount.is_none() {
            self.store.recover(Some(&self.lease.order_id), None)?;
        }
        Ok(amount)
    }

    fn settle(&self, reserved: Amount, spend: Spend) {
        // If this fails, so does the commit of the reply, and the reservation is written off with the lease.
        let _ = self.store.settle_spend(&self.lease, reserved, spend);
    }
}
