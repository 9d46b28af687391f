//! Tokens with their price.

use std::{iter::Sum, ops::AddAssign};

use eve_instr_model::{Timestamp, Usage};
use eve_instr_runtime::providers::Rates;
use serde::{Serialize, Serializer};

/// Tokens as providers counted them, and what they cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PricedTokens {
    /// The number of calls that contribute to this amount.
    pub calls: u64,
    /// The tokens. A count of cached tokens that was not reported is serialized as 0.
    #[serde(flatten, serialize_with = "with_every_count")]
    pub usage: Usage,
    /// The cost in dollars of the tokens that have a price, or `None` if no token has a price.
    pub usd: Option<f64>,
    /// The tokens, in and out, of models that have no price.
    pub unpriced_tokens: u64,
}

impl PricedTokens {
    pub(super) fn priced(usage: Usage, rates: Option<Rates>) -> Self {
        let usd = rates.map(|rates| rates.usd(usage));
        let amount = Self { usage, usd, ..Self::default() };
        Self { unpriced_tokens: if usd.is_some() { 0 } else { amount.tokens() }, ..amount }
    }

    /// The dollars as text, with a `+` if some tokens have no price. `None` if no token has one.
    pub fn price(&self) -> Option<String> {
        Some(dollars(self.usd?) + if self.unpriced_tokens > 0 { "+" } else { "" })
    }

    /// This amount's share of `total`, from 0 to 1. The share is by dollars if every token in `total` has a
    /// price, and otherwise by tokens.
    pub fn share_of(&self, total: &Self) -> f64 {
        match total.usd {
            Some(usd) if usd > 0.0 && total.unpriced_tokens == 0 => self.usd.unwrap_or(0.0) / usd,
            _ => self.tokens() as f64 / total.tokens().max(1) as f64,
        }
    }

    /// The sum of input and output tokens.
    pub fn tokens(&self) -> u64 {
        self.usage.input.saturating_add(self.usage.output)
    }

    pub(super) fn rounded(self) -> Self {
        Self { usd: self.usd.map(rounded), ..self }
    }
}

/// The usage of `input` tokens that are not in the provider's cache, and are written to it.
pub(crate) fn uncached(input: u64) -> Usage {
    Usage { input, cache_read: Some(0), cache_write: Some(input), ..Usage::default() }
}

impl AddAssign for PricedTokens {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.usage += more.usage;
        self.usd = sum_of(self.usd, more.usd);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

impl Sum for PricedTokens {
    fn sum<Amounts: Iterator<Item = Self>>(amounts: Amounts) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

fn with_every_count<S: Serializer>(usage: &Usage, serializer: S) -> Result<S::Ok, S::Error> {
    let [cache_read, cache_write] = [usage.cache_read, usage.cache_write].map(|it| it.or(Some(0)));
    Usage { cache_read, cache_write, ..*usage }.serialize(serializer)
}

pub(super) fn now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_millisecond())
}

/// The sum of the dollars that are known.
pub(super) fn sum_of(usd: Option<f64>, more: Option<f64>) -> Option<f64> {
    usd.into_iter().chain(more).reduce(|usd, more| usd + more)
}

/// Rounds to ten significant digits, to hide floating-point noise that depends on the order of addition.
pub(super) fn rounded(usd: f64) -> f64 {
    format!("{usd:.9e}").parse().unwrap_or(usd)
}

/// Formats dollars with two decimals, or with four below $1.
pub(super) fn dollars(usd: f64) -> String {
    match usd {
        0.0 => "$0".into(),
        ..0.00005 => "<$0.0001".into(),
        ..1.0 => format!("${usd:.4}"),
        _ => format!("${usd:.2}"),
    }
}
