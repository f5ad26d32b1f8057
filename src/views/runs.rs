//! A run's result and a failure.

use serde::Serialize;

use crate::{
    domain::{
        CallId, Cause, Code, Error, OrderId, TaskId, Time,
        error::{CallOutline, WaitKind},
        limit::Limit,
    },
    os::secrets,
    program::{Product, RunReport},
    worker::standalone::ProgramRun,
};

#[derive(Serialize, schemars::JsonSchema)]
pub struct FailureView<'a> {
    status: &'static str,
    error: String,
    error_code: Code,
    hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    work_order_id: Option<&'a OrderId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    effect_withheld: bool,
    #[serde(flatten)]
    cause: Option<CauseView<'a>>,
}

#[derive(Serialize, schemars::JsonSchema)]
#[serde(untagged)]
enum CauseView<'a> {
    Approval {
        waiting_for: WaitKind,
        invocation_id: &'a Option<CallId>,
    },
    Wait {
        waiting_for: WaitKind,
        invocation_id: &'a Option<CallId>,
        wake_at: Option<Time>,
    },
    Limit {
        limit: Limit,
        flag: String,
    },
    Grant {
        flag: String,
    },
    Exit {
        exit_status: u8,
    },
    Budget {
        violation: &'a str,
    },
    Drift {
        fingerprint: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        changed_paths: &'a [String],
    },
    Repeats {
        earlier_run: &'a OrderId,
        effects: [&'a CallOutline; 1],
    },
    Conflict {
        conflicts: &'a [String],
    },
    OpenCall {
        invocation_id: &'a CallId,
    },
    Exception {
        traceback: &'a str,
    },
    Effects {
        effects: &'a [CallOutline],
    },
    Cancellation {
        cause: &'static str,
    },
    Login {
        scope: Option<&'a str>,
    },
    ModelRefusal {
        transient: bool,
    },
}

impl<'a> FailureView<'a> {
    /// `hint` is the error's remedies, in the words of whoever shows it.
    pub fn new(error: &'a Error, hint: Option<String>) -> Self {
        Self {
            status: error.standing().name(),
            error: secrets::redact_known(&error.message),
            error_code: error.code,
            hint,
            work_order_id: error.order_id.as_ref(),
            effect_withheld: error.withholds_effect,
            cause: error.cause().and_then(CauseView::of),
        }
    }
}

impl<'a> CauseView<'a> {
    fn of(cause: &'a Cause) -> Option<Self> {
        Some(match cause {
            Cause::Wait { kind: WaitKind::Approval, call, .. } => {
                Self::Approval { waiting_for: WaitKind::Approval, invocation_id: call }
            }
            Cause::Wait { kind, call, wake_at } => {
                Self::Wait { waiting_for: *kind, invocation_id: call, wake_at: *wake_at }
            }
            Cause::Limit { higher, .. } => Self::Limit { limit: higher.limit, flag: higher.to_string() },
            Cause::Grant(grant) => Self::Grant { flag: grant.flag() },
            Cause::Exit(status) => Self::Exit { exit_status: *status },
            Cause::Budget { violation } => Self::Budget { violation },
            Cause::Drift { fingerprint, changed_paths } => Self::Drift { fingerprint, changed_paths },
            Cause::Conflict(conflicts) => Self::Conflict { conflicts },
            Cause::OpenCall(invocation_id) => Self::OpenCall { invocation_id },
            Cause::Exception { traceback } => Self::Exception { traceback },
            Cause::Effects(effects) => Self::Effects { effects },
            Cause::OrderFailed => Self::Cancellation { cause: "order_failed" },
            Cause::Login { scope } => Self::Login { scope: scope.as_deref() },
            Cause::ModelRefusal { may_pass } => Self::ModelRefusal { transient: *may_pass },
            Cause::Repeats { run, call } => Self::Repeats { earlier_run: run, effects: [call] },
            Cause::WouldRun(_) | Cause::ClosedPipe | Cause::SickWorker | Cause::Cleanup | Cause::ContextOverflow => {
                return None;
            }
        })
    }
}

/// A status of our own, or a failure with the status that it gives.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Summary<'a> {
    Status { status: &'static str },
    Failure(FailureView<'a>),
}

/// One run of a program, to its end or not.
#[derive(Serialize)]
pub struct RunView<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    /// A failure names its own order.
    #[serde(skip_serializing_if = "Option::is_none")]
    work_order_id: Option<&'a OrderId>,
    task_id: &'a TaskId,
    #[serde(flatten)]
    product: Option<&'a Product>,
    #[serde(flatten)]
    report: Option<&'a RunReport>,
}

impl<'a> RunView<'a> {
    pub fn of(run: &'a ProgramRun, hint: impl FnOnce(&Error) -> Option<String>) -> Self {
        Self {
            summary: match &run.ending {
                Ok(_) => Summary::Status { status: "succeeded" },
                Err(error) => Summary::Failure(FailureView::new(error, hint(error))),
            },
            work_order_id: run.ending.is_ok().then_some(&run.order_id),
            task_id: &run.task_id,
            product: run.ending.as_ref().ok(),
            report: run.report.as_ref(),
        }
    }
}
