//! The bill of a set of sessions: totals, tables, and counts of the calls whose cost is uncertain.

use std::fmt;

use eve_instr_model::{TenantId, Timestamp, counted};
use serde::Serialize;

use super::{PricedTokens, amount::dollars};

const TABLE_NOTES: [(CostBy, &str); 3] = [
    (CostBy::Source, "Shares by source are estimates, since a provider counts only whole prompts."),
    (CostBy::Cause, "A cause has the tokens that were read again because of it, by estimate."),
    (CostBy::Day, "Days are in UTC."),
];

/// A way of splitting a bill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum CostBy {
    /// The definition, tool, skill or kind of message that filled the prompt. Shares are estimates.
    Source,
    /// The cause of a cache break. Each cause is charged the tokens that it kept out of the cache.
    Cause,
    /// The deployment of the agent, oldest first.
    Deployment,
    /// The session's tenant.
    Tenant,
    /// The principal id of the turn's caller.
    Caller,
    /// The model's id.
    Model,
    /// The day of the call in UTC, oldest first.
    Day,
}

impl CostBy {
    /// Every way of splitting a bill.
    pub const ALL: [Self; 7] = [
        Self::Source,
        Self::Cause,
        Self::Deployment,
        Self::Tenant,
        Self::Caller,
        Self::Model,
        Self::Day,
    ];

    /// Whether this split's rows are sorted oldest first. Other splits put the most expensive row first.
    pub fn is_chronological(self) -> bool {
        matches!(self, Self::Deployment | Self::Day)
    }
}

/// The name in lower case, such as `source`.
impl From<CostBy> for &'static str {
    fn from(by: CostBy) -> Self {
        match by {
            CostBy::Source => "source",
            CostBy::Cause => "cause",
            CostBy::Deployment => "deployment",
            CostBy::Tenant => "tenant",
            CostBy::Caller => "caller",
            CostBy::Model => "model",
            CostBy::Day => "day",
        }
    }
}

/// What the sessions of a [`Ledger`](super::Ledger) cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bill {
    /// How many sessions were read to their end.
    pub sessions: u64,
    /// How many sessions could not be read to their end. The ledger leaves this at 0 for its caller to set.
    pub incomplete: u64,
    /// The total of all calls, including summary calls and failed calls.
    pub total: PricedTokens,
    /// The total, split in each way that was asked for.
    pub tables: Vec<CostTable>,
    /// The models that have no price. Their tokens are counted, and their dollars are not.
    pub unpriced: Vec<String>,
    /// The calls for which the provider gave no count. They add no tokens.
    pub uncounted: u64,
    /// The priced calls for which the provider did not say what was cached.
    pub cache_unknown: u64,
    /// The calls that went to a custom base URL but were priced at a hosted API's list price.
    pub at_base_url: u64,
    /// The calls that forks copied. Each counts only in the session that made it.
    pub copied: u64,
    /// The calls that were recorded under eve, which gives no caller, deployment or options.
    pub recorded: u64,
    /// The largest saving from fixing one cause of cache breaks.
    pub saving: Option<CacheSaving>,
}

/// A total split in one way. The rows add up to the total, except in their `calls`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CostTable {
    /// The dimension by which this table splits the total.
    pub by: CostBy,
    /// The rows. Days and deployments are sorted oldest first, and other rows most expensive first.
    pub rows: Vec<CostRow>,
}

/// One part of a total.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CostRow {
    /// The row's name, such as a model's id. `None` means no tenant, no caller or no known deployment.
    pub key: Option<String>,
    /// A caller's tenant, since one id may be different people in two tenants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<TenantId>,
    /// The time of the row's earliest call.
    pub since: Timestamp,
    /// The tokens and dollars.
    #[serde(flatten)]
    pub amount: PricedTokens,
}

impl CostRow {
    /// The key for display, prefixed with the row's tenant if it has one.
    pub fn label(&self) -> String {
        let key = self.key.as_deref().unwrap_or("(none)");
        self.tenant.as_ref().map_or_else(|| key.into(), |tenant| format!("{tenant}/{key}"))
    }
}

/// The possible saving if a file had not changed the prompt's prefix, assuming the provider had it cached.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CacheSaving {
    /// The files that changed the prefix. Files that broke the same calls are listed together, since fixing
    /// only one would leave those calls broken.
    pub files: Vec<String>,
    /// How many calls' prefixes were broken.
    pub calls: u64,
    /// The tokens that could have been read from the cache.
    pub tokens: u64,
    /// The dollars saved, counting only the tokens that have a price.
    pub usd: Option<f64>,
    /// How to keep the prefix.
    pub advice: &'static str,
}

impl fmt::Display for CacheSaving {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { files, calls, tokens, usd, advice } = self;
        let (files, calls) = (files.join(" and "), counted(*calls, "call"));
        let saved = usd.map(|usd| format!(", which would have saved up to {}", dollars(usd)));
        write!(
            formatter,
            "Had {files} kept the prefix in {calls}, about {tokens} more tokens could have come from \
             the cache{}. {advice}",
            saved.unwrap_or_default()
        )
    }
}

impl Bill {
    /// How many sessions the bill covers, in full or in part.
    pub fn all_sessions(&self) -> u64 {
        self.sessions + self.incomplete
    }

    /// The caveats of the bill's figures, as sentences.
    pub fn notes(&self) -> Vec<String> {
        let has = |by| self.tables.iter().any(|table| table.by == by);
        let [uncounted, cache_unknown, at_base_url, copied, recorded] =
            [self.uncounted, self.cache_unknown, self.at_base_url, self.copied, self.recorded]
                .map(|count| (count > 0).then(|| counted(count, "call")));
        let incomplete = (self.incomplete > 0).then(|| counted(self.incomplete, "session"));
        let unpriced = (!self.unpriced.is_empty()).then(|| self.unpriced.join(", "));
        let notes = [
            incomplete.map(|it| format!("Calls are missing from {it} that could not be read in full.")),
            unpriced.map(|models| format!(
                    "There is no price for {models}, so dollars leave out {} tokens, and shares are of \
                     tokens. A file of prices can give one, under that exact id.",
                    self.total.unpriced_tokens
            )),
            uncounted.map(|it| format!("The provider gave no count for {it}, so those tokens are missing.")),
            cache_unknown.map(|it| format!("No cached tokens were reported for {it}, so the full price is taken.")),
            at_base_url.map(|it| format!("A hosted API's list price is taken for {it} to a base URL. A file of prices can give another.")),
            copied.map(|it| format!("Forks copied {it}; each counts only in the session that made it.")),
            recorded.map(|calls| format!(
                    "Recordings from eve hold {calls}, for which the caller, the deployment and any service \
                     tier are not known. Text that matched no file counts as `eve` or `unknown`."
            )),
        ];
        let of_tables = TABLE_NOTES.iter().filter(|(by, _)| has(*by)).map(|(_, it)| it.to_string());
        notes.into_iter().flatten().chain(of_tables).collect()
    }
}
