//! `sq serve`: the console, the JSON API, webhooks and metrics, from one table of routes.

mod actions;
mod api;
mod console;
mod gate;
mod hooks;
mod listener;
mod metrics;
mod openapi;
mod route;
mod routes;
mod throttle;
mod visit;

use std::{net::TcpListener, sync::Mutex};

use url::Url;

pub use self::listener::Serving;
use self::throttle::Throttle;
use crate::{
    domain::{
        Result,
        access::{Pass, Rank},
    },
    os,
    store::Store,
    views::Hints,
    worker::Runner,
};

/// Where people reach the server.
pub struct Address {
    pub url: Url,
    /// The names in `Host` that are answered, besides those that cannot lead to another machine.
    pub hosts: Vec<String>,
}

pub struct Server {
    address: Address,
    hints: Hints,
    /// The others are its siblings.
    first: Runner,
    idle: Mutex<Vec<Runner>>,
    throttle: Throttle,
}

impl Server {
    pub fn new(runner: Runner, hints: Hints, address: Address) -> Self {
        Self { address, hints, first: runner, idle: Mutex::default(), throttle: Throttle::default() }
    }

    /// Answers on threads of its own, until the result is dropped.
    pub fn start(self, listener: TcpListener) -> Result<Serving> {
        self.first.store.set_console_address(self.address.url.as_str())?;
        listener::start(self, listener)
    }

    /// Lends `work` a connection to the store that no other request is using.
    fn with_runner<T>(&self, work: impl FnOnce(&Runner) -> Result<T>) -> Result<T> {
        let idle = os::lock(&self.idle).pop();
        let runner = idle.map_or_else(|| self.first.sibling(), Ok)?;
        let outcome = runner.store.require_present().and_then(|()| work(&runner));
        os::lock(&self.idle).push(runner);
        outcome
    }
}

/// A link that logs `name` in once, unless some operator has a way in already.
pub fn first_link(store: &Store, url: &Url, name: &str) -> Result<Option<String>> {
    let bearers = store.bearers()?;
    let mut operators = bearers.iter().filter(|bearer| bearer.role == Rank::Operator);
    let name = match (operators.next(), operators.next()) {
        (None, _) if bearers.iter().all(|bearer| bearer.name != name) => {
            store.add_token(name, Rank::Operator, true).map(|_| name)?
        }
        (Some(only), None) if only.is_from_link && !store.has_session(&only.name)? => &only.name,
        _ => return Ok(None),
    };
    Ok(Some(format!("{url}login?token={}", store.issue_pass(Pass::Invitation, name)?)))
}

/// The console's page about an order, if a server has run on this store.
pub fn link_to(store: &Store, order_id: &str) -> Result<Option<String>> {
    let path = if order_id.is_empty() { String::new() } else { console::run_path(order_id) };
    Ok(store.console_address()?.map(|url| format!("{}{path}", url.trim_end_matches('/'))))
}
