//! One evaluation command: choosing its cases, running them, and judging the whole.

use std::{path::PathBuf, time::Instant};

use super::{
    Shared,
    report::{Report, Standing, VariantView},
    runs,
};
use crate::{
    cli::{
        Context, Exit, arguments,
        output::{self, Both, one_line, table},
    },
    domain::{Code, Error, Payload, Result, order::Amendment, text},
    eval::{
        Evaluation, VariantResult,
        dataset::{Case, Dataset, Split, Work},
        defaults::{Command, Defaults, Files},
        junit,
        purse::Purse,
        record::{self, Namesake, Record},
        statistics::Difference,
        variant_name,
        verdict::Grade,
    },
    llm::Choice,
    os::signals,
    pages,
    store::{Location, Store},
    worker::{Options, Runner},
};

/// More would push the scores off the screen.
const MOST_MISSES_SHOWN: usize = 10;

pub struct Job {
    pub file: PathBuf,
    pub specs: Vec<PathBuf>,
    pub workspace: PathBuf,
    pub concurrency: usize,
    pub shared: Shared,
    pub defaults: Defaults,
    pub amendment: Amendment,
}

impl Job {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let began = Instant::now();
        let dataset = Dataset::read(&self.file)?;
        let cases = self.cases(&dataset)?;
        let baseline =
            self.shared.baseline.as_ref().map(|typed| Record::of(&runs::load(context, typed)?)).transpose()?;
        let store = if self.defaults.is_stored { context.store()? } else { Store::open(&Location::Temporary)? };
        let options = Options {
            worker_id: format!("eval-{}", std::process::id()),
            lease_seconds: 30.0,
            limits: self.shared.limits.overrides(),
            ..Options::default()
        };
        let runner = Runner::new(store, context.extensions.clone(), options)?;
        let (variants, stopper) = self.evaluate(&runner, &dataset, &cases)?;

        let standings: Vec<_> = (0..variants.len()).map(|at| self.standing(&variants, at, baseline.as_ref())).collect();
        let failure = stopper.or_else(|| self.failure(&variants, &standings));
        let orders: Option<Vec<_>> = variants.iter().map(|variant| variant.order_id.as_ref()).collect();
        let run_id = orders.map(|orders| format!("run_{}", &text::sha256(text::to_json(&orders))[..12]));
        let report = Report {
            run_id: run_id.as_deref(),
            duration_seconds: began.elapsed().as_millis() as f64 / 1e3,
            ..self.report(context, &dataset, &variants, &standings)
        };
        let has_regressed = report.regressed && !self.defaults.allows_regressions;
        let status = if has_regressed && self.defaults.command == Command::Eval { "regressed" } else { "passed" };
        let document = text::to_value(&Both(&report, context.summary(failure.as_ref(), status)));
        let record = Record::of(&document)?;
        if let Some(id) = &run_id {
            let mut summary = record.clone();
            summary.variants.iter_mut().for_each(|variant| variant.tasks.clear());
            runner.store.keep_evaluation(id, &Payload::of(&summary), &Payload::of(&document))?;
        }
        context.show(&document, || self.describe(context, &variants, &record))?;
        self.shared.junit.iter().try_for_each(|path| junit::write(path, &variants, self.defaults.command))?;
        self.shared.html.iter().try_for_each(|path| pages::evaluation::write(path, &record))?;
        Ok(match failure {
            Some(error) => context.complain(&error),
            None if has_regressed => Exit::Refused,
            None => Exit::Success,
        })
    }

    /// The chosen ones, each followed by its repeats.
    fn cases(&self, dataset: &Dataset) -> Result<Vec<Case>> {
        let Shared { only, split, repeats, .. } = &self.shared;
        if let Some(stray) = only.iter().find(|id| dataset.cases.iter().all(|case| case.id != **id)) {
            let known: Vec<_> = dataset.cases.iter().map(|case| case.id.as_str()).collect();
            return Err(
                Error::new(Code::InvalidInput, text::unknown("case", stray, &known)).hint("Choose another --only.")
            );
        }
        let is_chosen = |case: &&Case| {
            (split == "all" || case.split.name() == split) && (only.is_empty() || only.contains(&case.id))
        };
        let cases: Vec<_> = dataset
            .cases
            .iter()
            .filter(is_chosen)
            .flat_map(|case| (1..=*repeats).map(|repeat| case.repeated(repeat)))
            .collect();
        if cases.is_empty() {
            return Err(Error::new(Code::InvalidInput, format!("{} has no {split} tasks", self.file.display()))
                .hint("Choose another --split."));
        }
        Ok(cases)
    }

    fn evaluate(
        &self,
        runner: &Runner,
        dataset: &Dataset,
        cases: &[Case],
    ) -> Result<(Vec<VariantResult>, Option<Error>)> {
        let shared = &self.shared;
        if self.concurrency > 1 && self.defaults.files == Files::Shared {
            return Err(Error::new(Code::Usage, "cases that share a workspace run one at a time")
                .hint("Add --fresh-workspace to use --concurrency."));
        }
        let mut specs = [self.specs.as_slice(), &dataset.variants].concat();
        if specs.is_empty() {
            let has_programs = cases.iter().any(|case| matches!(case.work, Work::Program(_)));
            let has_repositories = cases.iter().any(|case| case.files.folder.is_some());
            specs.push(
                if has_programs {
                    "program"
                } else if has_repositories {
                    "coding"
                } else {
                    "no-tool"
                }
                .into(),
            );
        }
        let models = if shared.model.is_empty() { &[String::new()] } else { shared.model.as_slice() };
        let with_each_model = |spec| {
            models.iter().map(move |model| {
                (PathBuf::clone(spec), Choice { provider: shared.provider.clone(), model: model.clone() })
            })
        };
        let contenders: Vec<_> = specs.iter().flat_map(with_each_model).collect();
        if shared.max_drop.is_some() && shared.baseline.is_none() && contenders.len() == 1 {
            return Err(Error::new(Code::Usage, "--max-drop has nothing to compare with")
                .hint("Add --baseline, or a second model."));
        }
        let evaluation = Evaluation {
            file: &self.file,
            own_files: arguments::own_files(
                &self.workspace,
                dataset.files.iter().chain(&dataset.answers).chain(&specs).chain(&shared.junit).chain(&shared.html),
            ),
            contenders: &contenders,
            cases,
            settings: &dataset.settings,
            workspace: self.workspace.clone(),
            defaults: &self.defaults,
            purse: shared.max_cost.map(Purse::of),
            amendment: self.amendment.clone(),
            answers: &dataset.answers,
            concurrency: self.concurrency.min(cases.len()),
            retry_errors: shared.retry_errors,
            fresh: shared.fresh,
        };
        signals::tolerate(1);
        let bar = output::progress(
            "{bar:30} {pos}/{len} cases, {elapsed}, {eta} left {wide_msg}",
            (cases.len() * contenders.len()) as u64,
        );
        let ran = evaluation.run(runner, &|case| {
            bar.inc(1);
            bar.set_message(format!("{} {}", one_line(&case.id, 60), case.verdict.status));
        });
        bar.finish_and_clear();
        ran
    }

    fn standing(&self, variants: &[VariantResult], at: usize, earlier: Option<&Record>) -> Standing {
        let variant = &variants[at];
        let first = &variants[0];
        let ours = variant.tallies();
        let mut uncompared = 0;
        let (against, theirs) = match earlier {
            Some(record) => {
                let counterpart = record.counterpart(&variant.harness, &variant.model);
                let ids = counterpart.ids_in(variant.cases.iter().map(Namesake::of_result));
                let theirs = counterpart.tallies_as(&ids);
                uncompared = ids.into_values().filter(|id| ours.contains_key(id) && !theirs.contains_key(id)).count();
                (format!("the baseline's {}", counterpart.name()), Some(theirs))
            }
            None => (variant_name(&first.harness, &first.model), (at > 0).then(|| first.tallies())),
        };
        let difference = theirs.and_then(|theirs| Difference::paired(&ours, &theirs));
        let is_gated = earlier.is_some() || (self.defaults.gates_variants && self.shared.repeats > 1);
        let has_regressed = match self.shared.max_drop.or(is_gated.then_some(0.0)) {
            Some(allowed) => difference.as_ref().is_some_and(|difference| difference.is_drop_beyond(allowed)),
            None => self.defaults.gates_variants && !variant.regressions(first).is_empty(),
        };
        Standing { against, difference, has_regressed, uncompared }
    }

    fn failure(&self, variants: &[VariantResult], standings: &[Standing]) -> Option<Error> {
        let name =
            |variant: &VariantResult| self.defaults.command.variant_name(&variant.harness, &variant.model, false);
        if let Some(least) = self.shared.min_score
            && self.defaults.is_live
            && let Some(variant) = variants.iter().find(|variant| variant.estimate().score < least)
        {
            let message =
                format!("{} scored {:.4}, below --min-score {least}", name(variant), variant.estimate().score);
            return Some(Error::new(Code::CheckFailed, message).hint("The report gives each failure's reason."));
        }
        let Some(variant) = variants.iter().find(|variant| variant.status() == Grade::Error) else {
            let is_gated = self.defaults.is_live && self.shared.baseline.is_some();
            return if is_gated { standings.iter().find_map(blind_spot) } else { None };
        };
        let message = match self.defaults.command {
            Command::HarnessEval => {
                format!("{} has tasks with an error, an abstention or no criterion, or passed none", name(variant))
            }
            Command::Eval => {
                let unjudged = variant.cases.iter().filter(|case| !case.verdict.status.is_judged());
                let first = unjudged.clone().next()?;
                format!(
                    "{} has {} case(s) without a grade, such as {}: {}",
                    name(variant),
                    unjudged.count(),
                    first.id,
                    first.verdict.reason
                )
            }
        };
        let error = Error::new(Code::CheckFailed, message);
        let mut problems = variant.cases.iter().filter_map(|case| case.problem.as_ref());
        Some(match problems.find(|problem| !problem.remedies.is_empty()) {
            Some(problem) => Error { remedies: problem.remedies.clone(), ..error },
            None => error.hint("The report gives each task's reason."),
        })
    }

    fn report<'a>(
        &'a self,
        context: &Context,
        dataset: &'a Dataset,
        variants: &'a [VariantResult],
        standings: &'a [Standing],
    ) -> Report<'a> {
        let first = &variants[0];
        let count = |split| dataset.cases.iter().filter(|case| case.split == split).count();
        let label = |variant: &'a VariantResult| {
            if self.shared.model.len() > 1 && self.specs.len() < 2 { &variant.model } else { &variant.harness }.as_str()
        };
        // Errors must not make a variant look better.
        let best = variants.iter().rev().max_by(|a, b| a.range()[0].total_cmp(&b.range()[0]));
        let compared = || variants.iter().zip(standings);
        let regressed: Vec<_> =
            compared().filter(|(_, standing)| standing.has_regressed).map(|(variant, _)| label(variant)).collect();
        Report {
            tasks_file: &self.file,
            run_id: None,
            tasks_hash: &dataset.digest,
            task_metadata: &dataset.metadata,
            split: &self.shared.split,
            task_count: first.cases.len() / self.shared.repeats as usize,
            repeats: self.shared.repeats,
            split_counts: [
                ("held-in", count(Split::HeldIn)),
                ("held-out", count(Split::HeldOut)),
                ("all", dataset.cases.len()),
            ]
            .into(),
            live: self.defaults.is_live,
            duration_seconds: 0.0,
            baseline: label(first),
            best: best.map(label),
            regressed: !regressed.is_empty(),
            regressed_variants: regressed,
            variants: compared()
                .map(|(variant, standing)| VariantView::of(context, variant, first, standing))
                .collect(),
        }
    }

    fn describe(&self, context: &Context, variants: &[VariantResult], record: &Record) -> String {
        let misses = record.variants.iter().flat_map(|variant| {
            let label =
                self.defaults.command.variant_name(&variant.harness, &variant.model, self.shared.model.len() > 1);
            variant
                .tasks
                .iter()
                .filter(|trial| trial.is_miss())
                .map(move |trial| [label.clone(), trial.name(), trial.status.to_string(), trial.reason.clone()])
        });
        if self.defaults.command == Command::HarnessEval {
            let when_none =
                if self.defaults.is_live { "" } else { "The files are valid. Add --live to run the cases." };
            return format!(
                "{}{}\n{}",
                classic_table(variants, record),
                record.differences(),
                table(["HARNESS", "TASK", "STATUS", "REASON"], misses, when_none)
            );
        }
        let shown = misses
            .clone()
            .take(MOST_MISSES_SHOWN)
            .map(|[model, case, status, reason]| [model, case, status, one_line(&reason, 80)]);
        let id = record.run_id.as_deref().unwrap_or("last");
        let next = match misses.count() {
            0 => format!("See the replies: sq eval show {id}"),
            count => format!("See all {count} that did not pass: sq eval show {id} --failed"),
        };
        format!(
            "{}\n{}{}",
            record.table(),
            table(["MODEL", "CASE", "STATUS", "REASON"], shown, ""),
            context.pasteable(&next)
        )
    }
}

/// A gate must not pass on what it could not compare.
fn blind_spot(standing: &Standing) -> Option<Error> {
    if standing.uncompared > 0 {
        let message =
            format!("the baseline has no grade for {} case(s), so a drop there is unseen", standing.uncompared);
        let hint = "Run the baseline's evaluation again until every case has a grade, and name that run.";
        return Some(Error::new(Code::CheckFailed, message).hint(hint));
    }
    let message = "the baseline has fewer than two graded cases in common with this evaluation";
    let error = Error::new(Code::CheckFailed, message).hint("Name a baseline that was run on the same cases.");
    standing.difference.is_none().then_some(error)
}

fn classic_table(variants: &[VariantResult], record: &Record) -> String {
    let row = |(variant, shown): (&VariantResult, &record::Variant)| {
        let [low, high] = shown.interval();
        [
            shown.harness.clone(),
            shown.status.to_string(),
            format!("{:.2} ({}/{})", shown.score, shown.passed, shown.tasks.len()),
            variant.cases.iter().filter(|case| case.recovery == Some("reused")).count().to_string(),
            shown.total_tokens.map_or("unknown".into(), |tokens| tokens.to_string()),
            shown.cost_usd.map_or("unknown".into(), |cost| format!("${cost:.4}")),
            if shown.regressed { text::list_some(&variant.regressions(&variants[0]), 10) } else { String::new() },
            if shown.status == Grade::Skipped { "-".into() } else { format!("{low:.2} to {high:.2}") },
            shown.model.clone(),
        ]
    };
    let heading = ["HARNESS", "STATUS", "SCORE", "REUSED", "TOKENS", "COST", "REGRESSIONS", "95% INTERVAL", "MODEL"];
    table(heading, variants.iter().zip(&record.variants).map(row), "")
}
