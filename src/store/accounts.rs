//! What an order's unfinished tasks have spent. Under a cap it is kept with the order, so that it holds through kills and
//! for tasks that run side by side.

use super::{LockedOrder, Snapshot, Store, calls, sql::Connection};
use crate::domain::{
    OrderId, Result, TaskId,
    account::{Account, Amount},
    budget::Spend,
    call::Call,
    order::Order,
    status::TaskStatus,
    task::Lease,
};

/// Begins the name of a child's account. No task's id has this in it.
const OF_A_CHILD: &str = "child:";

/// Who makes a request under a cap.
pub enum Spender {
    Task(Lease),
    Child { payer: OrderId, child: OrderId },
}

impl Spender {
    pub fn payer(&self) -> &OrderId {
        let (Self::Task(Lease { order_id: payer, .. }) | Self::Child { payer, .. }) = self;
        payer
    }
}

/// As its calls tell it.
fn account_of(db: &mut dyn Connection, order_id: &OrderId, task_id: &TaskId) -> Result<Account> {
    let mut account = Account::default();
    account.spent.add_run_of(calls::outlines(db, order_id, task_id)?.iter().flat_map(Call::spends));
    Ok(account)
}

impl LockedOrder<'_> {
    /// `reported` is what the task says that it spent.
    pub(super) fn close_account(&mut self, task_id: &TaskId, reported: Spend) -> Result<()> {
        let mut account = match self.order.accounts.remove(task_id) {
            Some(account) => account,
            _ if reported == reported.known() => {
                self.order.usage.add_run(reported);
                return Ok(());
            }
            _ => {
                let mut account = account_of(self.db, &self.id, task_id)?;
                account.spent.unknown_token_runs = u64::from(reported.tokens().is_none());
                account.spent.unknown_cost_runs = u64::from(reported.cost.is_none());
                account
            }
        };
        account.write_off();
        account.count_in(&mut self.order.usage);
        Ok(())
    }
}

impl Store {
    /// Opens the task's account if it has none, as when its order got a cap after it had begun.
    pub fn open_account(&self, lease: &Lease) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let task = order.held_task(lease)?;
            if !order.order.accounts.contains_key(&task.id) {
                let account = account_of(order.db, &order.id, &task.id)?;
                order.order.accounts.insert(task.id, account);
                order.reconsider();
            }
            Ok(())
        })
    }

    /// For a task that goes on with no cap. Its calls then tell what it spends.
    pub fn drop_account(&self, lease: &Lease) -> Result<()> {
        self.change(&lease.order_id, |order| {
            let task = order.held_task(lease)?;
            order.order.accounts.remove(&task.id);
            order.reconsider();
            Ok(())
        })
    }

    /// `size` is shown the whole order's account, and says what to set aside, if there is room.
    pub fn reserve(
        &self,
        spender: &Spender,
        size: &dyn Fn(&Account) -> Result<Option<Amount>>,
    ) -> Result<Option<Amount>> {
        self.change_account(spender, |order, name| {
            let mut whole = Account { spent: order.usage.clone(), ..Account::default() };
            for account in order.accounts.values() {
                account.count_in(&mut whole.spent);
                whole.reserved = whole.reserved.plus(account.reserved);
            }
            let Some(amount) = size(&whole)? else { return Ok(None) };
            let own = order.accounts.entry(name).or_default();
            own.reserved = own.reserved.plus(amount);
            Ok(Some(amount))
        })
    }

    pub fn settle_spend(&self, spender: &Spender, reserved: Amount, spend: Spend) -> Result<()> {
        self.change_account(spender, |order, name| {
            order.accounts.entry(name).or_default().settle(reserved, spend);
            Ok(())
        })
    }

    /// Counts what children have set aside and will never settle: an earlier attempt of `spender`, and any that has stopped.
    pub fn write_off_stopped_children(&self, payer: &OrderId, spender: Option<&OrderId>) -> Result<()> {
        let names = self.order(payer)?.accounts.into_keys();
        for child in names.filter_map(|name| Some(OrderId::from(name.strip_prefix(OF_A_CHILD)?))) {
            if Some(&child) == spender || self.order(&child)?.count(TaskStatus::Running) == 0 {
                self.change_account(&Spender::Child { payer: payer.clone(), child }, |order, name| {
                    order.accounts.entry(name).or_default().write_off();
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    fn change_account<T>(&self, spender: &Spender, change: impl Fn(&mut Order, TaskId) -> Result<T>) -> Result<T> {
        self.change(spender.payer(), |order| {
            let name = match spender {
                Spender::Task(lease) => order.held_task(lease)?.id,
                Spender::Child { child, .. } => format!("{OF_A_CHILD}{child}").into(),
            };
            let outcome = change(&mut order.order, name.clone())?;
            order.reconsider();
            // There may be thousands, so a child has an account only while it has a request in flight.
            if let Spender::Child { .. } = spender
                && order.order.accounts.get(&name).is_some_and(|account| account.reserved == Amount::default())
                && let Some(account) = order.order.accounts.remove(&name)
            {
                account.add_to(&mut order.order.usage);
            }
            Ok(outcome)
        })
    }

    /// The order, with what its stopped and running tasks have spent added to the totals of the finished ones.
    pub fn order_with_all_spend(&self, order_id: &OrderId) -> Result<Order> {
        let Snapshot { mut order, tasks, .. } = self.snapshot(order_id)?;
        for task in tasks.iter().filter(|task| task.claims > 0 && !task.usage_recorded) {
            let account = match order.accounts.get(&task.id) {
                Some(account) => account.clone(),
                None => self.read(|db| account_of(db, order_id, &task.id))?,
            };
            let spent = &account.spent;
            if spent.tokens() + spent.cost.0 + spent.unknown_token_runs + spent.unknown_cost_runs > 0 {
                account.count_in(&mut order.usage);
            }
        }
        Ok(order)
    }
}
