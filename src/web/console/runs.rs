//! The list of runs, with its filters.

use axum::response::Response;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{
    layout::{self, Tab},
    parts::{self, run_path, said},
};
use crate::{
    domain::{Code, Error, JobKey, Result, order::Order, status::OrderStatus},
    store::Filter,
    views::brief::Brief,
    web::visit::Visit,
};

const PAGE: usize = 50;

/// A form sends an empty text for what is not chosen.
#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    #[serde(skip_serializing_if = "String::is_empty")]
    search: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    after: Option<String>,
}

impl Query {
    fn filter(&self) -> Result<Filter> {
        let given = |text: &String| (!text.is_empty()).then(|| text.clone());
        let status = given(&self.status).map(|status| status.parse()).transpose();
        let status = status.map_err(|problem: String| Error::new(Code::Usage, problem))?;
        let leaves_out_children = self.source.is_empty() && self.search.is_empty();
        Ok(Filter { status, source: given(&self.source), words: given(&self.search), leaves_out_children })
    }
}

pub fn page(visit: &Visit) -> Result<Response> {
    let query: Query = visit.request.query()?;
    let schedules =
        visit.store.schedules()?.into_iter().map(|schedule| JobKey::of_schedule(&schedule.name).as_str().to_owned());
    let webhooks = visit.store.webhooks()?.into_iter().map(|webhook| format!("webhook:{}", webhook.name));
    let mut sources: Vec<_> = schedules.chain(webhooks).chain([Order::EVALUATION.into()]).collect();
    if !query.source.is_empty() && !sources.contains(&query.source) {
        sources.push(query.source.clone());
    }
    let is_filtered = [&query.search, &query.status, &query.source].iter().any(|given| !given.is_empty());
    let when_empty = match is_filtered {
        true => parts::empty("No run matches", html! { a href="/runs" { "See all runs" } }),
        false => parts::empty(
            "No runs yet",
            html! { "Start one with " code { "sq run script.py" } ", and it appears here." },
        ),
    };
    layout::page(
        visit,
        Tab::Runs,
        "Runs",
        html! {
            h1 { "Runs" }
            form .filters role="search" action="/runs" {
                input type="search" name="search" value=(query.search) placeholder="Search ids and goals" aria-label="Search";
                select name="status" aria-label="Status" {
                    option value="" { "Any status" }
                    @for status in OrderStatus::ALL {
                        option value=(status) selected[query.status == status.name()] {
                            @if *status == OrderStatus::Reviewing { "succeeded or reviewing" } @else { (status.name().replace('_', " ")) }
                        }
                    }
                }
                select name="source" aria-label="Source" {
                    option value="" { "Any source" }
                    @for source in &sources { option value=(source) selected[query.source == *source] { (said(source)) } }
                }
                button { "Find" }
            }
            (table(visit, &query, when_empty)?)
        },
    )
}

pub fn table(visit: &Visit, query: &Query, when_empty: Markup) -> Result<Markup> {
    let store = visit.store;
    let after = query.after.as_deref().map(|id| store.order(&id.into())).transpose()?;
    let orders = store.list(&query.filter()?, after.as_ref(), PAGE as u64 + 1)?;
    if orders.is_empty() {
        return Ok(when_empty);
    }
    let link = |after: Option<&Order>| {
        let query = Query { after: after.map(|order| order.id.to_string()), ..query.clone() };
        format!("?{}", serde_urlencoded::to_string(query).expect("its fields are text"))
    };
    Ok(html! {
        (rows(visit, &orders[..orders.len().min(PAGE)])?)
        nav .pager aria-label="Pages" {
            @if after.is_some() { a href=(link(None)) { "Newest" } }
            @if orders.len() > PAGE { a rel="next" href=(link(orders.get(PAGE - 1))) { "Older" } }
        }
    })
}

pub fn rows(visit: &Visit, orders: &[Order]) -> Result<Markup> {
    let store = visit.store;
    let now = store.now()?;
    Ok(html! {
        table #runs {
            thead { tr { th { "Run" } th { "Status" } th { "Progress" } th { "Made" } th { "Took" } } }
            tbody {
                @for order in orders {
                    @let brief = Brief::of(store, order, now)?;
                    tr id=(order.id) {
                        td .first {
                            a .clipped href=(run_path(&order.id)) { (said(&crate::views::columns::one_line(&brief.goal, 200))) }
                            @if let Some(input) = &brief.input { code .faint .clipped { (said(input)) } }
                            @if !brief.error.is_empty() { span .faint .clipped { (said(&brief.error)) } }
                        }
                        td { (parts::tag(order.shown_status())) }
                        td .faint { (brief.progress) }
                        td .faint { (parts::when(order.created_at, now)) }
                        td .faint { (brief.took) }
                    }
                }
            }
        }
    })
}
