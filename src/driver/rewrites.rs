//! A fork's writes to a file that its parent also wrote. The file must end as if the fork alone had written it.

use serde::Deserialize;

use super::{Driver, HeldTask, baseline, lineage::inherited_at};
use crate::{
    domain::{Result, call::Call},
    journal::Ticket,
    store::LASTING_ACCEPTANCE,
    tools::file_write::{Arguments, Change},
};

impl Driver<'_> {
    /// Has a new write undo the parent's writes that the fork did not make. The file is cut back only if those are
    /// exactly its end, so nobody else's bytes are lost. Otherwise it blocks.
    pub(super) fn undo_unused_writes(&mut self, ticket: Ticket) -> Result<()> {
        let call = self.journal.call(ticket);
        let is_new_write =
            call.request.writes_a_file() && call.progress.sendings() == 0 && call.notes.undoes.is_empty();
        if !is_new_write {
            return Ok(());
        }
        // Of a rename, the new name.
        let Some(path) = call.terms.changes.last() else { return Ok(()) };
        let unused = self.journal.unused_writes(path);
        // From here on the disk holds the fork's own version, and its reads must see that.
        let reads = self.journal.unused_reads(path);
        let positions: Vec<_> = unused.iter().copied().chain(reads).collect();
        if positions.is_empty() {
            return Ok(());
        }
        let length = self.tools.workspace.root().join(path).metadata().map(|file| file.len()).ok();
        match Arguments::deserialize(&call.request.arguments).map(|write| write.op) {
            Ok(Change::Replace | Change::Rename) => self.journal.undo(ticket, positions, None),
            Ok(Change::Continue | Change::Append) => {
                if let Some((start, end)) = span_of(self.held, &unused)?
                    && length == Some(end)
                {
                    self.journal.undo(ticket, positions, Some(start));
                    return Ok(());
                }
                let change = format!(
                    "{path} has changed since the earlier run added to it, so what that run added cannot be taken out \
                     (once you have done that, or accept it, this run adds its own)"
                );
                baseline::require_accepted(self.held, &change, &format!("{LASTING_ACCEPTANCE}append:{path}"))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The bytes that these inherited writes added, if each began where the last ended.
fn span_of(held: HeldTask, positions: &[u64]) -> Result<Option<(u64, u64)>> {
    let mut span = None;
    for position in positions {
        let Some((from, size)) = addition(&inherited_at(held, *position)?) else { return Ok(None) };
        let (start, end) = span.unwrap_or((from, from));
        if from != end {
            return Ok(None);
        }
        span = Some((start, end + size));
    }
    Ok(span)
}

/// Where a write began, and how much it added.
fn addition(call: &Call) -> Option<(u64, u64)> {
    let write = Arguments::deserialize(&call.request.arguments).ok()?;
    call.notes.rewinds_to.or(write.after).zip(write.size())
}
