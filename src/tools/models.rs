//! The models that a task's program asks, and the room that its order's caps leave for replies.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use super::Turn;
use crate::{
    config::harness::ModelPolicy,
    domain::{
        Code, Error, OrderId, Result, RunRemedy,
        account::{Account, Amount},
        budget::{Budget, BudgetPhase, Spend, Usage},
        call::Dispatched,
        order::Order,
        remedy::Cap,
        text,
    },
    journal::Permit,
    llm::{Choice, Model, Prices, Reply, Request, Retry},
    os::{self, stop::Stop},
};

/// A shorter reply would likely be cut off, and paid for in vain.
const FEWEST_TOKENS: u64 = 64;
/// How often a request that waits for room looks again.
const PAUSE: Duration = Duration::from_millis(20);

/// Where the account of a cap is kept.
pub trait Ledger: Send + Sync {
    /// `size` says what to set aside, or that there is no room yet.
    fn reserve(&self, size: &dyn Fn(&Account) -> Result<Option<Amount>>) -> Result<Option<Amount>>;
    fn settle(&self, reserved: Amount, spend: Spend);
}

impl Ledger for Mutex<Account> {
    fn reserve(&self, size: &dyn Fn(&Account) -> Result<Option<Amount>>) -> Result<Option<Amount>> {
        let mut account = os::lock(self);
        let amount = size(&account)?;
        account.reserved = account.reserved.plus(amount.unwrap_or_default());
        Ok(amount)
    }

    fn settle(&self, reserved: Amount, spend: Spend) {
        os::lock(self).settle(reserved, spend);
    }
}

/// Where an evaluation keeps the replies to a program's requests. `position` tells apart its askings of one request.
pub trait Recall: Send + Sync {
    fn find(&self, model: &Model, request: Request, position: u64) -> Result<Option<Reply>>;
    fn keep(&self, model: &Model, request: Request, position: u64, reply: &Reply, spend: Spend);
}

#[derive(Default)]
pub struct Models {
    usual: Choice,
    order_id: OrderId,
    budget: Budget,
    located: Mutex<HashMap<Option<String>, Arc<Model>>>,
    /// There is one under a cap.
    ledger: Option<Box<dyn Ledger>>,
    pub recall: OnceLock<Box<dyn Recall>>,
}

pub struct Reservation {
    pub max_tokens: Option<u64>,
    amount: Amount,
}

impl Models {
    pub fn new(usual: Choice, order: &Order, ledger: Option<Box<dyn Ledger>>) -> Self {
        Self { usual, order_id: order.id.clone(), budget: order.budget.clone(), ledger, ..Self::default() }
    }

    pub fn locate(&self, name: Option<&str>, policy: &ModelPolicy) -> Result<Arc<Model>> {
        let key = name.map(str::to_owned);
        let mut located = os::lock(&self.located);
        if let Some(model) = located.get(&key) {
            return Ok(model.clone());
        }
        let named = Choice { provider: String::new(), model: name.unwrap_or("").to_owned() };
        let model = Arc::new(Model::locate(&named.settled(std::slice::from_ref(&self.usual), policy), policy)?);
        Ok(located.entry(key).or_insert(model).clone())
    }

    /// Sets aside the most that a request can cost, once those in flight leave room. A token has at least a byte.
    fn reserve(&self, model: &Model, request: &Request) -> Result<Reservation> {
        self.set_aside(model, || text::json_size(&model.body(request)) as u64, request.max_tokens, FEWEST_TOKENS)
    }

    /// The same for a request that is sent as a script wrote it, and so needs room for its longest reply.
    pub fn reserve_whole(&self, model: &Model, prompt_bytes: u64, max_tokens: Option<u64>) -> Result<Reservation> {
        self.set_aside(model, || prompt_bytes, max_tokens, u64::MAX)
    }

    fn set_aside(
        &self,
        model: &Model,
        prompt_bytes: impl FnOnce() -> u64,
        max_tokens: Option<u64>,
        fewest: u64,
    ) -> Result<Reservation> {
        let Some(ledger) = &self.ledger else { return Ok(Reservation { max_tokens, amount: Amount::default() }) };
        let prompt_bytes = prompt_bytes();
        let prices = model.prices();
        if self.budget.max_cost.is_some() && prices.is_none() {
            let message =
                format!("the price of {} is unknown, so nothing can be reserved under the cost cap", model.name);
            return Err(Error::new(Code::BudgetExhausted, message).remedy(RunRemedy::SetPrices));
        }
        let prices = prices.unwrap_or(Prices(0.0, 0.0));
        let wanted = max_tokens.unwrap_or(model.usual_max_tokens());
        let size = |Account { spent, reserved }: &Account| {
            let spent = Usage { tool_calls: 0, ..spent.clone() };
            if let Some(violation) =
                self.budget.violations(BudgetPhase::Admission, &spent, 0.0, None).into_iter().next()
            {
                return Err(violation.into_error(&self.order_id));
            }
            let taken = spent.tokens() + reserved.tokens_in + reserved.tokens_out + prompt_bytes;
            let by_tokens = self.budget.max_tokens.map_or(u64::MAX, |cap| cap.saturating_sub(taken));
            let by_cost = self.budget.max_cost.map_or(u64::MAX, |cap| {
                let left = cap.0.checked_sub(spent.cost.0 + reserved.cost.0 + prices.of(prompt_bytes, 0).0);
                left.map_or(0, |left| if prices.1 > 0.0 { (left as f64 / prices.1) as u64 } else { u64::MAX })
            });
            let left = by_tokens.min(by_cost);
            // Unless its length was asked for, one lost reply must not use up all that is left.
            let share = if max_tokens.is_none() { (left / 2).max(left.min(fewest)) } else { left };
            let room = wanted.min(share);
            if room < wanted && *reserved != Amount::default() {
                return Ok(None);
            }
            if room < wanted.min(fewest) {
                let cap = if by_cost < by_tokens { Cap::Cost } else { Cap::Tokens };
                let error = Error::new(Code::BudgetExhausted, "the order's budget has no room for another request");
                return Err(error.remedy(RunRemedy::RaiseBudget(self.order_id.clone(), cap)));
            }
            Ok(Some(Amount { tokens_in: prompt_bytes, tokens_out: room, cost: prices.of(prompt_bytes, room) }))
        };
        loop {
            if let Some(amount) = ledger.reserve(&size)? {
                return Ok(Reservation { max_tokens: Some(amount.tokens_out), amount });
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// As much again, for a request that holds its room, and so must not wait for it.
    fn reserve_beside(&self, held: &Reservation) -> Result<Reservation> {
        let size = |Account { spent, reserved }: &Account| {
            let mut worst = Usage { tool_calls: 0, ..spent.clone() };
            worst.add(reserved.plus(held.amount).as_spend());
            let violations = self.budget.violations(BudgetPhase::Completion, &worst, 0.0, None);
            violations.into_iter().next().map_or(Ok(Some(held.amount)), |over| Err(over.into_error(&self.order_id)))
        };
        self.ledger.iter().try_for_each(|ledger| ledger.reserve(&size).map(drop))?;
        Ok(Reservation { ..*held })
    }

    /// What is not known of `spend` counts at the reservation.
    pub fn settle(&self, Reservation { amount, .. }: Reservation, spend: Spend) {
        let counted = Spend {
            tokens_in: spend.tokens_in.or(Some(amount.tokens_in)),
            tokens_out: spend.tokens_out.or(Some(amount.tokens_out)),
            // A model with no price sets no money aside, and is not free for that.
            cost: spend.cost.or(self.budget.max_cost.map(|_| amount.cost)),
        };
        self.ledger.iter().for_each(|ledger| ledger.settle(amount, counted));
    }

    /// Sends a request that the caps have room for.
    pub fn send(
        &self,
        model: &Model,
        request: Request,
        permit: &Permit,
        turn: &Turn,
        stop: &Stop,
    ) -> Dispatched<(Reply, Spend)> {
        let reservation = match self.reserve(model, &request) {
            Ok(reservation) => reservation,
            Err(refusal) => return Dispatched::Unsent(refusal),
        };
        let body = model.body(&Request { max_tokens: reservation.max_tokens, ..request });
        let before_another_try = |retry: Retry| {
            if retry.is_asked_for {
                turn.hold_all_back(retry.pause.as_secs_f64());
            }
            stop.sleep(retry.pause)?;
            turn.await_another(stop)?;
            // A try that a gateway gave up on may have been billed, so the next needs room of its own.
            if retry.may_have_cost {
                self.settle(self.reserve_beside(&reservation)?, Spend::UNKNOWN);
            }
            Ok(())
        };
        let mut fate = model.send(permit, &body, stop, &before_another_try);
        if let Dispatched::Answered((reply, _)) = &mut fate
            && reservation.max_tokens.is_some_and(|room| room < request.max_tokens.unwrap_or(model.usual_max_tokens()))
        {
            reply.blame_the_budget();
        }
        let spend = match &fate {
            Dispatched::Answered((_, spend)) => *spend,
            Dispatched::Unsent(_) => Spend::NOTHING,
            Dispatched::Unknown(_) | Dispatched::Unrepeatable(_) => Spend::UNKNOWN,
        };
        self.settle(reservation, spend);
        fate
    }
}
