//! Which order holds each variant's cases: an earlier one that still applies, or a new one.

use std::{collections::HashMap, fs, sync::Arc};

use serde_json::{Value, json};

use super::{
    CaseResult, Evaluation,
    dataset::{Case, Work},
    variant_name,
};
use crate::{
    config::harness::{Harness, anchor},
    domain::{
        Code, Error, OrderId, Remedy, Result, TaskId, Time,
        budget::Spend,
        call::{Call, CallKind},
        limits::{Limits, Preset},
        order::Order,
        status::TaskStatus,
        task::Task,
        text,
    },
    driver::baseline,
    llm::Choice,
    store::{Created, NewOrder, NewTask, OrderKey, Store},
    tools::{Caller, Toolbox},
    worker::{self, Runner, guards},
    workspace::Manifest,
};

/// A case goes on however often its command is killed.
const ATTEMPTS: u32 = 1_000_000_000;

pub struct Prepared {
    pub harness: Arc<Harness>,
    /// Absent without `--live`.
    pub order_id: Option<OrderId>,
    /// Earlier results that `--reuse-unchanged` takes over, by the case's digest.
    pub carried: HashMap<String, CaseResult>,
    pub model: String,
    pub has_tools: bool,
    has_effects: bool,
}

impl Prepared {
    fn of(variant: Variant, order_id: Option<OrderId>, carried: HashMap<String, CaseResult>) -> Self {
        let tools = variant.tools.for_caller(Caller::Model);
        Self {
            has_tools: variant.has_tools(),
            has_effects: tools.has_effects(),
            harness: tools.harness,
            model: variant.model,
            order_id,
            carried,
        }
    }

    /// Whether all that an open call can have done is to ask a model.
    pub fn is_only_a_request(&self, call: &Call) -> bool {
        call.request.kind == CallKind::Model || (call.request.kind == CallKind::Envelope && !self.has_effects)
    }
}

impl Variant {
    fn has_tools(&self) -> bool {
        !self.tools.for_caller(Caller::Model).offered().is_empty()
    }
}

struct Variant {
    template: Task,
    tools: Toolbox,
    /// A digest of all but the cases.
    configuration: String,
    key: String,
    model: String,
    earlier: Option<Order>,
}

pub fn task_id(case: &Case) -> TaskId {
    let repeat = if case.repeat == 1 { String::new() } else { format!("-{}", case.repeat) };
    format!("case-{}{repeat}", &text::sha256(&case.id)[..16]).into()
}

pub fn prepare(evaluation: &Evaluation, runner: &Runner) -> Result<Vec<Prepared>> {
    let variants = evaluation
        .contenders
        .iter()
        .map(|(spec, model)| variant(evaluation, runner, &spec.display().to_string(), model))
        .collect::<Result<Vec<_>>>()?;
    if !evaluation.is_live {
        return Ok(variants.into_iter().map(|variant| Prepared::of(variant, None, HashMap::new())).collect());
    }
    let mut on_workspace = runner.store.evaluation_orders()?;
    on_workspace.retain(|order| order.repository == evaluation.workspace);
    for order in on_workspace.iter().filter(|order| order.count(TaskStatus::Running) > 0) {
        worker::recover(&runner.store, &order.id)?;
    }
    if variants.iter().any(|variant| variant.earlier.as_ref().is_none_or(|order| order.status.is_terminal())) {
        require_no_unknown_outcome(evaluation, runner, &on_workspace)?;
    }
    let origin = origin(evaluation, runner, &variants, &on_workspace)?;
    let prepare = |variant: Variant| {
        let configuration = variant.configuration.clone();
        let is_alike = |order: &&Order| {
            order.metadata["evaluation"] == json!({ "origin": origin, "configuration": configuration })
        };
        // An earlier variant of this same command may be this one's twin, and have made its order.
        let variant = Variant {
            earlier: runner.store.order_for_key(&variant.key)?.map(|id| runner.store.order(&id)).transpose()?,
            ..variant
        };
        let earlier = variant.earlier.as_ref().filter(|order| !starts_over(evaluation, order));
        let continued =
            earlier.filter(is_alike).filter(|order| !order.status.is_terminal() || order.all_tasks_succeeded());
        // An evaluation that was cancelled is taken up again in a new order.
        let is_source = |order: &&Order| {
            let is_taken_up = continued.is_none() && earlier.is_some_and(|earlier| earlier.id == order.id);
            let is_own = continued.is_some_and(|own| own.id == order.id);
            (evaluation.reuse_unchanged || is_taken_up) && !is_own && order.forked_from.is_none()
        };
        let sources: Vec<_> = on_workspace.iter().rev().filter(is_alike).filter(is_source).collect();
        let outdated = earlier.filter(|order| !is_alike(order));
        if continued.is_none() && !evaluation.retry_errors {
            let may_ask_again = evaluation.is_front && !variant.tools.for_caller(Caller::Model).has_effects();
            // What outdated it may be the very effect that must not be repeated.
            for order in sources.iter().copied().chain(outdated) {
                require_nothing_to_repeat(&runner.store, &order.id, may_ask_again)?;
            }
        }
        if outdated.is_some() {
            tracing::warn!(
                "the workspace has changed since the last evaluation, so every case runs again, with its stored replies"
            );
        }
        let carried = results_by_digest(&runner.store, &sources)?;
        let order_id = continued.map_or_else(
            || create(evaluation, runner, &variant, &origin, &on_workspace),
            |order| Ok(order.id.clone()),
        )?;
        if let Some(purse) = &evaluation.purse {
            purse.add_spend(Spend { cost: Some(runner.store.order(&order_id)?.usage.cost), ..Spend::NOTHING });
        }
        Ok(Prepared::of(variant, Some(order_id), carried))
    };
    variants.into_iter().map(prepare).collect()
}

/// The order, and the forks that took its place in turn. A fork runs a case's program, and grades nothing.
fn with_forks(store: &Store, order_id: &OrderId) -> Result<Vec<Order>> {
    let mut lineage = store.lineage(order_id)?;
    let forks = lineage[1..].iter().take_while(|order| order.forked_from.is_some()).count();
    lineage.truncate(1 + forks);
    Ok(lineage)
}

/// Refuses to start unfinished cases over that have had effects. If a later evaluation took the order's place, that was
/// settled then. `may_ask_again` leaves out the cases that only asked a model.
fn require_nothing_to_repeat(store: &Store, order_id: &OrderId, may_ask_again: bool) -> Result<()> {
    let tries = with_forks(store, order_id)?;
    if tries.last().is_some_and(|last| last.superseded_by.is_some()) {
        return Ok(());
    }
    let mut unfinished = store.tasks(order_id)?;
    unfinished.retain(|task| task.status != TaskStatus::Succeeded && (task.program_id.is_some() || !may_ask_again));
    for task in &unfinished {
        let subject = format!("the case {} did not finish in {order_id}", task.title);
        for order in &tries {
            let refusal = guards::require_no_effects(store, &order.id, &task.id, None, &subject);
            refusal.map_err(|error| error.remedy(Remedy::RetryErrors))?;
        }
    }
    Ok(())
}

/// Of two results for one case, the later order's counts.
fn results_by_digest(store: &Store, orders: &[&Order]) -> Result<HashMap<String, CaseResult>> {
    let mut results = HashMap::new();
    for order in orders {
        for task in store.tasks(&order.id)? {
            if let Some(stored) = store.result(&order.id, &task.id)? {
                let result: CaseResult = stored.read()?;
                results.insert(result.digest.clone(), result);
            }
        }
    }
    Ok(results)
}

fn variant(evaluation: &Evaluation, runner: &Runner, spec: &str, named: &Choice) -> Result<Variant> {
    let own_files = evaluation.own_files.clone();
    let harness_source = anchor(spec, &evaluation.workspace);
    let mut template = Task {
        harness: spec.into(),
        harness_source,
        reserved: true,
        max_attempts: ATTEMPTS,
        own_files,
        ..Task::default()
    };
    let tools = runner.toolbox(&Order { repository: evaluation.workspace.clone(), ..Order::default() }, &template)?;
    tools.harness.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let model = named.settled(&[], evaluation.settings.model_policy.as_ref().unwrap_or(&tools.harness.model));
    template.provider.clone_from(&model.provider);
    template.model.clone_from(&model.model);
    let mut settings = vec![
        json!(tools.harness.digest),
        json!(model.provider),
        json!(model.model),
        json!(evaluation.labels),
        json!(evaluation.workspace),
        json!(evaluation.fresh_workspace),
    ];
    // Only where they are set, since stored evaluations are known by this digest.
    settings.extend(evaluation.settings.digest.as_deref().map(Value::from));
    settings.extend(evaluation.is_front.then(|| "sq eval".into()));
    let configuration = text::json_digest(&settings.into());
    let key = format!(
        "eval:{}",
        text::sha256(evaluation.cases.iter().fold(configuration.clone(), |all, case| all + &case.digest))
    );
    let earlier = runner.store.order_for_key(&key)?.map(|id| runner.store.order(&id)).transpose()?;
    let asks_a_model = evaluation.cases.iter().any(|case| matches!(case.work, Work::Prompt { .. }));
    let model = if asks_a_model { format!("{}/{}", model.provider, model.model) } else { String::new() };
    Ok(Variant { template, tools, configuration, key, model, earlier })
}

/// The workspace's fingerprint from before any case changed it. Only a change from outside gives a new one.
fn origin(evaluation: &Evaluation, runner: &Runner, variants: &[Variant], on_workspace: &[Order]) -> Result<String> {
    let store = &runner.store;
    let tools = &variants[0].tools;
    if !store.is_durable() {
        return Ok(String::new());
    }
    if evaluation.is_front {
        let uses_workspace =
            variants.iter().any(Variant::has_tools) || evaluation.cases.iter().any(Case::uses_workspace);
        let manifest = uses_workspace
            .then(|| tools.workspace.manifest(&Limits::preset(Preset::Large), &mut evaluation.own_files.clone()));
        return Ok(manifest.transpose()?.map_or(String::new(), |manifest| manifest.content_fingerprint()));
    }
    let origin_of = |order: &Order| order.metadata["evaluation"]["origin"].as_str().unwrap_or_default().to_owned();
    let unfinished = variants
        .iter()
        .filter_map(|variant| variant.earlier.as_ref())
        .filter(|order| !order.is_finished() && !starts_over(evaluation, order));
    for order in unfinished.clone() {
        for task in
            store.tasks(&order.id)?.iter().filter(|task| task.claims > 0 && task.status != TaskStatus::Succeeded)
        {
            // That case may have changed the workspace itself, and has a check of its own.
            if store
                .call_outlines(&order.id, &task.id)?
                .iter()
                .any(|call| !call.is_replay_safe() && call.progress.sendings() > 0)
            {
                return Ok(origin_of(order));
            }
        }
    }
    let mut own_files = evaluation.own_files.clone();
    let current = tools.workspace.manifest(&tools.limits, &mut own_files)?;
    let mut latest = None;
    for order in on_workspace.iter().filter(|order| order.metadata.get("command").is_none()) {
        let ended_at =
            store.tasks_in(&order.id, TaskStatus::Succeeded)?.iter().filter_map(|task| task.ended_at).reduce(Time::max);
        latest =
            latest.into_iter().chain(ended_at.map(|at| (at, order))).max_by(|a: &(Time, _), b| a.0.total_cmp(&b.0));
    }
    let Some((_, last)) = latest else { return Ok(current.fingerprint()) };
    let committed = Manifest(store.order_manifest(&last.id)?.unwrap_or_default());
    own_files.extend(store.first_task(&last.id)?.own_files);
    let mut changes = current.changes_since(&committed, &own_files);
    changes.retain(|(path, _)| !is_report(&evaluation.workspace.join(path)));
    match unfinished.clone().find(|order| order.count(TaskStatus::Succeeded) > 0) {
        _ if changes.is_empty() => Ok(origin_of(last)),
        Some(order) if evaluation.accept_drift => Ok(origin_of(order)),
        Some(order) => Err(Error::new(
            Code::Drift,
            format!("since the evaluation {} stopped, {}", order.id, baseline::describe(&changes)),
        )
        .remedy(Remedy::AcceptEvaluationDrift)),
        None => Ok(current.fingerprint()),
    }
}

/// A report of ours, or the empty file that `tee` has just opened for one. Only a direct redirection can be seen.
fn is_report(path: &std::path::Path) -> bool {
    let mut start = Vec::new();
    let was_read = fs::File::open(path)
        .and_then(|file| std::io::Read::read_to_end(&mut std::io::Read::take(file, 200), &mut start))
        .is_ok();
    let is_ours = |mark: &str| String::from_utf8_lossy(&start).contains(mark);
    was_read
        && ((start.is_empty() && path.extension().is_some_and(|kind| kind == "json"))
            || is_ours("{\n  \"tasks_file\":")
            || super::junit::MARKS.iter().any(|mark| is_ours(&format!("name=\"{mark}\""))))
}

fn create(
    evaluation: &Evaluation,
    runner: &Runner,
    variant: &Variant,
    origin: &str,
    on_workspace: &[Order],
) -> Result<OrderId> {
    require_no_unknown_outcome(evaluation, runner, on_workspace)?;
    let taken_from = variant.earlier.as_ref().map(|order| order.id.clone());
    let last_try =
        taken_from.as_ref().map(|id| with_forks(&runner.store, id)).transpose()?.and_then(|mut tries| tries.pop());
    let harness = &variant.tools.harness.name;
    let count = evaluation.cases.len();
    let goal = match evaluation.is_front {
        true => format!("{}: {}", evaluation.file.display(), variant_name(harness, &variant.model)),
        false => format!("Evaluate {harness} on {count} cases"),
    };
    let mut order = Order {
        id: format!("eval-{}", &text::json_digest(&json!([variant.key, taken_from]))[..24]).into(),
        goal,
        repository: evaluation.workspace.clone(),
        harness: variant.template.harness.clone(),
        started_over: evaluation.fresh,
        metadata: [("evaluation".to_owned(), json!({ "origin": origin, "configuration": variant.configuration }))]
            .into_iter()
            .collect(),
        ..Order::default()
    };
    order.metadata.extend(evaluation.is_front.then(|| ("command".to_owned(), "sq eval".into())));
    order.budget.max_workers = (evaluation.fresh_workspace || !variant.has_tools()).then_some(1_000);
    let new_task = |case: &Case| {
        let mut task =
            Task { id: task_id(case), title: case.id.clone(), goal: case.id.clone(), ..variant.template.clone() };
        if let Work::Prompt { text, images } = &case.work {
            (task.goal, task.images) = (text.clone(), images.clone());
        }
        NewTask { task, ..NewTask::default() }
    };
    let new = NewOrder {
        order,
        tasks: evaluation.cases.iter().map(new_task).collect(),
        queue: true,
        key: Some(OrderKey { name: variant.key.clone(), taken_from }),
        supersedes: last_try.filter(|order| !order.is_finished()).map(|order| (order.id, order.event_count)),
        ..NewOrder::default()
    };
    let (Created::New(id, _) | Created::Existing(id)) = runner.store.create(&new)?;
    Ok(id)
}

fn require_no_unknown_outcome(evaluation: &Evaluation, runner: &Runner, on_workspace: &[Order]) -> Result<()> {
    for order in on_workspace {
        let is_unknown = |call: &Call| {
            call.is_open()
                && call.notes.failure.is_none()
                && !(evaluation.asks_again && call.request.kind == CallKind::Model)
        };
        if let Some(call) = runner.store.unsettled_calls(&order.id)?.into_iter().find(is_unknown) {
            let open = call.unknown_outcome(&order.id);
            let message = format!("a new evaluation cannot start while {} has an open call: {open}", order.id);
            return Err(open.reworded(message));
        }
    }
    Ok(())
}

/// The same command continues an evaluation that it started over.
fn starts_over(evaluation: &Evaluation, earlier: &Order) -> bool {
    evaluation.fresh && (earlier.is_finished() || !earlier.started_over)
}
