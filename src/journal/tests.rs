//! The journal and fork matching, against a vector in place of a store.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::*;
use crate::domain::{Code, Error, call::INHERITED, tool_result::ToolResult};

const NOW: Time = Time::EPOCH;

struct Run {
    journal: Journal,
    rows: Vec<Call>,
    inherited: Vec<Call>,
    commits: usize,
}

fn request(name: &str) -> Request {
    Request::new(CallKind::Tool, "tool", json!(name))
}

impl Run {
    fn on(rows: Vec<Call>) -> Self {
        let owner =
            Owner { key_scope: "o".into(), task_id: "t".into(), stream: "s".into(), attempt: 1, worker_id: "w".into() };
        let mut journal = Journal::new(owner, rows.len() as u64);
        journal.read_ahead(rows.clone());
        Self { journal, rows, inherited: Vec::new(), commits: 0 }
    }

    fn fork_of(parent: &Self, from_call: Option<u64>) -> Self {
        let candidates = |name: &str, calls: &[Call]| {
            let stream = StreamId { order_id: "o".into(), task_id: "t".into(), name: name.into() }.into();
            Vec::from_iter(calls.iter().map(|call| Candidate::of(&stream, call)))
        };
        let all = [candidates(INHERITED, &parent.inherited), candidates("s", &parent.rows)].concat();
        let (passed_on, prefix) = pass_on(all, Vec::new(), "s", from_call);
        let mut fork = Self::on(Vec::new());
        for (passed, position) in passed_on.iter().zip(1..) {
            let stream = if passed.stream.name == INHERITED { &parent.inherited } else { &parent.rows };
            let mut call = stream[passed.position as usize - 1].clone();
            call.place = Place { stream: INHERITED.into(), position, ..call.place };
            fork.inherited.push(call);
        }
        let lineage = Lineage { length: passed_on.len() as u64, prefix, has_fixed_places: true, ..Lineage::default() };
        let mut read = |position| Ok(fork.inherited[position as usize - 1].clone());
        fork.journal.inherit(Inheritance::new(&lineage, &mut read, std::iter::empty()).unwrap());
        fork
    }

    fn start(&mut self, name: &str) -> Ticket {
        let ticket = self.journal.start(request(name), None, NOW).unwrap();
        let mut read = |position| Ok(self.inherited[position as usize - 1].clone());
        self.journal.answer_from_lineage(ticket, &mut read).unwrap();
        ticket
    }

    fn commit(&mut self) -> Vec<Permit> {
        self.commits += 1;
        let write = |batch: &Batch| {
            assert_eq!(batch.revision, self.rows.len() as u64);
            for (call, expected) in &batch.updated {
                let row = &mut self.rows[call.place.position as usize - 1];
                assert_eq!(row.status(), *expected);
                *row = Call::clone(call);
            }
            for call in &batch.appended {
                self.rows.push(Call::clone(call));
                assert_eq!(call.place.position, self.rows.len() as u64, "the stream has a gap");
            }
            Ok(())
        };
        self.journal.commit(write).unwrap()
    }

    fn answer(&mut self, ticket: Ticket, output: &str) {
        let result = Payload::of(&ToolResult::text(output));
        self.journal.apply(ticket, CallEvent::Answer { result, screening: Screening::Passed, at: NOW }).unwrap();
    }

    fn deliver(&mut self, awaited: Awaited) -> Vec<String> {
        let chosen = self.journal.choose(awaited).unwrap();
        self.commit();
        chosen
            .into_iter()
            .map(|ticket| self.journal.deliver(ticket).result.read::<ToolResult>().unwrap().output)
            .collect()
    }

    /// Each name is a call, unsafe if it is in capitals. A call that is sent returns its name, `tag` and its position.
    fn play(&mut self, names: &str, tag: &str) -> String {
        let mut results = Vec::new();
        for name in names.split(' ') {
            let ticket = self.start(name);
            if self.journal.call(ticket).outcome().is_none() {
                self.journal.intend(ticket, Safety::declared(name.to_lowercase() == name), NOW).unwrap();
                self.commit();
                self.answer(ticket, &format!("{name}{tag}{}", ticket.0));
            }
            results.extend(self.deliver(Awaited::One(ticket)));
        }
        results.join(" ")
    }
}

#[test]
fn a_permit_comes_only_from_a_commit_that_holds_its_intent() {
    let mut run = Run::on(Vec::new());
    let tickets = ["A", "B", "C"].map(|name| run.start(name));
    run.journal.intend(tickets[0], Safety::Once, NOW).unwrap();
    run.journal.intend(tickets[2], Safety::Once, NOW).unwrap();
    run.journal.commit(|_| Err(Error::new(Code::StoreUnavailable, "away"))).unwrap_err();
    let permits = run.commit();
    assert_eq!(permits.iter().map(Permit::ticket).collect::<Vec<_>>(), [tickets[0], tickets[2]]);
    assert_ne!(permits[0].key(), permits[1].key());
    let statuses: Vec<_> = run.rows.iter().map(Call::status).collect();
    assert_eq!(statuses, [CallStatus::Intent, CallStatus::Retry, CallStatus::Intent]);
    assert_eq!(run.commits, 1);
    assert!(run.commit().is_empty());
    run.journal.intend(tickets[0], Safety::Once, NOW).unwrap_err();
}

#[test]
fn a_refused_intent_is_withdrawn_and_its_siblings_outcome_is_kept() {
    let mut run = Run::on(Vec::new());
    let first = run.start("A");
    run.journal.intend(first, Safety::Once, NOW).unwrap();
    run.commit();
    run.answer(first, "done");
    let second = run.start("B");
    run.journal.intend(second, Safety::Once, NOW).unwrap();
    run.journal.commit(|_| Err(Error::new(Code::BudgetExhausted, "no"))).unwrap_err();
    run.journal.withdraw();
    assert!(run.commit().is_empty());
    assert_eq!(run.rows.iter().map(Call::status).collect::<Vec<_>>(), [CallStatus::Completed]);
}

#[test]
fn a_replay_is_answered_from_the_record_until_it_departs() {
    let mut run = Run::on(Vec::new());
    run.play("a B", "-");
    assert_eq!(Run::on(run.rows.clone()).play("a B C", "+"), "a-1 B-2 C+3");
    let departure = Run::on(run.rows).journal.start(request("B"), None, NOW).unwrap_err();
    assert_eq!(departure.recorded.unwrap().request.arguments, "a");
}

#[test]
fn a_fork_reuses_reads_in_place_and_effects_wherever_they_stand() {
    let mut parent = Run::on(Vec::new());
    parent.play("a X b X Y", "-");
    assert_eq!(Run::fork_of(&parent, None).play("a X b X Y", "+"), "a-1 X-2 b-3 X-4 Y-5");
    assert_eq!(Run::fork_of(&parent, None).play("a Y b X X X", "+"), "a-1 Y-5 b+3 X-2 X-4 X+6");
    assert_eq!(Run::fork_of(&parent, Some(3)).play("a X b X Y", "+"), "a-1 X-2 b+3 X+4 Y+5");
}

#[test]
fn an_effect_that_a_fork_did_not_reach_passes_to_the_next_fork() {
    let mut parent = Run::on(Vec::new());
    parent.play("X Y", "-");
    let mut fork = Run::fork_of(&parent, None);
    fork.play("Y Z", "+");
    assert_eq!(Run::fork_of(&fork, None).play("Z X Y Y", "*"), "Z+2 X-1 Y-2 Y*4");
}

#[test]
fn overlapping_calls_are_replayed_in_the_order_of_their_delivery() {
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let finishing = Just(Vec::from_iter(0..8usize)).prop_shuffle();
    proptest!(config, |(order in finishing, per_turn in 1..4usize)| {
        let start_all = |run: &mut Run| Vec::from_iter((0..8).map(|number| run.start(&number.to_string())));
        let mut run = Run::on(Vec::new());
        let tickets = start_all(&mut run);
        tickets.iter().for_each(|ticket| run.journal.intend(*ticket, Safety::Once, NOW).unwrap());
        run.commit();
        let mut turns = Vec::new();
        for finished in order.chunks(per_turn) {
            finished.iter().for_each(|at| run.answer(tickets[*at], &at.to_string()));
            turns.push(run.deliver(Awaited::Any));
        }
        let mut replay = Run::on(run.rows);
        start_all(&mut replay);
        let replayed: Vec<_> = turns.iter().map(|_| replay.deliver(Awaited::Any)).collect();
        prop_assert_eq!(replayed, turns);
    });
}

fn from_strand(name: &str, strand: &str) -> Request {
    Request { identity: Some(name.into()), strand: strand.into(), line: 7, ..request(name) }
}

/// A journal that has recorded these calls, each a name and a strand, in turns of their own.
fn matching_by_content(calls: &[(&str, &str)]) -> (Journal, Vec<Call>) {
    let mut run = Run::on(Vec::new());
    for (name, strand) in calls {
        let ticket = run.journal.start(from_strand(name, strand), None, NOW).unwrap();
        run.journal.intend(ticket, Safety::declared(name.to_lowercase() == *name), NOW).unwrap();
        run.commit();
        run.answer(ticket, name);
        run.deliver(Awaited::Any);
    }
    let mut replay = Run::on(run.rows);
    replay.rows.iter().for_each(|call| replay.journal.match_by_content(call));
    (replay.journal, replay.rows)
}

#[test]
fn by_content_each_call_answers_one_request_and_a_strand_breaks_ties() {
    let (mut journal, _) = matching_by_content(&[("X", "one"), ("X", "two"), ("Y", "one"), ("X", "three")]);
    let claims = [("Y", "two"), ("X", "two"), ("X", "four"), ("X", "one"), ("X", "one"), ("Z", "one")];
    let positions = claims.map(|(name, strand)| journal.claim(&from_strand(name, strand), None));
    assert_eq!(positions, [Some(3), Some(2), Some(1), Some(4), None, None]);
}

#[test]
fn an_unclaimed_effect_holds_new_ones_back_and_an_unclaimed_read_does_not() {
    let (mut journal, _) = matching_by_content(&[("a", ""), ("X", "one"), ("Y", "two")]);
    assert_eq!(journal.holding_effect(None), Some(2));
    assert_eq!(journal.holding_effect(Some(&from_strand("Z", "two"))), Some(3));
    journal.claim(&from_strand("X", ""), None);
    journal.claim(&from_strand("Y", ""), None);
    assert_eq!(journal.holding_effect(None), None);
    assert!(journal.has_unclaimed());
}

#[test]
fn a_person_can_say_that_the_effects_of_one_line_are_the_same_calls() {
    let (mut journal, _) = matching_by_content(&[("X", ""), ("Y", ""), ("Z", "")]);
    let elsewhere = Request { line: 8, ..from_strand("V", "") };
    assert_eq!(journal.claim(&elsewhere, Some(2)), None);
    assert_eq!(["V", "W", "U"].map(|name| journal.claim(&from_strand(name, ""), Some(2))), [Some(1), Some(2), None]);
}

#[test]
fn by_content_outcomes_keep_their_order_unless_the_program_is_stuck() {
    let (mut journal, rows) = matching_by_content(&[("a", ""), ("b", ""), ("c", "")]);
    let take = |journal: &mut Journal, name| {
        let position = journal.claim(&from_strand(name, ""), None).unwrap();
        journal.take_up(rows[position as usize - 1].clone())
    };
    let second = take(&mut journal, "b");
    assert_eq!(journal.choose_recorded(false), []);
    assert_eq!(journal.choose_recorded(true), [second]);
    let third = take(&mut journal, "c");
    assert_eq!(journal.choose_recorded(false), [third]);
}
