//! What a stream's calls add up to.

use serde::{Deserialize, Serialize};

use crate::domain::{
    budget::Spend,
    call::{Call, CallKind},
};

/// A longer program gets totals, and a pointer to the journal.
const MOST_LISTED: u64 = 64;
const MOST_WARNINGS: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// Of the last call that is counted.
    pub position: u64,
    pub calls: u64,
    pub tool_calls: u64,
    pub spend: Spend,
    pub result_bytes: usize,
    pub warnings: Vec<String>,
    pub more_warnings: u64,
    /// The positions of the calls that get receipts, while those are few.
    pub listed: Vec<u64>,
}

impl Totals {
    /// Counts a call if it is the next one, and nothing that is counted of it can still change.
    pub fn add_if_settled(&mut self, call: &Call) -> bool {
        let is_due = call.place.position == self.position + 1 && call.outcome().is_some() && !call.awaits_screening();
        if is_due {
            self.add(call);
        }
        is_due
    }

    pub fn add(&mut self, call: &Call) {
        self.position = call.place.position;
        if call.request.charge == 0 {
            return;
        }
        self.calls += call.request.charge;
        self.tool_calls += call.charged();
        self.spend = self.spend.plus(call.spend());
        self.result_bytes += call.result_bytes();
        match &call.notes.warning {
            Some(warning) if self.warnings.len() < MOST_WARNINGS => self.warnings.push(warning.clone()),
            Some(_) => self.more_warnings += 1,
            None => {}
        }
        if self.omits_calls() {
            self.listed.clear();
        } else if call.request.kind != CallKind::Function {
            self.listed.push(call.place.position);
        }
    }

    pub fn omits_calls(&self) -> bool {
        self.calls > MOST_LISTED
    }
}
