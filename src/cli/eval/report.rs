//! An evaluation's results as scripts see them.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;
use serde_json::Value;

use crate::{
    cli::Context,
    domain::{
        OrderId,
        budget::{Money, Spend, SpendReport},
    },
    eval::{
        CaseResult, ToolUse, VariantResult,
        record::Group,
        statistics::{Difference, Estimate},
        verdict::Grade,
    },
};

/// How a variant did beside its baseline.
pub struct Standing {
    pub against: String,
    pub difference: Option<Difference>,
    pub has_regressed: bool,
    /// The cases that have a grade now, and that an earlier run had but did not grade.
    pub uncompared: usize,
}

#[derive(Serialize)]
pub struct Report<'a> {
    /// It comes first, since a report in the workspace is known by it.
    pub tasks_file: &'a Path,
    /// What `sq eval show` takes. Absent if nothing was stored.
    pub run_id: Option<&'a str>,
    pub tasks_hash: &'a str,
    pub task_metadata: &'a Value,
    pub split: &'a str,
    pub task_count: usize,
    pub repeats: u32,
    pub split_counts: BTreeMap<&'static str, usize>,
    pub live: bool,
    pub duration_seconds: f64,
    pub baseline: &'a str,
    pub best: Option<&'a str>,
    pub regressed: bool,
    pub regressed_variants: Vec<&'a str>,
    pub variants: Vec<VariantView<'a>>,
}

#[derive(Serialize)]
pub struct VariantView<'a> {
    harness: &'a str,
    spec: &'a Path,
    model: &'a str,
    inherits: Option<&'a str>,
    status: Grade,
    #[serde(flatten)]
    estimate: Estimate,
    /// What the score could be, where cases have errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    score_range: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    by_tag: BTreeMap<&'a str, Group>,
    passed: usize,
    failed: usize,
    abstained: usize,
    errors: usize,
    ungraded: usize,
    skipped: usize,
    coverage: f64,
    accuracy_when_graded: Option<f64>,
    duration_seconds: f64,
    usage: UsageView,
    tokens_per_success: Option<f64>,
    cost_per_success: Option<f64>,
    latency_ms_per_success: Option<f64>,
    recovery_work_order: Option<&'a OrderId>,
    delta_vs_baseline: f64,
    /// Paired by case, with the variant named `against`.
    difference: Option<Difference>,
    against: &'a str,
    regressed: bool,
    regressions_vs_baseline: Vec<&'a str>,
    #[serde(flatten)]
    spend: SpendReport,
    tasks: Vec<CaseView<'a>>,
}

#[derive(Serialize)]
struct CaseView<'a> {
    id: &'a str,
    /// By which it is paired with a case of another run.
    identity: &'a str,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    tags: &'a [String],
    #[serde(skip_serializing_if = "<[ToolUse]>::is_empty")]
    tool_calls: &'a [ToolUse],
    #[serde(skip_serializing_if = "str::is_empty")]
    diff: &'a str,
    repeat: u32,
    split: &'a str,
    prompt: &'a str,
    reply: &'a str,
    reply_reused: bool,
    status: Grade,
    score: f64,
    reason: &'a str,
    evaluation: VerdictView<'a>,
    duration_seconds: f64,
    run_id: &'a str,
    content_chars: usize,
    usage: UsageView,
    failure_digest: EmptyOr<FailureDigest<'a>>,
    recovery: Option<&'static str>,
    #[serde(flatten)]
    spend: SpendReport,
}

#[derive(Serialize)]
struct VerdictView<'a> {
    evaluator: &'a str,
    status: Grade,
    reason: &'a str,
    evidence: Grounds,
}

#[derive(Serialize)]
struct Grounds {
    smoke_only: bool,
}

/// `{}` where there is none.
#[derive(Serialize)]
struct EmptyOr<T> {
    #[serde(flatten)]
    fields: Option<T>,
}

#[derive(Serialize)]
struct FailureDigest<'a> {
    outcome: Grade,
    failure_category: &'static str,
    dimension: &'a str,
    evidence: [&'a str; 1],
    implicated_components: [&'a str; 0],
    suggested_next_checks: Vec<String>,
}

#[derive(Serialize)]
struct UsageView {
    #[serde(flatten)]
    spend: SpendReport,
    cost_currency: &'static str,
    /// The cost that is known, also when the total is not.
    observed_cost_usd: f64,
    usage_complete: bool,
}

fn rounded(number: f64, places: i32) -> f64 {
    (number * 10f64.powi(places)).round() / 10f64.powi(places)
}

impl UsageView {
    fn of(cases: &[CaseResult]) -> Self {
        let spend = cases.iter().map(|case| case.spend).fold(Spend::NOTHING, Spend::plus);
        let observed =
            Money(cases.iter().filter_map(|case| case.spend.cost).fold(0, |sum, cost| sum.saturating_add(cost.0)));
        Self {
            spend: spend.report(),
            cost_currency: "USD",
            observed_cost_usd: observed.dollars(),
            usage_complete: spend.tokens().is_some() && spend.cost.is_some(),
        }
    }
}

impl<'a> VariantView<'a> {
    pub fn of(context: &Context, variant: &'a VariantResult, baseline: &VariantResult, standing: &'a Standing) -> Self {
        let estimate = variant.estimate();
        let spend = variant.spend();
        let passed = variant.count(Grade::Passed);
        let graded = passed + variant.count(Grade::Failed);
        let regressions = variant.regressions(baseline);
        let group = |(tag, (cases, Estimate { score, stderr, interval, .. }))| {
            (tag, Group { cases, score: rounded(score, 4), stderr, interval })
        };
        let per_success =
            |total: Option<f64>| if passed == 0 { None } else { total.map(|total| rounded(total / passed as f64, 6)) };
        Self {
            harness: &variant.harness,
            spec: &variant.spec,
            inherits: variant.inherits.as_deref(),
            status: variant.status(),
            model: &variant.model,
            passed,
            failed: variant.count(Grade::Failed),
            abstained: variant.count(Grade::Abstained),
            errors: variant.count(Grade::Error),
            ungraded: variant.count(Grade::Ungraded),
            skipped: variant.count(Grade::Skipped),
            coverage: rounded(graded as f64 / variant.cases.len().max(1) as f64, 4),
            accuracy_when_graded: (graded > 0).then(|| rounded(passed as f64 / graded as f64, 4)),
            duration_seconds: rounded(variant.seconds, 3),
            usage: UsageView::of(&variant.cases),
            tokens_per_success: per_success(spend.tokens().map(|tokens| tokens as f64)),
            cost_per_success: per_success(spend.cost.map(Money::dollars)),
            latency_ms_per_success: per_success(Some(variant.cases.iter().map(|case| case.seconds * 1e3).sum())),
            recovery_work_order: variant.order_id.as_ref(),
            delta_vs_baseline: rounded(estimate.score - baseline.estimate().score, 4),
            estimate: Estimate { score: rounded(estimate.score, 4), ..estimate },
            score_range: (variant.count(Grade::Error) > 0).then(|| variant.range().map(|end| rounded(end, 4))),
            by_tag: variant.estimates_by_tag().into_iter().map(group).collect(),
            difference: standing.difference.clone(),
            against: &standing.against,
            regressed: standing.has_regressed,
            regressions_vs_baseline: regressions,
            spend: spend.report(),
            tasks: variant.cases.iter().map(|case| CaseView::of(context, case, variant.order_id.is_some())).collect(),
        }
    }
}

impl<'a> CaseView<'a> {
    fn of(context: &Context, case: &'a CaseResult, is_durable: bool) -> Self {
        let status = case.verdict.status;
        let reason = &case.verdict.reason;
        let failure_digest = (!matches!(status, Grade::Passed | Grade::Skipped)).then(|| FailureDigest {
            outcome: status,
            failure_category: case.problem.as_ref().map_or("wrong_answer", |problem| problem.code.name()),
            dimension: &case.verdict.evaluator,
            evidence: [reason],
            implicated_components: [],
            suggested_next_checks: case.problem.iter().filter_map(|problem| context.hint(problem)).collect(),
        });
        Self {
            id: &case.id,
            identity: &case.identity,
            tags: &case.tags,
            tool_calls: &case.tool_calls,
            diff: &case.diff,
            repeat: case.repeat,
            prompt: &case.prompt,
            reply: &case.reply,
            reply_reused: case.is_reply_reused,
            split: &case.split,
            status,
            score: case.verdict.points(),
            reason,
            evaluation: VerdictView {
                evaluator: &case.verdict.evaluator,
                status,
                reason,
                evidence: Grounds { smoke_only: false },
            },
            duration_seconds: rounded(case.seconds, 3),
            run_id: &case.run_id,
            content_chars: case.content_chars,
            usage: UsageView::of(std::slice::from_ref(case)),
            failure_digest: EmptyOr { fields: failure_digest },
            recovery: if is_durable { case.recovery } else { None },
            spend: case.spend.report(),
        }
    }
}
