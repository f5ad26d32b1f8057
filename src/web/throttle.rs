//! How many requests one caller may make in a minute.

use std::{collections::HashMap, net::IpAddr, sync::Mutex};

use crate::{
    domain::{Code, Error, Result},
    os,
};

#[derive(PartialEq, Eq, Hash)]
pub enum Caller {
    /// Only the requests that were refused count, so that strangers behind a proxy cannot lock out the rest.
    Stranger(IpAddr),
    Token(String),
    Webhook(String),
}

#[derive(Default)]
pub struct Throttle(Mutex<Window>);

#[derive(Default)]
struct Window {
    minute: u64,
    counts: HashMap<Caller, u32>,
}

impl Throttle {
    pub fn count(&self, caller: Caller) -> Result<()> {
        let most = match caller {
            Caller::Stranger(_) => 300,
            Caller::Token(_) => 6_000,
            Caller::Webhook(_) => 30_000,
        };
        let minute = (os::now().seconds() / 60.0) as u64;
        let mut window = os::lock(&self.0);
        if window.minute != minute {
            *window = Window { minute, counts: HashMap::new() };
        }
        let count = window.counts.entry(caller).or_default();
        *count += 1;
        if *count <= most {
            return Ok(());
        }
        Err(Error::new(Code::RateLimited, format!("there have been more than {most} such requests in this minute"))
            .hint("Try again in a minute."))
    }
}
