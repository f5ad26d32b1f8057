//! What a reviewer is asked, and what follows from its verdict or from a failed test.

use serde_json::json;

use crate::{
    delivery::{
        Workplace,
        checks::{self, CheckResult, Checks, LONGEST_TEST},
    },
    domain::{
        Code, Error, Result, WorktreeRemedy,
        order::Artifact,
        review::{self, Review},
        rounds,
        status::TaskStatus,
        task::{Role, Task},
    },
    driver::HeldTask,
    tools::Toolbox,
};

pub fn prompt(workplace: Option<&Workplace>) -> Result<String> {
    let change = match workplace.map(Workplace::diff_so_far).transpose()? {
        Some(diff) if diff.is_empty() => "\n\nNo file has been changed.".to_owned(),
        Some(diff) => format!("\n\nThe change to review, which the files already have:\n{diff}"),
        None => String::new(),
    };
    Ok(format!("{change}\n\n{}", review::DEMAND))
}

/// The objections that send the work back. A missing verdict blocks only where it stands between a patch and its merge.
pub fn judge(held: HeldTask, reply: &str, is_in_worktree: bool, kept: &mut Vec<Artifact>) -> Result<Option<String>> {
    let role = Role::Reviewer;
    let review = Review::in_reply(reply);
    let (facts, objection) = match &review {
        Ok(review) => (
            json!({ "role": role, "review_verdict": review.verdict, "review_summary": review.summary, "review_issues": review.issues }),
            (!review.approves()).then(|| format!("Reviewer requested changes: {}", review.objections())),
        ),
        Err(flaw) => (
            json!({ "role": role, "verdict": "invalid", "error": flaw }),
            is_in_worktree.then(|| format!("Reviewer did not emit the required SUPERQODE_REVIEW JSON verdict: {flaw}")),
        ),
    };
    kept.push(Artifact { kind: "review".into(), ..Artifact::of_result(reply, facts) });
    let Some(objection) = objection else { return Ok(None) };
    let order = held.store.order(&held.claimed.order.id)?;
    let mut block = Error::new(Code::ReviewFailed, objection).remedy(WorktreeRemedy::ReviewAgain(order.id.clone()));
    if review.is_ok() && rounds::implementer(&held.store.tasks(&order.id)?).is_some() {
        if order.has_rounds_left() {
            tracing::warn!("{}; the work goes back", block.message);
            return Ok(Some(format!("The reviewer requested changes:\n{reply}")));
        }
        block = block.remedy(WorktreeRemedy::SendBack(order.id));
    }
    Err(block)
}

/// Once a model has done the last of an order's writing, the tests that fail send it back. `work check` has the last word.
pub fn try_acceptance_tests(
    held: HeldTask,
    tools: &Toolbox,
    workplace: Option<&Workplace>,
    kept: &mut Vec<Artifact>,
) -> Result<Option<String>> {
    let own = &held.claimed.task;
    let tests = &held.claimed.order.acceptance_tests;
    // A model that was shown the failure and changed nothing would do so again.
    let has_given_up = own.objections.is_some() && workplace.is_some_and(|workplace| !workplace.has_changed_files());
    let can_be_mended = own.can_write && tools.may_write() && tests.iter().all(|line| checks::words_of(line).is_ok());
    if tests.is_empty() || !can_be_mended || has_given_up {
        return Ok(None);
    }
    let order = &held.store.order(&held.claimed.order.id)?;
    let will_write = |task: &Task| {
        task.id != own.id
            && !task.role.is_evidence_only()
            && task.status != TaskStatus::Succeeded
            && !task.is_integrated
            && (task.can_write || task.dependencies.is_empty())
    };
    if order.budget.max_rounds == Some(0) || held.store.tasks(&order.id)?.iter().any(will_write) {
        return Ok(None);
    }
    let watch = &held.stop.watch();
    let mut results =
        Checks { store: held.store, order, tools, has_model_written: true, timeout: LONGEST_TEST, watch, tree: None }
            .run()?;
    held.stop.check()?;
    results.retain(CheckResult::has_failed);
    kept.extend(results.iter().map(CheckResult::artifact));
    let Some(first) = results.first() else { return Ok(None) };
    if !order.has_rounds_left() {
        tracing::warn!("`{}` still fails, and no round is left, so `sq work check` will fail too", first.command);
        return Ok(None);
    }
    tracing::warn!("`{}` fails, so the work of task {} goes back", first.command, own.id);
    Ok(Some(format!("An acceptance test failed:\n{}", results.iter().map(CheckResult::describe).collect::<String>())))
}
