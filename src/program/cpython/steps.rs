//! `@sq.step`. To send one is to tell the script that it may run the function, and to wait for what came of that.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, mpsc},
};

use serde::{Deserialize, Serialize};

use super::{
    inbox::{Event, Post},
    link::Asker,
    messages::StepOutcome,
};
use crate::{
    domain::{
        Result,
        call::Dispatched,
        raise::Raise,
        text,
        tool_result::{Setback, ToolErrorKind, ToolResult, Work},
    },
    os,
    tools::{Relay, Sending},
};

#[derive(Default)]
pub struct Steps {
    under_way: HashMap<u64, Step>,
    count: u64,
}

struct Step {
    /// `None` while its function runs.
    asker: Option<Asker>,
    outcomes: mpsc::Sender<StepOutcome>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Told {
    Run(u64),
    Done(Result<StepOutcome, Raise>),
}

struct StepRelay {
    number: u64,
    post: Post,
    outcomes: Mutex<mpsc::Receiver<StepOutcome>>,
}

impl Steps {
    pub fn begin(&mut self, asker: Asker, post: Post) -> (u64, Arc<dyn Relay>) {
        self.count += 1;
        let (sender, outcomes) = mpsc::channel();
        self.under_way.insert(self.count, Step { asker: Some(asker), outcomes: sender });
        (self.count, Arc::new(StepRelay { number: self.count, post, outcomes: outcomes.into() }))
    }

    pub fn let_run(&mut self, number: u64) {
        if let Some(asker) = self.under_way.get_mut(&number).and_then(|step| step.asker.take()) {
            asker.answer(&Told::Run(number));
        }
    }

    pub fn has_run(&mut self, number: u64, outcome: StepOutcome, asker: Asker) {
        if let Some(step) = self.under_way.get_mut(&number) {
            step.asker = Some(asker);
            let _ = step.outcomes.send(outcome);
        }
    }

    pub fn is_one_running(&self) -> bool {
        self.under_way.values().any(|step| step.asker.is_none())
    }

    /// Whether one may still have to run, or be running, given that some call is in flight.
    pub fn is_one_under_way(&self, has_calls_in_flight: bool) -> bool {
        has_calls_in_flight && !self.under_way.is_empty()
    }

    /// Once the process is dead: whatever was running has no outcome.
    pub fn abandon(&mut self) {
        self.under_way.clear();
    }

    /// `None` is a cancellation.
    pub fn deliver(&mut self, number: u64, result: Option<ToolResult>) {
        let Some(asker) = self.under_way.remove(&number).and_then(|step| step.asker) else { return };
        asker.answer(&Told::Done(result.ok_or_else(Raise::cancellation).and_then(outcome_of)));
    }
}

fn outcome_of(result: ToolResult) -> Result<StepOutcome, Raise> {
    if result.refused {
        return Err(Raise::of_failure(&result));
    }
    // A result that a person reconciled has no details.
    let details = StepOutcome::deserialize(&result.details).unwrap_or_default();
    let raised = (!result.success).then(|| result.error_message().to_owned());
    Ok(StepOutcome { json: Some(result.output), raised, ..details })
}

impl Relay for StepRelay {
    fn send(&self, _: &Sending) -> Dispatched<ToolResult> {
        self.post.send(Event::StepMayRun(self.number));
        let Ok(mut outcome) = os::lock(&self.outcomes).recv() else {
            return Dispatched::Unknown("the script's process ended while the step ran".into());
        };
        let result = match outcome.raised.take() {
            Some(raised) => ToolResult {
                may_pass: Some(Setback::of(Work::NotDone)),
                ..ToolResult::failure(ToolErrorKind::Failed, raised)
            },
            None => ToolResult::text(outcome.json.take().unwrap_or_default()),
        };
        Dispatched::Answered(result.with_details(text::to_value(&outcome)))
    }
}
