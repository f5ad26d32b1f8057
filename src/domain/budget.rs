//! What an order may spend, what it has spent, and the decision between the two.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cause, Code, Error, OrderId, RunRemedy, named_enum, remedy::Cap};

named_enum! {
    Risk { Low = "low", Medium = "medium", High = "high", Critical = "critical" }
}

named_enum! {
    BudgetPhase { Admission = "admission", Completion = "completion" }
}

/// Millionths of a US dollar.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub u64);

impl Money {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub max_cost: Option<Money>,
    pub max_tokens: Option<u64>,
    pub max_seconds: Option<u64>,
    pub max_tool_calls: Option<u64>,
    /// One, when absent.
    pub max_workers: Option<u64>,
    pub max_risk: Option<Risk>,
    /// How often work goes back to its implementer with no person's word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_rounds: Option<u32>,
}

/// What one call or run reported. `None` is unknown, which is never the same as zero.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens_in: Option<u64>,
    pub tokens_out: Option<u64>,
    pub cost: Option<Money>,
}

impl Default for Spend {
    fn default() -> Self {
        Self::NOTHING
    }
}

impl Spend {
    pub const NOTHING: Self = Self { tokens_in: Some(0), tokens_out: Some(0), cost: Some(Money(0)) };
    pub const UNKNOWN: Self = Self { tokens_in: None, tokens_out: None, cost: None };

    pub fn plus(self, other: Self) -> Self {
        let add = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        Self {
            tokens_in: add(self.tokens_in, other.tokens_in),
            tokens_out: add(self.tokens_out, other.tokens_out),
            cost: add(self.cost.map(|cost| cost.0), other.cost.map(|cost| cost.0)).map(Money),
        }
    }

    pub fn tokens(self) -> Option<u64> {
        Some(self.tokens_in?.saturating_add(self.tokens_out?))
    }

    /// With nothing in place of what is unknown.
    pub fn known(self) -> Self {
        Self {
            tokens_in: self.tokens_in.or(Some(0)),
            tokens_out: self.tokens_out.or(Some(0)),
            cost: self.cost.or(Some(Money(0))),
        }
    }

    pub fn report(self) -> SpendReport {
        SpendReport {
            tokens_in: self.tokens_in,
            tokens_out: self.tokens_out,
            total_tokens: self.tokens(),
            cost_usd: self.cost.map(Money::dollars),
        }
    }
}

/// A `Spend` as scripts see it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SpendReport {
    pub tokens_in: Option<u64>,
    pub tokens_out: Option<u64>,
    pub total_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// An order's running totals. Unknown amounts add nothing and are counted apart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub runs: u64,
    pub tokens_in: u64,
    pub tokens_out: u64,
    pub cost: Money,
    pub tool_calls: u64,
    pub iterations: u64,
    pub latency_ms: u64,
    pub unknown_token_runs: u64,
    pub unknown_cost_runs: u64,
}

impl Usage {
    pub fn add_run(&mut self, spend: Spend) {
        self.runs += 1;
        self.add(spend);
    }

    pub fn add(&mut self, spend: Spend) {
        self.tokens_in = self.tokens_in.saturating_add(spend.tokens_in.unwrap_or(0));
        self.tokens_out = self.tokens_out.saturating_add(spend.tokens_out.unwrap_or(0));
        self.cost.0 = self.cost.0.saturating_add(spend.cost.unwrap_or_default().0);
        self.unknown_token_runs += u64::from(spend.tokens().is_none());
        self.unknown_cost_runs += u64::from(spend.cost.is_none());
    }

    pub fn as_spend(&self) -> Spend {
        let if_known = |amount| (self.unknown_token_runs == 0).then_some(amount);
        let cost = (self.unknown_cost_runs == 0).then_some(self.cost);
        Spend { tokens_in: if_known(self.tokens_in), tokens_out: if_known(self.tokens_out), cost }
    }

    /// A run of several calls, of which some may not have reported. What the others did still counts.
    pub fn add_run_of(&mut self, calls: impl Iterator<Item = Spend> + Clone) {
        self.add_run(calls.clone().map(Spend::known).fold(Spend::NOTHING, Spend::plus));
        self.unknown_token_runs += u64::from(calls.clone().any(|spend| spend.tokens().is_none()));
        self.unknown_cost_runs += u64::from(calls.into_iter().any(|spend| spend.cost.is_none()));
    }

    pub fn tokens(&self) -> u64 {
        self.tokens_in.saturating_add(self.tokens_out)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Violation {
    pub code: String,
    pub phase: BudgetPhase,
    pub message: String,
    pub limit: Value,
    pub observed: Value,
    #[serde(skip)]
    cap: Cap,
}

impl Violation {
    pub fn into_error(self, order_id: &OrderId) -> Error {
        let remedy = match self.observed {
            Value::Null => RunRemedy::LiftSpendCaps(order_id.clone()),
            _ => RunRemedy::RaiseBudget(order_id.clone(), self.cap),
        };
        Error::new(Code::BudgetExhausted, self.message).because(Cause::Budget { violation: self.code }).remedy(remedy)
    }
}

impl Budget {
    pub fn workers(&self) -> u64 {
        self.max_workers.unwrap_or(1)
    }

    pub fn caps_spend(&self) -> bool {
        self.max_cost.is_some() || self.max_tokens.is_some()
    }

    /// This budget, with each cap that `changes` sets replaced.
    pub fn amended(&self, changes: &Self) -> Self {
        Self {
            max_cost: changes.max_cost.or(self.max_cost),
            max_tokens: changes.max_tokens.or(self.max_tokens),
            max_seconds: changes.max_seconds.or(self.max_seconds),
            max_tool_calls: changes.max_tool_calls.or(self.max_tool_calls),
            max_workers: changes.max_workers.or(self.max_workers),
            max_risk: changes.max_risk.or(self.max_risk),
            max_rounds: changes.max_rounds.or(self.max_rounds),
        }
    }

    /// Admission needs room left under each cap; completion only needs the caps to have held.
    pub fn violations(&self, phase: BudgetPhase, usage: &Usage, elapsed: f64, risk: Option<Risk>) -> Vec<Violation> {
        let mut found = Vec::new();
        let mut violate = |code: String, cap, message, limit, observed| {
            found.push(Violation { code, phase, message, limit, observed, cap });
        };
        if let (Some(risk), Some(limit)) = (risk, self.max_risk)
            && risk > limit
        {
            let message = format!("task risk {risk} exceeds the {limit} limit");
            violate("risk_denied".into(), Cap::Risk, message, limit.name().into(), risk.name().into());
        }
        if let Some(limit) = self.max_seconds.filter(|limit| elapsed >= *limit as f64) {
            let message = format!("the order's time budget of {limit} s is spent");
            violate("time_exhausted".into(), Cap::Seconds, message, limit.into(), elapsed.into());
        }
        let caps = [
            ("token", Cap::Tokens, self.max_tokens, usage.tokens(), usage.unknown_token_runs),
            ("cost", Cap::Cost, self.max_cost.map(|cap| cap.0), usage.cost.0, usage.unknown_cost_runs),
            ("tool_call", Cap::ToolCalls, self.max_tool_calls, usage.tool_calls, 0),
        ];
        for (name, kind, cap, used, unknown_runs) in caps {
            let Some(cap) = cap else { continue };
            let show = |amount: u64| if kind == Cap::Cost { json!(Money(amount).dollars()) } else { json!(amount) };
            let label = name.replace('_', "-");
            // A cap of zero still admits work that spends nothing.
            if used > cap || (used == cap && cap > 0 && phase == BudgetPhase::Admission) {
                let message = format!("the order's {label} budget of {} is spent", show(cap));
                violate(format!("{name}_budget_exhausted"), kind, message, show(cap), show(used));
            } else if unknown_runs > 0 {
                let message = format!("the order has a {label} cap, but {unknown_runs} run(s) did not report usage");
                violate(format!("{name}_usage_unreported"), kind, message, show(cap), Value::Null);
            }
        }
        found
    }
}
