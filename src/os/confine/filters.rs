//! Landlock for files and signals, seccomp for sockets, and no capabilities.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Bounds, Failure};

const NEWEST: ABI = ABI::V6;
/// The rest of `/dev` has disks and the user's terminal.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// On x86-64, each system call has a second number with this bit.
const X32: i64 = 0x4000_0000;

pub fn apply(bounds: &Bounds, has_namespaces: bool) -> Result<(), Failure> {
    restrict_files(bounds, has_namespaces).map_err(|cause| format!("Landlock is not available ({cause})"))?;
    restrict_calls(bounds, has_namespaces)?;
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn restrict_files(bounds: &Bounds, has_namespaces: bool) -> Result<(), Failure> {
    let mut hidden: Vec<_> = bounds.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    hidden.push("/dev".into());
    let mut readable = bounds.readable.clone();
    add_all_but(Path::new("/"), &hidden, &mut readable);
    let mut writable = bounds.writable.clone();
    writable.extend(DEVICES.map(PathBuf::from));
    writable.extend(has_namespaces.then(|| "/dev/shm".into()));
    // Before its third version Landlock lets any file be truncated, which read-only mounts prevent too.
    let oldest = if has_namespaces { ABI::V2 } else { ABI::V3 };
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(oldest))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(NEWEST)))?
        .restrict_self()?;
    Ok(())
}

/// Landlock can only allow, so a path is hidden by allowing all that lies beside it and beside its ancestors.
fn add_all_but(folder: &Path, hidden: &[PathBuf], allowed: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        // A link's target is judged where it lies.
        if hidden.contains(&path) || !entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
            continue;
        }
        if hidden.iter().any(|secret| secret.starts_with(&path)) {
            add_all_but(&path, hidden, allowed);
        } else {
            allowed.push(path);
        }
    }
}

fn restrict_calls(bounds: &Bounds, has_namespaces: bool) -> Result<(), Failure> {
    // A Unix socket, such as a database's or Docker's, is reached through no namespace and no rule above.
    let mut is_another_family = Vec::new();
    if bounds.has_network || has_namespaces {
        let is_not = |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
        let conditions = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(is_not);
        is_another_family.push(SeccompRule::new(conditions.into_iter().collect::<Result<_, _>>()?)?);
    }
    // One end of a pair of datagram sockets can still send to any path.
    let is_datagram =
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM as u64)?;
    let refused = [
        (libc::SYS_socket, is_another_family),
        (libc::SYS_socketpair, vec![SeccompRule::new(vec![is_datagram])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    answer_with(libc::EACCES, &refused)?;
    if !has_namespaces {
        // A process that left our group would outlive a kill. It is told that it has left.
        answer_with(0, &[(libc::SYS_setsid, Vec::new()), (libc::SYS_setpgid, Vec::new())])?;
    }
    Ok(())
}

/// A call with no rules is answered whatever its arguments.
fn answer_with(errno: i32, calls: &[(i64, Vec<SeccompRule>)]) -> Result<(), Failure> {
    let rules: BTreeMap<_, _> =
        calls.iter().flat_map(|(number, rules)| [(*number, rules.clone()), (number | X32, rules.clone())]).collect();
    let answer = SeccompAction::Errno(errno.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, answer, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
