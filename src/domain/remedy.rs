//! What a person can do about an error. The command line turns each into words and commands.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CallId, OrderId, TaskId, grant::Grant, limit::HigherLimit};
use crate::domain::named_enum;

named_enum! {
    Cap { Risk = "risk", Seconds = "seconds", Tokens = "tokens", Cost = "cost", ToolCalls = "tool-calls" }
}

/// What a call returns, as a person who reconciles it has to write it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    #[default]
    Text,
    /// An MCP tool's structured content.
    Json,
    Stdout,
    Body,
}

/// One call, named in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallAddress {
    pub order: OrderId,
    pub task: TaskId,
    pub call: CallId,
}

/// The calls of a run that ended in an error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCalls {
    pub order: OrderId,
    pub count: usize,
    /// A line for each of the last few, redacted.
    pub latest: Vec<String>,
    /// The run ended with an effect in `except` or `finally`.
    pub has_cleaned_up: bool,
    #[serde(default)]
    pub are_children: bool,
}

/// Which server to log in to, and how.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoginTarget {
    pub server: String,
    pub scope: Option<String>,
    pub harness: Option<String>,
}

/// A stopped task's remedies are stored with it, so a variant is part of the store's format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Words that the command line chose itself, or that format 1 stored.
    Worded(String),

    // Going on with a run.
    RunAgain,
    RaiseLimit(HigherLimit),
    Grant(Grant),
    RaiseCeiling,
    LengthenSecret,
    EncodeSecretOutside,
    RestoreCredential,
    SeeLog(OrderId),
    AwaitChildren(OrderId),
    RaiseBudget(OrderId, Cap),
    LiftSpendCaps(OrderId),
    LiftSpendCapsForMcp,
    SetPrices,
    AcceptDrift(OrderId),
    ReadAnew(OrderId),
    RunAnewOrFork(OrderId),
    CancelForNewValue(OrderId),
    WatchNothing,
    UndoOrFork(OrderId),
    OrFork {
        order: OrderId,
        file: String,
    },
    Fork(OrderId),
    ReuseOrFresh,
    TellJobsApart,
    FinishBeforeFork(OrderId),
    CreateAnew,
    ChooseAnotherId,
    RestorePolicy,
    ChangePolicy,
    RestoreRecoverySetting,
    EnableRecovery,
    FixProgram,
    RetryFailed(FailedCalls),
    ReadTranscript(String),
    Reconcile {
        address: CallAddress,
        needs_workspace: bool,
        has_transcript: bool,
        shape: Shape,
    },
    Resume(OrderId),
    AllowOrDeny(CallAddress),
    SendSignal(OrderId, String),
    WaitForSleep,

    // Engines.
    UseStep,
    NamePython,
    InstallPackage(String),
    UseCpython,
    UseMonty,
    SeeWaysOn,
    LoadAnewOrOverwrite(OrderId),
    AllowAllOrCpython,
    SameOrNewCall(OrderId),
    FindMissingCall(OrderId),
    KeepEdit(OrderId),
    StartOver,
    WrapInPython(String),

    // Orders and workers.
    ListOrders,
    TypeMoreOfId,
    SeeStatus(OrderId),
    SeeTasks(OrderId),
    SeeOpenCalls(OrderId),
    Waive(OrderId),
    SendNewEffects(OrderId),
    #[serde(alias = "start_over_after_clean_up")]
    StartOverOrGoOn(OrderId),
    UseStore(String),
    StoreWentAway,
    ReconcileAll(OrderId),
    SeePending,
    Unpause(OrderId),
    AllowOrSignal(OrderId),
    ListSchedules,
    RunSchedule(String),
    Queue(OrderId),
    CreateAsDraft,
    RunChecks(OrderId),
    FixAndRunChecks(OrderId),
    ForkAfterLostWorker(OrderId),
    WatchOrCancel(OrderId),
    AwaitOrCancel(OrderId),
    StopWorker(OrderId),
    GiveProgram(OrderId),
    NameCheckout,
    WaiveIsolation,
    CheckBinary,

    // Worktrees.
    FixGit,
    FetchBase,
    IgnoreLargeFiles,
    LeaveRepositoriesOut(OrderId),
    NeedSandbox,
    ResolveConflict {
        order: OrderId,
        worktree: PathBuf,
    },
    DiscardChanges(OrderId),
    ReviewAgain(OrderId),
    ClearCheckout(OrderId),
    UseBranch(OrderId),
    Approve(OrderId),
    FinishMerge(OrderId),
    SendBack(OrderId),
    FixSetup(OrderId),
    ResumeWithLimit(OrderId, HigherLimit),
    CopyUntracked(OrderId),
    NameAnotherBranch,
    DeleteBranch(String),
    MergeIntoCheckout(OrderId),
    FixAgent(OrderId),
    ShortenPrompt,

    // Stores.
    NameStore,
    NameAnotherStore,
    NameEmptyStore,
    RestoreStore,
    VerifyStore,
    Upgrade,
    StopOlderWorkers,
    FreeStore,
    CheckDisk,
    CheckDatabaseServer,
    CheckStoreReachable,
    CorrectDatabaseUrl,
    NameAuthority,
    CreateUtf8Database,

    // Files and settings.
    CheckPath,
    SaveAsUtf8,
    UseSmallerFile,
    ConvertImage,
    CorrectFile,
    CorrectSessionFile,
    NameHarness,
    SetVariable(String),

    // MCP servers.
    FixServer,
    FixReplaySafeServer,
    LogIn(LoginTarget),
    CheckOauthSettings(LoginTarget),
    CorrectAuthorizationHeader,
    ListLogins,
    LogOutFirst(String),
    LogInInstead(String),
    LogOutAndIn,
    InspectLeftover(PathBuf),
    StartFromClient,
    CorrectToolArguments,
    CallAgainWithReuse,

    // Models and evaluations.
    CheckModel,
    NameModel,
    AskAgain,
    UseCompatibleProvider,
    SetProviderVariable,
    LeaveImagesOut,
    RunEvaluation,
    RetryErrors,
    AcceptEvaluationDrift,
    KeepEvaluation,
    FixCheck,
    RaiseEvaluationCap,
    ListEvaluations,
}

impl Remedy {
    /// Whether it tells a worker's operator how to requeue the task.
    pub fn includes_resume(&self) -> bool {
        matches!(
            self,
            Self::RaiseBudget(..)
                | Self::LiftSpendCaps(_)
                | Self::LiftSpendCapsForMcp
                | Self::AcceptDrift(_)
                | Self::SameOrNewCall(_)
                | Self::FindMissingCall(_)
                | Self::KeepEdit(_)
                | Self::SendNewEffects(_)
                | Self::StartOverOrGoOn(_)
                | Self::LoadAnewOrOverwrite(_)
                | Self::Reconcile { .. }
                | Self::Resume(_)
                | Self::ResolveConflict { .. }
                | Self::DiscardChanges(_)
                | Self::LeaveRepositoriesOut(_)
                | Self::ReviewAgain(_)
                | Self::FixSetup(_)
                | Self::ResumeWithLimit(..)
                | Self::FixAgent(_)
                | Self::CopyUntracked(_)
                | Self::ClearCheckout(_)
        )
    }

    /// Whether the way on is a command for the order, and not just the same command again.
    pub fn acts_on_the_order(&self) -> bool {
        self.includes_resume() || matches!(self, Self::UndoOrFork(_) | Self::FixAndRunChecks(_) | Self::VerifyStore)
    }
}

impl Shape {
    pub const ALL: [Self; 4] = [Self::Text, Self::Json, Self::Stdout, Self::Body];

    /// What stands for the real output in a hint.
    pub fn example(self) -> &'static str {
        match self {
            Self::Text => "what it returned",
            Self::Json => r#"{"its structured content": "as JSON"}"#,
            Self::Stdout => "what it printed",
            Self::Body => "the body of its reply",
        }
    }
}
