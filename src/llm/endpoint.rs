//! Which model a task talks to, where it is, and what is known about it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Mutex, Once},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    config::harness::{Api, ModelPolicy},
    domain::{Code, Error, ModelRemedy, Result, text},
    os::{self, secrets},
};

const USUAL_SECONDS: u32 = 600;

/// Each provider's variables for its URL, the URL without them, and the variable for its key.
const PROVIDERS: [(&str, &[&str], &str, &str); 6] = [
    ("openai", &["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1", "OPENAI_API_KEY"),
    ("anthropic", &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"], "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    ("openai-compatible", &["OPENAI_COMPATIBLE_BASE_URL", "OPENAI_BASE_URL"], "", "OPENAI_COMPATIBLE_API_KEY"),
    ("ollama", &["OLLAMA_BASE_URL", "OPENAI_BASE_URL"], "http://localhost:11434/v1", "OLLAMA_API_KEY"),
    ("llamacpp", &["LLAMACPP_BASE_URL", "OPENAI_BASE_URL"], "http://localhost:8080/v1", "LLAMACPP_API_KEY"),
    ("vllm", &["VLLM_BASE_URL", "OPENAI_BASE_URL"], "http://localhost:8000/v1", "VLLM_API_KEY"),
];

const TEXT_ONLY_FAMILIES: [&str; 9] = [
    "gpt-3.5",
    "gpt-4-0",
    "gpt-oss",
    "o1-mini",
    "o1-preview",
    "o3-mini",
    "deepseek-chat",
    "deepseek-reasoner",
    "claude-2",
];

const WITHOUT_REASONING: [&str; 6] = ["gpt-3.5", "gpt-4", "claude-2", "claude-3-5", "claude-3-haiku", "claude-3-opus"];
/// The first family that fits counts.
const LONGEST_REPLIES: [(&str, u64); 7] = [
    ("claude-3-7", 32_000),
    ("claude-3-5", 8_192),
    ("claude-3", 4_096),
    ("claude", 32_000),
    ("gpt-3.5", 4_096),
    ("gpt-4-", 4_096),
    ("deepseek-chat", 8_192),
];

pub fn providers() -> [&'static str; 6] {
    PROVIDERS.map(|(name, ..)| name)
}

/// A provider and a model as someone named them. Either may be empty.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub provider: String,
    pub model: String,
}

impl Choice {
    /// Fills in what is empty from `fallbacks`, the harness and the environment, in that order. No model is the
    /// default, since each is retired in time.
    pub fn settled(&self, fallbacks: &[Self], policy: &ModelPolicy) -> Self {
        let variable = |name| os::env(name).unwrap_or_default();
        let rest = [
            Self { provider: String::new(), model: policy.primary.clone().unwrap_or_default() },
            Self { provider: variable("SUPERQODE_PROVIDER"), model: variable("SUPERQODE_MODEL") },
            Self { provider: "openai".into(), model: String::new() },
        ];
        let all: Vec<_> = [self].into_iter().chain(fallbacks).chain(&rest).map(Self::split).collect();
        let first = |field: fn(&Self) -> &String| {
            all.iter().map(field).find(|name| !name.is_empty()).cloned().unwrap_or_default()
        };
        Self {
            provider: first(|choice| &choice.provider).to_lowercase().replace("llama.cpp", "llamacpp"),
            model: first(|choice| &choice.model),
        }
    }

    /// `provider/model` names both, but a model's own name may have a slash too.
    fn split(&self) -> Self {
        match self.model.split_once('/') {
            Some((provider, model))
                if self.provider.is_empty() && PROVIDERS.iter().any(|(known, ..)| *known == provider) =>
            {
                Self { provider: provider.into(), model: model.into() }
            }
            _ => self.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Model {
    pub provider: String,
    pub name: String,
    pub policy: ModelPolicy,
    pub api: Api,
    pub(super) base: String,
    key: Option<String>,
    headers: Vec<(&'static str, String)>,
}

impl Model {
    /// One that is only priced, and never asked.
    pub(super) fn for_metering(provider: &str, name: String, api: Api, base: &str, policy: &ModelPolicy) -> Self {
        Self {
            provider: provider.into(),
            name,
            policy: policy.clone(),
            api,
            base: base.into(),
            key: None,
            headers: Vec::new(),
        }
    }

    /// `choice` is settled. Nothing is sent.
    pub fn locate(choice: &Choice, policy: &ModelPolicy) -> Result<Self> {
        let unavailable = |message: String, remedy| Error::new(Code::ModelUnavailable, message).remedy(remedy);
        if choice.model.is_empty() {
            return Err(unavailable("no model is named".into(), ModelRemedy::NameModel));
        }
        let (_, variables, usual, key_variable) =
            PROVIDERS.iter().find(|(name, ..)| *name == choice.provider).ok_or_else(|| {
                unavailable(
                    text::unknown("provider", &choice.provider, &providers()),
                    ModelRemedy::UseCompatibleProvider,
                )
            })?;
        let configured = variables.iter().find_map(|name| Some((*name, os::env(name)?)));
        // A key goes only to the URL that it was set beside.
        let key = os::env(key_variable).or(configured
            .as_ref()
            .filter(|(name, _)| *name == "OPENAI_BASE_URL")
            .and_then(|_| os::env("OPENAI_API_KEY")));
        let mut headers = Vec::new();
        match choice.provider.as_str() {
            "anthropic" if key.is_none() => {
                if let Some(token) = os::env("ANTHROPIC_AUTH_TOKEN") {
                    secrets::register(&token);
                    headers.push(("authorization", format!("Bearer {token}")));
                }
            }
            "openai" => {
                let named = [("openai-project", "OPENAI_PROJECT_ID"), ("openai-organization", "OPENAI_ORG_ID")];
                headers.extend(named.into_iter().filter_map(|(header, variable)| Some((header, os::env(variable)?))));
            }
            _ => {}
        }
        let can_log_in = key.is_some() || headers.iter().any(|(name, _)| *name == "authorization");
        if configured.is_none() && (usual.is_empty() || (usual.starts_with("https") && !can_log_in)) {
            let needed =
                if usual.is_empty() { variables[0].to_owned() } else { format!("{key_variable} or {}", variables[0]) };
            return Err(unavailable(
                format!("the provider {} needs {needed}", choice.provider),
                ModelRemedy::SetProviderVariable,
            ));
        }
        key.iter().for_each(|key| secrets::register(key));
        let base = configured.map_or((*usual).to_owned(), |(_, url)| url).trim_end_matches('/').to_owned();
        let usual_api = match choice.provider.as_str() {
            "anthropic" => Api::Messages,
            "openai" if base == *usual => Api::Responses,
            _ => Api::Chat,
        };
        let api = policy.config.api.unwrap_or(usual_api);
        let model = Self {
            provider: choice.provider.clone(),
            name: choice.model.clone(),
            policy: policy.clone(),
            api,
            base,
            key,
            headers,
        };
        model.warn_of_unsent_settings();
        Ok(model)
    }

    fn warn_of_unsent_settings(&self) {
        static WARNED: Once = Once::new();
        let settings = [
            ("temperature", self.policy.temperature.is_some() && !self.takes_sampling()),
            ("top_p", self.policy.config.top_p.is_some() && !self.takes_sampling()),
            ("seed", self.policy.config.seed.is_some() && self.api != Api::Chat),
            ("stop", self.policy.config.stop.is_some() && self.api == Api::Responses),
            ("reasoning", self.policy.reasoning.is_some() && !self.can_reason()),
        ];
        let unsent: Vec<_> = settings.iter().filter(|(_, is_unsent)| *is_unsent).map(|(name, _)| *name).collect();
        if !unsent.is_empty() {
            WARNED.call_once(|| {
                tracing::warn!(
                    "{} takes no {} through the {} API, so that is not sent",
                    self.name,
                    unsent.join(" or "),
                    self.api
                )
            });
        }
    }

    /// Anthropic's API has dropped `temperature` and `top_p`.
    pub(super) fn takes_sampling(&self) -> bool {
        self.provider != "anthropic"
    }

    /// The server that answers, whatever it calls its model.
    pub fn endpoint(&self) -> &str {
        &self.base
    }

    pub(super) fn can_reason(&self) -> bool {
        !WITHOUT_REASONING.iter().any(|family| self.name.starts_with(family))
    }

    pub(super) fn effort(&self) -> Option<&str> {
        if self.can_reason() { self.policy.reasoning.as_deref() } else { None }
    }

    pub(super) fn streams(&self) -> bool {
        self.policy.config.stream != Some(false)
    }

    /// The limit on a reply where one is needed and the harness has none. More than a model can write is an error.
    pub fn usual_max_tokens(&self) -> u64 {
        let known = LONGEST_REPLIES.iter().find(|(family, _)| self.name.starts_with(family));
        known.map_or(16_384, |(_, tokens)| *tokens)
    }

    /// It is the same for every request that would get the same kind of reply.
    pub fn digest_of(&self, body: &Value) -> String {
        text::json_digest(&json!([self.provider, self.base, body]))
    }

    pub fn is_text_only(&self) -> bool {
        let name = self.name.rsplit('/').next().unwrap_or_default().to_lowercase();
        self.policy
            .config
            .vision
            .map_or(name == "gpt-4" || TEXT_ONLY_FAMILIES.iter().any(|family| name.starts_with(family)), |sees| !sees)
    }

    pub(super) fn post_request(&self) -> reqwest::Result<reqwest::RequestBuilder> {
        // Making one loads the system's certificates, and its connections are worth sharing.
        static BY_TIMEOUT: Mutex<BTreeMap<u32, reqwest::Client>> = Mutex::new(BTreeMap::new());
        let seconds = self.policy.config.timeout.unwrap_or(USUAL_SECONDS);
        let client = match os::lock(&BY_TIMEOUT).entry(seconds) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(free) => free.insert(os::http::client(Duration::from_secs(seconds.into()))?).clone(),
        };
        let mut request = match self.api {
            Api::Messages => {
                let url = format!("{}/v1/messages", self.base.trim_end_matches("/v1"));
                client.post(url).header("anthropic-version", "2023-06-01")
            }
            Api::Responses => client.post(format!("{}/responses", self.base)),
            Api::Chat => client.post(format!("{}/chat/completions", self.base)),
        };
        if let Some(key) = &self.key {
            request =
                if self.api == Api::Messages { request.header("x-api-key", key) } else { request.bearer_auth(key) };
        }
        Ok(self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value)))
    }
}
