//! Evaluations: each case a task of an order, so that a finished case is never paid for twice.

mod case;
mod case_result;
pub mod dataset;
pub mod grading;
pub mod junit;
mod orders;
pub mod scorecard;

use std::{
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

pub use self::case_result::CaseResult;
use self::{dataset::Case, orders::Prepared};
use crate::{
    domain::{Code, Error, OrderId, Result},
    os::{self, signals},
    worker::Runner,
};

pub struct Evaluation<'a> {
    /// The first is the baseline.
    pub specs: &'a [PathBuf],
    pub cases: &'a [&'a Case],
    pub workspace: PathBuf,
    /// Files in the workspace that are the evaluation's own input or output.
    pub own_files: Vec<String>,
    /// `--runtime` and `--sandbox`, which only tell evaluations apart.
    pub labels: [String; 2],
    pub is_live: bool,
    pub fresh_workspace: bool,
    pub concurrency: usize,
    pub retry_errors: bool,
    pub reuse_unchanged: bool,
    pub accept_drift: bool,
    /// Starts a new evaluation even where an earlier one could be continued or reused.
    pub fresh: bool,
}

pub struct VariantResult {
    pub spec: PathBuf,
    pub harness: String,
    pub inherits: Option<String>,
    pub order_id: Option<OrderId>,
    pub cases: Vec<CaseResult>,
    pub seconds: f64,
}

impl Evaluation<'_> {
    /// Every variant's results, and what stopped the evaluation early, if anything did.
    pub fn run(
        &self,
        runner: &Runner,
        on_case: &(dyn Fn(&CaseResult) + Sync),
    ) -> Result<(Vec<VariantResult>, Option<Error>)> {
        let (mut variants, stopper) = (Vec::new(), Mutex::new(None));
        let siblings = (1..self.concurrency).map(|_| runner.sibling()).collect::<Result<Vec<_>>>()?;
        for (prepared, spec) in orders::prepare(self, runner)?.iter().zip(self.specs) {
            let (began, next) = (Instant::now(), AtomicUsize::new(0));
            let results: Vec<_> =
                self.cases.iter().map(|case| Mutex::new(CaseResult::skipped(case, "not run without --live"))).collect();
            let work_through = |runner: &Runner| {
                while let (at, Some(_)) = (next.fetch_add(1, Ordering::SeqCst), &prepared.order_id)
                    && let Some(case) = self.cases.get(at)
                {
                    let result = self.run_unless_stopped(runner, prepared, case, &stopper);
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
            }
            variants.push(VariantResult {
                spec: spec.clone(),
                harness: prepared.harness.name.clone(),
                inherits: prepared.harness.inherits.clone(),
                order_id: prepared.order_id.clone().filter(|_| runner.store.is_durable()),
                cases: results.iter().map(|result| os::lock(result).clone()).collect(),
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
    ) -> CaseResult {
        let mut known = os::lock(stopper);
        if signals::received() > 0 {
            known.get_or_insert_with(signals::interrupted);
        }
        // Later cases in a shared workspace would build on a state that nobody knows.
        let may_start = known
            .as_ref()
            .is_none_or(|error| self.fresh_workspace && matches!(error.code, Code::UnknownOutcome | Code::Waiting));
        drop(known);
        let (result, stop) = case::run(self, runner, prepared, case, may_start);
        if let Some(error) = stop {
            os::lock(stopper).get_or_insert(error);
        }
        result
    }
}
