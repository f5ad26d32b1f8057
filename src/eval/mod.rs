//! Evaluations: each case a task of an order, so that a finished case is never paid for twice.

mod answer;
mod attempt;
mod case;
mod case_result;
mod criteria;
pub mod dataset;
pub mod defaults;
mod extraction;
mod graders;
mod grading;
pub mod junit;
mod matching;
mod numbers;
mod orders;
mod prompt;
pub mod purse;
pub mod record;
mod repository;
mod rows;
pub mod scorecard;
pub mod statistics;
mod template;
pub mod verdict;
mod worktree;
mod written;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

pub use self::case_result::{CaseResult, ToolUse};
use self::{
    dataset::{Case, Settings},
    defaults::{Defaults, Files},
    orders::Prepared,
    purse::Purse,
};
use crate::{
    delivery,
    domain::{Code, Error, OrderId, Result, order::Amendment},
    llm::Choice,
    os::{self, signals},
    worker::Runner,
};

pub struct Evaluation<'a> {
    pub file: &'a Path,
    /// A harness and a model each. The first is the baseline.
    pub contenders: &'a [(PathBuf, Choice)],
    /// With their repeats.
    pub cases: &'a [Case],
    pub settings: &'a Settings,
    pub defaults: &'a Defaults,
    /// The cap on all the variants' spend.
    pub purse: Option<Arc<Purse>>,
    /// For every case's task.
    pub amendment: Amendment,
    /// The files and folders that no agent is shown.
    pub answers: &'a [PathBuf],
    pub workspace: PathBuf,
    /// Files in the workspace that are the evaluation's own input or output.
    pub own_files: Vec<String>,
    pub concurrency: usize,
    pub retry_errors: bool,
    /// Starts a new evaluation even where an earlier one could be continued or reused.
    pub fresh: bool,
}

pub struct VariantResult {
    pub spec: PathBuf,
    pub harness: String,
    /// As `PROVIDER/NAME`. Empty if no case asks one.
    pub model: String,
    pub counts_errors: bool,
    pub inherits: Option<String>,
    pub order_id: Option<OrderId>,
    pub cases: Vec<CaseResult>,
    pub seconds: f64,
}

/// A variant as people know it. Under `sq eval`, one with no harness of its own is just its model.
pub fn variant_name(harness: &str, model: &str) -> String {
    match (harness, model) {
        (_, "") => harness.to_owned(),
        ("no-tool", _) => model.to_owned(),
        _ => format!("{harness} {model}"),
    }
}

impl Evaluation<'_> {
    /// Every variant's results, and what stopped the evaluation early, if anything did.
    pub fn run(
        &self,
        runner: &Runner,
        on_case: &(dyn Fn(&CaseResult) + Sync),
    ) -> Result<(Vec<VariantResult>, Option<Error>)> {
        let mut variants = Vec::new();
        let stopper = Mutex::new(None);
        let siblings = (1..self.concurrency).map(|_| runner.slot()).collect::<Result<Vec<_>>>()?;
        for (prepared, (spec, _)) in orders::prepare(self, runner)?.iter().zip(self.contenders) {
            let refusals_in_a_row = AtomicUsize::new(0);
            let began = Instant::now();
            let next = AtomicUsize::new(0);
            let results: Vec<_> =
                self.cases.iter().map(|case| Mutex::new(CaseResult::skipped(case, "not run without --live"))).collect();
            let work_through = |runner: &Runner| {
                while let (at, Some(_)) = (next.fetch_add(1, Ordering::SeqCst), &prepared.order_id)
                    && let Some(case) = self.cases.get(at)
                {
                    let result = self.run_unless_stopped(runner, prepared, case, &stopper, &refusals_in_a_row);
                    on_case(&result);
                    *os::lock(&results[at]) = result;
                }
            };
            std::thread::scope(|scope| {
                siblings.iter().for_each(|sibling| drop(scope.spawn(|| work_through(sibling))));
                work_through(runner);
            });
            if let Some(id) = prepared
                .order_id
                .as_ref()
                .filter(|id| runner.store.order(id).is_ok_and(|order| order.all_tasks_succeeded()))
            {
                runner.store.mark_delivered(id)?;
                delivery::remove_worktrees(&self.workspace, id)?;
            }
            variants.push(VariantResult {
                spec: spec.clone(),
                harness: prepared.harness.name.clone(),
                model: prepared.model.clone(),
                counts_errors: self.defaults.counts_errors,
                inherits: prepared.harness.inherits.clone(),
                order_id: if runner.store.is_durable() { prepared.order_id.clone() } else { None },
                cases: results.iter().zip(self.cases).map(|(result, case)| os::lock(result).clone().of(case)).collect(),
                seconds: began.elapsed().as_secs_f64(),
            });
        }
        Ok((variants, os::lock(&stopper).take()))
    }

    fn run_unless_stopped(
        &self,
        runner: &Runner,
        prepared: &Prepared,
        case: &Case,
        stopper: &Mutex<Option<Error>>,
        refusals_in_a_row: &AtomicUsize,
    ) -> CaseResult {
        let mut known = os::lock(stopper);
        if signals::received() > 0 {
            known.get_or_insert_with(signals::interrupted);
        }
        // Later cases in a shared workspace would build on a state that nobody knows.
        let may_start = known.as_ref().is_none_or(|error| {
            self.defaults.files != Files::Shared && matches!(error.code, Code::UnknownOutcome | Code::Waiting)
        });
        drop(known);
        let is_hopeless = refusals_in_a_row.load(Ordering::SeqCst) >= self.defaults.most_refusals;
        let (result, stop) = case::run(self, runner, prepared, case, may_start && !is_hopeless);
        if result.problem.as_ref().is_some_and(|problem| problem.code == Code::ModelUnavailable) {
            refusals_in_a_row.fetch_add(1, Ordering::SeqCst);
        } else if result.recovery == Some("committed") {
            refusals_in_a_row.store(0, Ordering::SeqCst);
        }
        if let Some(error) = stop {
            os::lock(stopper).get_or_insert(error);
        }
        result
    }
}
