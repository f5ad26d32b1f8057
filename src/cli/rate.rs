use clap::{ArgGroup, Args};
use serde::Serialize;

use super::{Context, Exit, output::table};
use crate::{
    domain::{
        Result, Time,
        rate::{Frequency, Rate as Limit},
    },
    llm, os,
    views::times,
};

commands! {
    Rate { Set(Set), List(List), Remove(Remove) }
}

/// A limit that matches no request would fail in silence, so a target is put as requests will spell it.
fn target(typed: &str) -> Result<String, String> {
    let expected = || {
        format!(
            "expected a host, such as api.example.com or localhost:8080, or PROVIDER/MODEL with one of {}",
            llm::providers().join(", ")
        )
    };
    if let Some((provider, model)) = typed.split_once('/') {
        let is_model = llm::providers().contains(&provider) && !model.is_empty() && !model.contains(['*', ' ']);
        return if is_model { Ok(typed.into()) } else { Err(expected()) };
    }
    let authority: http::uri::Authority = typed.parse().map_err(|_| expected())?;
    let host = url::Host::parse(authority.host()).map_err(|_| expected())?;
    match authority.port_u16() {
        _ if typed.contains(['*', '@']) => Err(expected()),
        Some(port) => Ok(format!("{host}:{port}")),
        None if authority.host() == typed => Ok(host.to_string()),
        None => Err(expected()),
    }
}

#[derive(Serialize)]
struct View {
    target: String,
    rate: Option<String>,
    max_in_flight: Option<u32>,
    in_flight: Option<usize>,
    paused_until: Option<Time>,
}

impl View {
    fn of(limit: Limit) -> Self {
        Self {
            rate: limit.frequency.map(|frequency| frequency.to_string()),
            max_in_flight: limit.most_in_flight,
            in_flight: limit.most_in_flight.and(Some(limit.in_flight.len())),
            paused_until: limit.paused_until.filter(|until| *until > os::now()),
            target: limit.target,
        }
    }

    fn row(&self) -> [String; 4] {
        let in_flight = self.in_flight.zip(self.max_in_flight).map(|(now, most)| format!("{now} of {most}"));
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".into());
        [
            self.target.clone(),
            or_dash(self.rate.clone()),
            or_dash(in_flight),
            or_dash(self.paused_until.map(times::moment)),
        ]
    }
}

fn listing(views: &[View]) -> String {
    table(["TARGET", "RATE", "IN FLIGHT", "PAUSED UNTIL"], views.iter().map(View::row), "No limits.")
}

/// Limit the requests to a host or a model, in place of any limit that it has
#[derive(Args)]
#[command(group(ArgGroup::new("limit").required(true).multiple(true)))]
pub struct Set {
    /// HOST, HOST:PORT or PROVIDER/MODEL
    #[arg(value_parser = target)]
    target: String,
    /// Such as 50/s, 600/min, 1000/h or 5000/d
    #[arg(group = "limit")]
    rate: Option<Frequency>,
    /// The most requests that may be under way at once
    #[arg(long, value_name = "N", group = "limit", value_parser = clap::value_parser!(u32).range(1..))]
    in_flight: Option<u32>,
}

impl Set {
    fn run(self, context: &Context) -> Result<Exit> {
        let view = View::of(context.store()?.set_rate(&self.target, self.rate, self.in_flight)?);
        context.show(&view, || listing(std::slice::from_ref(&view)))
    }
}

/// List the limits
#[derive(Args)]
pub struct List {}

impl List {
    fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        for limit in store.rates()? {
            store.free_lost_shares(&[limit.target])?;
        }
        let views: Vec<_> = store.rates()?.into_iter().map(View::of).collect();
        context.show(&views, || listing(&views))
    }
}

/// Lift a limit
#[derive(Args)]
pub struct Remove {
    /// As it was set
    #[arg(value_parser = target)]
    target: String,
}

impl Remove {
    fn run(self, context: &Context) -> Result<Exit> {
        context.store()?.remove_rate(&self.target)?;
        let view = serde_json::json!({ "status": "removed", "target": self.target });
        context.show(&view, || format!("Removed the limit on {}.", self.target))
    }
}
