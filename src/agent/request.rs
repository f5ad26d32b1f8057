//! One request to a model: answered by the journal, by a stored reply, or by the model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Cause, Code, Error, Payload, Remedy, Result,
        budget::Spend,
        call::{self, CallKind, Dispatched},
        safety::Safety,
    },
    driver::Driver,
    journal::Ticket,
    llm::{Model, Reply, Request},
    os::secrets,
    store::Store,
    tools::Models,
};

#[derive(Clone, Copy, Default)]
pub struct Asking<'a> {
    /// Whether a request that got no reply is sent again with no person's word.
    pub asks_again: bool,
    pub replies: Option<Replies<'a>>,
    /// A cap that many tasks share.
    pub purse: Option<&'a Models>,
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
    Error::new(Code::ReplyIncomplete, format!("the model's reply {}", secrets::redact(flaw))).remedy(Remedy::AskAgain)
}

impl Replies<'_> {
    /// A cap's limit on the length is left out, since only whole replies are stored.
    fn key(&self, model: &Model, request: Request) -> String {
        let body = model.body(&Request { max_tokens: model.policy.config.max_tokens, ..request });
        format!("{}/{}", model.digest_of(&body), self.sample)
    }
}

impl Asking<'_> {
    /// The reply to the call `ticket`, and what this task has paid for it.
    pub fn ask(&self, driver: &mut Driver, ticket: Ticket, model: &Model, request: Request) -> Result<(Reply, Spend)> {
        // Once a call has been sent, only its own reply or a person settles it.
        if driver.journal.call(ticket).progress.sendings() == 0
            && !driver.is_answered(ticket)
            && let Some(replies) = self.replies.filter(|replies| !replies.is_fresh)
            && let Some(stored) = replies.store.reply(&replies.key(model, request))?
        {
            let Kept { reply, spend } = stored.read()?;
            driver.resolve(ticket, Payload::of(&Reply { reused: Some(model.repriced(spend)), ..reply }))?;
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
        driver.journal.notes(ticket).spend = Some(Spend::UNKNOWN);
        driver.send_alone(ticket, Safety::declared(self.asks_again), |permit, notes| {
            let fate = match self.purse.unwrap_or(&tools.models).send(model, request, permit, stop) {
                Dispatched::Unsent(error)
                    if self.purse.is_some() && error.code == Code::BudgetExhausted && model.prices().is_some() =>
                {
                    let error = error.reworded("--max-cost has no room for another request".into());
                    Dispatched::Unsent(error.instead(Remedy::RaiseEvaluationCap))
                }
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

    /// Stores a reply that is worth having again.
    pub fn keep(&self, model: &Model, request: Request, reply: &Reply, spend: Spend) -> Result<()> {
        match self.replies.filter(|_| reply.reused.is_none() && reply.flaw.is_none()) {
            Some(replies) => replies
                .store
                .keep_reply(&replies.key(model, request), &Payload::of(&Kept { reply: reply.clone(), spend })),
            None => Ok(()),
        }
    }
}
