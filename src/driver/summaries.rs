//! What a program's calls add up to, and which files they showed. Both are stored every so often, so that a run which
//! goes on reads only the end of its journal.

use super::{Driver, HeldTask, Watched};
use crate::{
    domain::{Result, text},
    journal::Totals,
    store::Blob,
};

/// Fewer calls are read again sooner than their summaries are written.
const WORTH_KEEPING: u64 = 200;

pub(super) struct Summaries {
    pub totals: Totals,
    /// How long the journal was when they were last stored.
    kept_at: u64,
}

pub fn stored_totals(held: HeldTask, stream: &str) -> Result<Totals> {
    if held.claimed.is_first_run() {
        return Ok(Totals::default());
    }
    let lease = &held.claimed.lease;
    let stored = held.store.json_blob(&lease.order_id, &lease.task_id, Blob::Totals(stream))?;
    stored.map_or(Ok(Totals::default()), |stored| stored.read())
}

impl Driver<'_> {
    pub fn begin_summaries(&mut self) -> Result<()> {
        let totals = stored_totals(self.held, self.journal.stream())?;
        self.summaries = Some(Summaries { kept_at: totals.position, totals });
        Ok(())
    }

    /// They may stop short of the journal's end.
    pub fn take_totals(&mut self) -> Option<Totals> {
        self.summaries.take().map(|summaries| summaries.totals)
    }

    /// They go with the next commit.
    pub(super) fn keep_summaries_if_due(&mut self) -> Result<()> {
        let revision = self.journal.revision();
        let Some(Summaries { totals, kept_at }) = &mut self.summaries else { return Ok(()) };
        if revision < *kept_at + WORTH_KEEPING {
            return Ok(());
        }
        *kept_at = revision;
        // A commit counts only the calls that end in their order.
        let lease = &self.held.claimed.lease;
        for call in
            self.held.store.each_outline(&lease.order_id, &lease.task_id, self.journal.stream(), totals.position)
        {
            if !totals.add_if_settled(&call?) {
                break;
            }
        }
        self.extras.totals = Some(text::to_json(totals).into_bytes());
        // Otherwise the list knows of a call that a kill could still undo.
        let is_all_settled = totals.position == revision && self.journal.cursor().position == revision;
        if let Watched::Reads(reads) = &mut self.watched
            && is_all_settled
            && let Some(stored) = reads.stored_if_worthwhile(revision)
        {
            self.extras.reads = Some(stored);
        }
        Ok(())
    }
}
