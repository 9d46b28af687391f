//! The bill of a set of sessions: totals, tables, and counts of the calls whose cost is uncertain.

use std::fmt;

use eve_instr_model::{TenantId, Timestamp, counted};
use serde::Serialize;

use super::{CostCaveats, PricedTokens, amount::dollars};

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
    /// What the total leaves out or assumes.
    #[serde(flatten)]
    pub caveats: CostCaveats,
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
        let mut notes = Vec::new();
        if self.incomplete > 0 {
            let sessions = counted(self.incomplete, "session");
            notes
                .push(format!("Calls are missing from {sessions} that could not be read in full."));
        }
        if let tokens @ 1.. = self.total.unpriced_tokens {
            notes.push(format!("Dollars leave out {tokens} tokens, so shares are of tokens."));
        }
        notes.extend(self.caveats.notes());
        if self.recorded > 0 {
            notes.push(format!(
                "Recordings from eve hold {}, for which the caller, the deployment and any service tier \
                 are not known. Text that matched no file counts as `eve` or `unknown`.",
                counted(self.recorded, "call")
            ));
        }
        notes.extend(TABLE_NOTES.iter().filter(|(by, _)| has(*by)).map(|(_, it)| it.to_string()));
        notes
    }
}
