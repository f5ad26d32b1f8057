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

/// Declares `Remedy` with a variant for each topic. In the store a topic leaves no trace.
macro_rules! remedy_of {
    ($($topic:ident($kind:ident)),+) => {
        /// A stopped task's remedies are stored with it, so the name of each is part of the store's format.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Remedy {
            /// Words that the command line chose itself, or that format 1 stored.
            Worded(String),
            $(#[serde(untagged)] $topic($kind)),+
        }

        $(impl From<$kind> for Remedy {
            fn from(remedy: $kind) -> Self {
                Self::$topic(remedy)
            }
        })+
    };
}

remedy_of! {
    Run(RunRemedy), Engine(EngineRemedy), Order(OrderRemedy), Worktree(WorktreeRemedy),
    Store(StoreRemedy), File(FileRemedy), Mcp(McpRemedy), Model(ModelRemedy)
}

/// Going on with a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunRemedy {
    RunAgain,
    RaiseLimit(HigherLimit),
    Grant(Grant),
    RaiseCeiling,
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
    GiveUpForNewValue(OrderId),
    RunSchedule(String),
    WatchNothing,
    UndoOrFork(OrderId),
    OrFork { order: OrderId, file: String },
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
    Reconcile { address: CallAddress, needs_workspace: bool, has_transcript: bool, shape: Shape },
    Resume(OrderId),
    AllowOrDeny(CallAddress),
    SendSignal(OrderId, String),
    WaitForSleep,
}

/// Engines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EngineRemedy {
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
}

/// Orders and workers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderRemedy {
    ListOrders,
    TypeMoreOfId,
    SeeStatus(OrderId),
    SeeTasks(OrderId),
    SeeOpenCalls(OrderId),
    Waive(OrderId),
    SendNewEffects(OrderId),
    #[serde(alias = "start_over_after_clean_up")]
    StartOverOrGoOn(OrderId),
    ReconcileAll(OrderId),
    SeePending,
    Unpause(OrderId),
    AllowOrSignal(OrderId),
    ListSchedules,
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
}

/// Worktrees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeRemedy {
    FixGit,
    FetchBase,
    IgnoreLargeFiles,
    LeaveRepositoriesOut(OrderId),
    NeedSandbox,
    ResolveConflict { order: OrderId, worktree: PathBuf },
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
}

/// Stores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreRemedy {
    UseStore(String),
    StoreWentAway,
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
}

/// Files and settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileRemedy {
    CheckPath,
    SaveAsUtf8,
    UseSmallerFile,
    ConvertImage,
    CorrectFile,
    CorrectSessionFile,
    NameHarness,
    SetVariable(String),
    LengthenSecret,
}

/// MCP servers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpRemedy {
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
}

/// Models and evaluations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelRemedy {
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
            Self::Run(RunRemedy::RaiseBudget(..))
                | Self::Run(RunRemedy::LiftSpendCaps(_))
                | Self::Run(RunRemedy::LiftSpendCapsForMcp)
                | Self::Run(RunRemedy::AcceptDrift(_))
                | Self::Engine(EngineRemedy::SameOrNewCall(_))
                | Self::Engine(EngineRemedy::FindMissingCall(_))
                | Self::Engine(EngineRemedy::KeepEdit(_))
                | Self::Order(OrderRemedy::SendNewEffects(_))
                | Self::Order(OrderRemedy::StartOverOrGoOn(_))
                | Self::Engine(EngineRemedy::LoadAnewOrOverwrite(_))
                | Self::Run(RunRemedy::Reconcile { .. })
                | Self::Run(RunRemedy::Resume(_))
                | Self::Worktree(WorktreeRemedy::ResolveConflict { .. })
                | Self::Worktree(WorktreeRemedy::DiscardChanges(_))
                | Self::Worktree(WorktreeRemedy::LeaveRepositoriesOut(_))
                | Self::Worktree(WorktreeRemedy::ReviewAgain(_))
                | Self::Worktree(WorktreeRemedy::FixSetup(_))
                | Self::Worktree(WorktreeRemedy::ResumeWithLimit(..))
                | Self::Worktree(WorktreeRemedy::FixAgent(_))
                | Self::Worktree(WorktreeRemedy::CopyUntracked(_))
                | Self::Worktree(WorktreeRemedy::ClearCheckout(_))
        )
    }

    /// Whether the way on is a command for the order, and not just the same command again.
    pub fn acts_on_the_order(&self) -> bool {
        self.includes_resume()
            || matches!(
                self,
                Self::Run(RunRemedy::UndoOrFork(_))
                    | Self::Order(OrderRemedy::FixAndRunChecks(_))
                    | Self::Store(StoreRemedy::VerifyStore)
            )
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::limit::Limit;

    #[test]
    fn a_remedy_is_stored_under_its_own_name_and_not_its_topic() {
        let stored: [(Remedy, _); 5] = [
            (Remedy::Worded("Try again.".into()), json!({ "worded": "Try again." })),
            (RunRemedy::RunAgain.into(), json!("run_again")),
            (OrderRemedy::SeeStatus("o".into()).into(), json!({ "see_status": "o" })),
            (RunRemedy::RaiseBudget("o".into(), Cap::Cost).into(), json!({ "raise_budget": ["o", "cost"] })),
            (
                RunRemedy::RaiseLimit(HigherLimit { limit: Limit::Memory, value: 7 }).into(),
                json!({ "raise_limit": { "limit": "memory", "value": 7 } }),
            ),
        ];
        for (remedy, json) in stored {
            assert_eq!(serde_json::to_value(&remedy).unwrap(), json);
            assert_eq!(serde_json::from_value::<Remedy>(json).unwrap(), remedy);
        }
    }
}
