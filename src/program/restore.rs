//! What is verified before a program begins or goes on: checkpoint, code, input, capabilities, bookmarks,
//! workspace.

use super::{Mode, Run, bookmarks, monty, source::Dialect};
use crate::{
    domain::{
        Result, RunRemedy,
        task::{Drift, Engine, Program},
        text,
    },
    driver::{Driver, Reads, Watched, baseline, recheck},
    os,
    store::{Beginning, Blob, Claimed, Edition, ProgramState},
    tools::{
        Masks, Toolbox,
        masks::{self, Source},
        vault::Vault,
    },
};

pub struct Restored {
    pub state: ProgramState,
    pub continued: bool,
    pub checkpoint: Option<Vec<u8>>,
}

/// Makes a fork replay after all, if it is not to begin as its parent did. That is known only now: the order can be amended,
/// a task that it depends on can give another result, and another binary can take it.
pub fn confirm_head_start(run: &Run) -> Result<()> {
    let Claimed { order, task, lease } = run.held.claimed;
    let store = run.held.store;
    if order.forked_from.is_none() {
        return Ok(());
    }
    let state = store.program_state(&order.id, &task.id, &run.program.id)?;
    let Some(state) = state.filter(ProgramState::has_unused_head_start) else { return Ok(()) };
    // There, any change to the workspace has all reads made again.
    let watches_all = task.drift.unwrap_or(run.tools.harness.drift) == Drift::All;
    let checkpoint = store.blob(&order.id, &task.id, Blob::Checkpoint(&Program::stream(&run.program.id)))?;
    match checkpoint {
        Some(stored) if stored.intact && !watches_all && monty::can_load(run, &stored.data)? => Ok(()),
        _ => store.give_up_head_start(lease, &state),
    }
}

pub fn prepare(run: &Run, driver: &mut Driver) -> Result<Restored> {
    let stream = &driver.journal.stream().to_owned();
    let Run { held, program, tools, .. } = *run;
    let store = held.store;
    let order = &held.claimed.order;
    let task = &held.claimed.task;
    let is_new = run.mode == Mode::Task && held.claimed.is_first_run();
    let earlier =
        if is_new { None } else { store.program_state(&order.id, &task.id, &program.id)? }.unwrap_or_default();
    let mut state = ProgramState {
        program_id: program.id.clone(),
        code_sha256: program.code_sha256(),
        input_sha256: program.input_sha256(),
        capabilities: tools.capabilities(),
        judged_under: tools.gates_digest().unwrap_or_default(),
        attempt: task.attempts,
        worker_id: task.worker_id.clone(),
        ..earlier.clone()
    };
    if state.seed.is_empty() {
        // A step has no state of its own in which to keep a seed.
        state.seed = if run.mode == Mode::Step {
            text::sha256(text::to_json(&(&order.id, &task.id, &program.id)))
        } else {
            os::random_hex(16)
        };
    }
    let has_record = driver.journal.revision() > 0;
    // A fork's head start is not of its own making, so at its first start there is nothing to hold it to.
    let has_calls = has_record && !earlier.has_unused_head_start();
    if run.mode == Mode::Step || (!has_calls && order.forked_from.is_none()) {
        state.edition = Edition::Current;
    }
    driver.tools = own_toolbox(run, &driver.tools, &state).into();
    require_whole_input(driver, program)?;
    // One that has done nothing may have been given other code, and has a free choice.
    let has_begun = has_calls || (order.forked_from.is_some() && earlier.engine.is_some());
    state.engine = Some(if has_begun { earlier.engine.unwrap_or(Engine::Monty) } else { run.choose_engine()? });
    let mut checkpoint = if has_record { intact_checkpoint(run, stream)? } else { None };
    let is_own_task = run.mode == Mode::Task && store.is_durable();
    if run.mode == Mode::Step && store.is_durable() && tools.tree.is_none() {
        driver.watched = Watched::Everything { except: task.own_files.clone() };
    }
    let mut beginning = None;
    if is_own_task {
        if has_calls && require_same_program(run, &earlier, &state)? {
            store.discard_checkpoint(&held.claimed.lease, stream)?;
            checkpoint = None;
        }
        if task.drift.unwrap_or(tools.harness.drift) != Drift::None {
            bookmarks::require_unmoved(held, stream)?;
        }
        beginning = Some(watch_workspace(run, driver, &mut state, has_calls)?);
    }
    if has_calls {
        let is_judged = tools.gates_digest().is_some_and(|digest| digest == earlier.judged_under);
        recheck::before_continuing(held, stream, tools, is_judged)?;
    } else if has_record {
        recheck::judge_retained(held, stream, tools)?;
    }
    if let Some(beginning) = beginning {
        driver.extras.beginning = Some(Beginning { program: Some((program.clone(), state.clone())), ..beginning });
        // Until its first call, a stored program loses nothing to a kill, so the two share a commit.
        if has_calls || !program.is_stored {
            driver.commit()?;
        }
    }
    if order.forked_from.is_some() {
        driver.inherit(&state)?;
    }

    let was_taken_over = program.is_stored && task.attempts > 1;
    let continued = has_calls || was_taken_over || earlier.attempt > 0;
    if continued && run.mode == Mode::Task {
        driver.resume_log()?;
    }
    Ok(Restored { continued, state, checkpoint })
}

/// With what belongs to this run alone.
fn own_toolbox(run: &Run, shared: &Toolbox, state: &ProgramState) -> Toolbox {
    let mut tools = Toolbox { logins: Default::default(), aside: Default::default(), ..shared.clone() };
    if state.edition == Edition::Current && run.dialect() == Dialect::Full {
        tools.masks = Masks::of_run(&tools.grants, &state.seed).into();
    }
    if run.mode == Mode::DryRun || run.held.store.is_durable() {
        tools.vault = Vault::open(&tools.home, &state.seed, &run.held.claimed.order.id).into();
    }
    tools
}

/// Has the masks learn the input's passwords. One that is still sealed is on another machine.
fn require_whole_input(driver: &Driver, program: &Program) -> Result<()> {
    let mut input = text::to_json(&(&program.input, &program.args));
    if masks::tokens_in(&input).next().is_some() {
        return Err(masks::lost_credential());
    }
    driver.tools.masks.hide(&mut input, Source::Arguments);
    Ok(())
}

/// Verifies the part of the workspace that the program depends on, and has the driver keep its record.
fn watch_workspace(run: &Run, driver: &mut Driver, state: &mut ProgramState, has_calls: bool) -> Result<Beginning> {
    let Run { held, tools, .. } = *run;
    let task = &held.claimed.task;
    let mut beginning = Beginning { program: None, manifest: None, own_files: task.own_files.clone() };
    match task.drift.unwrap_or(tools.harness.drift) {
        // A worktree is put back as it was, and so cannot drift.
        _ if tools.tree.is_some() => {}
        Drift::None => {}
        Drift::Reads if driver.journal.revision() > 0 => {
            let mut reads = Reads::load(held.store, &held.claimed.order.id, task, driver.journal.stream())?;
            if has_calls {
                reads.verify(held, &tools.workspace)?;
            } else {
                // A fork goes on from the files as its parent left them.
                reads.look_again(&tools.workspace, &[]);
            }
            driver.watched = Watched::Reads(reads);
            driver.keep_reads();
        }
        Drift::Reads => driver.watched = Watched::Reads(Reads::default()),
        Drift::All => {
            let baseline = baseline::verify(held, tools, has_calls)?;
            state.workspace = baseline.manifest.fingerprint();
            if !has_calls && state.workspace != state.inherited_workspace {
                state.inherited_prefix = 0;
            }
            driver.watched = Watched::Everything { except: baseline.own_files.clone() };
            beginning.manifest = baseline.is_new.then_some(baseline.manifest.0);
            beginning.own_files = baseline.own_files;
        }
    }
    Ok(beginning)
}

fn intact_checkpoint(run: &Run, stream: &str) -> Result<Option<Vec<u8>>> {
    let store = run.held.store;
    let lease = &run.held.claimed.lease;
    match store.blob(&lease.order_id, &lease.task_id, Blob::Checkpoint(stream))? {
        Some(stored) if !stored.intact => {
            let change = "the checkpoint was damaged: it does not match its SHA-256 (once accepted, the journal is replayed instead)";
            baseline::require_accepted(run.held, change, &text::sha256(&stored.data))?;
            store.discard_checkpoint(lease, stream).map(|()| None)
        }
        stored => Ok(stored.map(|stored| stored.data)),
    }
}

/// Whether there was a change, which an operator has accepted.
fn require_same_program(run: &Run, earlier: &ProgramState, now: &ProgramState) -> Result<bool> {
    let only_in = |a: &ProgramState, b: &ProgramState, sign: &str| -> Vec<_> {
        a.capabilities
            .iter()
            .filter(|name| !b.capabilities.contains(name))
            .map(|name| format!("{sign} {name}"))
            .collect()
    };
    let capabilities = [only_in(now, earlier, "added"), only_in(earlier, now, "removed")].concat();
    let changes: Vec<_> = [
        (earlier.code_sha256 != now.code_sha256).then(|| format!("the code of {} changed", run.program.file)),
        (earlier.input_sha256 != now.input_sha256).then(|| "the input changed".to_owned()),
        (!capabilities.is_empty()).then(|| format!("the capabilities changed: {}", text::list_some(&capabilities, 20))),
    ]
    .into_iter()
    .flatten()
    .collect();
    if changes.is_empty() {
        return Ok(false);
    }
    let fingerprint = text::sha256(text::to_json(&(&now.code_sha256, &now.input_sha256, &now.capabilities)));
    baseline::require_accepted(run.held, &changes.join("; "), &fingerprint).map(|()| true).map_err(|error| {
        error.remedy(RunRemedy::OrFork { order: run.held.claimed.order.id.clone(), file: run.program.file.clone() })
    })
}
