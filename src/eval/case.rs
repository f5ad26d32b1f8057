//! One case: reused if it is committed, and otherwise run, graded and committed.

use std::cell::Cell;

use super::{
    CaseResult, Evaluation,
    attempt::{self, Attempt},
    dataset::Case,
    orders::{self, Prepared},
    verdict::{Grade, Verdict},
};
use crate::{
    domain::{
        Code, Error, ModelRemedy, OrderId, Remedy, Result, RunRemedy, budget::Spend, call::Call, order::Author,
        status::TaskStatus,
    },
    driver::{HeldTask, recheck},
    os::{crash, files, stop::Stop},
    store::Reconciliation,
    worker::{Observer, Runner},
    workspace::Trees,
};

/// These leave the evaluation unable to go on. Any other error is one case's.
const STOPPERS: [Code; 7] = [
    Code::UnknownOutcome,
    Code::Interrupted,
    Code::AlreadyRunning,
    Code::Waiting,
    Code::Cancelled,
    Code::Fenced,
    Code::StoreUnavailable,
];

/// The result, and the error that stops the evaluation if there is one.
pub fn run(
    evaluation: &Evaluation,
    runner: &Runner,
    prepared: &Prepared,
    case: &Case,
    may_start: bool,
) -> (CaseResult, Option<Error>) {
    let order_id = &prepared.order_id.clone().unwrap_or_default();
    let task_id = orders::task_id(case);
    let ungraded = Cell::new(None);
    let mut error = match settle(evaluation, runner, prepared, case, order_id, may_start, &ungraded) {
        Ok(result) => return (result, None),
        Err(error) => error,
    };
    if evaluation.purse.is_some()
        && error.remedies.iter().any(|remedy| matches!(remedy, Remedy::Run(RunRemedy::RaiseBudget(..))))
    {
        error = error
            .reworded("--max-cost has no room for another request".into())
            .instead(ModelRemedy::RaiseEvaluationCap);
    }
    let stopped_after_effects = runner
        .store
        .unsettled_calls(order_id)
        .unwrap_or_default()
        .into_iter()
        .find(|call| call.place.task_id == task_id);
    if let Some(failure) = stopped_after_effects.and_then(|call| call.notes.failure) {
        error = Error::new(Code::EffectsCommitted, format!("{failure} (after a tool with effects had run)"))
            .remedy(ModelRemedy::RetryErrors);
    }
    if !runner.store.is_durable()
        && !matches!(error.code, Code::ModelUnavailable | Code::ReplyIncomplete | Code::BudgetExhausted)
    {
        error = error.instead(ModelRemedy::KeepEvaluation);
    }
    let unanswered = || CaseResult {
        spend: runner.store.task_spend(order_id, &task_id).unwrap_or(Spend::UNKNOWN),
        ..CaseResult::skipped(case, "")
    };
    let result = CaseResult {
        verdict: Verdict::new(Grade::Error, "none", &error.message),
        problem: Some(error.clone()),
        ..ungraded.take().unwrap_or_else(unanswered)
    };
    (
        result,
        (STOPPERS.contains(&error.code) || error.remedies.contains(&ModelRemedy::RaiseEvaluationCap.into())).then(
            || Error {
                remedies: error.remedies.clone(),
                ..Error::new(error.code, format!("case {}: {error}", case.id))
            },
        ),
    )
}

/// If only a grader fails, `ungraded` gets the reply, which is needed to mend it.
fn settle(
    evaluation: &Evaluation,
    runner: &Runner,
    prepared: &Prepared,
    case: &Case,
    order_id: &OrderId,
    may_start: bool,
    ungraded: &Cell<Option<CaseResult>>,
) -> Result<CaseResult> {
    let task_id = &orders::task_id(case);
    let store = &runner.store;
    let task = runner.store.task(order_id, task_id)?;
    if task.status == TaskStatus::Succeeded {
        if task.program_id.is_some() {
            let order = store.order(order_id)?;
            recheck::before_reuse(store, &order, &task, &runner.toolbox(&order, &task)?)?;
        }
        return Ok(CaseResult {
            recovery: Some("reused"),
            ..store.result(order_id, task_id)?.ok_or_else(|| Error::damaged("a finished case has no result"))?.read()?
        });
    }
    if !may_start {
        return Ok(CaseResult::skipped(case, "not run: the evaluation stopped at an earlier case"));
    }
    let flag_that_allows = |call: &Call| match call.notes.failure {
        _ if call.place.task_id != *task_id || !call.is_open() => None,
        Some(_) => evaluation.retry_errors.then_some("--retry-errors"),
        None => (evaluation.defaults.asks_again && prepared.is_only_a_request(call)).then_some("--on-unknown retry"),
    };
    let unsettled = if task.claims > 0 { store.unsettled_calls(order_id)? } else { Vec::new() };
    for (call, flag) in unsettled.iter().filter_map(|call| Some((call, flag_that_allows(call)?))) {
        let author = Author { actor: "evaluation".into(), reason: flag.into() };
        store.reconcile(
            order_id,
            &[Reconciliation {
                task_id,
                invocation_id: &call.id,
                author: &author,
                result: None,
                workspace: None,
                own_file: None,
            }],
        )?;
    }
    let claimed = runner.claim(order_id, task_id, &evaluation.amendment)?;
    let carried = prepared.carried_for(case);
    let work = |held: HeldTask| {
        let attempt = Attempt { evaluation, runner, prepared, held, case, ungraded };
        attempt.run(carried).unwrap_or_else(|error| Err(error).into())
    };
    let result = runner.work_under_lease(&claimed, Observer::quiet(&Stop::default()), work).result;
    if (result.is_ok() || !store.is_durable()) && prepared.may_change_files(evaluation, case) {
        let worktree = Trees::home_of(&evaluation.workspace, order_id).join(&**task_id);
        [attempt::copy_dir(order_id, task_id), worktree].iter().for_each(|dir| drop(files::remove_folder(dir)));
    }
    let result = result?.read()?;
    crash::point("case-committed");
    Ok(CaseResult { recovery: Some(if carried.is_some() { "reused" } else { "committed" }), ..result })
}
