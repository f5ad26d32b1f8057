//! Seeded histories of commands against a simple model, on SQLite and, if there is one, on Postgres too.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::domain::{
    budget::Budget,
    lifecycle::Ending,
    order::{Author, Order},
    status::{OrderStatus, TaskStatus},
    task::{Lease, Task},
};

const ATTEMPTS: u32 = 2;
const WORKERS: usize = 2;
/// A diamond.
const NEEDS: [&[usize]; 4] = [&[], &[0], &[0], &[1, 2]];

#[derive(Debug, Clone, Copy)]
enum Step {
    Queue,
    Claim,
    /// Settles the nth lease ever given, which may be long gone.
    Settle(usize, u8),
    Recover,
    Resume,
    Check(bool),
    Decide(OrderStatus),
}

fn step() -> impl Strategy<Value = Step> {
    let verdicts = prop::sample::select(
        &[OrderStatus::Accepted, OrderStatus::Accepted, OrderStatus::Rejected, OrderStatus::Cancelled][..],
    );
    prop_oneof![
        4 => Just(Step::Queue),
        14 => Just(Step::Claim),
        18 => (0..3usize, 0..8u8).prop_map(|(lease, ending)| Step::Settle(lease, ending)),
        1 => Just(Step::Recover),
        3 => Just(Step::Resume),
        3 => any::<bool>().prop_map(Step::Check),
        1 => verdicts.prop_map(Step::Decide),
    ]
}

#[derive(Default)]
struct Model {
    is_queued: bool,
    tasks: [TaskStatus; 4],
    attempts: [u32; 4],
    /// Each task's live lease, as its place among all that were given.
    held: [Option<usize>; 4],
    ended: Option<OrderStatus>,
    checked: Option<bool>,
    has_passed: bool,
}

impl Model {
    fn count(&self, status: TaskStatus) -> usize {
        self.tasks.iter().filter(|task| **task == status).count()
    }

    fn status(&self) -> OrderStatus {
        match self.checked {
            _ if let Some(status) = self.ended => status,
            _ if !self.is_queued => OrderStatus::Draft,
            Some(true) => OrderStatus::Checking,
            _ if self.checked.is_some() || self.count(TaskStatus::Blocked) > 0 => OrderStatus::Blocked,
            _ if self.count(TaskStatus::Running) > 0 => OrderStatus::Running,
            _ if self.count(TaskStatus::Pending) > 0 => OrderStatus::Queued,
            _ => OrderStatus::Reviewing,
        }
    }

    fn end(&mut self, status: OrderStatus) {
        (self.ended, self.held) = (Some(status), [None; 4]);
        self.tasks.iter_mut().filter(|task| !task.is_terminal()).for_each(|task| *task = TaskStatus::Cancelled);
    }

    fn stop(&mut self, task: usize, status: TaskStatus) {
        (self.tasks[task], self.held[task]) = (status, None);
        if status == TaskStatus::Failed {
            self.end(OrderStatus::Failed);
        }
    }

    fn lose(&mut self, task: usize) {
        self.stop(task, if self.attempts[task] < ATTEMPTS { TaskStatus::Pending } else { TaskStatus::Failed });
    }
}

struct Trial<'a> {
    store: &'a Store,
    id: OrderId,
    model: Model,
    leases: Vec<Lease>,
}

impl Trial<'_> {
    fn apply(&mut self, step: Step) {
        let Self { store, id, model, leases } = self;
        let before = model.status();
        let problem = Error::new(Code::TaskFailed, "no");
        let (allowed, outcome) = match step {
            Step::Queue => {
                (before == OrderStatus::Draft && !std::mem::replace(&mut model.is_queued, true), store.queue(id))
            }
            Step::Claim => {
                let is_ready = |task: &usize| {
                    model.tasks[*task] == TaskStatus::Pending
                        && NEEDS[*task].iter().all(|needed| model.tasks[*needed] == TaskStatus::Succeeded)
                };
                let has_room = model.is_queued && model.count(TaskStatus::Running) < WORKERS;
                let next = if has_room { (0..4).find(is_ready) } else { None };
                let claimant = Claimant { worker_id: "same-name".into(), holder: None, lease_seconds: 1e6 };
                let claimed = store
                    .claim(&Claim {
                        claimant: &claimant,
                        scope: &super::Scope::Order(id.clone()),
                        is_hopeful: false,
                        can_run: &|_, _| true,
                    })
                    .unwrap();
                assert_eq!(claimed.as_ref().map(|claimed| claimed.task.position as usize), next);
                if let Some((task, claimed)) = next.zip(claimed) {
                    (model.tasks[task], model.held[task]) = (TaskStatus::Running, Some(leases.len()));
                    model.attempts[task] += 1;
                    leases.push(claimed.lease);
                }
                (true, Ok(()))
            }
            Step::Settle(back, ending) => {
                let Some(nth) = leases.len().checked_sub(back + 1) else { return };
                let ending = match ending {
                    0 => Ending::Failed { problem, retry: true },
                    1 => Ending::Blocked(problem),
                    2 => Ending::Released,
                    _ => Ending::Succeeded,
                };
                let task = model.held.iter().position(|held| *held == Some(nth));
                match (task, &ending) {
                    (None, _) => {}
                    (Some(task), Ending::Succeeded) => model.stop(task, TaskStatus::Succeeded),
                    (Some(task), Ending::Failed { .. }) => model.lose(task),
                    (Some(task), unspent) => {
                        model.attempts[task] -= 1;
                        model.stop(
                            task,
                            if matches!(unspent, Ending::Released) { TaskStatus::Pending } else { TaskStatus::Blocked },
                        );
                    }
                }
                (task.is_some(), store.settle(&leases[nth], &ending.into()).map(drop))
            }
            // Which of two lost tasks fails the order is not defined.
            Step::Recover if model.count(TaskStatus::Running) > 1 => return,
            Step::Recover => {
                model.held.iter().position(Option::is_some).into_iter().for_each(|task| model.lose(task));
                (true, store.recover(Some(id), Some(0.0)).map(drop))
            }
            Step::Resume => {
                if before == OrderStatus::Blocked {
                    model.checked = None;
                    model
                        .tasks
                        .iter_mut()
                        .filter(|task| **task == TaskStatus::Blocked)
                        .for_each(|task| *task = TaskStatus::Pending);
                }
                (before == OrderStatus::Blocked, store.resume(id, &Resumption::default()))
            }
            Step::Check(passes) => {
                let allowed = model.count(TaskStatus::Succeeded) == 4 && model.ended.is_none();
                if allowed {
                    (model.checked, model.has_passed) = (Some(passes), passes);
                }
                (allowed, store.record_checks(id, &[], &Vec::from_iter((!passes).then(String::new))))
            }
            Step::Decide(verdict) => {
                let allowed = model.ended.is_none() && (verdict != OrderStatus::Accepted || model.has_passed);
                if allowed {
                    model.end(verdict);
                }
                (allowed || verdict == OrderStatus::Cancelled, store.decide(id, verdict, &Author::default()))
            }
        };
        assert_eq!(outcome.is_ok(), allowed, "{step:?}: {outcome:?}");
        let stored = store.snapshot(id).unwrap();
        assert_eq!(stored.order.status, model.status(), "{step:?}");
        assert_eq!(
            stored.tasks.iter().map(|task| (task.status, task.attempts)).collect::<Vec<_>>(),
            model.tasks.into_iter().zip(model.attempts).collect::<Vec<_>>()
        );
        assert!(!before.is_terminal() || before == stored.order.status, "a finished order was revived");
    }
}

fn play(store: &Store, steps: &[Step]) {
    let task = |(at, needs): (usize, &&[usize])| {
        let dependencies = needs.iter().map(|needed| needed.to_string().into()).collect();
        NewTask {
            task: Task { id: at.to_string().into(), dependencies, max_attempts: ATTEMPTS, ..Task::default() },
            ..NewTask::default()
        }
    };
    let budget = Budget { max_workers: Some(WORKERS as u64), ..Budget::default() };
    let order = Order { budget, acceptance_tests: vec!["true".into()], ..Order::default() };
    let Ok(Created::New(id, _)) =
        store.create(&NewOrder { order, tasks: NEEDS.iter().enumerate().map(task).collect(), ..NewOrder::default() })
    else {
        panic!()
    };
    let mut trial = Trial { store, id, model: Model::default(), leases: Vec::new() };
    steps.iter().for_each(|step| trial.apply(*step));
    // Wherever the history left it, ordinary commands must still bring the order to an end.
    let succeed = (0..trial.leases.len()).map(|back| Step::Settle(back, 7));
    let way_out =
        [Step::Queue, Step::Resume].into_iter().chain(succeed).chain([Step::Claim, Step::Settle(0, 7)].repeat(4));
    way_out.chain([Step::Check(true), Step::Decide(OrderStatus::Accepted)]).for_each(|step| trial.apply(step));
    assert!(trial.model.status().is_terminal(), "the order is stranded");
}

#[test]
fn no_history_strands_an_order_or_revives_a_finished_one() {
    let postgres = os::env("SQ_TEST_POSTGRES").map(|server| Location::Postgres(format!("{server}/postgres")));
    let stores: Vec<_> =
        [Location::Temporary].iter().chain(&postgres).map(|location| Store::open(location).unwrap()).collect();
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(steps in prop::collection::vec(step(), 0..50))| stores.iter().for_each(|store| play(store, &steps)));
    stores.iter().for_each(|store| assert_eq!(store.verify().unwrap().1, Vec::<String>::new()));
}
