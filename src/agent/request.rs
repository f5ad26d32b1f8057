//! One request to a model: answered by the journal, by a stored reply, or by the model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Code, Error, Payload, Remedy, Result,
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
        driver.journal.notes(ticket).spend = Some(Spend::UNKNOWN);
        driver.send_alone(ticket, Safety::declared(self.asks_again), |permit, notes| {
            let reservation = match self.purse.map(|purse| purse.reserve(model, &request)).transpose() {
                Ok(reservation) => reservation,
                Err(error) if model.prices().is_none() => return Dispatched::Unsent(error),
                Err(error) => {
                    let error = error.reworded("--max-cost has no room for another request".into());
                    return Dispatched::Unsent(error.instead(Remedy::RaiseEvaluationCap));
                }
            };
            let max_tokens = reservation.as_ref().map_or(request.max_tokens, |reservation| reservation.max_tokens);
            let fate = model.send(permit, &model.body(&Request { max_tokens, ..request }), stop);
            if let Some((purse, reservation)) = self.purse.zip(reservation) {
                let spend = match &fate {
                    Dispatched::Answered((_, spend)) if spend.cost.is_some() => *spend,
                    Dispatched::Unsent(_) => Spend::NOTHING,
                    _ => reservation.worst_case(),
                };
                purse.settle(reservation, spend);
            }
            fate.map(|(reply, spend)| {
                notes.spend = Some(spend);
                Payload::of(&reply)
            })
        })
    }

    /// Stores a reply that is worth having again.
    pub fn keep(&self, model: &Model, request: Request, reply: &Reply, spend: Spend) -> Result<()> {
        match self.replies.filter(|_| reply.reused.is_none()) {
            Some(replies) => replies
                .store
                .keep_reply(&replies.key(model, request), &Payload::of(&Kept { reply: reply.clone(), spend })),
            None => Ok(()),
        }
    }
}
