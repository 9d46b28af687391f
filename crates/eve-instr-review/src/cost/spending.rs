//! What calls cost, one by one and together, and what such a sum leaves out.

use std::collections::BTreeSet;

use eve_instr_model::{CallOptions, ModelProfile, Usage, counted};
use eve_instr_runtime::{
    CallReport, Diff, PastCall, Totals,
    providers::{Prices, Rates},
};
use serde::Serialize;

use super::{PricedTokens, amount};

/// What one call of a model cost.
#[derive(Debug, Clone, Copy)]
pub struct CallCost {
    /// The tokens and dollars, with any attempts that were retried.
    pub amount: PricedTokens,
    /// The rates of every attempt, since each sent the same prompt.
    pub(super) rates: Option<Rates>,
    is_uncounted: bool,
    is_cache_unknown: bool,
    is_at_base_url: bool,
}

impl CallCost {
    /// Prices a past call at the rates of its own time.
    pub fn of(prices: &Prices, report: &CallReport, given: &PastCall) -> Self {
        let rates =
            prices.rates(&given.model, &given.prompt.options, report.at, report.input_tokens());
        Self::at_rates(prices, &given.model, rates, report.usage, report.retried)
    }

    /// Prices a request that is made now. `retried` is the usage of its earlier attempts.
    pub(crate) fn now(
        prices: &Prices,
        model: &ModelProfile,
        options: &CallOptions,
        usage: Option<Usage>,
        retried: Option<Usage>,
    ) -> Self {
        let rates = prices.rates(model, options, amount::now(), usage.map_or(0, |it| it.input));
        Self::at_rates(prices, model, rates, usage, retried)
    }

    fn at_rates(
        prices: &Prices,
        model: &ModelProfile,
        rates: Option<Rates>,
        usage: Option<Usage>,
        retried: Option<Usage>,
    ) -> Self {
        let attempts = usage.into_iter().chain(retried).map(|it| PricedTokens::priced(it, rates));
        let amount = PricedTokens { calls: 1, ..attempts.sum() };
        let is_cache_unknown =
            rates.is_some() && usage.is_some_and(|it| it.input > 0 && it.cache_read.is_none());
        let is_at_base_url = amount.usd > Some(0.0) && prices.is_uncertain(model);
        Self { amount, rates, is_uncounted: usage.is_none(), is_cache_unknown, is_at_base_url }
    }
}

/// The totals of past calls, with what they cost.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Spending {
    /// The calls and their tokens.
    pub totals: Totals,
    /// The sum of the calls whose cost counts.
    pub amount: PricedTokens,
    pub(super) caveats: CostCaveats,
}

impl Spending {
    /// Adds a call, and returns whether its cost counts, as [`Totals::add`] does.
    pub fn add(&mut self, call: &CallReport, cost: &CallCost) -> bool {
        let (counts, caveats) = (self.totals.add(call), &mut self.caveats);
        caveats.copied = self.totals.copied;
        if counts {
            self.amount += cost.amount;
            caveats.add(&call.model, cost);
        }
        counts
    }

    /// The cost, at current prices, of sending and caching again what follows the cache break in each of
    /// `diffs`. The tokens are an estimate, and `totals` stays empty.
    pub fn of_diffs<'a>(prices: &Prices, diffs: impl IntoIterator<Item = &'a Diff>) -> Self {
        let mut sum = Self::default();
        for diff in diffs {
            let Some(prefix) = diff.broken_prefix() else { continue };
            let model = diff
                .model
                .clone()
                .unwrap_or_else(|| ModelProfile::new(ModelProfile::UNNAMED).into());
            let mut options = CallOptions::default();
            options.model_options = diff.model_options.clone();
            let rates = prices.rates(&model, &options, amount::now(), prefix.kept + prefix.afresh);
            let cost = CallCost::at_rates(
                prices,
                &model,
                rates,
                Some(amount::uncached(prefix.afresh)),
                None,
            );
            sum.amount += cost.amount;
            sum.caveats.add(&model.id, &cost);
        }
        sum
    }

    /// The caveats of the sum, as sentences. A sum with no dollars has no caveat about prices.
    pub fn notes(&self) -> Vec<String> {
        let mut caveats = self.caveats.clone();
        caveats.unpriced.retain(|_| self.amount.usd.is_some());
        caveats.notes()
    }
}

/// What a sum of costs leaves out or assumes.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CostCaveats {
    /// The models that have no price. Their tokens are counted, and their dollars are not.
    pub unpriced: BTreeSet<String>,
    /// The calls for which the provider gave no count. They add no tokens.
    pub uncounted: u64,
    /// The priced calls for which the provider did not say what was cached.
    pub cache_unknown: u64,
    /// The calls that went to a custom base URL but were priced at a hosted API's list price.
    pub at_base_url: u64,
    /// The calls that forks copied. Each counts only in the session that made it.
    pub copied: u64,
}

impl CostCaveats {
    /// Notes what is assumed in the `cost` of a call to `model`.
    pub(crate) fn add(&mut self, model: &str, cost: &CallCost) {
        self.unpriced.extend((cost.amount.unpriced_tokens > 0).then(|| model.into()));
        self.uncounted += u64::from(cost.is_uncounted);
        self.cache_unknown += u64::from(cost.is_cache_unknown);
        self.at_base_url += u64::from(cost.is_at_base_url);
    }

    /// A sentence or two for each caveat that applies.
    pub fn notes(&self) -> Vec<String> {
        let [uncounted, cache_unknown, at_base_url, copied] =
            [self.uncounted, self.cache_unknown, self.at_base_url, self.copied]
                .map(|count| (count > 0).then(|| counted(count, "call")));
        let unpriced = Vec::from_iter(self.unpriced.iter().map(String::as_str)).join(", ");
        let notes = [
            (!unpriced.is_empty()).then(|| format!("There is no price for {unpriced}. --prices can give one, under that exact id.")),
            uncounted.map(|it| format!("The provider gave no count for {it}, so those tokens are missing.")),
            cache_unknown.map(|it| format!("No cached tokens were reported for {it}, so the full price is taken.")),
            at_base_url.map(|it| format!("A hosted API's list price is taken for {it} to a base URL. --prices can give another.")),
            copied.map(|it| format!("Forks copied {it}; each counts only in the session that made it.")),
        ];
        notes.into_iter().flatten().collect()
    }
}
