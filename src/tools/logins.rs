//! Logging in again. A replay gives a program the tokens that it had, which may have expired since, or been lost. So a
//! replay-safe login is sent once more when a new call needs that, and the call goes with what that gives.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Admission, Prepared, Relay, Sending, Toolbox,
    masks::{self, Source, tokens},
};
use crate::{
    domain::{
        Time,
        call::{Call, Dispatched, TokenName},
        text,
        tool_result::ToolResult,
    },
    os::{self, keyring},
};

/// The logins of earlier attempts, by the ids of their tokens.
#[derive(Default)]
pub struct Logins(Mutex<HashMap<String, Arc<Login>>>);

struct Login {
    tool: String,
    arguments: Value,
    relay: Option<Arc<dyn Relay>>,
    tokens: Vec<TokenName>,
    expires_at: Option<Time>,
    /// Whether sending it again worked. That is tried once.
    is_renewed: OnceLock<bool>,
}

/// As OAuth says it, in seconds.
#[derive(Deserialize)]
struct Lifetime {
    expires_in: f64,
}

impl Toolbox {
    /// Takes note of a call that the record has answered, if it handed out credentials.
    pub fn recall_login(&self, call: &Call, relay: Option<Arc<dyn Relay>>) {
        let Some(outcome) = call.outcome() else { return };
        self.masks.recall_tokens(&call.notes.tokens);
        let mut ids: Vec<_> = call.notes.tokens.iter().map(|token| token.id.as_str()).collect();
        // What else is lost, such as a password in a file, may be found where it was.
        ids.extend(masks::tokens_in(outcome.result.json()).filter(|id| keyring::fetch(id).is_none()));
        if ids.is_empty() || relay.as_ref().is_some_and(|relay| !relay.can_be_repeated()) {
            return;
        }
        let lifetime = call.tool_result().and_then(|result| serde_json::from_str::<Lifetime>(&result.output).ok());
        let login = Arc::new(Login {
            tool: call.request.tool.clone(),
            arguments: call.request.arguments.clone(),
            relay,
            tokens: call.notes.tokens.clone(),
            expires_at: lifetime.map(|lifetime| call.started_at() + lifetime.expires_in),
            is_renewed: OnceLock::new(),
        });
        let mut logins = os::lock(&self.logins.0);
        for id in ids {
            logins.entry(id.to_owned()).or_insert(login.clone());
        }
    }

    /// Sends a call, and logs in again before that or after a 401, which says that nothing was done.
    pub(super) fn send_logged_in(&self, call: &Prepared, sending: &Sending) -> Dispatched<ToolResult> {
        let mut logins = self.logins_behind(call);
        for (id, login) in &logins {
            // Only HTTP has a way to say that a token is too old.
            let is_due = call.tool != "sq.http" || login.expires_at.is_some_and(|at| at <= os::now());
            if is_due || self.masks.is_lost(id) {
                self.log_in_again(login, sending);
            }
        }
        logins.retain(|(_, login)| login.is_renewed.get().is_none());
        let fate = self.send(call, sending);
        let was_turned_away = matches!(&fate, Dispatched::Answered(result) if result.details["status"] == 401);
        if !was_turned_away {
            return fate;
        }
        let renewed = logins.iter().filter(|(_, login)| self.log_in_again(login, sending)).count();
        if renewed > 0 { self.send(call, sending) } else { fate }
    }

    fn logins_behind(&self, call: &Prepared) -> Vec<(String, Arc<Login>)> {
        let logins = os::lock(&self.logins.0);
        if logins.is_empty() {
            return Vec::new();
        }
        let carried = match &call.relay {
            Some(relay) => relay.carried().iter().map(|text| self.masks.hidden(text, Source::Traffic)).collect(),
            None => text::to_json(&call.arguments),
        };
        masks::tokens_in(&carried).filter_map(|id| Some((id.to_owned(), logins.get(id)?.clone()))).collect()
    }

    fn log_in_again(&self, login: &Login, beside: &Sending) -> bool {
        *login.is_renewed.get_or_init(|| {
            let Ok(Admission::Ready(call)) = self.admit(&login.tool, &login.arguments, beside.watch) else {
                return false;
            };
            if call.conduct.safety.has_effect() {
                return false;
            }
            let call = Prepared { relay: login.relay.clone(), ..call };
            let permit = beside.permit.for_login();
            let Dispatched::Answered(mut result) = self.send(&call, &Sending { permit: &permit, ..*beside }) else {
                return false;
            };
            let mut handed_out = tokens::in_reply(&call.arguments, &result);
            // This finds again what has not changed.
            self.hide_result(&call, &mut result);
            for TokenName { label, id } in &login.tokens {
                if let Some(at) = handed_out.iter().position(|token| token.label == *label) {
                    self.masks.renew(id, &handed_out.remove(at).value);
                }
            }
            true
        })
    }
}

/// Whether a form asks an OAuth server for a token by a grant that asking does not use up.
pub fn is_token_request(form: &str) -> bool {
    let grants = ["client_credentials", "password", "urn:ietf:params:oauth:grant-type:jwt-bearer"];
    url::form_urlencoded::parse(form.as_bytes()).any(|(name, value)| name == "grant_type" && grants.contains(&&*value))
}
