//! One request to a model: answered by the journal, by a stored reply, or by the model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Cause, Code, Error, ModelRemedy, Payload, Result,
        budget::Spend,
        call::{self, CallKind, Dispatched},
        safety::Safety,
    },
    driver::Driver,
    journal::Ticket,
    llm::{Model, Reply, Request},
    os::secrets,
    store::Store,
    tools::Recall,
};

#[derive(Clone, Copy, Default)]
pub struct Asking<'a> {
    /// Whether a request that got no reply is sent again with no person's word.
    pub asks_again: bool,
    pub replies: Option<Replies<'a>>,
    /// Whether a request that is too long gets a reply that says so, in place of an error.
    pub takes_overflow: bool,
}

/// The replies that evaluations have stored, each under its request.
#[derive(Clone, Copy)]
pub struct Replies<'a> {
    pub store: &'a Store,
    /// Tells apart the askings of one request that should each get a reply of their own.
    pub sample: &'a str,
    /// Stores replies, and takes none.
    pub is_fresh: bool,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    reply: Reply,
    spend: Spend,
}

pub fn journaled(arguments: Value) -> call::Request {
    call::Request { operation: "model.request".into(), ..call::Request::new(CallKind::Model, "model", arguments) }
}

pub fn incomplete(flaw: &str) -> Error {
    Error::new(Code::ReplyIncomplete, format!("the model's reply {}", secrets::redact(flaw)))
        .remedy(ModelRemedy::AskAgain)
}

impl Replies<'_> {
    /// A cap's limit on the length is left out, since no reply that it cut off is stored.
    fn key(&self, model: &Model, request: Request) -> String {
        let body = model.body(&Request { max_tokens: model.policy.config.max_tokens, ..request });
        format!("{}/{}", model.digest_of(&body), self.sample)
    }

    fn find(&self, model: &Model, request: Request) -> Result<Option<Reply>> {
        let stored = if self.is_fresh { None } else { self.store.reply(&self.key(model, request))? };
        let kept: Option<Kept> = stored.map(|stored| stored.read()).transpose()?;
        Ok(kept.map(|Kept { reply, spend }| Reply { reused: Some(model.repriced(spend)), ..reply }))
    }

    /// Only if it is worth having again.
    fn keep(&self, model: &Model, request: Request, reply: &Reply, spend: Spend) -> Result<()> {
        if reply.reused.is_some() || (reply.flaw.is_some() && !reply.is_models_fault()) {
            return Ok(());
        }
        self.store.keep_reply(&self.key(model, request), &Payload::of(&Kept { reply: reply.clone(), spend }))
    }
}

/// The same replies, for `sq.ask`.
pub struct ProgramsReplies {
    pub store: Arc<Store>,
    pub sample: String,
    pub is_fresh: bool,
}

impl ProgramsReplies {
    fn at<T>(&self, position: u64, with: impl FnOnce(Replies) -> T) -> T {
        with(Replies { store: &self.store, sample: &format!("{}/{position}", self.sample), is_fresh: self.is_fresh })
    }
}

impl Recall for ProgramsReplies {
    fn find(&self, model: &Model, request: Request, position: u64) -> Result<Option<Reply>> {
        self.at(position, |replies| replies.find(model, request))
    }

    fn keep(&self, model: &Model, request: Request, position: u64, reply: &Reply, spend: Spend) {
        // The journal has the reply in any case.
        let _ = self.at(position, |replies| replies.keep(model, request, reply, spend));
    }
}

impl Asking<'_> {
    /// The reply to the call `ticket`, and what this task has paid for it.
    pub fn ask(&self, driver: &mut Driver, ticket: Ticket, model: &Model, request: Request) -> Result<(Reply, Spend)> {
        // Once a call has been sent, only its own reply or a person settles it.
        if driver.journal.call(ticket).progress.sendings() == 0
            && !driver.is_answered(ticket)
            && let Some(replies) = self.replies
            && let Some(reply) = replies.find(model, request)?
        {
            driver.resolve(ticket, Payload::of(&reply))?;
        }
        if !driver.is_answered(ticket) {
            self.send(driver, ticket, model, request)?;
        }
        let spend = driver.journal.call(ticket).spend();
        Ok((driver.await_one(ticket)?.result.read()?, spend))
    }

    fn send(&self, driver: &mut Driver, ticket: Ticket, model: &Model, request: Request) -> Result<()> {
        let stop = driver.held.stop;
        let tools = driver.tools.clone();
        // Before the intent, so that a kill during the wait leaves nothing in doubt.
        let turn = tools.pacer.await_turn(|| model.destination(), stop)?;
        driver.journal.notes(ticket).spend = Some(Spend::UNKNOWN);
        driver.send_alone(ticket, Safety::declared(self.asks_again), |permit, notes| {
            let fate = match tools.models.send(model, request, permit, &turn, stop) {
                Dispatched::Unsent(error) if self.takes_overflow && error.cause() == Some(&Cause::ContextOverflow) => {
                    Dispatched::Answered((Reply::out_of_context(), Spend::NOTHING))
                }
                fate => fate,
            };
            fate.map(|(reply, spend)| {
                notes.spend = Some(spend);
                Payload::of(&reply)
            })
        })
    }

    pub fn keep(&self, model: &Model, request: Request, reply: &Reply, spend: Spend) -> Result<()> {
        self.replies.map_or(Ok(()), |replies| replies.keep(model, request, reply, spend))
    }
}
