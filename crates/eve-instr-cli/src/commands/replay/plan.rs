//! A replay's planned requests and their estimated cost, by model and host.

use std::collections::{BTreeMap, BTreeSet};

use console::Alignment::{Left, Right};
use eve_instr_review::{CostCaveats, PricedTokens, Replay};
use eve_instr_runtime::providers::{Prices, RouteError};
use serde::Serialize;

use super::report;
use crate::{
    project::ReplayRoutes,
    ui::{self, table::table, text},
};

pub(super) struct ReplayPlan {
    pub(super) rows: Vec<PlanRow>,
    /// The reasons why some calls must not be sent. If there is any, the replay sends nothing.
    pub(super) refusals: BTreeSet<String>,
    caveats: CostCaveats,
}

#[derive(Serialize)]
pub(super) struct PlanRow {
    model: String,
    /// `None` for `echo`, and for calls that are refused.
    host: Option<String>,
    #[serde(flatten)]
    amount: PricedTokens,
}

impl ReplayPlan {
    pub(super) fn new(replay: &Replay, prices: &Prices, routes: &ReplayRoutes) -> Self {
        let (mut rows, mut refusals) = (BTreeMap::<_, PricedTokens>::new(), BTreeSet::new());
        let (estimates, caveats) = replay.estimate(prices);
        for (destination, amount) in estimates {
            let host =
                routes.to(&destination).and_then(|route| route.host()).unwrap_or_else(|refusal| {
                    let options = match refusal {
                        RouteError::OwnServer(_) => " (--base-url)",
                        RouteError::UnknownServer(_) => " (--model, --base-url)",
                        _ => "",
                    };
                    refusals.insert(format!("{refusal}{options}"));
                    None
                });
            *rows.entry((destination.model().to_owned(), host)).or_default() += amount;
        }
        let rows = rows.into_iter().map(|((model, host), amount)| PlanRow { model, host, amount });
        Self { rows: rows.collect(), refusals, caveats }
    }

    /// The message printed before sending, with one line for each model and host.
    pub(super) fn announcement(&self) -> String {
        let line = |PlanRow { model, host, amount }: &PlanRow| {
            let host = host.as_ref().map(|host| format!(" at {host}")).unwrap_or_default();
            format!("Sending {} to {model}{host}.", text::counted(amount.calls, "request"))
        };
        self.rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn report(&self, replay: &Replay) -> String {
        let scope = report::scope(replay);
        if replay.calls.is_empty() {
            return scope;
        }
        let columns = [
            ("Model", Left),
            ("Host", Left),
            ("Requests", Right),
            ("Tokens", Right),
            ("Price", Left),
        ];
        let row = |PlanRow { model, host, amount }: &PlanRow| {
            [
                model.clone(),
                host.clone().unwrap_or_else(|| "none".into()),
                amount.calls.to_string(),
                amount.tokens().to_string(),
                amount.price().unwrap_or("unknown".into()),
            ]
        };
        let mut ending = "Nothing was sent.".to_owned();
        if self.refusals.is_empty() {
            let total = self.rows.iter().map(|row| row.amount).sum();
            ending += &format!(
                " With --yes, the sessions' text goes to these hosts, in {}",
                report::spent(total, &self.caveats)
            );
        }
        format!(
            "{scope}\n{}\n{}",
            table(columns, self.rows.iter().map(row)),
            ui::paragraph(&ending)
        )
    }
}
