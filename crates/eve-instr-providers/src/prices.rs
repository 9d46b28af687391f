//! Model prices: the dated list prices of `genai-prices`, and a user's overrides.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use eve_instr_model::{CallOptions, ModelProfile, Timestamp, Usage};
use genai_prices::{PriceRequest, UsageKey};
use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    dialect::Dialect,
    provider::{is_fast_tier, provider_and_name},
    request::{
        cache::{has_breakpoints, is_long_lived},
        options::model_options,
    },
};

const MILLION: f64 = 1e6;

/// The prices of models. The default has the providers' list prices.
///
/// The first look-up of a list price decodes a large table, so avoid it while a turn is running.
#[derive(Debug, Clone, Default)]
pub struct Prices {
    own: BTreeMap<String, Rates>,
}

/// Dollars for a million tokens of each kind.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Rates {
    /// Input that is neither read from a cache nor written to one.
    pub input: f64,
    /// Input that is read from a cache.
    pub cache_read: f64,
    /// Input that is written to a cache.
    pub cache_write: f64,
    /// The tokens of the reply.
    pub output: f64,
}

/// A file of prices cannot be read. The message gives the line.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct PricesError(toml::de::Error);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TomlRates {
    input: Dollars,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
    output: Dollars,
}

#[derive(Clone, Copy)]
struct Dollars(f64);

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            dollars @ 0.0..=MILLION => Ok(Self(dollars)),
            _ => Err(D::Error::custom("a price is from 0 to 1000000 dollars for a million tokens")),
        }
    }
}

impl Prices {
    /// Parses overrides of the list prices: one TOML table for each model id. A table has `input` and
    /// `output`, and may have `cache_read` and `cache_write`, which default to `input`.
    pub fn from_toml(text: &str) -> Result<Self, PricesError> {
        let written: BTreeMap<String, TomlRates> = toml::from_str(text).map_err(PricesError)?;
        let rates = |TomlRates { input, cache_read, cache_write, output }| Rates {
            input: input.0,
            cache_read: cache_read.unwrap_or(input).0,
            cache_write: cache_write.unwrap_or(input).0,
            output: output.0,
        };
        Ok(Self { own: written.into_iter().map(|(id, written)| (id, rates(written))).collect() })
    }

    /// The rates of one call, or `None` if `model` has no price. A list price may depend on the
    /// time, the `input` tokens, and the service tier and cache lifetime in `options`.
    pub fn rates(
        &self,
        model: &ModelProfile,
        options: &CallOptions,
        at: Timestamp,
        input: u64,
    ) -> Option<Rates> {
        self.own_rates(&model.id).or_else(|| listed(model, options, at, input))
    }

    /// Whether the list price may not apply: `profile` uses a base URL, and its model has no price override.
    pub fn is_uncertain(&self, profile: &ModelProfile) -> bool {
        self.own_rates(&profile.id).is_none()
            && Dialect::from_profile(profile).is_some_and(|dialect| dialect.went_to_own_server())
    }

    fn own_rates(&self, model: &str) -> Option<Rates> {
        // A model costs the same by every route, unless a route has a price of its own.
        let (provider, name) = provider_and_name(model);
        self.own.get(model).or_else(|| self.own.get(&format!("{provider}/{name}"))).copied()
    }
}

impl Rates {
    /// The price of `usage`, in dollars.
    pub fn usd(&self, usage: Usage) -> f64 {
        let [read, written, plain] = usage.input_by_kind().map(|kind| kind.input);
        let priced = [
            (plain, self.input),
            (read, self.cache_read),
            (written, self.cache_write),
            (usage.output, self.output),
        ];
        priced.into_iter().map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>() / MILLION
    }
}

/// The list rates. `genai-prices` prices only whole calls, so this prices one call for each kind of input.
fn listed(model: &ModelProfile, options: &CallOptions, at: Timestamp, input: u64) -> Option<Rates> {
    let (provider, name) =
        Some(provider_and_name(&model.id)).filter(|(provider, _)| !provider.is_empty())?;
    let options = model_options(options);
    let tier = options.at(&format!("providerOptions.{provider}.serviceTier"));
    let tier = tier.and_then(|tier| tier.value().as_str());
    // `genai-prices` knows nothing of this option, which costs more.
    if provider == "anthropic"
        && options.at("providerOptions.anthropic.speed").is_some_and(|it| it.value() == "fast")
    {
        return None;
    }
    let at = UNIX_EPOCH.checked_add(Duration::from_millis(at.0.try_into().unwrap_or(0)))?;
    let input = input.max(1) as f64;
    let price = |kinds: &[UsageKey]| {
        let mut usage = genai_prices::Usage::new();
        usage.insert(UsageKey::OUTPUT_TOKENS, MILLION);
        for kind in kinds.iter().cloned().chain([UsageKey::INPUT_TOKENS]) {
            usage.insert(kind, input);
        }
        let mut request =
            PriceRequest::new(name, &usage).with_provider_id(provider).with_timestamp(at);
        request.price_context.extend(tier.map(|tier| ("service_tier", tier)));
        genai_prices::calculate(&request).ok()
    };
    let rate = |price: &genai_prices::PriceCalculation| price.input_price / input * MILLION;

    let plain = price(&[])?;
    // `genai-prices` has some models without prices, and matches a costlier `-fast` tier to its base model.
    let is_unlisted = plain.total_price == 0.0 && !name.ends_with(":free");
    if is_unlisted || (is_fast_tier(name) && !plain.model_id.contains("fast")) {
        return None;
    }
    let mut written = vec![UsageKey::CACHE_WRITE_TOKENS];
    // The dialect is decoded only if it matters, since a bill prices every call.
    let lasts_an_hour = is_long_lived(provider, &options, || {
        Dialect::from_profile(model).as_ref().is_none_or(has_breakpoints)
    });
    written.extend(lasts_an_hour.then_some(UsageKey::CACHE_WRITE_1H_TOKENS));
    Some(Rates {
        input: rate(&plain),
        cache_read: rate(&price(&[UsageKey::CACHE_READ_TOKENS])?),
        cache_write: rate(&price(&written)?),
        output: plain.output_price,
    })
}
