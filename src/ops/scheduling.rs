//! Giving a job a schedule, and taking it away. The job keeps its last run and its bookmark through both.

use crate::{
    domain::{Code, Error, JobKey, Result, same_job::Description, schedule::Schedule, text},
    os,
    worker::Runner,
};

pub fn add(runner: &Runner, mut new: Schedule, may_replace: bool) -> Result<()> {
    let store = &runner.store;
    let mut others = store.schedules()?;
    let replaced = others.extract_if(.., |other| other.name == new.name).next();
    let by_hand = job_by_hand(runner, &new, &[])?;
    let twin = twin_of(&new, &others);
    new.job_name = match twin {
        Some(twin) => Some(twin.job_name.clone().unwrap_or(twin.name.clone())),
        None => own_job_name(&new.name, replaced.as_ref(), &others),
    };
    if new.order.scope.is_none() {
        let earlier = match twin.or(replaced.as_ref()) {
            Some(schedule) => schedule.order.scope.clone(),
            None => store.scope_of(&by_hand)?.or(store.latest_run(&by_hand)?.and_then(|last| last.order.scope)),
        };
        new.order.scope = Some(earlier.unwrap_or(new.job().as_str().to_owned()));
    }
    let former = replaced.map(|old| old.job()).filter(|job| others.iter().chain([&new]).all(|any| any.job() != *job));
    let earlier_jobs = Vec::from_iter(former.into_iter().chain([by_hand]));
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
    let alone = removed.filter(|removed| others.iter().all(|other| other.job() != removed.job()));
    // Without its repository or its harness, no command can run it.
    let heir = alone.and_then(|removed| job_by_hand(runner, &removed, &others).ok());
    runner.store.remove_schedule(name, heir.as_ref())
}

/// The job that `sq run` of a schedule's file and input is a run of, where there are just these schedules.
fn job_by_hand(
    runner: &Runner,
    Schedule { order, task, program, .. }: &Schedule,
    among: &[Schedule],
) -> Result<JobKey> {
    let origin = &program.path.clone().unwrap_or_else(|| text::sha256(&program.source));
    let harness = &runner.toolbox(order, task)?.harness.name.clone();
    Ok(Description { id: None, repo: &order.repository, origin, program, harness, scope: None }.key(among))
}

/// A schedule that does the same work at other times. A scope of its own says that it is another job.
fn twin_of<'a>(new: &Schedule, others: &'a [Schedule]) -> Option<&'a Schedule> {
    others.iter().find(|other| {
        other.runs(&new.order.repository, &new.program)
            && other.program.has_input_of(&new.program)
            && (new.order.scope.is_none() || new.order.scope == other.order.scope)
    })
}

/// `None` is the schedule's own name. Another schedule may have kept that from before a rename.
fn own_job_name(name: &str, replaced: Option<&Schedule>, others: &[Schedule]) -> Option<String> {
    let own = JobKey::of_schedule(name);
    let is_taken = match replaced {
        Some(old) if others.iter().all(|other| other.job() != old.job()) => return old.job_name.clone(),
        _ => others.iter().any(|other| other.job() == own || other.order.scope.as_deref() == Some(own.as_str())),
    };
    is_taken.then(|| format!("{name}-{}", os::random_hex(3)))
}
