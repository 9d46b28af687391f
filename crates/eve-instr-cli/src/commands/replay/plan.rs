//! What a replay would send to which host, and at what price.

use std::collections::{BTreeMap, BTreeSet};

use console::Alignment::{Left, Right};
use eve_instr_review::{Replay, Spending};
use eve_instr_runtime::providers::Prices;
use serde::Serialize;

use super::report;
use crate::{
    project::PastRoutes,
    ui::{self, table::table, text},
};

pub(super) struct Plan {
    pub(super) rows: Vec<Row>,
    /// Why some calls may not be sent. Then no call is.
    pub(super) refusals: BTreeSet<String>,
    total: Spending,
}

#[derive(Serialize)]
pub(super) struct Row {
    model: String,
    /// `None` for `echo`, and for calls that are refused.
    host: Option<String>,
    #[serde(flatten)]
    spending: Spending,
}

impl Plan {
    pub(super) fn new(replay: &Replay, prices: &Prices, routes: &PastRoutes) -> Self {
        let (mut rows, mut refusals) = (BTreeMap::<_, Spending>::new(), BTreeSet::new());
        let mut total = Spending::default();
        for (destination, spending) in replay.estimate(prices) {
            let host =
                routes.to(&destination).and_then(|route| route.host()).unwrap_or_else(|refusal| {
                    refusals.insert(refusal.to_string());
                    None
                });
            total.add(spending.clone());
            rows.entry((destination.model().to_owned(), host)).or_default().add(spending);
        }
        let rows = rows.into_iter().map(|((model, host), spending)| Row { model, host, spending });
        Self { rows: rows.collect(), refusals, total }
    }

    /// A line for each host, as the requests start.
    pub(super) fn announcement(&self) -> String {
        let line = |Row { model, host, spending }: &Row| {
            let host = host.as_ref().map(|host| format!(" at {host}")).unwrap_or_default();
            format!("Sending {} to {model}{host}.", text::count(spending.requests, "request"))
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
        let row = |Row { model, host, spending }: &Row| {
            [
                model.clone(),
                host.clone().unwrap_or_else(|| "none".into()),
                spending.requests.to_string(),
                spending.input.saturating_add(spending.output).to_string(),
                if spending.unpriced.is_empty() {
                    eve_instr_review::dollars(spending.usd)
                } else {
                    "unknown".into()
                },
            ]
        };
        let mut ending = "Nothing was sent.".to_owned();
        if self.refusals.is_empty() {
            ending += &format!(
                " With --yes, the sessions' text goes to these hosts, in {}.",
                report::spending(&self.total)
            );
        }
        format!(
            "{scope}\n{}\n{}",
            table(columns, self.rows.iter().map(row)),
            ui::paragraph(&ending)
        )
    }
}
