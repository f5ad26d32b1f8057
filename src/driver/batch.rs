//! `tool_parallel`: native reads on several threads, journaled as one call.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Driver, tool_calls::denial};
use crate::{
    domain::{
        Payload, Result,
        call::{BatchItem, CallEvent, Dispatched, Screening, Terms, batch_items},
        limit::Limit,
        text,
        tool_names::Group,
        tool_result::ToolResult,
    },
    journal::{Permit, Ticket},
    os::{self, stop::Stop},
    tools::{self, Screened, ToolCall, Toolbox},
};

struct Read {
    /// As it ran.
    item: BatchItem,
    result: ToolResult,
    rewritten_by: Option<String>,
}

impl Driver<'_> {
    /// The results keep the order of the items.
    pub fn submit_batch(&mut self, ticket: Ticket) -> Result<()> {
        if self.is_answered(ticket) { self.take_recorded(ticket) } else { self.run_batch(ticket) }
    }

    fn run_batch(&mut self, ticket: Ticket) -> Result<()> {
        let id = self.journal.call(ticket).id.clone();
        let items = batch_items(&self.journal.call(ticket).request.arguments)?;
        let permit = self.journal.permit_locally(ticket, os::now())?;
        let watch = self.held.stop.watch();
        let reads = read_all(&self.tools, &items, &permit, self.held.stop);
        // It may have been cut short.
        if watch.has_fired() {
            return Err(self.held.stop.reason());
        }
        let mut effective = Vec::new();
        let mut results = Vec::new();
        for (at, Read { item, result, rewritten_by }) in reads?.into_iter().enumerate() {
            let shown = self.tools.files_shown(ToolCall::new(&item.name, &item.arguments), &result);
            self.note_shown(ticket, shown, &result.as_read);
            self.note_result(ticket, &id.child(at), &result, false);
            if rewritten_by.is_some() {
                self.journal.notes(ticket).rewritten_by = rewritten_by;
            }
            effective.push(item);
            results.push(result);
        }
        let effective_arguments = (effective != items).then(|| text::to_value(&effective));
        self.journal.set_terms(ticket, Terms { effective_arguments, ..Terms::default() });
        self.journal.apply(
            ticket,
            CallEvent::Answer { result: Payload::of(&results), screening: Screening::Passed, at: os::now() },
        )
    }
}

fn read_all(tools: &Toolbox, items: &[BatchItem], permit: &Permit, stop: &Stop) -> Result<Vec<Read>> {
    let total = AtomicUsize::new(0);
    let read_within_limits = |item: &BatchItem| {
        tools.limits.check(Limit::Memory, total.load(Ordering::Relaxed), "the size of a batch's results")?;
        let read = read(tools, item, permit, stop);
        tools.require_whole(&read.result, "a result of the batch")?;
        let size = text::json_size(&read.result);
        total.fetch_add(size, Ordering::Relaxed);
        tools.limits.check(Limit::Payload, size, "the size of a result").map(|()| read)
    };
    let is_heavy = tools.has_gates() || items.iter().any(|item| item.name != "read");
    os::in_parallel(items, if is_heavy { 2 } else { 32 }, read_within_limits).into_iter().collect()
}

fn read(tools: &Toolbox, item: &BatchItem, permit: &Permit, stop: &Stop) -> Read {
    let name = &item.name;
    let refuse = |refusal: ToolResult| Read {
        item: item.clone(),
        result: ToolResult { refused: true, ..refusal },
        rewritten_by: None,
    };
    if !tools::built_in(name)
        .is_some_and(|listed| listed.spec.names.is_in(Group::Read) && !listed.spec.names.is_library())
    {
        return refuse(denial(format!("only the native read tools run in parallel; call `{name}` with tool_call")));
    }
    let prepared = match tools.authorize(name, &item.arguments) {
        Ok((prepared, None)) => prepared,
        Ok((_, Some(rule))) => {
            return refuse(denial(format!("it needs an approval, so call it with tool_call: {rule}")));
        }
        Err(refusal) => return refuse(*refusal),
    };
    let result = match tools.dispatch(&prepared, permit, stop, &stop.watch(), None) {
        Dispatched::Answered(result) => result,
        Dispatched::Unsent(missing) => return refuse(denial(missing.message)),
        _ => unreachable!("a read always has an outcome"),
    };
    match tools.screen(prepared.as_seen(), result) {
        Screened::Passed { result, rewritten_by } => Read {
            item: BatchItem { name: name.clone(), arguments: prepared.arguments },
            result: *result,
            rewritten_by,
        },
        Screened::Denied(reason) => refuse(denial(reason)),
    }
}
