//! Seeded histories of one call, against a count of what reached the world.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::domain::safety::Safety;

#[derive(Debug, Clone, Copy)]
enum Step {
    /// A worker tries to send it under this declaration.
    Send(Safety),
    Reply,
    NotSent,
    Postpone,
    Crash,
    /// The reply to a sender that was taken for dead.
    LateReply,
    Park,
    Allow,
    Refuse,
    Reconcile,
    AllowRetry,
    Fork,
}

fn step() -> impl Strategy<Value = Step> {
    use Step::*;
    let once = Send(Safety::Once);
    prop::sample::select(vec![
        once,
        once,
        once,
        Send(Safety::Repeatable),
        Reply,
        NotSent,
        Postpone,
        Crash,
        Crash,
        LateReply,
        Park,
        Allow,
        Refuse,
        Reconcile,
        AllowRetry,
        Fork,
    ])
}

fn stamp() -> Stamp {
    Stamp { attempt: 1, worker_id: "w".into(), at: Time::EPOCH }
}

struct World {
    call: Progress,
    /// The declaration of each sending that may have arrived since a person last gave a permission.
    arrived: Vec<Safety>,
    /// Whether a live worker has a sending in flight.
    has_sender: bool,
    /// Sendings whose senders were taken for dead, and may yet answer.
    orphans: u32,
}

impl World {
    fn accepts(&mut self, event: CallEvent) -> bool {
        let before = self.call.clone();
        let accepted = self.call.apply(event).is_ok();
        assert!(accepted || self.call == before, "a refused event changed the call");
        if let Some(outcome) = before.outcome() {
            assert_eq!(self.call.outcome(), Some(outcome), "a committed outcome was overwritten");
        }
        accepted
    }

    fn take(&mut self, step: Step) {
        let result = Payload::default();
        let screening = Screening::Passed;
        let at = Time::EPOCH;
        match (step, self.has_sender) {
            (Step::Send(safety), false) => {
                if self.accepts(CallEvent::Send { safety, stamp: stamp() }) {
                    self.arrived.push(safety);
                    self.has_sender = true;
                } else {
                    self.accepts(CallEvent::Distrust { cause: String::new() });
                }
            }
            (Step::Reply, true) => self.has_sender = !self.accepts(CallEvent::Answer { result, screening, at }),
            (Step::NotSent, true) => {
                self.arrived.pop();
                self.has_sender = !self.accepts(CallEvent::NotSent);
            }
            (Step::Postpone, true) => {
                self.has_sender = !self.accepts(CallEvent::Postpone { until: at, was_lost: true })
            }
            (Step::Crash, true) => {
                self.has_sender = false;
                // Only an open call is marked when its task is taken back, and only its late reply is kept.
                if self.call.is_open() {
                    self.accepts(CallEvent::Lose { cause: None });
                    self.orphans += 1;
                }
            }
            (Step::LateReply, false) if self.orphans > 0 => {
                self.orphans -= 1;
                self.accepts(CallEvent::LateReply(Value::Null));
                assert!(!self.call.may_send(Safety::Once), "a late reply left a permission");
            }
            (Step::Park, false) => {
                _ = self.accepts(CallEvent::Park(Wait::Approval { rule: String::new(), deadline: None }))
            }
            (Step::Allow, false) => _ = self.accepts(CallEvent::Allow { by: String::new() }),
            (Step::Refuse, false) => _ = self.accepts(CallEvent::Resolve { result, at }),
            (Step::Reconcile, false) => {
                _ = self.accepts(CallEvent::Reconcile { result, screening, at, spend_is_known: false })
            }
            (Step::AllowRetry, false) => {
                if self.accepts(CallEvent::AllowRetry { spend_is_known: false }) {
                    self.arrived.clear();
                }
            }
            (Step::Fork, false) if self.call.outcome().is_some() => {
                let recorded = Box::new(std::mem::replace(&mut self.call, Progress::new(Safety::Once, stamp())));
                assert!(self.accepts(CallEvent::Reuse { recorded, source: Source::Reused(1) }));
            }
            _ => {}
        }
    }
}

#[test]
fn an_unsafe_call_is_sent_at_most_once_for_each_permission() {
    let config = Config { cases: 3_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(steps in prop::collection::vec(step(), 0..30))| {
        let mut world = World { call: Progress::new(Safety::Once, stamp()), arrived: Vec::new(), has_sender: false, orphans: 0 };
        for step in steps {
            world.take(step);
            let arrived = &world.arrived;
            prop_assert!(arrived.len() < 2 || !arrived.contains(&Safety::Once), "{arrived:?}");
        }
    });
}
