//! The first page: what needs a person, each with its buttons.

use axum::response::Response;
use maud::{Markup, html};

use super::{
    layout::{self, Tab},
    parts::{self, field, form, hidden, run_path, said, sentence},
};
use crate::{
    domain::{
        Cause, Code, Error, Remedy, Result, RunRemedy, Time,
        call::{Call, CallKind},
        order::Order,
        remedy::Shape,
        tool_names,
    },
    ops::pending::{self, Need, NeedKind},
    views::brief::Brief,
    web::visit::Visit,
};

/// Of each kind. The others come up as these are settled.
const MOST: u64 = 25;
const MOST_OPEN_CALLS: usize = 10;

pub fn page(visit: &Visit) -> Result<Response> {
    let mut needs = pending::needs(visit.hints, visit.store, None, MOST)?;
    needs.sort_by_key(|need| need.waiting_for);
    let is_cut = needs.chunk_by(|a, b| a.waiting_for == b.waiting_for).any(|kind| kind.len() as u64 >= MOST);
    let count = format!("{}{}", needs.len(), if is_cut { "+" } else { "" });
    let title = if needs.is_empty() { "Needs you".into() } else { format!("({count}) Needs you") };
    layout::page(
        visit,
        Tab::Needs,
        &title,
        html! {
            h1 { "Needs you" @if !needs.is_empty() { " " span .count { (count) } } }
            @if needs.is_empty() {
                (parts::empty("Nothing needs you", html! {
                    "Approvals, failures and calls with an unknown outcome appear here. " a href="/runs" { "See the runs" } "."
                }))
            }
            (cards(visit, &needs, Some("/"))?)
            @if is_cut { p .faint { "More come up as these are settled. " a href="/runs" { "The runs" } " has them all." } }
        },
    )
}

/// With `back`, they stand away from their runs, and so name them.
pub fn cards(visit: &Visit, needs: &[Need], back: Option<&str>) -> Result<Markup> {
    let now = visit.store.now()?;
    let mut cards = Vec::new();
    let mut last_id = String::new();
    for need in needs {
        let call = need.call.as_ref().map_or("", |call| &call.invocation_id);
        let id = format!(
            "need-{}-{}-{}-{call}",
            need.waiting_for,
            need.work_order_id,
            need.task_id.as_deref().unwrap_or("")
        );
        // One card has all the open calls of its task.
        if id != last_id || need.work_order_id.is_empty() {
            cards.push(Card { visit, need, back }.render(&id, now)?);
        }
        last_id = id;
    }
    Ok(html! { div #needs { @for card in cards { (card) } } })
}

struct Card<'a> {
    visit: &'a Visit<'a>,
    need: &'a Need,
    back: Option<&'a str>,
}

impl Card<'_> {
    fn render(&self, id: &str, now: Time) -> Result<Markup> {
        let Self { visit, need, back } = *self;
        let order = (!need.work_order_id.is_empty()).then(|| visit.store.order(&need.work_order_id)).transpose()?;
        let (kind, body) = self.kind_and_body(order.as_ref())?;
        Ok(html! {
            article id=(id) class={ "card " (need.waiting_for) } {
                div .top {
                    span .kind { (kind) }
                    @if let Some(order) = &order && (back.is_some() || order.parent.is_some()) {
                        @let brief = Brief::of(visit.store, order, now)?;
                        a href=(run_path(&order.id)) { (said(&brief.goal)) }
                        @if order.task_total() == 1 && let Some(input) = &brief.input { code .faint .clipped { (said(input)) } }
                    }
                    @if order.is_some_and(|order| order.task_total() > 1) && let Some(task_id) = &need.task_id { span { "task " (said(task_id)) } }
                    span .faint .end { (parts::when(need.since, now)) }
                }
                (body)
            }
        })
    }

    fn kind_and_body(&self, order: Option<&Order>) -> Result<(&'static str, Markup)> {
        let need = self.need;
        let problem = need.problem.as_ref();
        let code = problem.map(|problem| problem.code);
        let message = html! { p .message { (sentence(&need.message)) } };
        let advice = html! { (message) (parts::hint(&need.hint)) };
        let resume = self.form("resume", html! { button { "Resume" } });
        let is_for_its_command = order.is_some_and(Order::is_evaluation);
        Ok(match need.waiting_for {
            NeedKind::Approval => ("Approval", self.approval()),
            NeedKind::Signal => ("Signal", html! { (message) (self.signal()) }),
            NeedKind::Blocked if code == Some(Code::UnknownOutcome) => ("Unknown outcome", self.open_calls()?),
            NeedKind::Blocked if is_for_its_command => ("Blocked", advice),
            NeedKind::Blocked if matches!(problem.and_then(Error::cause), Some(Cause::Drift { .. })) => {
                let accept = html! { (field("Why it is safe to go on", "reason", true)) button name="json:accept_drift" value="true" { "Go on, and keep what it has read" } };
                ("Drift", html! { (message) (self.form("resume", accept)) })
            }
            NeedKind::Blocked
                if order.is_some_and(|order| order.has_open_patch() && problem.is_some_and(is_objection)) =>
            {
                ("Objection", html! { (message) (self.diff_link()) })
            }
            NeedKind::Blocked if code == Some(Code::CheckFailed) => {
                ("Failed tests", html! { (message) (self.form("check", html! { button { "Run the tests again" } })) })
            }
            // A plain resume would only meet the same block: these need a grant, a budget or a choice.
            NeedKind::Blocked
                if problem.and_then(Error::missing_flag).is_some()
                    || matches!(code, Some(Code::EffectsCommitted | Code::BudgetExhausted)) =>
            {
                ("Blocked", html! { (advice) (self.form("cancel", html! { button .danger { "Cancel the run" } })) })
            }
            NeedKind::Blocked => ("Blocked", html! { (advice) (resume) }),
            NeedKind::Failed | NeedKind::Cleanup if is_for_its_command => ("Failed", advice),
            NeedKind::Failed | NeedKind::Cleanup => (
                "Failed",
                html! {
                    (message)
                    @if let Some(traceback) = problem.and_then(Error::traceback) {
                        details { summary { "Traceback" } pre .hint { (said(traceback)) } }
                    }
                    @if problem.is_some_and(has_failed_calls) {
                        p .faint { "A plain retry keeps an unsafe call's error, and does not send that call again." }
                    }
                    (self.form("retry", retry_buttons()))
                },
            ),
            NeedKind::Review if order.is_some_and(Order::is_approved) => (
                "Merge",
                html! { p .message { "Its patch is approved, and not yet merged." } (parts::hint(&need.hint)) },
            ),
            NeedKind::Review if order.is_some_and(Order::awaits_checks) => (
                "Review",
                html! { p .message { "A patch is written, and its tests have not passed." } (self.diff_link()) },
            ),
            NeedKind::Review => ("Review", html! { p .message { "A patch is ready." } (self.diff_link()) }),
            NeedKind::Paused => ("Paused", resume),
            NeedKind::Overdue => ("Overdue", advice),
            NeedKind::Worker | NeedKind::Sleep | NeedKind::Child => ("No worker", advice),
            NeedKind::Store => ("Store", advice),
        })
    }

    fn path(&self, action: &str) -> String {
        format!("{}/{action}", run_path(&self.need.work_order_id))
    }

    fn form(&self, action: &str, content: Markup) -> Markup {
        html! { @if self.visit.may_act() { (form(self.visit, &self.path(action), self.back, content)) } }
    }

    fn diff_link(&self) -> Markup {
        html! { p { a .button .primary href=(self.path("diff")) { "Read the diff" } } }
    }

    fn approval(&self) -> Markup {
        let Need { call: Some(call), task_id: Some(task_id), .. } = self.need else {
            return parts::hint(&self.need.hint);
        };
        html! {
            @if call.tool == tool_names::APPROVE && let Some(question) = call.arguments["question"].as_str() {
                p .message { (said(question)) }
                @if !call.arguments["details"].is_null() { (parts::value(&call.arguments["details"])) }
            } @else {
                p .message { "May it call " code { (said(&call.tool)) } ", at line " (call.line) "?" }
                (parts::value(&call.arguments))
            }
            (self.form("allow", html! {
                (hidden("task_id", task_id))
                (hidden("invocation_id", &call.invocation_id))
                (field("Reason, if you like", "reason", false))
                button .primary { "Allow" }
                button .danger formaction=(self.path("deny")) { "Deny" }
            }))
        }
    }

    fn signal(&self) -> Markup {
        let name = self.need.call.as_ref().and_then(|call| call.arguments["name"].as_str()).unwrap_or("");
        self.form("signal", html! { (hidden("name", name)) (field("Its data, as JSON", "json:data", false)) button { "Send the signal" } })
    }

    fn open_calls(&self) -> Result<Markup> {
        let mut open = self.visit.store.unsettled_calls(&self.need.work_order_id)?;
        open.retain(|call| call.is_open() && self.need.task_id.as_ref().is_none_or(|task| *task == call.place.task_id));
        Ok(html! {
            @for call in open.iter().take(MOST_OPEN_CALLS) { (self.open_call(call)) }
            @if open.len() > MOST_OPEN_CALLS {
                p .faint { (open.len() - MOST_OPEN_CALLS) " more are open. A command can settle all at once:" }
                (parts::hint(&self.need.hint))
            }
        })
    }

    fn open_call(&self, call: &Call) -> Markup {
        let which = html! {
            (hidden("task_id", &call.place.task_id)) (hidden("invocation_id", &call.id)) (hidden("json:resume", "true"))
        };
        let output = match call.request.shape {
            Shape::Text => "What it returned",
            Shape::Json => "What it returned, as a JSON object",
            Shape::Stdout => "What it printed",
            Shape::Body => "The body of its reply",
        };
        html! {
            div .open id={ "open-" (self.need.work_order_id) "-" (call.place) } {
                p .message { code { (said(&call.label())) } " at line " (call.request.line) " may or may not have happened." }
                @if let Some(cause) = call.cause() { p .faint { (sentence(cause)) } }
                (parts::value(call.shown_arguments()))
                @if let Some(late) = call.progress.late_result() { p { "This reply came later:" } (parts::value(late)) }
                @if self.visit.may_act() {
                    details .choice name=(call.place) {
                        summary { "It happened" }
                        @if call.request.kind == CallKind::Envelope { (parts::hint(&self.need.hint)) } @else {
                            p .faint { "The program takes what you enter for the real reply, and that cannot be changed." }
                            (self.form("reconcile", html! {
                                (which) (field(output, "output", true)) (field("How you know", "reason", true))
                                button .primary { "Record it, and go on" }
                                button formnovalidate { "Go on with an empty reply" }
                            }))
                        }
                    }
                    details .choice name=(call.place) {
                        summary { "It did not happen" }
                        (self.form("reconcile", html! {
                            (which) (field("How you know", "reason", true))
                            button .primary name="json:allow_retry" value="true" { "Send it again" }
                        }))
                    }
                }
            }
        }
    }
}

fn is_objection(problem: &Error) -> bool {
    matches!(problem.code, Code::ReviewFailed | Code::CheckFailed)
}

fn has_failed_calls(problem: &Error) -> bool {
    problem.remedies.iter().any(|remedy| matches!(remedy, Remedy::Run(RunRemedy::RetryFailed(_))))
}

pub fn retry_buttons() -> Markup {
    html! {
        button .primary title="Every recorded outcome is kept, also an unsafe call's error" { "Retry" }
        button name="json:retry_failed" value="true" { "Retry, and send failed calls again" }
    }
}
