//! Sending work back. A finished task stays finished, so each round has new tasks: one that mends, and its judges.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    Code, Error, OrderRemedy, Result, TaskId,
    lifecycle::Change,
    order::Order,
    status::{OrderStatus, TaskStatus},
    task::{Role, Task},
};

const USUAL_ROUNDS: u32 = 3;

/// What a round adds to an order.
#[derive(Default)]
pub struct Round {
    /// With their dependencies, each after those that it needs.
    pub tasks: Vec<Task>,
    /// A task that has yet to run, and a new task that it must now wait for.
    pub waits: Vec<(TaskId, TaskId)>,
}

impl Order {
    pub fn has_rounds_left(&self) -> bool {
        self.rounds < self.budget.max_rounds.unwrap_or(USUAL_ROUNDS)
    }
}

/// The model's task that gets the work back: the last that writes. Its worktree starts with the whole patch.
pub fn implementer(tasks: &[Task]) -> Option<&Task> {
    tasks
        .iter()
        .rfind(|task| task.can_write && !task.role.is_evidence_only() && task.claims > 0)
        .map(|last| latest(tasks, last))
}

fn origin(task: &Task) -> &TaskId {
    task.round_of.as_ref().unwrap_or(&task.id)
}

fn latest<'a>(tasks: &'a [Task], task: &'a Task) -> &'a Task {
    tasks.iter().rfind(|other| origin(other) == origin(task)).unwrap_or(task)
}

impl Change {
    /// `tasks` are the order's, as they were added.
    pub fn send_back(&mut self, tasks: &[Task], objections: &str, actor: &str) -> Result<Round> {
        let order = &self.order;
        if order.status.is_terminal() || matches!(order.status, OrderStatus::Draft | OrderStatus::Merging) {
            return Err(self.refuse("send back"));
        }
        let implementer = implementer(tasks).ok_or_else(|| {
            let message = format!("no model has written anything in {}, so nobody can take it back", order.id);
            Error::new(Code::InvalidState, message).remedy(OrderRemedy::SeeTasks(order.id.clone()))
        })?;
        self.order.rounds += 1;
        let mut taken: BTreeSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
        let mut again = |task: &Task, dependencies| {
            let names =
                (self.order.rounds + 1..).map(|number| TaskId::from(format!("{}.round-{number}", origin(task))));
            let id = names.into_iter().find(|id| taken.insert(id.clone())).expect("the numbers do not end");
            Task {
                id,
                round_of: Some(origin(task).clone()),
                dependencies,
                acceptance_tests: Vec::new(),
                ..task.unstarted()
            }
        };
        let mend = Task { objections: Some(objections.to_owned()), ..again(implementer, vec![implementer.id.clone()]) };
        let mend_id = mend.id.clone();
        let mut round = Round { tasks: vec![mend], waits: Vec::new() };
        let is_judge = |task: &Task| matches!(task.role, Role::Reviewer | Role::Tester) && task.program_id.is_none();
        let has_judged = |task: &Task| matches!(task.status, TaskStatus::Running | TaskStatus::Succeeded);
        // A tester that came before the implementer judged other work.
        let first_round = tasks.iter().find(|task| task.id == *origin(implementer)).unwrap_or(implementer);
        let mut followers = BTreeSet::from([&first_round.id]);
        for task in tasks {
            if task.dependencies.iter().any(|needed| followers.contains(needed)) {
                followers.insert(&task.id);
            }
            let follows = task.role == Role::Reviewer || followers.contains(&task.id);
            if !is_judge(task) || !follows || !has_judged(task) || latest(tasks, task).id != task.id {
                continue;
            }
            let mut dependencies = round.replacing(tasks, &task.dependencies);
            dependencies.retain(|needed| *needed != mend_id);
            dependencies.extend([mend_id.clone(), task.id.clone()]);
            round.tasks.push(again(task, dependencies));
        }
        for task in tasks.iter().filter(|task| task.id != implementer.id && task.awaits_its_turn()) {
            let mut needed: BTreeSet<_> = round.replacing(tasks, &task.dependencies).into_iter().collect();
            if task.status == TaskStatus::Blocked {
                needed.insert(mend_id.clone());
            }
            round.waits.extend(needed.into_iter().map(|needed| (task.id.clone(), needed)));
        }
        self.order.checks_passed = false;
        self.order.decision = None;
        self.order.problem = None;
        self.emit(
            "work.sent_back",
            Some(&mend_id),
            actor,
            json!({ "round": self.order.rounds, "objections": objections }),
        );
        Ok(round)
    }
}

impl Round {
    /// The new tasks that do any of `needed` again.
    fn replacing(&self, tasks: &[Task], needed: &[TaskId]) -> Vec<TaskId> {
        let origins: Vec<_> = tasks.iter().filter(|task| needed.contains(&task.id)).map(origin).collect();
        self.tasks.iter().filter(|new| origins.contains(&origin(new))).map(|new| new.id.clone()).collect()
    }
}

impl Task {
    /// It has not begun, or it is a reviewer that will begin anew.
    fn awaits_its_turn(&self) -> bool {
        let has_objected = self.problem.as_ref().is_some_and(|problem| problem.code == Code::ReviewFailed);
        (self.status == TaskStatus::Pending && self.claims == 0) || (self.status == TaskStatus::Blocked && has_objected)
    }
}
