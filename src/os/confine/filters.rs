//! Landlock where there are no namespaces, seccomp for sockets, and no capabilities.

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
pub const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// On x86-64, each system call has a second number with this bit.
const X32: i64 = 0x4000_0000;

pub fn restrict_files(bounds: &Bounds) -> Result<(), Failure> {
    let mut hidden: Vec<_> = bounds.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut readable = vec![PathBuf::from("/proc")];
    if let Some(stand_in) = &bounds.stand_in {
        hidden.push(stand_in.checkout.clone());
        readable.extend(stand_in.lent.iter().map(|name| stand_in.checkout.join(name)));
    }
    let mut listed = Vec::new();
    for path in &bounds.readable {
        if hidden.iter().any(|secret| secret.starts_with(path)) {
            add_all_but(path, &hidden, &mut readable);
            listed.push(path);
        } else {
            readable.push(path.clone());
        }
    }
    let mut writable = bounds.writable.clone();
    writable.extend(DEVICES.map(PathBuf::from));
    let restrict = || {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            // Before its third version Landlock lets any file be truncated.
            .handle_access(AccessFs::from_all(ABI::V3))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()?
            .add_rules(path_beneath_rules(listed, AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(NEWEST)))?
            .restrict_self()
    };
    restrict().map_err(|cause| format!("neither user namespaces nor Landlock are available ({cause})"))?;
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

pub fn restrict_calls(bounds: &Bounds, has_namespaces: bool) -> Result<(), Failure> {
    let mut families = Vec::new();
    if bounds.has_network || has_namespaces {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    let mut refused = vec![(libc::SYS_io_uring_setup, Vec::new()), (libc::SYS_keyctl, Vec::new())];
    // Only with a root and a network of its own can it reach no Unix socket but its own.
    if has_namespaces && !bounds.has_network {
        families.push(libc::AF_UNIX);
    } else {
        // One end of a pair of datagram sockets can still send to any path.
        let is_datagram =
            SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(0xe), libc::SOCK_DGRAM as u64)?;
        refused.push((libc::SYS_socketpair, vec![SeccompRule::new(vec![is_datagram])?]));
    }
    let is_not = |family: &i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, *family as u64);
    let mut is_another_family = Vec::new();
    if !families.is_empty() {
        is_another_family.push(SeccompRule::new(families.iter().map(is_not).collect::<Result<_, _>>()?)?);
    }
    refused.push((libc::SYS_socket, is_another_family));
    answer_with(libc::EACCES, &refused)?;
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// A call with no rules is answered whatever its arguments.
fn answer_with(errno: i32, calls: &[(i64, Vec<SeccompRule>)]) -> Result<(), Failure> {
    let rules: BTreeMap<_, _> =
        calls.iter().flat_map(|(number, rules)| [(*number, rules.clone()), (number | X32, rules.clone())]).collect();
    let answer = SeccompAction::Errno(errno.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, answer, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
