//! The cost of sessions: the provider's token counts of past calls, priced and added up.

mod amount;
mod bill;
mod breaks;
mod sources;
mod spending;

use std::{collections::BTreeMap, ops::ControlFlow};

use eve_instr_model::{TenantId, Timestamp};
use eve_instr_runtime::{CallReport, Error, PastCall, Session, providers::Prices};
use parking_lot::Mutex;

pub(crate) use self::amount::uncached;
pub use self::{
    amount::PricedTokens,
    bill::{Bill, CacheSaving, CostBy, CostRow, CostTable},
    spending::{CallCost, CostCaveats, Spending},
};
use self::{breaks::PrefixBreak, sources::PromptSourceMap};

/// The row for summary calls in the source and cause tables. Their prompts are not part of the conversation.
const SUMMARIES: &str = "calls for a summary";
const NO_BREAK: &str = "no break";

/// Adds sessions up into a [`Bill`]. It keeps only sums, so memory grows with rows and not with sessions.
pub struct Ledger {
    prices: Prices,
    splits: Vec<CostBy>,
    since: Option<Timestamp>,
    sums: Mutex<LedgerTotals>,
    spare_maps: Mutex<Vec<PromptSourceMap>>,
}

/// The index of a row's split, with the row's tenant and key.
type RowId = (usize, Option<TenantId>, Option<String>);

#[derive(Default)]
struct LedgerTotals {
    /// The bill's counts. `Ledger::finish` fills in the other fields.
    bill: Bill,
    /// Each row's earliest time, and its sum.
    rows: BTreeMap<RowId, (Timestamp, PricedTokens)>,
    spending: Spending,
    savings: BTreeMap<Vec<String>, CacheSaving>,
}

/// The state that the ledger carries from one call of a session to the next.
#[derive(Default)]
struct SessionCostState {
    sources: PromptSourceMap,
    /// The estimated tokens of the latest non-summary prompt, and the provider's count for that prompt.
    previous: (u64, Option<u64>),
    /// The latest non-summary call, if it failed with no usage. The next call inherits its cache breaks.
    unbilled: Option<CallReport>,
}

impl SessionCostState {
    /// Adds the cache breaks of a preceding failed call to `report`. A provider caches nothing from a
    /// rejected call, so the next call pays for the breaks of both.
    fn pass_on_breaks(&mut self, report: &mut CallReport) {
        let Some(mut failed) = self.unbilled.take() else { return };
        report.breaks.retain(|own| failed.breaks.iter().all(|it| it.cause != own.cause));
        failed.breaks.append(&mut report.breaks);
        report.breaks = failed.breaks;
        report.prefix_kept = report.prefix_kept.zip(failed.prefix_kept).map(|(a, b)| a.min(b));
        report.shared_messages = report.shared_messages.min(failed.shared_messages);
    }
}

impl Ledger {
    /// An empty ledger, whose bill will have a table for each of `splits`.
    pub fn new(prices: Prices, splits: &[CostBy]) -> Self {
        let (sums, spare_maps) = Default::default();
        Self { prices, splits: splits.into(), since: None, sums, spare_maps }
    }

    /// Counts only the calls that were made at `start` or later.
    #[must_use]
    pub fn since(self, start: Timestamp) -> Self {
        Self { since: Some(start), ..self }
    }

    /// Adds the calls that `session` made. Several sessions may be added concurrently. If the session is
    /// damaged, the calls before the damage are still counted.
    pub async fn add(&self, session: &Session) -> Result<(), Error> {
        let sources = self.spare_maps.lock().pop().unwrap_or_default();
        let mut so_far = SessionCostState { sources, ..SessionCostState::default() };
        let visited = session.visit_calls(|mut report, given| {
            if !report.is_summary && self.splits.contains(&CostBy::Source) {
                so_far.sources.update(&given.prompt, report.shared_messages);
            }
            if !report.is_summary {
                so_far.pass_on_breaks(&mut report);
            }
            if self.since.is_none_or(|start| report.at >= start) {
                self.add_call(session.tenant_id(), &so_far, &report, &given);
            }
            match report.usage.map(|usage| usage.input) {
                _ if report.is_summary => {}
                None if report.failure.is_some() => so_far.unbilled = Some(report),
                counted => so_far.previous = (report.estimated_tokens, counted),
            }
            ControlFlow::Continue(())
        });
        visited.await?;
        self.spare_maps.lock().push(so_far.sources.without_history());
        self.sums.lock().bill.sessions += 1;
        Ok(())
    }

    fn add_call(
        &self,
        tenant: Option<&TenantId>,
        so_far: &SessionCostState,
        report: &CallReport,
        given: &PastCall,
    ) {
        let cost @ CallCost { amount: whole, rates, .. } =
            CallCost::of(&self.prices, report, given);
        let priced = |usage| PricedTokens::priced(usage, rates);
        let broken = report.usage.filter(|_| !report.breaks.is_empty()).map(|usage| {
            let (estimate, counted) = so_far.previous;
            let scale = usage.input as f64 / report.estimated_tokens.max(1) as f64;
            let previous_input = counted.unwrap_or((estimate as f64 * scale) as u64);
            PrefixBreak { report, prompt: &given.prompt, usage, previous_input }
        });

        let sums = &mut *self.sums.lock();
        if !sums.spending.add(report, &cost) {
            return;
        }
        for (index, by) in self.splits.iter().enumerate() {
            let mut add = |key: Option<String>, amount: PricedTokens| {
                let tenant = tenant.filter(|_| *by == CostBy::Caller).cloned();
                let (since, sum) = sums
                    .rows
                    .entry((index, tenant, key))
                    .or_insert((report.at, PricedTokens::default()));
                *since = report.at.min(*since);
                *sum += PricedTokens { calls: 1, ..amount };
            };
            match (by, &broken) {
                (CostBy::Source | CostBy::Cause, _) if report.is_summary => {
                    add(Some(SUMMARIES.into()), whole);
                }
                (CostBy::Source, _) => {
                    let mut parts = BTreeMap::<_, PricedTokens>::new();
                    for (source, usage) in report.attempts().flat_map(|it| so_far.sources.split(it))
                    {
                        *parts.entry(source).or_default() += priced(usage);
                    }
                    parts.into_iter().for_each(|(source, part)| add(Some(source.into()), part));
                }
                (CostBy::Cause, Some(broken)) => {
                    let [again, mut rest] = broken.split().map(priced);
                    rest += report.retried.map(priced).unwrap_or_default();
                    add(Some(broken.causes()), again);
                    add(Some(NO_BREAK.into()), rest);
                }
                (CostBy::Cause, None) => add(Some(NO_BREAK.into()), whole),
                (CostBy::Deployment, _) => {
                    add(report.deployment.map(|id| format!("{:.12}", id.to_string())), whole);
                }
                (CostBy::Tenant, _) => add(tenant.map(ToString::to_string), whole),
                (CostBy::Caller, _) => add(report.caller.clone(), whole),
                (CostBy::Model, _) => add(Some(report.model.clone()), whole),
                (CostBy::Day, _) => add(day_of(report.at), whole),
            }
        }
        sums.bill.recorded += u64::from(report.recorded.is_some());
        if let Some(more) = broken.and_then(|broken| broken.saving(rates)) {
            let sum = sums.savings.entry(more.files.clone()).or_default();
            let usd = amount::sum_of(sum.usd, more.usd);
            let tokens = sum.tokens.saturating_add(more.tokens);
            *sum = CacheSaving { calls: sum.calls + 1, tokens, usd, ..more };
        }
    }

    /// The bill of all the sessions that were added.
    pub fn finish(self) -> Bill {
        let LedgerTotals { mut bill, rows, spending, savings } = self.sums.into_inner();
        bill.total = spending.amount.rounded();
        bill.tables = self.splits.iter().map(|&by| CostTable { by, rows: Vec::new() }).collect();
        for ((index, tenant, key), (since, amount)) in rows {
            bill.tables[index].rows.push(CostRow { key, tenant, since, amount: amount.rounded() });
        }
        for CostTable { by, rows } in &mut bill.tables {
            let share = |row: &CostRow| row.amount.share_of(&bill.total);
            if by.is_chronological() {
                rows.sort_by_key(|row| row.since);
            } else {
                rows.sort_by(|a, b| share(b).total_cmp(&share(a)));
            }
        }
        let worst = savings.into_values().max_by(|a, b| {
            let usd = |saving: &CacheSaving| saving.usd.unwrap_or(0.0);
            usd(a).total_cmp(&usd(b)).then(a.tokens.cmp(&b.tokens))
        });
        let saving = worst.map(|it| CacheSaving { usd: it.usd.map(amount::rounded), ..it });
        Bill { caveats: spending.caveats, saving, ..bill }
    }
}

fn day_of(time: Timestamp) -> Option<String> {
    let time = jiff::Timestamp::from_millisecond(time.0).ok()?.to_string();
    time.split_once('T').map(|(day, _)| day.into())
}
