//! `--max-cost`: one cap over all of an evaluation's variants and judges, which holds through kills.

use std::sync::{Arc, Mutex};

use crate::{
    domain::{
        Result,
        account::{Account, Amount},
        budget::{Budget, Money, Spend},
        order::Order,
    },
    llm::Choice,
    tools::{Ledger, Models},
    worker::StoredLedger,
};

pub struct Purse {
    cap: Money,
    account: Mutex<Account>,
}

/// A case's part in the purse. The store has it too, for the next command to count.
struct Share {
    purse: Arc<Purse>,
    stored: StoredLedger,
}

impl Purse {
    pub fn of(dollars: f64) -> Arc<Self> {
        Self { cap: Money::from_dollars(dollars), account: Mutex::default() }.into()
    }

    /// What earlier commands spent on a variant, lost replies included.
    pub(super) fn count(&self, order: &Order) {
        let unfinished = order.accounts.values().map(|account| account.spent.cost.0 + account.reserved.cost.0);
        let cost = Money(order.usage.cost.0 + unfinished.sum::<u64>());
        self.account.settle(Amount::default(), Spend { cost: Some(cost), ..Spend::NOTHING });
    }

    pub(super) fn models(self: &Arc<Self>, usual: Choice, stored: StoredLedger) -> Models {
        let capped = Order { budget: Budget { max_cost: Some(self.cap), ..Budget::default() }, ..Order::default() };
        Models::new(usual, &capped, Some(Box::new(Share { purse: self.clone(), stored })))
    }
}

impl Ledger for Share {
    fn reserve(&self, size: &dyn Fn(&Account) -> Result<Option<Amount>>) -> Result<Option<Amount>> {
        let Some(amount) = self.purse.account.reserve(size)? else { return Ok(None) };
        self.stored.reserve(&|_| Ok(Some(amount))).inspect_err(|_| self.purse.account.settle(amount, Spend::NOTHING))
    }

    fn settle(&self, reserved: Amount, spend: Spend) {
        self.purse.account.settle(reserved, spend);
        self.stored.settle(reserved, spend);
    }
}
