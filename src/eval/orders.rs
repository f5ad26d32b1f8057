//! Which order holds each variant's cases: an earlier one that still applies, or a new one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs,
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    CaseResult, Evaluation,
    answer::Answer,
    criteria::Criterion,
    dataset::{Case, Work},
    defaults::{Command, Files},
    variant_name,
};
use crate::{
    config::harness::{Harness, ModelPolicy, anchor},
    domain::{
        Code, Error, ModelRemedy, OrderId, Result, TaskId, Time,
        call::{Call, CallKind},
        limits::{Limits, Preset},
        order::Order,
        status::TaskStatus,
        task::Task,
        text,
    },
    driver::baseline,
    llm::{Choice, Model},
    store::{Created, NewOrder, NewTask, OrderKey, Store},
    tools::{Caller, Toolbox},
    worker::{self, Runner, guards},
    workspace::Manifest,
};

/// A case goes on however often its command is killed.
const ATTEMPTS: u32 = 1_000_000_000;

/// What stands for no model in the digest by which stored evaluations are known.
const NO_MODEL: &str = "gpt-4o-mini";

pub struct Prepared {
    pub harness: Arc<Harness>,
    /// Absent without `--live`.
    pub order_id: Option<OrderId>,
    /// Earlier results that are taken over, by either of the case's digests.
    carried: HashMap<String, CaseResult>,
    /// A digest of all but the case that an answer rests on.
    pub grounds: String,
    /// The datasets and reports of this workspace's evaluations. A report quotes the hidden tests.
    pub earlier_files: Vec<PathBuf>,
    pub model: String,
    pub has_tools: bool,
    has_effects: bool,
}

impl Prepared {
    fn of(variant: Variant, order_id: Option<OrderId>, carried: HashMap<String, CaseResult>, origin: &str) -> Self {
        let tools = variant.tools.for_caller(Caller::Model);
        Self {
            grounds: variant.grounds(origin),
            earlier_files: Vec::new(),
            has_tools: variant.has_tools(),
            has_effects: tools.has_effects(),
            harness: tools.harness,
            model: variant.model,
            order_id,
            carried,
        }
    }

    pub fn carried_for(&self, case: &Case) -> Option<&CaseResult> {
        carried_for(&self.carried, case)
    }

    /// Whether the case needs files of its own, where cases do not share the workspace.
    pub fn may_change_files(&self, evaluation: &Evaluation, case: &Case) -> bool {
        let works_on_files = self.has_tools || matches!(case.work, Work::Program(_));
        case.files.are_its_own()
            || match evaluation.defaults.files {
                Files::Shared => false,
                Files::Copied => works_on_files || case.uses_workspace(),
                // A check in the sandbox cannot write to the workspace.
                Files::Worktrees => works_on_files,
            }
    }

    /// Whether all that an open call can have done is to ask a model.
    pub fn is_only_a_request(&self, call: &Call) -> bool {
        call.request.kind == CallKind::Model || (call.request.kind == CallKind::Envelope && !self.has_effects)
    }
}

impl Variant {
    fn has_tools(&self) -> bool {
        self.tools.harness.command_agent.is_some() || !self.tools.for_caller(Caller::Model).offered().is_empty()
    }

    fn grounds(&self, origin: &str) -> String {
        text::json_digest(&json!([self.configuration, self.endpoint, origin]))
    }
}

fn carried_for<'a>(results: &'a HashMap<String, CaseResult>, case: &Case) -> Option<&'a CaseResult> {
    results.get(&case.content_digest).or(results.get(&case.digest))
}

struct Variant {
    template: Task,
    tools: Toolbox,
    /// A digest of all but the cases.
    configuration: String,
    /// The server that answers.
    endpoint: String,
    /// What grades rest on outside the cases and the workspace: each judge's server, and each check's scripts.
    graders: BTreeMap<String, String>,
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
    if !evaluation.defaults.is_live {
        return Ok(variants.into_iter().map(|variant| Prepared::of(variant, None, HashMap::new(), "")).collect());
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
    let mut names = BTreeSet::from_iter(evaluation.own_files.clone());
    if variants.iter().any(Variant::has_tools) {
        for order in &on_workspace {
            names.extend(runner.store.first_task(&order.id)?.own_files);
        }
    }
    // A case's program may be the project's own code.
    names.retain(|name| !name.ends_with(".py"));
    let earlier_files: Vec<_> = names.iter().map(|name| evaluation.workspace.join(name)).collect();
    let prepare = |variant: Variant| {
        let configuration = variant.configuration.clone();
        let basis = Basis { endpoint: Some(variant.endpoint.clone()), graders: variant.graders.clone() };
        let has_same_answers = |order: &&Order| {
            order.metadata["evaluation"] == json!({ "origin": origin, "configuration": configuration })
                && Basis::of(order).endpoint.is_none_or(|endpoint| Some(endpoint) == basis.endpoint)
        };
        let is_alike = |order: &&Order| {
            let theirs = Basis::of(order).graders;
            has_same_answers(order)
                && basis.graders.iter().all(|(name, now)| theirs.get(name).is_none_or(|then| then == now))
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
            let starts_over = evaluation.fresh || continued.is_some_and(|own| own.started_over);
            ((evaluation.defaults.reuses_unchanged && !starts_over) || is_taken_up)
                && !is_own
                && order.forked_from.is_none()
        };
        let sources: Vec<_> = on_workspace.iter().rev().filter(is_alike).filter(is_source).collect();
        let outdated = earlier.filter(|order| !is_alike(order));
        let is_finished = continued.is_some_and(|own| own.all_tasks_succeeded());
        let carried = if is_finished { HashMap::new() } else { results_by_digest(&runner.store, &sources)? };
        if continued.is_none() && !evaluation.retry_errors {
            let defaults = evaluation.defaults;
            let in_worktrees = defaults.files == Files::Worktrees;
            let may_ask_again = in_worktrees && !variant.tools.for_caller(Caller::Model).has_effects();
            let grounds = variant.grounds(&origin);
            let cases: HashMap<_, _> = evaluation.cases.iter().map(|case| (task_id(case), case)).collect();
            let would_run_again = |task: &Task| {
                let Some(case) = cases.get(&task.id) else { return Ok(!in_worktrees) };
                if (may_ask_again && task.program_id.is_none()) || carried_for(&carried, case).is_some() {
                    return Ok(false);
                }
                Ok(!in_worktrees || Answer::stored(&runner.store, &grounds, case)?.is_none())
            };
            // What outdated it may be the very effect that must not be repeated.
            for order in sources.iter().copied().chain(outdated) {
                require_nothing_to_repeat(&runner.store, &order.id, would_run_again)?;
            }
        }
        if outdated.is_some_and(|order| order.metadata["evaluation"]["origin"] != origin) {
            tracing::warn!(
                "the workspace has changed since the last evaluation, so every case runs again, with its stored replies"
            );
        }
        let order_id = continued.map_or_else(
            || create(evaluation, runner, &variant, &origin, &on_workspace),
            |order| Ok(order.id.clone()),
        )?;
        if let Some(purse) = &evaluation.purse {
            purse.count(&runner.store.order(&order_id)?);
        }
        Ok(Prepared { earlier_files: earlier_files.clone(), ..Prepared::of(variant, Some(order_id), carried, &origin) })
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
/// settled then.
fn require_nothing_to_repeat(
    store: &Store,
    order_id: &OrderId,
    would_run_again: impl Fn(&Task) -> Result<bool>,
) -> Result<()> {
    let tries = with_forks(store, order_id)?;
    if tries.last().is_some_and(|last| last.superseded_by.is_some()) {
        return Ok(());
    }
    let mut unfinished = store.tasks(order_id)?;
    unfinished.retain(|task| task.status != TaskStatus::Succeeded);
    for task in &unfinished {
        if !would_run_again(task)? {
            continue;
        }
        let subject = format!("the case {} did not finish in {order_id}", task.title);
        for order in &tries {
            let refusal = guards::require_no_effects(store, &order.id, &task.id, None, &subject);
            refusal.map_err(|error| error.remedy(ModelRemedy::RetryErrors))?;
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
                let digest = if result.content_digest.is_empty() { &result.digest } else { &result.content_digest };
                results.insert(digest.clone(), result);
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
    let policy = evaluation.settings.model_policy.as_ref().unwrap_or(&tools.harness.model);
    let model = named.settled(&[], policy);
    let asks_a_model = evaluation.cases.iter().any(|case| matches!(case.work, Work::Prompt(_)));
    let located = Model::locate(&model, policy);
    if asks_a_model && evaluation.defaults.is_live && tools.harness.command_agent.is_none() && model.model.is_empty() {
        located.clone()?;
    }
    let endpoint = located.map_or(String::new(), |model| text::sha256(model.endpoint()));
    let graders = graders(evaluation, &model, policy);
    template.provider.clone_from(&model.provider);
    template.model.clone_from(&model.model);
    let mut settings = vec![
        json!(tools.harness.digest),
        json!(model.provider),
        json!(if model.model.is_empty() { NO_MODEL } else { &model.model }),
        json!(evaluation.defaults.labels),
        json!(evaluation.workspace),
        json!(evaluation.defaults.files != Files::Shared),
    ];
    // Only where they are set, since stored evaluations are known by this digest.
    settings.extend(evaluation.settings.digest.as_deref().map(Value::from));
    settings.extend(evaluation.defaults.command.mark().map(Value::from));
    let configuration = text::json_digest(&settings.into());
    let key = format!(
        "eval:{}",
        text::sha256(evaluation.cases.iter().fold(configuration.clone(), |all, case| all + &case.digest))
    );
    let earlier = runner.store.order_for_key(&key)?.map(|id| runner.store.order(&id)).transpose()?;
    let model = if asks_a_model { format!("{}/{}", model.provider, model.model) } else { String::new() };
    Ok(Variant { template, tools, configuration, endpoint, graders, key, model, earlier })
}

/// What an order's results rest on besides its key. Those of format 2 do not say.
#[derive(Default, Serialize, Deserialize)]
struct Basis {
    endpoint: Option<String>,
    graders: BTreeMap<String, String>,
}

impl Basis {
    const KEY: &str = "evaluation_basis";

    fn of(order: &Order) -> Self {
        order.metadata.get(Self::KEY).and_then(|stored| Self::deserialize(stored).ok()).unwrap_or_default()
    }
}

fn graders(evaluation: &Evaluation, own: &Choice, policy: &ModelPolicy) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    let mut lines = HashSet::new();
    for (case, criterion) in evaluation.cases.iter().flat_map(|case| case.criteria.iter().map(move |it| (case, it))) {
        let folder = case.files.folder.as_ref().unwrap_or(&evaluation.workspace);
        match criterion {
            Criterion::Judge(judge) if let Some(name) = &judge.model => {
                let endpoint =
                    || judge.locate(own.clone(), policy).map_or(String::new(), |model| text::sha256(model.endpoint()));
                found.entry(name.clone()).or_insert_with(endpoint);
            }
            Criterion::Check(check) if lines.insert((folder, &check.line)) => {
                for script in check.scripts(folder) {
                    let digest = || fs::read(&script).map_or(String::new(), text::sha256);
                    found.entry(script.display().to_string()).or_insert_with(digest);
                }
            }
            _ => {}
        }
    }
    found
}

/// The workspace's fingerprint from before any case changed it. Only a change from outside gives a new one.
fn origin(evaluation: &Evaluation, runner: &Runner, variants: &[Variant], on_workspace: &[Order]) -> Result<String> {
    let store = &runner.store;
    let tools = &variants[0].tools;
    if !store.is_durable() {
        return Ok(String::new());
    }
    if evaluation.defaults.files == Files::Worktrees {
        let has_tools = variants.iter().any(Variant::has_tools);
        let uses_workspace =
            evaluation.cases.iter().any(|case| case.files.folder.is_none() && (has_tools || case.uses_workspace()));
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
        Some(order) if evaluation.defaults.accepts_drift => Ok(origin_of(order)),
        Some(order) => Err(Error::new(
            Code::Drift,
            format!("since the evaluation {} stopped, {}", order.id, baseline::describe(&changes)),
        )
        .remedy(ModelRemedy::AcceptEvaluationDrift)),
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
            || [Command::Eval, Command::HarnessEval]
                .iter()
                .any(|command| is_ours(&format!("name=\"{}\"", command.name()))))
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
    let goal = match evaluation.defaults.command {
        Command::Eval => format!("{}: {}", evaluation.file.display(), variant_name(harness, &variant.model)),
        Command::HarnessEval => format!("Evaluate {harness} on {count} cases"),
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
    order.metadata.extend(evaluation.defaults.command.mark().map(|mark| ("command".to_owned(), mark.into())));
    let basis = Basis { endpoint: Some(variant.endpoint.clone()), graders: variant.graders.clone() };
    order.metadata.insert(Basis::KEY.into(), text::to_value(&basis));
    order.budget.max_workers = (evaluation.defaults.files != Files::Shared || !variant.has_tools()).then_some(1_000);
    let new_task = |case: &Case| {
        let mut task =
            Task { id: task_id(case), title: case.id.clone(), goal: case.id.clone(), ..variant.template.clone() };
        if let Work::Prompt(prompt) = &case.work {
            task.goal.clone_from(&prompt.text);
            task.images.clone_from(&prompt.images);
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
                && !(evaluation.defaults.asks_again && call.request.kind == CallKind::Model)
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
