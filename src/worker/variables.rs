//! A run that a person began with `DRY_RUN=1` must not go on in a worker that lacks it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::{
    domain::{Result, task::Program, text},
    driver::{HeldTask, baseline},
    os::secrets,
    store::LASTING_ACCEPTANCE,
};

/// Enough to tell two values apart, and too little to tell what either is.
const DIGEST_LENGTH: usize = 6;

/// Credentials are left out, since they are meant to change.
pub fn digests() -> BTreeMap<String, String> {
    let credentials: HashSet<_> = secrets::credentials().map(|(name, _)| name).collect();
    let digest = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok().filter(|name| !credentials.contains(name))?;
        Some((name, text::sha256(value.as_encoded_bytes())[..DIGEST_LENGTH].to_owned()))
    };
    std::env::vars_os().filter_map(digest).collect()
}

/// As a whole string, or as a shell would expand it.
fn is_named_by(program: &Program, name: &str) -> bool {
    [format!("\"{name}\""), format!("'{name}'"), format!("${name}"), format!("${{{name}")]
        .iter()
        .any(|form| program.mentions(form))
}

/// Only those that the program's source names count. Two processes always differ in others.
pub(super) fn require_as_at_the_start(held: HeldTask, program: &Program) -> Result<()> {
    let Some(then) = &program.variables else { return Ok(()) };
    let now = digests();
    let mut changed: BTreeSet<_> = then.keys().chain(now.keys()).collect();
    changed.retain(|name| *name != "_" && then.get(*name) != now.get(*name) && is_named_by(program, name));
    if changed.is_empty() {
        return Ok(());
    }
    let names = text::list_some(&Vec::from_iter(changed), 20);
    let change = format!("it has passed to a worker that does not have {names} as its command did");
    baseline::require_accepted(held, &change, &format!("{LASTING_ACCEPTANCE}variables:{names}")).map_err(|error| {
        error.hint(format!(
            "Run that command again, and it goes on there.\nOr, with the worker's values: sq work resume {} --accept-drift --reason 'they will do'",
            held.claimed.order.id
        ))
    })
}
