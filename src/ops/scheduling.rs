//! Giving a job a schedule, and taking it away. The job keeps its last run and its bookmark through both.

use crate::{
    domain::{Code, Error, JobKey, Result, order::Order, same_job::Description, schedule::Schedule, text},
    os,
    store::Store,
    worker::Runner,
};

pub fn add(runner: &Runner, mut new: Schedule, may_replace: bool) -> Result<()> {
    let store = &runner.store;
    let mut others = store.schedules()?;
    let replaced = others.extract_if(.., |other| other.name == new.name).next();
    // One of two twins that is given other work parts from their job.
    let former = replaced.filter(|old| is_alone(old, &others));
    let by_hand = job_by_hand(runner, &new)?;
    let same = twin_of(&new, &others).or(former.as_ref());
    new.job_name = same.map(|same| same.job_name.clone().unwrap_or(same.name.clone()));
    if new.order.scope.is_none() {
        new.order.scope = match same {
            Some(same) => same.order.scope.clone(),
            None => store.scope_of(&by_hand)?.or(store.latest_run(&by_hand)?.and_then(|last| last.order.scope)),
        };
    }
    if new.job_name.is_none() && is_name_anothers(store, &new, &others)? {
        new.job_name = Some(format!("{}-{}", new.name, os::random_hex(3)));
    }
    new.order.scope = new.order.scope.clone().or(Some(new.job().as_str().to_owned()));
    let mut earlier_jobs = Vec::from_iter(former.map(|old| old.job()).filter(|job| *job != new.job()));
    earlier_jobs.extend([by_hand.in_scope(new.order.scope.as_deref()), by_hand]);
    match store.add_schedule(&new, &earlier_jobs)? {
        true => Ok(()),
        false if may_replace => store.replace_schedule(&new, &earlier_jobs),
        false => Err(Error::new(Code::InvalidInput, format!("there is a schedule `{}` already", new.name))
            .hint("Add --replace to take its place.")),
    }
}

pub fn remove(runner: &Runner, name: &str) -> Result<()> {
    let mut others = runner.store.schedules()?;
    let removed = others.extract_if(.., |schedule| schedule.name == name).next();
    // Without its repository or its harness, no command can run it.
    let heir = removed.filter(|old| is_alone(old, &others)).and_then(|old| job_by_hand(runner, &old).ok());
    runner.store.remove_schedule(name, heir.as_ref())
}

fn is_alone(schedule: &Schedule, others: &[Schedule]) -> bool {
    others.iter().all(|other| other.job() != schedule.job())
}

/// The job that `sq run` of a schedule's file and input would be a run of, if there were no schedules.
fn job_by_hand(runner: &Runner, Schedule { order, task, program, .. }: &Schedule) -> Result<JobKey> {
    let harness = &runner.toolbox(order, task)?.harness.name.clone();
    Ok(Description { id: None, repo: &order.repository, program, harness, scope: None }.key(&[]))
}

/// A schedule that does the same work at other times. A scope of its own says that it is another job.
fn twin_of<'a>(new: &Schedule, others: &'a [Schedule]) -> Option<&'a Schedule> {
    others.iter().find(|other| {
        other.runs(&new.order.repository, &new.program)
            && other.program.has_input_of(&new.program)
            && (new.order.scope.is_none() || new.order.scope == other.order.scope)
    })
}

/// Whether other work has kept the job or the scope that the schedule's name stands for. Values that a removed schedule
/// has left there may be this very job's, from before its file was moved, so only a person can tell.
fn is_name_anothers(store: &Store, new: &Schedule, others: &[Schedule]) -> Result<bool> {
    let usual = new.job();
    let scope = usual.as_str();
    if !is_alone(new, others) {
        return Ok(true);
    }
    if new.order.scope.is_some() {
        return Ok(false);
    }
    if others.iter().any(|other| other.order.scope.as_deref() == Some(scope)) {
        return Ok(true);
    }
    let in_scope = Order { scope: Some(scope.to_owned()), ..Order::default() };
    if !store.scoped_values(&in_scope.value_scope())?.is_empty() {
        let message = format!("an earlier schedule `{}`, of another file or input, has left stored values", new.name);
        let hint = format!(
            "Nothing changed. Add --scope {} to go on from those, or a new --scope to start with nothing stored.",
            text::shell_word(scope)
        );
        return Err(Error::new(Code::InvalidInput, message).hint(hint));
    }
    store.is_kept_by_a_job(scope)
}
