//! What a script observed before a restart, apart from its files: readings, versions and attempts.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    entries::{Entry, Moment, Past},
    files::History,
};
use crate::{
    domain::{Result, RunRemedy, text},
    driver::baseline,
    program::host::Host,
    store::LASTING_ACCEPTANCE,
};

#[derive(Default)]
pub struct Observed {
    /// The script is given these at its start.
    pub readings: HashMap<String, String>,
    versions: HashMap<String, String>,
    attempts: HashMap<String, Value>,
}

impl Observed {
    pub fn of(moments: &[Moment], files: &History) -> Self {
        let mut observed = Self::default();
        for (at, moment) in moments.iter().enumerate() {
            let Past::Entry(entry) = &moment.what else { continue };
            match &**entry {
                Entry::Readings(readings) => {
                    let holds = |path| !moment.is_inherited || files.still_holds(path, at);
                    // A fork is often made because a variable was wrong.
                    let is_stale = |key: &str| moment.is_inherited && key.starts_with("variable ");
                    let kept = readings
                        .iter()
                        .filter(|reading| reading.path.as_ref().is_none_or(holds) && !is_stale(&reading.key));
                    observed.readings.extend(kept.map(|reading| (reading.key.clone(), reading.value.clone())));
                }
                // A fork runs other code, and tries anew what could not be reached.
                _ if moment.is_inherited => {}
                Entry::Loaded { name, version } => _ = observed.versions.insert(name.clone(), version.clone()),
                Entry::Tried { key, outcome } => _ = observed.attempts.insert(key.clone(), outcome.clone()),
                _ => {}
            }
        }
        observed
    }

    /// Blocks if the run began with another version of the interpreter, a package or a module.
    pub fn require_same(&mut self, host: &mut Host, name: String, version: String) -> Result<()> {
        match self.versions.insert(name.clone(), version.clone()) {
            Some(earlier) if earlier == version => return Ok(()),
            Some(earlier) => {
                let held = host.driver.held;
                let change = format!("{name} has changed, from {earlier} to {version}");
                baseline::require_accepted(held, &change, &format!("{LASTING_ACCEPTANCE}loaded:{name}:{version}"))
                    .map_err(|error| {
                        error.remedy(RunRemedy::OrFork {
                            order: held.claimed.order.id.clone(),
                            file: host.run.program.file.clone(),
                        })
                    })?;
            }
            None => {}
        }
        Entry::Loaded { name, version }.note(host)
    }

    pub fn attempt<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        serde_json::from_value(self.attempts.remove(key)?).ok()
    }
}

pub fn note_attempt(host: &mut Host, key: String, outcome: &impl Serialize) -> Result<()> {
    Entry::Tried { key, outcome: text::to_value(outcome) }.note(host)
}
