//! A task's account, kept in the store.

use std::sync::Arc;

use crate::{
    domain::{
        OrderId, Result,
        account::{Account, Amount},
        budget::Spend,
    },
    store::{Claimed, Spender, Store},
    tools::Ledger,
};

pub struct StoredLedger {
    store: Arc<Store>,
    spender: Spender,
}

impl StoredLedger {
    /// A task has one only for as long as it `is_capped`.
    pub fn open(store: &Arc<Store>, claimed: &Claimed, is_capped: bool) -> Result<Option<Self>> {
        let lease = &claimed.lease;
        if is_capped {
            store.open_account(lease)?;
            return Ok(Some(Self { store: store.clone(), spender: Spender::Task(lease.clone()) }));
        }
        if claimed.order.accounts.contains_key(&lease.task_id) {
            store.drop_account(lease)?;
        }
        Ok(None)
    }

    pub fn of_child(store: &Arc<Store>, payer: &OrderId, child: &OrderId) -> Result<Self> {
        store.write_off_stopped_children(payer, Some(child))?;
        Ok(Self { store: store.clone(), spender: Spender::Child { payer: payer.clone(), child: child.clone() } })
    }
}

impl Ledger for StoredLedger {
    fn reserve(&self, size: &dyn Fn(&Account) -> Result<Option<Amount>>) -> Result<Option<Amount>> {
        let amount = self.store.reserve(&self.spender, size)?;
        // The request that holds the room may be a dead worker's.
        if amount.is_none() {
            let payer = self.spender.payer();
            self.store.recover(Some(payer), None)?;
            self.store.write_off_stopped_children(payer, None)?;
        }
        Ok(amount)
    }

    fn settle(&self, reserved: Amount, spend: Spend) {
        // If this fails, so does the commit of the reply, and the reservation is written off with the lease.
        let _ = self.store.settle_spend(&self.spender, reserved, spend);
    }
}
