//! Worktrees.

use crate::domain::{WorktreeRemedy, text::shell_word};

pub fn words(remedy: &WorktreeRemedy) -> String {
    match remedy {
        WorktreeRemedy::FixGit => "Do as git says, then run the same command. Worktrees need git 2.38 or newer.".into(),
        WorktreeRemedy::IgnoreLargeFiles => "Commit them or list them in .gitignore, then make a new order.".into(),
        WorktreeRemedy::LeaveRepositoriesOut(order) => format!("To go on without what is in them: sq work resume {order} --accept-drift --reason 'why'"),
        WorktreeRemedy::FetchBase => "Fetch that commit into this checkout, then run the same command.".into(),
        WorktreeRemedy::NeedSandbox => "Nothing ran. Use Linux with user namespaces. Or give the model all your rights, with `execution_policy: {sandbox: none}` in the harness.".into(),
        WorktreeRemedy::SendBack(order) => format!("Or give the implementer another round: sq work send-back {order} --comment 'what to change'"),
        WorktreeRemedy::FixSetup(order) => format!("It runs in the sandbox, where the harness's allow_paths and allow_env give it more. Fix the cause, then: sq work resume {order}\nTo change the command, add --setup COMMAND."),
        WorktreeRemedy::ResumeWithLimit(order, flag) => format!("Nothing is lost. To go on: sq work resume {order} {flag}"),
        WorktreeRemedy::FixAgent(order) => format!("See all that it printed: sq work logs {order}\nFix the cause, then: sq work resume {order}"),
        WorktreeRemedy::CopyUntracked(order) => format!("The store does not hold them. Copy them here as they were, then: sq work resume {order}\nOr go on without them: sq work resume {order} --accept-drift --reason 'why'"),
        WorktreeRemedy::NameAnotherBranch => "Nothing was changed. Give --branch another name.".into(),
        WorktreeRemedy::DeleteBranch(branch) => format!("To take it back: git branch -D {}", shell_word(branch)),
        WorktreeRemedy::MergeIntoCheckout(order) => format!("Nothing was changed. Merge it into your files, and commit it from there: sq work merge {order}"),
        WorktreeRemedy::ShortenPrompt => "Shorten the prompt, or choose a model with a larger context.".into(),
        WorktreeRemedy::ResolveConflict { order, worktree } => format!(
            "Both patches are kept; `sq work artifacts {order} --json` has them. Resolve the marked files in {}\n\
             Then: sq work resume {order} --accept-drift --reason 'resolved'",
            worktree.display()
        ),
        WorktreeRemedy::DiscardChanges(order) => format!("Its patch is kept as an artifact. To go on without it: sq work resume {order} --accept-drift --reason 'why'"),
        WorktreeRemedy::ReviewAgain(order) => format!("Mend the files, in the worktree that `sq work status {order}` names if it has one.\nThen have it reviewed again: sq work resume {order}"),
        WorktreeRemedy::ClearCheckout(order) => format!("Nothing was changed. Undo your own change to them, or move them away, then run the same command.\nIf the order is blocked, first: sq work resume {order}"),
        WorktreeRemedy::UseBranch(order) => format!("Or leave the checkout alone, and commit the approved patch to a branch: sq work merge {order} --branch NAME"),
        WorktreeRemedy::Approve(order) => format!("Read it: sq work diff {order}\nThen: sq work approve {order}"),
        WorktreeRemedy::FinishMerge(order) => format!("Finish it: sq work merge {order}\nOr take it back: sq work rollback {order}"),
    }
}
