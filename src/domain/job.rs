//! A job: the runs that would repeat each other's work. It has one key, and one *head*, its latest run.
//!
//! Only the head can be unfinished, because a run is made only as `decide` says, under the job's lock, and then takes the
//! head's place. So whoever claims a task needs no check of its own.

use super::{
    named_enum,
    order::Order,
    status::{OrderStatus, TaskStatus},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Running,
    /// A worker can take it.
    Ready,
    /// For time, a signal, an approval or the end of a pause.
    Waiting,
    Blocked,
    Failed,
    Cancelled,
    /// It has succeeded, and its command has yet to print the result.
    Undelivered,
    Done,
}

impl Stage {
    pub fn of(order: &Order) -> Self {
        match order.status {
            _ if order.count(TaskStatus::Running) > 0 => Self::Running,
            _ if order.delivered => Self::Done,
            _ if order.all_tasks_succeeded() => Self::Undelivered,
            OrderStatus::Queued => Self::Ready,
            OrderStatus::Blocked => Self::Blocked,
            OrderStatus::Failed if !order.is_given_up => Self::Failed,
            status if status.is_terminal() => Self::Cancelled,
            _ => Self::Waiting,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Head {
    pub stage: Stage,
    pub has_open_call: bool,
    /// A new run would repeat something that it has done, or lose what a person has told it.
    pub is_half_done: bool,
}

/// What a person has said about an earlier run's effects.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Consent {
    None,
    Repeat,
    Reuse,
}

named_enum! {
    OnFailure { Continue = "continue", Restart = "restart" }
}

#[derive(Debug, Clone, Copy)]
pub enum Ask {
    /// `sq run`. With `means_head`, the head was made by just this command, and nothing speaks against going on.
    Command {
        consent: Consent,
        has_id: bool,
        means_head: bool,
    },
    Tick(OnFailure),
    /// `sq schedule run`.
    TickByHand(OnFailure),
    /// The fork of a run that is not the head.
    Fork,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    /// Go on with the head, or give its result.
    Continue,
    New,
    /// Go on from the head's journal.
    Fork,
    Refuse(Why),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Why {
    UnderWay,
    OpenCall,
    HalfDone,
}

pub fn decide(head: Option<Head>, ask: Ask) -> Start {
    use Stage::{Blocked, Cancelled, Done, Failed, Ready, Running, Undelivered, Waiting};
    let Some(Head { stage, has_open_call, is_half_done }) = head else { return Start::New };
    match (ask, stage) {
        (_, Running) => Start::Refuse(Why::UnderWay),
        (Ask::Command { has_id: true, consent: Consent::None, .. }, Undelivered | Done) => Start::Continue,
        (Ask::Command { means_head: true, .. }, Ready | Waiting | Blocked | Undelivered) => Start::Continue,
        _ if has_open_call => Start::Refuse(Why::OpenCall),
        (Ask::Command { consent: Consent::Reuse, .. }, _) => Start::Fork,
        (Ask::Command { consent: Consent::None, .. }, _) if is_half_done => Start::Refuse(Why::HalfDone),
        (Ask::Command { .. }, _) => Start::New,
        (Ask::TickByHand(_), Ready) => Start::Continue,
        (_, Ready | Waiting) => Start::Refuse(Why::UnderWay),
        // To cancel a run is how a person lets its schedule start over.
        (_, Cancelled | Undelivered | Done) => Start::New,
        _ if !is_half_done => Start::New,
        (Ask::TickByHand(_), Blocked) => Start::Continue,
        (Ask::Tick(OnFailure::Continue) | Ask::TickByHand(OnFailure::Continue), Failed) => Start::Fork,
        (Ask::Tick(OnFailure::Restart) | Ask::TickByHand(OnFailure::Restart), Failed) => Start::New,
        (Ask::Tick(_) | Ask::Fork, _) => Start::Refuse(Why::HalfDone),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn command(consent: Consent, has_id: bool, means_head: bool) -> Ask {
        Ask::Command { consent, has_id, means_head }
    }

    const ASKS: [Ask; 9] = [
        command(Consent::None, false, true),
        command(Consent::None, true, true),
        command(Consent::None, false, false),
        command(Consent::Reuse, false, false),
        command(Consent::Repeat, false, false),
        Ask::Tick(OnFailure::Continue),
        Ask::Tick(OnFailure::Restart),
        Ask::TickByHand(OnFailure::Continue),
        Ask::Fork,
    ];

    fn row(head: Option<Head>) -> String {
        let word = |ask| match decide(head, ask) {
            Start::Continue => "go ",
            Start::New => "new",
            Start::Fork => "frk",
            Start::Refuse(Why::UnderWay) => "-- ",
            Start::Refuse(Why::OpenCall) => "?  ",
            Start::Refuse(Why::HalfDone) => "!  ",
        };
        ASKS.map(word).join(" ").trim_end().to_owned()
    }

    #[test]
    fn what_each_ask_does_to_each_head() {
        // The same command, with an id, edited, with --reuse, with --fresh; a tick, with restart, by hand; a fork.
        let table = [
            (Stage::Running, true, "--  --  --  --  --  --  --  --  --"),
            (Stage::Ready, false, "go  go  new frk new --  --  go  --"),
            (Stage::Ready, true, "go  go  !   frk new --  --  go  --"),
            (Stage::Waiting, true, "go  go  !   frk new --  --  --  --"),
            (Stage::Blocked, false, "go  go  new frk new new new new new"),
            (Stage::Blocked, true, "go  go  !   frk new !   !   go  !"),
            (Stage::Failed, false, "new new new frk new new new new new"),
            (Stage::Failed, true, "!   !   !   frk new frk new frk !"),
            (Stage::Cancelled, true, "!   !   !   frk new new new new new"),
            (Stage::Undelivered, true, "go  go  !   frk new new new new new"),
            (Stage::Done, false, "new go  new frk new new new new new"),
        ];
        for (stage, is_half_done, expected) in table {
            assert_eq!(row(Some(Head { stage, has_open_call: false, is_half_done })), expected, "{stage:?}");
        }
        assert_eq!(row(None), ["new"; 9].join(" "));
    }

    #[test]
    fn no_run_is_made_beside_an_open_call() {
        let with_open_call = |stage| row(Some(Head { stage, has_open_call: true, is_half_done: true }));
        assert_eq!(with_open_call(Stage::Blocked), "go  go  ?   ?   ?   ?   ?   ?   ?");
        assert_eq!(with_open_call(Stage::Cancelled), ["?"; 9].join("   "));
    }
}
