//! Spend under a cap: each request sets aside the most that it can cost, before it is sent.

use serde::{Deserialize, Serialize};

use super::budget::{Money, Spend, Usage};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Account {
    /// A lost reply counts at what was set aside for it.
    pub spent: Usage,
    /// For the requests in flight.
    pub reserved: Amount,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub tokens_in: u64,
    pub tokens_out: u64,
    pub cost: Money,
}

impl Amount {
    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    fn with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            tokens_in: combine(self.tokens_in, other.tokens_in),
            tokens_out: combine(self.tokens_out, other.tokens_out),
            cost: Money(combine(self.cost.0, other.cost.0)),
        }
    }

    pub fn as_spend(self) -> Spend {
        Spend { tokens_in: Some(self.tokens_in), tokens_out: Some(self.tokens_out), cost: Some(self.cost) }
    }
}

impl Account {
    pub fn settle(&mut self, reserved: Amount, spend: Spend) {
        self.reserved = self.reserved.with(reserved, u64::saturating_sub);
        self.spent.add(spend);
    }

    pub fn write_off(&mut self) {
        self.settle(self.reserved, self.reserved.as_spend());
    }

    /// Adds it to an order's totals, as one run.
    pub fn count_in(&self, usage: &mut Usage) {
        usage.runs += 1;
        self.add_to(usage);
    }

    pub fn add_to(&self, usage: &mut Usage) {
        let Usage { tokens_in, tokens_out, cost, unknown_token_runs, unknown_cost_runs, .. } = self.spent;
        usage.add(Amount { tokens_in, tokens_out, cost }.as_spend());
        usage.unknown_token_runs += unknown_token_runs.min(1);
        usage.unknown_cost_runs += unknown_cost_runs.min(1);
    }
}
