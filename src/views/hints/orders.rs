//! Orders and workers.

use crate::domain::OrderRemedy;

pub fn words(remedy: &OrderRemedy) -> String {
    match remedy {
        OrderRemedy::SeeStatus(order) => format!("See where it stands: sq work status {order}"),
        OrderRemedy::SeeTasks(order) => format!("See the order's tasks: sq work tree {order}"),
        OrderRemedy::ReconcileAll(order) => format!(
            "Find out which happened; `sq work invocations {order} --open --json` has their arguments.\n\
             Write a line to results.jsonl for each that did, such as {{\"invocation_id\": \"…\", \"output\": \"what it returned\"}}. Then one of:\n  \
             sq work reconcile {order} --results results.jsonl --all-open --allow-retry\n  \
             sq work reconcile {order} --all-open --allow-retry   # if none happened\n\
             Then run the same command again. For a worker, first: sq work resume {order}"
        ),
        OrderRemedy::SendNewEffects(order) => format!(
            "The new call was not sent. If the two are meant to be one call, keep the old arguments for the calls that were made, and run it with --reuse.\n\
             To send the new one as well, which does the thing twice if they are one: sq work resume {order} --send-new-effects\n\
             Then run the same command again, or leave it to a worker.\n\
             Or start over, which repeats every effect: run the first command with --fresh, or first: sq work cancel {order}"
        ),
        OrderRemedy::StartOverOrGoOn(order) => format!(
            "The fork has stopped there. If the run's work still stands: sq work resume {order} --send-new-effects\n\
             Then run the same command again, or leave it to a worker.\n\
             If that earlier call undid it, start over, which repeats every effect: run the first command with --fresh, or first: sq work cancel {order}"
        ),
        OrderRemedy::Waive(order) => {
            format!("Or let the past calls stand, on the record: sq work resume {order} --accept-drift --reason 'why'")
        }
        OrderRemedy::SeeOpenCalls(order) => format!("See the unsettled ones: sq work invocations {order} --open"),
        OrderRemedy::Queue(order) => format!("Queue it first: sq work queue {order}"),
        OrderRemedy::RunChecks(order) => format!("Run them: sq work check {order}"),
        OrderRemedy::FixAndRunChecks(order) => format!("Fix the cause, then: sq work check {order}"),
        OrderRemedy::ForkAfterLostWorker(order) => format!("A program can go on in a new order: sq work fork {order}"),
        OrderRemedy::WatchOrCancel(order) => {
            format!("Follow it: sq work watch {order}\nOr stop it: sq work cancel {order}")
        }
        OrderRemedy::AwaitOrCancel(order) => format!("Let it end, or stop it: sq work cancel {order}"),
        OrderRemedy::StopWorker(order) => {
            format!("Stop it first. If it is on another machine, then: sq work recover {order} --stale-after 0")
        }
        OrderRemedy::GiveProgram(order) => format!("Give it one: sq work program-run {order} --code FILE"),
        OrderRemedy::CheckBinary => {
            "Check that the program's binary is still in place, then run the same command.".into()
        }
        OrderRemedy::Unpause(order) => format!("To go on: sq work resume {order}"),
        OrderRemedy::AllowOrSignal(order) => format!(
            "`approve` is for finished work. To answer its question: sq work allow {order}\nTo send it a signal: sq work signal {order} NAME\nSee which it waits for: sq work pending {order}"
        ),
        OrderRemedy::ListSchedules => "See which there are: sq schedule list".into(),
        OrderRemedy::SeePending => "See what waits, and what moves it on: sq work pending".into(),
        OrderRemedy::ListOrders => "See which there are: sq work list".into(),
        OrderRemedy::TypeMoreOfId => "Type more of the id. See them all: sq work list".into(),
        OrderRemedy::CreateAsDraft => "Tasks join a draft: create the order without --queue.".into(),
        OrderRemedy::NameCheckout => "Say where the checkout is with --repo DIR.".into(),
        OrderRemedy::WaiveIsolation => "To let it work in the repository itself, pass --isolation none.".into(),
    }
}
