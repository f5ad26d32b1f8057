//! Going on with a run.

use crate::domain::{
    RunRemedy,
    remedy::{CallAddress, FailedCalls, Shape},
    text::shell_word,
};

pub fn words(remedy: &RunRemedy, keeps_record: bool) -> String {
    let safe = super::reassurance(keeps_record);
    match remedy {
        RunRemedy::RunAgain => format!("{safe}Run the same command to continue."),
        RunRemedy::RaiseLimit(flag) if !keeps_record => format!("A temporary run keeps nothing. Run it again with {flag}."),
        RunRemedy::RaiseLimit(flag) => format!("{safe}Run the same command with {flag} to continue."),
        RunRemedy::Grant(grant) => format!("{safe}Run the same command with {} to continue.", grant.flag()),
        RunRemedy::RaiseCeiling => "Leave it to another worker, or start this one with a higher --ceiling.".into(),
        RunRemedy::EncodeSecretOutside => "Make the encoded text the secret, or have a command encode it, and then run it with --reuse.".into(),
        RunRemedy::RestoreCredential => "Go on where the run began. Or give it the same input again, or let it log in again: \
            add --replay-safe 'POST HOST/PATH', with its login's address."
            .into(),
        RunRemedy::AwaitChildren(order) => format!("A worker does them, or else `sq run` while it waits. See how far they are: sq work tree {order}"),
        RunRemedy::SeeLog(order) => format!("See what it printed: sq work logs {order}"),
        RunRemedy::RaiseBudget(order, cap) => format!("Raise the budget to continue: sq work resume {order} --max-{cap} VALUE"),
        RunRemedy::LiftSpendCaps(order) => format!("No cap can hold over unknown spend. To go on without: sq work resume {order} --no-spend-caps"),
        RunRemedy::AcceptDrift(order) => format!(
            "Undo the change, or accept it: sq work resume {order} --accept-drift --reason 'why it is safe'\n\
             Then run the same command again, or leave it to a worker."
        ),
        RunRemedy::ReadAnew(order) => format!("If you accept, the program keeps what it has already read. To read that anew, and repeat no effect: sq work fork {order}"),
        RunRemedy::RunAnewOrFork(order) => format!("Nothing was sent. A new run starts from the new value. A fork may keep the old one; see what it would send: sq work fork {order} --dry-run"),
        RunRemedy::CancelForNewValue(order) => format!("Or give it up, so that the next run starts from the new value: sq work cancel {order}"),
        RunRemedy::GiveUpForNewValue(order) => format!("Nothing was sent. Give it up, so that the next run starts from the new value: sq work cancel {order}"),
        RunRemedy::RunSchedule(name) => format!("Nothing was sent. A new run starts from the new value: sq schedule run {}", shell_word(name)),
        RunRemedy::WatchNothing => "A program that expects its files to change, such as a poller, wants --drift none.".into(),
        RunRemedy::UndoOrFork(order) => format!("Undo the change, or go on in a fork, which repeats no effect: sq work fork {order} --code FILE"),
        RunRemedy::OrFork { order, file } => format!("Or go on in a fork, which repeats no effect: sq work fork {order} --code {}", shell_word(file)),
        RunRemedy::Fork(order) => format!("Go on in a fork, which repeats no effect: sq work fork {order} --code FILE"),
        RunRemedy::FinishBeforeFork(order) => format!("Let it finish: sq work run {order}\nOnce it has, fork that order: sq work fork {order}"),
        RunRemedy::CreateAnew => "It cannot go on. Make a new order, and say in its goal what has been done already.".into(),
        RunRemedy::RestorePolicy => format!("{safe}Restore the policy or hook that allowed it, then run the same command."),
        RunRemedy::ReadTranscript(file) => format!("Read the transcript: sq session show {}", shell_word(file)),
        RunRemedy::Reconcile { address, needs_workspace, has_transcript, shape } => reconcile(address, *needs_workspace, *has_transcript, *shape),
        RunRemedy::Resume(order) => format!("Run the same command again, or: sq work resume {order}"),
        RunRemedy::AllowOrDeny(address) => format!(
            "Answer with one of these, then run the same command again, or leave it to a worker:\n  \
             sq work allow {call}\n  \
             sq work deny {call} --reason 'why not'",
            call = signed(address)
        ),
        RunRemedy::SendSignal(order, name) => format!("Send it: sq work signal {order} {} --data null", shell_word(name)),
        RunRemedy::ChangePolicy => "The call will not be repeated. Change the policy or hook, then run the same command.".into(),
        RunRemedy::FixProgram => "Fix the program, then run it again. `sq check FILE` finds many mistakes before anything runs.".into(),
        RunRemedy::RetryFailed(calls) => retry_failed(calls, keeps_record),
        RunRemedy::WaitForSleep => "Run the same command after that, or leave it to: sq work worker".into(),
        RunRemedy::LiftSpendCapsForMcp => "Nothing was sent. Go on with `sq work resume ORDER --no-spend-caps`; --max-tool-calls can bound it instead.".into(),
        RunRemedy::RestoreRecoverySetting => "Change it back, then run the same command.".into(),
        RunRemedy::SetPrices => "That request was not sent. Set input_price and output_price in sq.ask, or under model_policy.config in the harness, the evaluation's file or its `judge`. Then run the same command, or resume the order.".into(),
        RunRemedy::ChooseAnotherId => "Choose another --id, or start over under this one with --fresh.".into(),
        RunRemedy::ReuseOrFresh => "Add --reuse to go on without repeating them, or --fresh to start over and repeat them.".into(),
        RunRemedy::TellJobsApart => "If that run is another job, --fresh is right. Next time, give both jobs an --id.".into(),
        RunRemedy::EnableRecovery => "The conversation will start over. With runtime.config.recovery.enabled, it would go on from here.".into(),
    }
}

fn retry_failed(
    FailedCalls { order, count, latest, has_cleaned_up, are_children }: &FailedCalls,
    keeps_record: bool,
) -> String {
    let mut lines = vec![if *count == 1 { "This call failed:".into() } else { format!("{count} calls failed:") }];
    lines.extend(latest.iter().map(|call| format!("  {call}")));
    if !keeps_record {
        lines.push("Once the cause has passed, run the same command again.".into());
        return lines.join("\n");
    }
    if *count > latest.len() {
        lines.push(format!("Those are the last. See them all: sq work invocations {order} --failed"));
    }
    if *are_children && !*has_cleaned_up {
        lines.push(format!("Each child has its own status and logs. See which failed: sq work tree {order}"));
        lines.push(format!("If a child's file is at fault, fix it, and then: sq work retry {order}"));
        lines.push(format!(
            "If a call of a child failed, and the cause has passed: sq work retry {order} --retry-failed"
        ));
        return lines.join("\n");
    }
    let retry = format!("repeat only what failed: sq work retry {order} --retry-failed");
    if *has_cleaned_up {
        lines.push(
            "It then had another effect. If that undid its work, start over: run the same command with --fresh.".into(),
        );
        lines.push(format!("If its work still stands, {retry}"));
    } else {
        lines.push(format!("Once the cause has passed, {retry}"));
    }
    lines.push(format!("If the program is at fault, fix it: sq work fork {order} --code FILE"));
    lines.join("\n")
}

/// The arguments that name a call, and whoever answers for it.
fn signed(CallAddress { order, task, call }: &CallAddress) -> String {
    format!("{order} {task} {} --actor \"$(whoami)\"", shell_word(call))
}

fn reconcile(address: &CallAddress, needs_workspace: bool, has_transcript: bool, shape: Shape) -> String {
    let output = shape.example();
    let order = &address.order;
    let command = format!("sq work reconcile {}", signed(address));
    let workspace =
        if needs_workspace { format!(" --workspace \"$(sq work fingerprint {order})\"") } else { String::new() };
    let [question, happened, did_not] = match has_transcript {
        true => ["Read its transcript in .superqode/sessions", "its work is done", "run it again, effects included"],
        false => ["Find out whether it happened", "it happened", "it did not happen"],
    };
    let caution = match shape {
        Shape::Text => "",
        _ => "The program takes --output for the real result, so replace the example.\n",
    };
    format!(
        "{question}, then record one of these:\n  \
         {command} --reason '{happened}' --output '{output}'{workspace}\n  \
         {command} --reason '{did_not}' --allow-retry\n\
         {caution}Then run the same command again. For a worker, first: sq work resume {order}"
    )
}
