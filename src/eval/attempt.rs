//! A case under its lease: its files are made ready, it is answered, and the answer is graded.

use std::{cell::Cell, path::PathBuf, sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{
    CaseResult, Evaluation,
    answer::Answer,
    criteria::Criterion,
    dataset::{Case, Work},
    defaults::Files,
    graders::Bench,
    grading,
    orders::Prepared,
    verdict::{Grade, Reply, Verdict},
    worktree::CaseTree,
};
use crate::{
    agent::request::{Asking, ProgramsReplies, Replies},
    domain::{Code, OrderId, Payload, Result, TaskId, budget::Spend, order::Artifact, text},
    driver::HeldTask,
    os::secrets,
    program::{self, Outcome, TaskOutput},
    store::Completion,
    tools::Toolbox,
    worker::{Conversation, Runner, StoredLedger},
    workspace::Workspace,
};

const LONGEST_REPLY: usize = 64_000;

pub struct Attempt<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub runner: &'a Runner,
    pub prepared: &'a Prepared,
    pub held: HeldTask<'a>,
    pub case: &'a Case,
    /// If only a grader fails, this gets the reply, which is needed to mend it.
    pub ungraded: &'a Cell<Option<CaseResult>>,
}

pub fn copy_dir(order_id: &OrderId, task_id: &TaskId) -> PathBuf {
    std::env::temp_dir().join(format!("sq-{}-{order_id}-{task_id}", rustix::process::geteuid().as_raw()))
}

impl Attempt<'_> {
    /// `carried` is an earlier evaluation's result for the same case.
    pub fn run(&self, carried: Option<&CaseResult>) -> Result<Outcome> {
        let Self { evaluation, runner, prepared, held, case, ungraded } = *self;
        let order = &held.claimed.order;
        let task = &held.claimed.task;
        let began = Instant::now();
        let mut tools = runner.toolbox(order, task)?;
        let shared = tools.workspace.clone();
        if let Some(result) = carried {
            let result = CaseResult { id: case.id.clone(), digest: case.digest.clone(), ..result.clone() };
            return Ok(self.committed(&result, Completion::default(), &shared, &tools).into());
        }
        self.configure(&mut tools)?;
        // A lone request is stored by itself. A case that has begun goes on from its own journal.
        let keeps_answer = evaluation.defaults.files == Files::Worktrees && prepared.may_change_files(evaluation, case);
        let has_begun = task.claims > 1
            && held.store.streams(&order.id, &task.id)?.iter().any(|stream| !stream.starts_with("judge"));
        let mut stored = None;
        if keeps_answer && !order.started_over && !has_begun {
            stored = Answer::stored(held.store, &prepared.grounds, case)?;
        }
        let needs_files = stored.is_none() || case.checks().next().is_some();
        let tree = if needs_files { self.move_to_own_files(&mut tools, has_begun)? } else { None };

        let sample = format!("{}/{}", case.repeat, case.twins_before);
        let replies = Replies { store: held.store, sample: &sample, is_fresh: order.started_over };
        let asking = Asking {
            asks_again: evaluation.defaults.asks_again,
            replies: held.store.is_durable().then_some(replies),
            ..Asking::default()
        };
        let mut result = CaseResult::skipped(case, "");
        let (answer, outcome) = match stored {
            Some(answer) => {
                if let Some((tree, (files, pack))) = tree.as_ref().zip(answer.files()?) {
                    tree.take_over(files, &pack)?;
                }
                result.is_reply_reused = true;
                (answer, Ok(Completion::default()).into())
            }
            None => {
                let (answer, outcome) = self.answer(&tools, asking, tree.as_ref(), &mut result)?;
                if keeps_answer {
                    answer.keep(held.store, &prepared.grounds, case)?;
                }
                (answer, outcome)
            }
        };
        let Answer { reply, failure, spend, tool_calls, diff, .. } = answer;
        result = CaseResult {
            spend,
            run_id: outcome.run_id.clone(),
            content_chars: reply.text.chars().count(),
            reply: shown(&reply.text),
            earlier_replies: reply.earlier.iter().map(|text| shown(text)).collect(),
            tool_calls,
            diff,
            ..result
        };
        result.verdict = match failure {
            Some(failure) => Verdict::new(Grade::Failed, "none", failure),
            None => {
                tree.iter().try_for_each(|tree| tree.reveal_hidden_files(case))?;
                let shell = tree.as_ref().and_then(|tree| tree.shell.as_ref());
                let confines_checks = evaluation.defaults.files == Files::Worktrees;
                let tools = &Toolbox { tree: None, ..tools.clone() };
                let bench = Bench { runner, held, tools, case, asking, shell, confines_checks, spent: Cell::default() };
                let verdict = grading::grade(&bench, &reply);
                result.spend = result.spend.plus(bench.spent.get());
                verdict.inspect_err(|_| ungraded.set(Some(result.clone())))?
            }
        };
        result.seconds = began.elapsed().as_secs_f64();
        let mut usage = outcome.usage;
        if case.criteria.iter().any(|criterion| matches!(criterion, Criterion::Judge(_))) {
            usage.get_or_insert_default().spend = held.store.task_spend(&order.id, &task.id)?;
        }
        let completion = outcome.result.unwrap_or_default();
        Ok(Outcome { result: self.committed(&result, completion, &shared, &tools), usage, ..outcome })
    }

    /// Applies the file's settings and the command's cap.
    fn configure(&self, tools: &mut Toolbox) -> Result<()> {
        let Self { evaluation, runner, held, case, .. } = *self;
        let settings = evaluation.settings;
        if settings.digest.is_some() {
            let harness = Arc::make_mut(&mut tools.harness);
            harness.model = settings.model_policy.clone().unwrap_or(harness.model.clone());
            harness.system_prompt = settings.system_prompt.clone().or(harness.system_prompt.take());
        }
        let ledger = StoredLedger::open(&runner.store, held.claimed, evaluation.purse.is_some())?;
        if let Some((purse, ledger)) = evaluation.purse.as_ref().zip(ledger) {
            tools.models = purse.models(runner.choice(&held.claimed.task, tools), ledger).into();
        }
        if matches!(case.work, Work::Program(_)) && evaluation.defaults.files == Files::Worktrees {
            let is_fresh = held.claimed.order.started_over;
            let replies = ProgramsReplies { store: runner.store.clone(), sample: case.work_digest.clone(), is_fresh };
            tools.models.recall.get_or_init(|| Box::new(replies));
        }
        if matches!(case.work, Work::Prompt(_)) && self.prepared.has_tools {
            tools.workspace = tools.workspace.hiding(evaluation.answers).hiding(&self.prepared.earlier_files).into();
        }
        Ok(())
    }

    fn move_to_own_files(&self, tools: &mut Toolbox, has_begun: bool) -> Result<Option<CaseTree>> {
        let Self { evaluation, prepared, held, case, .. } = *self;
        let order_id = &held.claimed.order.id;
        let task_id = &held.claimed.task.id;
        if !prepared.may_change_files(evaluation, case) {
            return Ok(None);
        }
        let wants_worktree = evaluation.defaults.files == Files::Worktrees || case.files.are_its_own();
        // A case that has begun stays where it began.
        if wants_worktree && !(has_begun && copy_dir(order_id, task_id).exists()) {
            return CaseTree::open(evaluation, held, case, &prepared.grounds, tools).map(Some);
        }
        // A case that goes on from its journal needs its copy as it left it.
        let has_results = held.store.call_outlines(order_id, task_id)?.iter().any(|call| call.result_bytes() > 0);
        tools.workspace = Arc::new(tools.workspace.copied_to(&copy_dir(order_id, task_id), has_results)?);
        Ok(None)
    }

    fn answer(
        &self,
        tools: &Toolbox,
        asking: Asking,
        tree: Option<&CaseTree>,
        result: &mut CaseResult,
    ) -> Result<(Answer, Outcome)> {
        let Self { evaluation, runner, prepared, held, case, .. } = *self;
        let outcome = match &case.work {
            Work::Program(program) => program::run_task(held, &runner.sandbox, tools, program),
            Work::Prompt(prompt) => {
                let conversation = Conversation {
                    prompt: &prompt.text,
                    envelope: ["evaluation-case", "evaluation.case"],
                    briefing: None,
                    asking,
                    // Where every step is journaled, the report has the conversation.
                    keeps_transcript: evaluation.defaults.files != Files::Worktrees,
                    earlier_messages: prompt.earlier_messages(),
                    follow_ups: &prompt.follow_ups,
                };
                runner.converse(held, tools, conversation)?
            }
        };
        let mut spend = outcome.usage.as_ref().map_or(Spend::UNKNOWN, |usage| usage.spend);
        let (reply, failure) = match &outcome.result {
            Ok(completion) => {
                let output = TaskOutput::read(&completion.result)?;
                result.is_reply_reused = output.reused.is_some() && spend == Spend::NOTHING;
                spend = spend.plus(output.reused.unwrap_or(Spend::NOTHING));
                (reply_of(output), None)
            }
            Err(error) if matches!(error.code, Code::ProgramError | Code::TaskFailed) => {
                (Reply::default(), Some(error.message.clone()))
            }
            Err(error) => return Err(error.clone()),
        };
        let mut calls = Vec::new();
        if prepared.has_tools && matches!(case.work, Work::Prompt(_)) {
            calls = held.store.calls(&held.claimed.order.id, Some(&held.claimed.task.id))?;
        }
        let changes = tree.map(CaseTree::changes).transpose()?;
        Ok((Answer::of(reply, failure, spend, &calls, changes), outcome))
    }

    fn committed(
        &self,
        result: &CaseResult,
        completion: Completion,
        shared: &Workspace,
        tools: &Toolbox,
    ) -> Result<Completion> {
        let mut workspace = None;
        if self.held.store.is_durable() && self.evaluation.defaults.files != Files::Worktrees {
            workspace = Some(shared.manifest(&tools.limits, &mut self.held.claimed.task.own_files.clone())?.0);
        }
        let artifact = Artifact::of_result(
            &result.verdict.reason,
            json!({ "case": self.case.id, "status": result.verdict.status }),
        );
        Ok(Completion { result: Payload::of(result), artifact, workspace, ..completion })
    }
}

fn shown(reply: &str) -> String {
    secrets::redact_known(&text::abbreviate(reply, LONGEST_REPLY))
}

fn reply_of(TaskOutput { output, value, stdout, earlier_replies, .. }: TaskOutput) -> Reply {
    let value = match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    let other_forms = [value.clone(), output].into_iter().filter(|form| !form.is_empty()).collect();
    Reply { text: stdout + &value, other_forms, earlier: earlier_replies }
}
