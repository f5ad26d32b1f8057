use clap::Args;
use serde::Serialize;

use super::{
    OneOrder,
    views::{self, BudgetView},
};
use crate::{
    cli::{Context, Exit, arguments},
    domain::{
        OrderId, Result, TaskId, Time,
        budget::{self, BudgetPhase, Money, Risk, Violation},
        order::Order,
        task::parse_task_id,
    },
};

/// Show what an order has used
#[derive(Args)]
pub struct Usage {
    #[command(flatten)]
    order: OneOrder,
}

impl Usage {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let usage = store.order_with_all_spend(&id)?.usage;
        context.show(&views::usage(&usage), || views::describe_usage(&usage))
    }
}

/// Show whether an order's budget admits more work, now or after some more spend
#[derive(Args)]
pub struct Policy {
    #[command(flatten)]
    order: OneOrder,
    /// Admission needs room under each cap; completion only needs the caps to have held
    #[arg(long, value_name = "admission|completion", default_value = "admission")]
    phase: BudgetPhase,
    /// Also judge this task's risk
    #[arg(long, value_parser = parse_task_id)]
    task: Option<TaskId>,
    /// Suppose that the task had this risk
    #[arg(long, requires = "task")]
    risk: Option<Risk>,
    /// Suppose this many more US dollars
    #[arg(long, value_name = "USD", default_value = "0", value_parser = arguments::amount)]
    add_cost: f64,
    /// Suppose this many more tokens
    #[arg(long, value_name = "N", default_value = "0")]
    add_tokens: u64,
    /// Suppose this many more tool calls
    #[arg(long, value_name = "N", default_value = "0")]
    add_tool_calls: u64,
}

impl Policy {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, id) = self.order.open(context)?;
        let order = store.order_with_all_spend(&id)?;
        let task = self.task.as_ref().map(|task| store.task(&id, task)).transpose()?;
        let projected = budget::Usage {
            cost: Money(order.usage.cost.0.saturating_add(Money::from_dollars(self.add_cost).0)),
            tokens_out: order.usage.tokens_out.saturating_add(self.add_tokens),
            tool_calls: order.usage.tool_calls.saturating_add(self.add_tool_calls),
            ..order.usage.clone()
        };
        let decision = decision(
            &order,
            self.phase,
            &projected,
            store.now()?,
            self.risk.or(task.map(|task| task.effective_risk())),
        );
        let report = PolicyView {
            work_order_id: &id,
            task_id: self.task.as_deref().unwrap_or(""),
            budget: views::budget(&order.budget),
            current_usage: views::usage(&order.usage),
            projected_usage: views::usage(&projected),
            simulation: Simulation {
                add_cost_usd: self.add_cost,
                add_tokens: self.add_tokens,
                add_tool_calls: self.add_tool_calls,
                risk: self.risk.map_or("", Risk::name),
            },
            decision: &decision,
        };
        context.show(&report, || {
            format!("{} {}: {}", if decision.allowed { "ALLOW" } else { "DENY" }, self.phase, decision.reason)
        })
    }
}

#[derive(Serialize)]
struct PolicyView<'a> {
    work_order_id: &'a OrderId,
    task_id: &'a str,
    budget: BudgetView,
    current_usage: views::UsageView,
    projected_usage: views::UsageView,
    simulation: Simulation,
    decision: &'a BudgetDecision,
}

#[derive(Serialize)]
struct Simulation {
    add_cost_usd: f64,
    add_tokens: u64,
    add_tool_calls: u64,
    risk: &'static str,
}

#[derive(Serialize)]
pub struct BudgetDecision {
    phase: BudgetPhase,
    allowed: bool,
    reason: String,
    violations: Vec<Violation>,
}

pub fn decision(
    order: &Order,
    phase: BudgetPhase,
    usage: &budget::Usage,
    now: Time,
    risk: Option<Risk>,
) -> BudgetDecision {
    let violations = order.budget.violations(phase, usage, now - order.created_at, risk);
    let reasons: Vec<_> = violations.iter().map(|violation| violation.message.as_str()).collect();
    let reason = if reasons.is_empty() { "within the budget".to_owned() } else { reasons.join("; ") };
    BudgetDecision { phase, allowed: violations.is_empty(), reason, violations }
}
