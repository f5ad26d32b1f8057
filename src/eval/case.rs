//! One case: reused if it is committed, and otherwise run, graded and committed.

use std::{cell::Cell, path::PathBuf, sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{
    CaseResult, Evaluation,
    criteria::Criterion,
    dataset::{Case, Work},
    graders::Bench,
    grading::{self, Grade, Reply, Verdict},
    orders::{self, Prepared},
};
use crate::{
    agent::request::{Asking, Replies},
    domain::{
        Code, Error, OrderId, Payload, Remedy, Result, TaskId,
        budget::Spend,
        call::Call,
        order::{Amendment, Artifact, Author},
        status::TaskStatus,
        text,
    },
    driver::{HeldTask, recheck},
    os::{crash, secrets, stop::Stop},
    program::{self, Outcome, TaskOutput},
    store::{Completion, Reconciliation},
    worker::{Conversation, Observer, Runner},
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

const LONGEST_REPLY: usize = 64_000;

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
    let stopped_after_effects = runner
        .store
        .unsettled_calls(order_id)
        .unwrap_or_default()
        .into_iter()
        .find(|call| call.place.task_id == task_id);
    if let Some(failure) = stopped_after_effects.and_then(|call| call.notes.failure) {
        error = Error::new(Code::EffectsCommitted, format!("{failure} (after a tool with effects had run)"))
            .remedy(Remedy::RetryErrors);
    }
    if !runner.store.is_durable()
        && !matches!(error.code, Code::ModelUnavailable | Code::ReplyIncomplete | Code::BudgetExhausted)
    {
        error = error.instead(Remedy::KeepEvaluation);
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
        (STOPPERS.contains(&error.code) || error.remedies.contains(&Remedy::RaiseEvaluationCap)).then(|| Error {
            remedies: error.remedies.clone(),
            ..Error::new(error.code, format!("case {}: {error}", case.id))
        }),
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
        if let Some(id) = &task.program_id {
            recheck::stream(
                store,
                order_id,
                task_id,
                &format!("program/{id}"),
                &runner.toolbox(&store.order(order_id)?, &task)?,
            )?;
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
        None => (evaluation.asks_again && prepared.is_only_a_request(call)).then_some("--on-unknown retry"),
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
    let claimed = runner.claim(order_id, task_id, &Amendment::default())?;
    let carried = prepared.carried.get(&case.digest);
    // A check under `sq eval` cannot write to the workspace, so for it alone no copy is needed.
    let may_change_files =
        prepared.has_tools || matches!(case.work, Work::Program(_)) || (case.uses_workspace() && !evaluation.is_front);
    let copy = (evaluation.fresh_workspace && may_change_files).then(|| copy_dir(order_id, task_id));
    let work = |held: HeldTask| {
        attempt(evaluation, runner, held, case, carried, copy.as_ref(), ungraded)
            .unwrap_or_else(|error| Err(error).into())
    };
    let result = runner.work_under_lease(&claimed, Observer::quiet(&Stop::default()), work).result;
    if result.is_ok() || !store.is_durable() {
        copy.iter().for_each(|dir| drop(std::fs::remove_dir_all(dir)));
    }
    let result = result?.read()?;
    crash::point("case-committed");
    Ok(CaseResult { recovery: Some(if carried.is_some() { "reused" } else { "committed" }), ..result })
}

fn copy_dir(order_id: &OrderId, task_id: &TaskId) -> PathBuf {
    std::env::temp_dir().join(format!("sq-{}-{order_id}-{task_id}", rustix::process::geteuid().as_raw()))
}

fn attempt(
    evaluation: &Evaluation,
    runner: &Runner,
    held: HeldTask,
    case: &Case,
    carried: Option<&CaseResult>,
    copy: Option<&PathBuf>,
    ungraded: &Cell<Option<CaseResult>>,
) -> Result<Outcome> {
    let order = &held.claimed.order;
    let task = &held.claimed.task;
    let began = Instant::now();
    let mut tools = runner.toolbox(order, task)?;
    let settings = evaluation.settings;
    if settings.digest.is_some() {
        let harness = Arc::make_mut(&mut tools.harness);
        harness.model = settings.model_policy.clone().unwrap_or(harness.model.clone());
        harness.system_prompt = settings.system_prompt.clone().or(harness.system_prompt.take());
    }
    let shared = tools.workspace.clone();
    let limits = tools.limits;
    let committed = |result: &CaseResult, completion: Completion| -> Result<Completion> {
        let workspace = (held.store.is_durable() && !evaluation.is_front)
            .then(|| shared.manifest(&limits, &mut task.own_files.clone()))
            .transpose()?;
        let artifact =
            Artifact::of_result(&result.verdict.reason, json!({ "case": case.id, "status": result.verdict.status }));
        Ok(Completion {
            result: Payload::of(result),
            artifact,
            workspace: workspace.map(|manifest| manifest.0),
            ..completion
        })
    };
    if let Some(result) = carried {
        return Ok(committed(result, Completion::default()).into());
    }
    if let Some(dir) = copy {
        // A case that goes on from its journal needs its copy as it left it.
        let has_begun = held.store.call_outlines(&order.id, &task.id)?.iter().any(|call| call.result_bytes() > 0);
        tools.workspace = Arc::new(shared.copied_to(dir, has_begun)?);
    }
    let sample = format!("{}/{}", case.repeat, case.twins_before);
    let asking = Asking {
        asks_again: evaluation.asks_again,
        replies: held.store.is_durable().then_some(Replies {
            store: held.store,
            sample: &sample,
            is_fresh: order.started_over,
        }),
        purse: evaluation.purse.as_ref(),
        ..Asking::default()
    };
    let outcome = match &case.work {
        Work::Program(program) => program::run_task(held, &runner.sandbox, &tools, program),
        Work::Prompt { text, .. } => {
            // The report holds all of a conversation without tools.
            let keeps_transcript = !evaluation.is_front || copy.is_some();
            let envelope = ["evaluation-case", "evaluation.case"];
            runner.converse(
                held,
                &tools,
                Conversation { prompt: text, envelope, briefing: None, asking, keeps_transcript },
            )?
        }
    };
    let mut result = CaseResult { run_id: outcome.run_id.clone(), ..CaseResult::skipped(case, "") };
    result.spend = outcome.usage.as_ref().map_or(Spend::UNKNOWN, |usage| usage.spend);
    let completion = match outcome.result {
        Ok(completion) => {
            let output = TaskOutput::read(&completion.result)?;
            result.is_reply_reused = output.reused.is_some();
            let spent = Cell::new(output.reused.unwrap_or(Spend::NOTHING));
            let bench =
                Bench { runner, held, tools: &tools, case, asking, confines_checks: evaluation.is_front, spent };
            let reply = reply_of(output);
            let verdict = grading::grade(&bench, &reply);
            result.spend = result.spend.plus(bench.spent.get());
            result.content_chars = reply.text.chars().count();
            result.reply = secrets::redact_known(&text::abbreviate(&reply.text, LONGEST_REPLY));
            result.verdict = verdict.inspect_err(|_| ungraded.set(Some(result.clone())))?;
            completion
        }
        Err(error) if matches!(error.code, Code::ProgramError | Code::TaskFailed) => {
            result.verdict = Verdict::new(Grade::Failed, "none", &error.message);
            Completion::default()
        }
        Err(error) => return Err(error),
    };
    result.seconds = began.elapsed().as_secs_f64();
    let mut usage = outcome.usage;
    if let Some(usage) =
        usage.as_mut().filter(|_| case.criteria.iter().any(|criterion| matches!(criterion, Criterion::Judge(_))))
    {
        usage.spend = held.store.task_spend(&order.id, &task.id)?;
    }
    Ok(Outcome { result: committed(&result, completion), usage, ..outcome })
}

fn reply_of(TaskOutput { output, value, stdout, .. }: TaskOutput) -> Reply {
    let value = match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    Reply { text: stdout + &value, other_forms: [value, output].into_iter().filter(|form| !form.is_empty()).collect() }
}
