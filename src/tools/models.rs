//! The models that a task's program asks, and the room that its order's caps leave for replies.

use std::{
    collections::HashMap,
    sync::{Arc, Condvar, Mutex, PoisonError},
};

use crate::{
    config::harness::ModelPolicy,
    domain::{
        Code, Error, OrderId, Remedy, Result,
        budget::{Budget, BudgetPhase, Money, Spend, Usage},
        order::Order,
        remedy::Cap,
        text,
    },
    llm::{Choice, Model, Prices, Request},
    os,
};

/// A shorter reply would likely be cut off, and paid for in vain.
const FEWEST_TOKENS: u64 = 64;

#[derive(Default)]
pub struct Models {
    usual: Choice,
    order_id: OrderId,
    budget: Budget,
    located: Mutex<HashMap<Option<String>, Arc<Model>>>,
    account: Mutex<Account>,
    settled: Condvar,
}

#[derive(Default)]
struct Account {
    spent: Usage,
    /// The most that the requests in flight can come to.
    reserved_tokens: u64,
    reserved_cost: u64,
}

pub struct Reservation {
    pub max_tokens: Option<u64>,
    tokens: u64,
    cost: u64,
}

impl Reservation {
    /// For a request whose true cost is unknown.
    pub fn worst_case(&self) -> Spend {
        Spend { cost: Some(Money(self.cost)), ..Spend::NOTHING }
    }
}

impl Models {
    pub fn new(usual: Choice, order: &Order) -> Self {
        let account = Account { spent: order.usage.clone(), ..Account::default() };
        Self {
            usual,
            order_id: order.id.clone(),
            budget: order.budget.clone(),
            account: account.into(),
            ..Self::default()
        }
    }

    /// Counts what the task's earlier attempts spent.
    pub fn add_spend(&self, spend: Spend) {
        os::lock(&self.account).spent.add_run(spend);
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
    pub fn reserve(&self, model: &Model, request: &Request) -> Result<Reservation> {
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
        if !self.budget.caps_spend() {
            return Ok(Reservation { max_tokens, tokens: 0, cost: 0 });
        }
        let prompt_bytes = prompt_bytes();
        let prices = model.prices();
        if self.budget.max_cost.is_some() && prices.is_none() {
            let message =
                format!("the price of {} is unknown, so nothing can be reserved under the cost cap", model.name);
            return Err(Error::new(Code::BudgetExhausted, message).remedy(Remedy::SetPrices));
        }
        let prices = prices.unwrap_or(Prices(0.0, 0.0));
        let wanted = max_tokens.unwrap_or(model.usual_max_tokens());
        let mut account = os::lock(&self.account);
        loop {
            let spent = Usage { tool_calls: 0, ..account.spent.clone() };
            if let Some(violation) =
                self.budget.violations(BudgetPhase::Admission, &spent, 0.0, None).into_iter().next()
            {
                return Err(violation.into_error(&self.order_id));
            }
            let by_tokens = self
                .budget
                .max_tokens
                .map_or(u64::MAX, |cap| cap.saturating_sub(spent.tokens() + account.reserved_tokens + prompt_bytes));
            let by_cost = self.budget.max_cost.map_or(u64::MAX, |cap| {
                let left = cap.0.checked_sub(spent.cost.0 + account.reserved_cost + prices.of(prompt_bytes, 0).0);
                left.map_or(0, |left| if prices.1 > 0.0 { (left as f64 / prices.1) as u64 } else { u64::MAX })
            });
            let room = wanted.min(by_tokens).min(by_cost);
            if room < wanted && account.reserved_tokens > 0 {
                account = self.settled.wait(account).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            if room < wanted.min(fewest) {
                let cap = if by_cost < by_tokens { Cap::Cost } else { Cap::Tokens };
                let error = Error::new(Code::BudgetExhausted, "the order's budget has no room for another request");
                return Err(error.remedy(Remedy::RaiseBudget(self.order_id.clone(), cap)));
            }
            let reservation = Reservation {
                max_tokens: Some(room),
                tokens: prompt_bytes + room,
                cost: prices.of(prompt_bytes, room).0,
            };
            account.reserved_tokens += reservation.tokens;
            account.reserved_cost += reservation.cost;
            return Ok(reservation);
        }
    }

    pub fn settle(&self, reservation: Reservation, spend: Spend) {
        let mut account = os::lock(&self.account);
        account.reserved_tokens -= reservation.tokens;
        account.reserved_cost -= reservation.cost;
        account.spent.add_run(spend);
        self.settled.notify_all();
    }
}
