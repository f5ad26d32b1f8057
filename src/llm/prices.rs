//! What a reply costs: by the harness's prices, or else by the list in the crate `genai-prices`.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

use super::{Model, reply::Tokens};
use crate::domain::budget::{Money, Spend};

/// US dollars for a million tokens, in and out.
#[derive(Clone, Copy)]
pub struct Prices(pub f64, pub f64);

impl Prices {
    pub fn of(self, tokens_in: u64, tokens_out: u64) -> Money {
        Money((tokens_in as f64 * self.0 + tokens_out as f64 * self.1).round() as u64)
    }
}

impl Model {
    fn own_prices(&self) -> Option<Prices> {
        Some(Prices(self.policy.config.input_price?, self.policy.config.output_price?))
    }

    /// For setting money aside before a request.
    pub fn prices(&self) -> Option<Prices> {
        // Few enough for the lowest tier.
        const SAMPLE: u64 = 100_000;
        let extra = &self.policy.config.extra_body;
        let tier = extra.get("speed").or(extra.get("service_tier")).and_then(|tier| tier.as_str());
        let rate = |input, output| {
            let cost =
                self.list_price(Tokens { input: Some(input), output: Some(output), ..Tokens::default() }, tier)?;
            Some(cost.0 as f64 / SAMPLE as f64)
        };
        self.own_prices().or_else(|| Some(Prices(rate(SAMPLE, 0)?, rate(0, SAMPLE)?)))
    }

    pub(super) fn cost(&self, tokens: Tokens, tier: Option<&str>) -> Option<Money> {
        match self.own_prices() {
            Some(prices) => Some(prices.of(tokens.input?, tokens.output?)),
            None => self.list_price(tokens, tier),
        }
    }

    /// An earlier reply's spend, at the harness's prices of today.
    pub fn repriced(&self, spend: Spend) -> Spend {
        let cost = self.own_prices().and_then(|prices| Some(prices.of(spend.tokens_in?, spend.tokens_out?)));
        Spend { cost: cost.or(spend.cost), ..spend }
    }

    /// In tokens, if the harness or the list says.
    pub fn context_window(&self) -> Option<u64> {
        self.policy.context_window.or_else(|| {
            let listed = self.look_up(Tokens { input: Some(0), output: Some(0), ..Tokens::default() }, None)?;
            let provider = Calculator::bundled().providers().find(|provider| provider.id() == listed.provider_id)?;
            provider.models().find(|model| model.id() == listed.model_id)?.context_window()
        })
    }

    fn list_price(&self, tokens: Tokens, tier: Option<&str>) -> Option<Money> {
        Some(Money::from_dollars(self.look_up(tokens, tier)?.total_price))
    }

    /// The list is decoded on first use. A model on the user's own server has no price, whatever its name.
    fn look_up(&self, tokens: Tokens, tier: Option<&str>) -> Option<PriceCalculation> {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, tokens.input? as f64),
            (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
            (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_written as f64),
            (UsageKey::CACHE_WRITE_1H_TOKENS, tokens.cache_written_for_an_hour as f64),
            (UsageKey::OUTPUT_TOKENS, tokens.output? as f64),
        ]);
        let mut request = PriceRequest::new(&self.name, &usage);
        if let Some(tier) = tier {
            request = request.with_price_context("service_tier", tier).with_price_context("speed", tier);
        }
        let request = match self.provider.as_str() {
            "openai" | "anthropic" => request.with_provider_id(&self.provider),
            "openai-compatible" => request.with_provider_api_url(&self.base),
            _ => return None,
        };
        genai_prices::calculate(&request).ok()
    }
}
