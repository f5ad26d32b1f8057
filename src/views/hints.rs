//! Remedies as words, and as commands that work when they are pasted.

use super::FailureView;
use crate::{
    domain::{
        Error, OrderId, Remedy,
        remedy::{CallAddress, FailedCalls, LoginTarget, Shape},
        text::shell_word,
    },
    store::Location,
};

#[derive(Clone)]
pub struct Hints {
    /// As the commands in a hint must name it, if they must.
    store: Option<String>,
    /// False in a temporary run, of which a hint must not say that nothing is lost.
    pub keeps_record: bool,
}

impl Hints {
    /// `store` is as it was given with `--store`.
    pub fn new(store: Option<&str>) -> Self {
        let shown = |typed: &str| match Location::resolve(Some(typed)) {
            Ok(server @ Location::Postgres(_)) => server.to_string(),
            _ => typed.to_owned(),
        };
        Self { store: store.map(shown), keeps_record: true }
    }

    pub fn hint(&self, error: &Error) -> Option<String> {
        let lines: Vec<_> = error.remedies.iter().map(|remedy| words(remedy, self.keeps_record)).collect();
        (!lines.is_empty()).then(|| self.pasteable(&lines.join("\n")))
    }

    pub fn failure<'a>(&self, error: &'a Error) -> FailureView<'a> {
        FailureView::new(error, self.hint(error))
    }

    /// Makes the commands in a hint use the store that this command used.
    pub fn pasteable(&self, hint: &str) -> String {
        let Some(store) = &self.store else { return hint.to_owned() };
        let with_store =
            |hint: String, command: &str| hint.replace(command, &format!("{command}--store {} ", shell_word(store)));
        let commands = ["sq work ", "sq eval ", "sq schedule ", "sq token ", "sq webhook ", "sq rate "];
        commands.into_iter().fold(hint.to_owned(), with_store)
    }
}

pub fn fix_and_fork(order_id: &OrderId) -> String {
    format!("Fix the program, then go on without repeating its effects: sq work fork {order_id} --code FILE")
}

fn words(remedy: &Remedy, keeps_record: bool) -> String {
    let safe = if keeps_record { "Nothing is lost. " } else { "" };
    match remedy {
        Remedy::Worded(words) => words.clone(),
        Remedy::RunAgain => format!("{safe}Run the same command to continue."),
        Remedy::RaiseLimit(flag) if !keeps_record => format!("A temporary run keeps nothing. Run it again with {flag}."),
        Remedy::RaiseLimit(flag) => format!("{safe}Run the same command with {flag} to continue."),
        Remedy::Grant(grant) => format!("{safe}Run the same command with {} to continue.", grant.flag()),
        Remedy::UseStep => "It did not happen. Put that work in a function marked `@sq.step`, after `import sq`, and run it again; with --reuse if it has had effects.".into(),
        Remedy::NamePython => "Install Python 3.10 or newer, or name one with --python PATH.".into(),
        Remedy::InstallPackage(python) => format!("Install the package that has it, with `{} -m pip install`, or name another Python with --python PATH. Then run it again.", shell_word(python)),
        Remedy::UseCpython => "Nothing ran. Change those lines, or use your own Python with --engine cpython.".into(),
        Remedy::LoadAnewOrOverwrite(order) => format!("Its other work is done and kept. To work the value out anew, and repeat no effect: sq work fork {order}\nTo overwrite it: sq work resume {order} --accept-drift --reason 'why'"),
        Remedy::SeeWaysOn => "It was left untouched. Run the same command, which says how to go on with the old content or the new.".into(),
        Remedy::UseMonty => "Nothing ran. Leave out --engine cpython.".into(),
        Remedy::AllowAllOrCpython => "Nothing ran. To run it with all your rights, add -A or --engine cpython.".into(),
        Remedy::SameOrNewCall(order) => format!(
            "Nothing was sent. Say which it is, then run the same command again:\n  \
             sq work resume {order} --accept-drift --reason 'the same call'   # the calls of that line get their recorded outcomes\n  \
             sq work resume {order} --send-new-effects   # it is another call, and is sent"
        ),
        Remedy::FindMissingCall(order) => format!("Something that `sq` does not record has changed its course. Undo that, or let the run end so: sq work resume {order} --send-new-effects\nThen run the same command again."),
        Remedy::KeepEdit(order) => format!("It was left untouched. To have the run write it regardless, and keep a copy of it as it is: sq work resume {order} --accept-drift --reason 'why'\nThen run the same command again."),
        Remedy::WrapInPython(file) => format!("Run it from a Python file, where it is one call: import subprocess; subprocess.run([{}], check=True)", crate::domain::text::to_json(&std::path::Path::new(".").join(file))),
        Remedy::StartOver => "Go on where it began. Or start over with --fresh, which repeats its effects.".into(),
        Remedy::RaiseCeiling => "Leave it to another worker, or start this one with a higher --ceiling.".into(),
        Remedy::LengthenSecret => "If it is no secret, grant it with --allow-env and read it from os.environ.".into(),
        Remedy::EncodeSecretOutside => "Make the encoded text the secret, or have a command encode it, and then run it with --reuse.".into(),
        Remedy::RestoreCredential => "Go on where the run began. Or give it the same input again, or let it log in again: \
            add --replay-safe 'POST HOST/PATH', with its login's address."
            .into(),
        Remedy::AwaitChildren(order) => format!("A worker does them, or else `sq run` while it waits. See how far they are: sq work tree {order}"),
        Remedy::SeeLog(order) => format!("See what it printed: sq work logs {order}"),
        Remedy::RaiseBudget(order, cap) => format!("Raise the budget to continue: sq work resume {order} --max-{cap} VALUE"),
        Remedy::LiftSpendCaps(order) => format!("No cap can hold over unknown spend. To go on without: sq work resume {order} --no-spend-caps"),
        Remedy::AcceptDrift(order) => format!(
            "Undo the change, or accept it: sq work resume {order} --accept-drift --reason 'why it is safe'\n\
             Then run the same command again."
        ),
        Remedy::ReadAnew(order) => format!("If you accept, the program keeps what it has already read. To read that anew, and repeat no effect: sq work fork {order}"),
        Remedy::RunAnewOrFork(order) => format!("Nothing was sent. A new run starts from the new value. A fork may keep the old one; see what it would send: sq work fork {order} --dry-run"),
        Remedy::CancelForNewValue(order) => format!("Or give it up, so that the next run starts from the new value: sq work cancel {order}"),
        Remedy::RunSchedule(name) => format!("Nothing was sent. A new run starts from the new value: sq schedule run {}", shell_word(name)),
        Remedy::WatchNothing => "A program that expects its files to change, such as a poller, wants --drift none.".into(),
        Remedy::UndoOrFork(order) => format!("Undo the change, or go on in a fork, which repeats no effect: sq work fork {order} --code FILE"),
        Remedy::OrFork { order, file } => format!("Or go on in a fork, which repeats no effect: sq work fork {order} --code {}", shell_word(file)),
        Remedy::Fork(order) => format!("Go on in a fork, which repeats no effect: sq work fork {order} --code FILE"),
        Remedy::FinishBeforeFork(order) => format!("Let it finish: sq work run {order}\nOnce it has, fork that order: sq work fork {order}"),
        Remedy::CreateAnew => "It cannot go on. Make a new order, and say in its goal what has been done already.".into(),
        Remedy::RestorePolicy => format!("{safe}Restore the policy or hook that allowed it, then run the same command."),
        Remedy::ReadTranscript(file) => format!("Read the transcript: sq session show {}", shell_word(file)),
        Remedy::Reconcile { address, needs_workspace, has_transcript, shape } => reconcile(address, *needs_workspace, *has_transcript, *shape),
        Remedy::Resume(order) => format!("Run the same command again, or: sq work resume {order}"),
        Remedy::AllowOrDeny(address) => format!(
            "Answer with one of these, then run the same command again:\n  \
             sq work allow {call}\n  \
             sq work deny {call} --reason 'why not'",
            call = signed(address)
        ),
        Remedy::SendSignal(order, name) => format!("Send it: sq work signal {order} {} --data null", shell_word(name)),
        Remedy::SeeStatus(order) => format!("See where it stands: sq work status {order}"),
        Remedy::SeeTasks(order) => format!("See the order's tasks: sq work tree {order}"),
        Remedy::ReconcileAll(order) => format!(
            "Find out which happened; `sq work invocations {order} --open --json` has their arguments.\n\
             Write a line to results.jsonl for each that did, such as {{\"invocation_id\": \"…\", \"output\": \"what it returned\"}}. Then one of:\n  \
             sq work reconcile {order} --results results.jsonl --all-open --allow-retry\n  \
             sq work reconcile {order} --all-open --allow-retry   # if none happened\n\
             Then run the same command again. For a worker, first: sq work resume {order}"
        ),
        Remedy::StoreWentAway => "Nothing more was sent. Put the store back as it was. If that cannot be done, find out what has happened before you start over with --fresh.".into(),
        Remedy::UseStore(store) => format!("Go on there with --store {}, or add --fresh to start over and repeat its effects.", crate::domain::text::shell_word(store)),
        Remedy::SendNewEffects(order) => format!(
            "Nothing was sent. If the two are meant to be one call, keep the old arguments for the calls that were made, and run it with --reuse.\n\
             To send the new one as well, which does the thing twice if they are one: sq work resume {order} --send-new-effects\n\
             Then run the same command again, or leave it to a worker.\n\
             Or start over, which repeats every effect: run the first command with --fresh, or first: sq work cancel {order}"
        ),
        Remedy::StartOverOrGoOn(order) => format!(
            "Nothing was sent. If the run's work still stands: sq work resume {order} --send-new-effects\n\
             Then run the same command again, or leave it to a worker.\n\
             If that earlier call undid it, start over, which repeats every effect: run the first command with --fresh, or first: sq work cancel {order}"
        ),
        Remedy::Waive(order) => format!("Or let the past calls stand, on the record: sq work resume {order} --accept-drift --reason 'why'"),
        Remedy::SeeOpenCalls(order) => format!("See the unsettled ones: sq work invocations {order} --open"),
        Remedy::Queue(order) => format!("Queue it first: sq work queue {order}"),
        Remedy::RunChecks(order) => format!("Run them: sq work check {order}"),
        Remedy::FixAndRunChecks(order) => format!("Fix the cause, then: sq work check {order}"),
        Remedy::ForkAfterLostWorker(order) => format!("A program can go on in a new order: sq work fork {order}"),
        Remedy::WatchOrCancel(order) => format!("Follow it: sq work watch {order}\nOr stop it: sq work cancel {order}"),
        Remedy::AwaitOrCancel(order) => format!("Let it end, or stop it: sq work cancel {order}"),
        Remedy::StopWorker(order) => format!("Stop it first. If it is on another machine, then: sq work recover {order} --stale-after 0"),
        Remedy::GiveProgram(order) => format!("Give it one: sq work program-run {order} --code FILE"),
        Remedy::CheckStoreReachable => format!("{safe}Check that the store is reachable, then run the same command."),
        Remedy::SetVariable(name) => format!("Set {name}, then run the same command."),
        Remedy::LogIn(target) => format!("Nothing ran. Log in, then run the same command: {}", login(target)),
        Remedy::CheckOauthSettings(target) => format!(
            "Check the server's `oauth` settings, and that its `url` is the resource that its metadata names. Then: {}",
            login(target)
        ),
        Remedy::LogOutFirst(server) => format!("To replace them, first: sq mcp logout {}", shell_word(server)),
        Remedy::LogInInstead(server) => format!("Log in: sq mcp login {}", shell_word(server)),
        Remedy::InspectLeftover(file) => format!("It belongs to nobody. Look at it, then remove it or rename it to {}.", file.display()),
        Remedy::SaveAsUtf8 => "Save the file as UTF-8, then run the command again.".into(),
        Remedy::UseSmallerFile => "Use a smaller file.".into(),
        Remedy::ConvertImage => "Convert it to one of these.".into(),
        Remedy::CorrectFile => "Correct the file, then run the command again.".into(),
        Remedy::NameHarness => "Pass --harness a spec's path, or the name of one in .superqode/harnesses/.".into(),
        Remedy::CorrectSessionFile => "Only version 3 session files can be read. Correct the line, or name another file.".into(),
        Remedy::ListLogins => "See the servers that have one: sq mcp status".into(),
        Remedy::LogOutAndIn => "Remove them with `sq mcp logout SERVER`, then log in again.".into(),
        Remedy::FixServer => "Nothing was sent. Fix the server (`sq mcp tools` tries it), then run the same command.".into(),
        Remedy::FixReplaySafeServer => "It is replay-safe, so nothing is uncertain. Fix the cause, then run the same command.".into(),
        Remedy::ChangePolicy => "The call will not be repeated. Change the policy or hook, then run the same command.".into(),
        Remedy::FixProgram => "Fix the program, then run it again. `sq check FILE` finds many mistakes before anything runs.".into(),
        Remedy::RetryFailed(calls) => retry_failed(calls, keeps_record),
        Remedy::WaitForSleep => "Run the same command after that, or leave it to: sq work worker".into(),
        Remedy::LiftSpendCapsForMcp => "Nothing was sent. Go on with `sq work resume ORDER --no-spend-caps`; --max-tool-calls can bound it instead.".into(),
        Remedy::CheckBinary => "Check that the program's binary is still in place, then run the same command.".into(),
        Remedy::VerifyStore => "See how far it goes: sq work verify".into(),
        Remedy::RestoreRecoverySetting => "Change it back, then run the same command.".into(),
        Remedy::LeaveImagesOut => "Nothing was sent. Choose another model, or leave the images out.".into(),
        Remedy::SetPrices => "That request was not sent. Set input_price and output_price in sq.ask, or under model_policy.config in the harness, the evaluation's file or its `judge`. Then run the same command, or resume the order.".into(),
        Remedy::ChooseAnotherId => "Choose another --id, or start over under this one with --fresh.".into(),
        Remedy::NameStore => "Pass --store FILE or --store postgres://USER@HOST/DATABASE.".into(),
        Remedy::Unpause(order) => format!("To go on: sq work resume {order}"),
        Remedy::AllowOrSignal(order) => format!("`approve` is for finished work. To answer its question: sq work allow {order}\nTo send it a signal: sq work signal {order} NAME\nSee which it waits for: sq work pending {order}"),
        Remedy::ListSchedules => "See which there are: sq schedule list".into(),
        Remedy::SeePending => "See what waits, and what moves it on: sq work pending".into(),
        Remedy::CheckDatabaseServer => "Check the URL, and that the server is up and has room; then run the same command.".into(),
        Remedy::NameAuthority => "If the server's certificate is from a private authority, name that authority's file with sslrootcert=FILE in the URL, or with PGSSLROOTCERT.".into(),
        Remedy::CreateUtf8Database => "It was left untouched. Make another: CREATE DATABASE sq ENCODING 'UTF8' TEMPLATE template0".into(),
        Remedy::CorrectDatabaseUrl => "Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded.".into(),
        Remedy::ListOrders => "See which there are: sq work list".into(),
        Remedy::TypeMoreOfId => "Type more of the id. See them all: sq work list".into(),
        Remedy::NameEmptyStore => "It was left untouched. Name a new file or an empty database with --store. In a shared database, give sq a schema of its own: ALTER ROLE … SET search_path = sq.".into(),
        Remedy::Upgrade => "It was left untouched. Upgrade sq to open it.".into(),
        Remedy::AskAgain => "None of its tool calls ran. If it was too long, raise max_tokens in model_policy.config. Going on asks again.".into(),
        Remedy::NameModel => "Name one with --model PROVIDER/NAME or SUPERQODE_MODEL, or in sq.ask with model=.".into(),
        Remedy::CheckModel => "Check the endpoint, the key and the model's name, then run the same command.".into(),
        Remedy::StartFromClient => "This command is for an MCP client to start. `sq mcp serve --help` shows how.".into(),
        Remedy::CorrectToolArguments => "Correct the arguments, then call it again.".into(),
        Remedy::RaiseEvaluationCap => "Every reply so far is kept. Run the same command with a higher --max-cost.".into(),
        Remedy::ListEvaluations => "See which there are: sq eval list".into(),
        Remedy::FixCheck => "The reply is kept. Fix the grader, then run the same command.".into(),
        Remedy::AcceptEvaluationDrift => "Undo the change, or add --accept-drift to go on regardless, or --fresh to run every case again.".into(),
        Remedy::RetryErrors => "To run the case again regardless, add --retry-errors.".into(),
        Remedy::NameAnotherStore => "It was left untouched. Name another with --store.".into(),
        Remedy::RestoreStore => "Restore it from a backup, or name another with --store.".into(),
        Remedy::FreeStore => "Another process keeps it locked. End that process, then run the same command.".into(),
        Remedy::CheckDisk => "Check that the disk has room and is writable, then run the same command.".into(),
        Remedy::CheckPath => "Check the path and its permissions, then run the command again.".into(),
        Remedy::CreateAsDraft => "Tasks join a draft: create the order without --queue.".into(),
        Remedy::ReuseOrFresh => "Add --reuse to go on without repeating them, or --fresh to start over and repeat them.".into(),
        Remedy::TellJobsApart => "If that run is another job, --fresh is right. Next time, give both jobs an --id.".into(),
        Remedy::EnableRecovery => "The conversation will start over. With runtime.config.recovery.enabled, it would go on from here.".into(),
        Remedy::NameCheckout => "Say where the checkout is with --repo DIR.".into(),
        Remedy::WaiveIsolation => "To let it work in the repository itself, pass --isolation none.".into(),
        Remedy::FixGit => "Do as git says, then run the same command. Worktrees need git 2.38 or newer.".into(),
        Remedy::IgnoreLargeFiles => "Commit them or list them in .gitignore, then make a new order.".into(),
        Remedy::LeaveRepositoriesOut(order) => format!("To go on without what is in them: sq work resume {order} --accept-drift --reason 'why'"),
        Remedy::FetchBase => "Fetch that commit into this checkout, then run the same command.".into(),
        Remedy::NeedSandbox => "Nothing ran. Use Linux with user namespaces. Or give the model all your rights, with `execution_policy: {sandbox: none}` in the harness.".into(),
        Remedy::SendBack(order) => format!("Or give the implementer another round: sq work send-back {order} --comment 'what to change'"),
        Remedy::FixSetup(order) => format!("It runs in the sandbox, where the harness's allow_paths and allow_env give it more. Fix the cause, then: sq work resume {order}\nTo change the command, add --setup COMMAND."),
        Remedy::ResumeWithLimit(order, flag) => format!("Nothing is lost. To go on: sq work resume {order} {flag}"),
        Remedy::FixAgent(order) => format!("See all that it printed: sq work logs {order}\nFix the cause, then: sq work resume {order}"),
        Remedy::CopyUntracked(order) => format!("The store does not hold them. Copy them here as they were, then: sq work resume {order}\nOr go on without them: sq work resume {order} --accept-drift --reason 'why'"),
        Remedy::NameAnotherBranch => "Nothing was changed. Give --branch another name.".into(),
        Remedy::DeleteBranch(branch) => format!("To take it back: git branch -D {}", shell_word(branch)),
        Remedy::MergeIntoCheckout(order) => format!("Nothing was changed. Merge it into your files, and commit it from there: sq work merge {order}"),
        Remedy::ShortenPrompt => "Shorten the prompt, or choose a model with a larger context.".into(),
        Remedy::ResolveConflict { order, worktree } => format!(
            "Both patches are kept; `sq work artifacts {order} --json` has them. Resolve the marked files in {}\n\
             Then: sq work resume {order} --accept-drift --reason 'resolved'",
            worktree.display()
        ),
        Remedy::DiscardChanges(order) => format!("Its patch is kept as an artifact. To go on without it: sq work resume {order} --accept-drift --reason 'why'"),
        Remedy::ReviewAgain(order) => format!("Mend the files, in the worktree that `sq work status {order}` names if it has one.\nThen have it reviewed again: sq work resume {order}"),
        Remedy::ClearCheckout(order) => format!("Nothing was changed. Undo your own change to them, or move them away, then run the same command.\nIf the order is blocked, first: sq work resume {order}"),
        Remedy::UseBranch(order) => format!("Or leave the checkout alone, and commit the approved patch to a branch: sq work merge {order} --branch NAME"),
        Remedy::Approve(order) => format!("Read it: sq work diff {order}\nThen: sq work approve {order}"),
        Remedy::FinishMerge(order) => format!("Finish it: sq work merge {order}\nOr take it back: sq work rollback {order}"),
        Remedy::StopOlderWorkers => "Nothing was changed. Let that task end, or stop its worker and wait for its lease to run out; then run the same command.".into(),
        Remedy::CorrectAuthorizationHeader => "Nothing ran. Correct the server's Authorization header, then run the same command.".into(),
        Remedy::CallAgainWithReuse => "Call it again with `reuse: true` to go on without repeating them.".into(),
        Remedy::UseCompatibleProvider => "For another server, pass --provider openai-compatible and set OPENAI_COMPATIBLE_BASE_URL.".into(),
        Remedy::SetProviderVariable => "Set it, then run the same command.".into(),
        Remedy::RunEvaluation => "Run its evaluation again.".into(),
        Remedy::KeepEvaluation => "Nothing was kept. With --recovery-store FILE, an evaluation continues where it stopped.".into(),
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

fn login(LoginTarget { server, scope, harness }: &LoginTarget) -> String {
    let mut command = format!("sq mcp login {}", shell_word(server));
    for scope in scope.iter().flat_map(|scopes| scopes.split_whitespace()) {
        command += &format!(" --scope {}", shell_word(scope));
    }
    if let Some(harness) = harness {
        command += &format!(" --harness {}", shell_word(harness));
    }
    command
}
