//! A holder on another machine, whose reply comes after an operator has allowed a retry.

use serde_json::json;

use super::*;
use crate::{
    domain::{
        Payload,
        call::{CallEvent, CallKind, CallStatus, Request, Screening},
        order::Author,
        safety::Safety,
        task::Task,
    },
    journal::{Journal, Owner},
};

#[test]
fn a_late_result_withdraws_an_unused_retry_and_changes_nothing_else() {
    let store = Store::open(&Location::Temporary).unwrap();
    let claimant = Claimant { worker_id: "elsewhere".into(), holder: None, lease_seconds: 3600.0 };
    let tasks =
        vec![NewTask { task: Task { id: "t".into(), max_attempts: 2, ..Task::default() }, ..NewTask::default() }];
    let new = NewOrder { tasks, queue: true, claimant: Some(&claimant), ..NewOrder::default() };
    let Ok(Created::New(id, Some(claimed))) = store.create(&new) else { panic!() };
    let owner = Owner {
        key_scope: id.to_string(),
        task_id: "t".into(),
        stream: "s".into(),
        attempt: 1,
        worker_id: "elsewhere".into(),
    };
    let mut journal = Journal::new(owner, 0);
    let ticket = journal.start(Request::new(CallKind::Tool, "tool", json!({})), Some("c".into()), os::now()).unwrap();
    journal.intend(ticket, Safety::Once, os::now()).unwrap();
    journal.commit(|batch| store.write_journal(&claimed.lease, batch, &Extras::default()).map(drop)).unwrap();

    store.recover(None, Some(0.0)).unwrap();
    let author = &Author::default();
    let retry = Reconciliation {
        task_id: &"t".into(),
        invocation_id: &"c".into(),
        author,
        result: None,
        workspace: None,
        own_file: None,
    };
    store.reconcile(&id, &[retry]).unwrap();
    store.resume(&id, &Resumption::default()).unwrap();
    let answer = CallEvent::Answer { result: Payload::of(&"done"), screening: Screening::Passed, at: os::now() };
    journal.apply(ticket, answer).unwrap();
    store.keep_late_result(&claimed.lease, journal.call(ticket)).unwrap();

    let call = store.calls(&id, None).unwrap().remove(0);
    assert_eq!((call.status(), call.progress.late_result()), (CallStatus::Uncertain, Some(&json!("done"))));
    assert!(store.claim_task(&id, &"t".into(), &claimant, &Default::default()).unwrap().is_none());
}
