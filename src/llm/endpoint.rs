//! Which model a task talks to, where it is, and what is known about it.

use std::{sync::OnceLock, time::Duration};

use crate::{
    config::harness::ModelPolicy,
    domain::{
        Code, Error, Remedy, Result,
        budget::{Money, Spend},
        text,
    },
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

/// A provider and a model as someone named them. Either may be empty.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub provider: String,
    pub model: String,
}

impl Choice {
    /// Fills in what is empty from `fallbacks`, the harness, the environment and our default, in that order.
    pub fn settled(&self, fallbacks: &[Self], policy: &ModelPolicy) -> Self {
        let variable = |name| os::env(name).unwrap_or_default();
        let rest = [
            Self { provider: String::new(), model: policy.primary.clone().unwrap_or_default() },
            Self { provider: variable("SUPERQODE_PROVIDER"), model: variable("SUPERQODE_MODEL") },
            Self { provider: "openai".into(), model: "gpt-4o-mini".into() },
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

pub struct Model {
    pub provider: String,
    pub name: String,
    pub policy: ModelPolicy,
    base: String,
    key: Option<String>,
    client: OnceLock<reqwest::Client>,
}

impl Model {
    /// `choice` is settled. Nothing is sent.
    pub fn locate(choice: &Choice, policy: &ModelPolicy) -> Result<Self> {
        let unavailable = |message: String, remedy| Error::new(Code::ModelUnavailable, message).remedy(remedy);
        let (_, variables, usual, key_variable) =
            PROVIDERS.iter().find(|(name, ..)| *name == choice.provider).ok_or_else(|| {
                unavailable(
                    text::unknown("provider", &choice.provider, &PROVIDERS.map(|(name, ..)| name)),
                    Remedy::UseCompatibleProvider,
                )
            })?;
        let configured = variables.iter().find_map(|name| Some((*name, os::env(name)?)));
        // A key goes only to the URL that it was set beside.
        let key = os::env(key_variable).or(configured
            .as_ref()
            .filter(|(name, _)| *name == "OPENAI_BASE_URL")
            .and_then(|_| os::env("OPENAI_API_KEY")));
        if configured.is_none() && (usual.is_empty() || (usual.starts_with("https") && key.is_none())) {
            let needed =
                if usual.is_empty() { variables[0].to_owned() } else { format!("{key_variable} or {}", variables[0]) };
            return Err(unavailable(
                format!("the provider {} needs {needed}", choice.provider),
                Remedy::SetProviderVariable,
            ));
        }
        key.iter().for_each(|key| secrets::register(key));
        let base = configured.map_or((*usual).to_owned(), |(_, url)| url).trim_end_matches('/').to_owned();
        Ok(Self {
            provider: choice.provider.clone(),
            name: choice.model.clone(),
            policy: policy.clone(),
            base,
            key,
            client: OnceLock::new(),
        })
    }

    pub fn is_anthropic(&self) -> bool {
        self.provider == "anthropic"
    }

    pub fn is_text_only(&self) -> bool {
        let name = self.name.rsplit('/').next().unwrap_or_default().to_lowercase();
        self.policy
            .config
            .vision
            .map_or(name == "gpt-4" || TEXT_ONLY_FAMILIES.iter().any(|family| name.starts_with(family)), |sees| !sees)
    }

    pub fn price(&self, spend: Spend) -> Option<Money> {
        let config = &self.policy.config;
        Some(Money::from_dollars(
            (spend.tokens_in? as f64 * config.input_price? + spend.tokens_out? as f64 * config.output_price?) / 1e6,
        ))
    }

    pub(super) fn post_request(&self) -> reqwest::Result<reqwest::RequestBuilder> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let client =
                    os::http::client(Duration::from_secs(self.policy.config.timeout.unwrap_or(USUAL_SECONDS).into()))?;
                self.client.get_or_init(|| client)
            }
        };
        if self.is_anthropic() {
            let request = client
                .post(format!("{}/v1/messages", self.base.trim_end_matches("/v1")))
                .header("anthropic-version", "2023-06-01");
            return Ok(self.key.iter().fold(request, |request, key| request.header("x-api-key", key)));
        }
        Ok(self
            .key
            .iter()
            .fold(client.post(format!("{}/chat/completions", self.base)), reqwest::RequestBuilder::bearer_auth))
    }
}
