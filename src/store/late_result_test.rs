//! A holder on another machine, whose reply comes after an operator has allowed a retry.

use serde_json::json;

use super::*;
use crate::domain::{
    call::{Call, CallStatus},
    order::Author,
    task::Task,
};

#[test]
fn a_late_result_withdraws_an_unused_retry_and_changes_nothing_else() {
    let store = Store::open(&Location::Temporary).unwrap();
    let claimant = Claimant { worker_id: "elsewhere".into(), holder: None, lease_seconds: 3600.0 };
    let tasks =
        vec![NewTask { task: Task { id: "t".into(), max_attempts: 2, ..Task::default() }, ..NewTask::default() }];
    let new = NewOrder { tasks, queue: true, claimant: Some(&claimant), ..NewOrder::default() };
    let Ok(Created::New(id, Some(claimed))) = store.create(&new) else { panic!() };
    let sent = [Call { id: "c".into(), task_id: "t".into(), stream: "s".into(), position: 1, ..Call::default() }];
    store.write_journal(&claimed.lease, &JournalWrite { stream: "s", appended: &sent, ..Default::default() }).unwrap();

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
    store.reconcile(&id, &retry).unwrap();
    store.resume(&id, &Resumption::default()).unwrap();
    store.keep_late_result(&claimed.lease, &sent[0], &json!("done")).unwrap();

    let call = store.calls(&id, None).unwrap().remove(0);
    assert_eq!((call.status, call.result, call.notes.late_result), (CallStatus::Uncertain, None, Some(json!("done"))));
    assert!(store.claim_task(&id, &"t".into(), &claimant, None).unwrap().is_none());
}
