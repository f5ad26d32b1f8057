//! Going on with a failed order, in a fork.

use crate::{
    domain::{Code, Error, OrderId, OrderRemedy, Result, order::Order, status::OrderStatus, task::Task},
    journal::Failures,
    store::{Created, Store},
    views::calls::own_calls,
    worker::{Runner, fork::Fork},
};

/// Queues the fork, and names it. With `retries_failed`, the unsafe calls that ended in an error are sent again.
pub fn retry(runner: &Runner, id: &OrderId, retries_failed: bool, actor: Option<&str>) -> Result<OrderId> {
    let store = &*runner.store;
    // The same command again means the latest try.
    let order = store.latest_try(id)?;
    let has_failed_to_clean_up = store.tasks(&order.id)?.iter().any(Task::has_failed_to_clean_up);
    let is_retriable = order.status == OrderStatus::Failed
        || has_failed_to_clean_up
        || (retries_failed && outlived_a_failure(store, &order)?);
    Ok(match order.status {
        _ if is_retriable => {
            let fork = Fork {
                order_id: &order.id,
                task_id: None,
                program: None,
                own_files: &[],
                input: None,
                from_call: None,
                failures: if retries_failed { Failures::Retry } else { Failures::Keep },
                for_run: None,
                is_retry: true,
            };
            let mut new = runner.plan_fork(&fork)?;
            // The fork is cancelled where its parent was, and so comes to the clean-up again.
            new.order.cancelling = if has_failed_to_clean_up { order.cancelling.clone() } else { None };
            new.actor = actor.map(str::to_owned);
            let (Created::New(fork_id, _) | Created::Existing(fork_id)) = store.create(&new)?;
            fork_id
        }
        OrderStatus::Queued | OrderStatus::Running if order.forked_from.is_some() => order.id,
        OrderStatus::Reviewing if outlived_a_failure(store, &order)? => {
            return Err(Error::new(
                Code::InvalidState,
                format!("{} has succeeded, in spite of calls that failed", order.id),
            )
            .hint(format!("To make those again: sq work retry {} --retry-failed", order.id)));
        }
        _ => {
            let subject = if order.id == *id { id.to_string() } else { format!("{id} went on as {}, which", order.id) };
            let message = format!("only a failed order can be retried, and {subject} is {}", order.status);
            return Err(Error::new(Code::InvalidState, message).remedy(OrderRemedy::SeeStatus(order.id)));
        }
    })
}

/// Whether a lone program succeeded in spite of calls that failed, as one with `return_exceptions` does.
fn outlived_a_failure(store: &Store, order: &Order) -> Result<bool> {
    let is_lone_success = order.status == OrderStatus::Reviewing && order.task_total() == 1;
    if !is_lone_success || order.worktrees.is_some() || store.first_task(&order.id)?.program_id.is_none() {
        return Ok(false);
    }
    for call in own_calls(store, &order.id, None, &|_| true)? {
        if call?.failure().is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
