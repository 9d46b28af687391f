//! `cost`: the tokens and dollars that stored sessions spent.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{
    ValueHint,
    builder::{PossibleValuesParser, TypedValueParser},
};
use console::Alignment::{Left, Right};
use eve_instr_model::Timestamp;
use eve_instr_review::{Bill, CostBy, CostRow, CostTable, Ledger, PricedTokens, bill_page};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::{
    args::{OutputFormat, PriceArgs},
    exit::AlreadyReported,
    project::{Project, StoreOpenMode},
    selection::{self, SessionFailure, SessionSelection},
    ui::{self, progress::Progress, say, table::table, text},
};

const ROWS_SHOWN: usize = 40;
const FAILURES_SHOWN: usize = 10;

/// Show where the tokens and dollars of stored sessions went
#[derive(clap::Args)]
#[command(
    after_help = "Every call of the chosen sessions counts, unless it is older than --since.\n\n\
    Examples:\n  eve-instr cost\n  eve-instr cost --since 7d --by cause\n  \
    eve-instr cost --all-tenants --prices prices.toml --html cost.html"
)]
pub(crate) struct Args {
    /// How to split the total
    #[arg(long, value_name = "WHAT", default_value = "source", value_parser = split_parser())]
    by: CostBy,
    #[command(flatten)]
    prices: PriceArgs,
    /// Write one page with every split; `-` is standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "json")]
    html: Option<PathBuf>,
    #[command(flatten)]
    selection: SessionSelection,
    #[command(flatten)]
    format: OutputFormat,
}

fn split_parser() -> impl TypedValueParser<Value = CostBy> {
    PossibleValuesParser::new(CostBy::ALL.map(<&str>::from)).try_map(|name| {
        CostBy::ALL.into_iter().find(|by| <&str>::from(*by) == name).ok_or("unknown")
    })
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let Args { by, prices, html, selection, format } = args;
    let mut splits = vec![by];
    splits.extend(CostBy::ALL.into_iter().filter(|other| html.is_some() && *other != by));
    let mut ledger = Ledger::new(prices.read()?, &splits);
    if let Some(start) =
        selection.since.and_then(|age| jiff::Timestamp::now().checked_sub(age).ok())
    {
        ledger = ledger.since(Timestamp(start.as_millisecond()));
    }
    let sessions = project.stored(StoreOpenMode::Existing).await?;
    let names = selection.all(&sessions).await?;

    let progress = Progress::new("sessions added up");
    let count = progress.counter();
    let failures: Result<Vec<_>> = async {
        let mut results = selection::each(&sessions, &names, async |it| ledger.add(&it).await);
        let mut failures = Vec::new();
        while let Some((session, result)) = results.next().await {
            count();
            if let Err(error) = result {
                failures.extend(selection.failure(session, error)?);
            }
        }
        Ok(failures)
    }
    .await;
    drop(progress);
    selection.hint_at_other_tenants(&sessions, !failures.as_ref().is_ok_and(Vec::is_empty)).await?;
    let failures = failures?;

    let mut bill = ledger.finish();
    bill.incomplete = failures.len() as u64;
    match html {
        Some(file) => {
            ui::page_file::write(&bill_page(&bill), &file, "the ids of tenants and callers")?
        }
        None if format.json => ui::print_json(&as_json(&bill, &failures)?)?,
        None => ui::print(&report(&bill))?,
    }
    selection.warn_of_unsearched(&sessions).await?;
    for SessionFailure { session, error } in failures.iter().take(FAILURES_SHOWN) {
        say!(Error, "session {session} is not counted in full: {error}");
    }
    if !failures.is_empty() {
        bail!(AlreadyReported);
    }
    Ok(())
}

/// The bill as JSON, with the fields of its only table replacing `tables`.
fn as_json(bill: &Bill, failures: &[SessionFailure]) -> Result<Value> {
    let mut report: serde_json::Map<_, _> = serde_json::from_value(json!(bill))?;
    if let Some(Value::Object(table)) = report.remove("tables").map(|mut all| all[0].take()) {
        report.extend(table);
    }
    report.insert("failures".into(), json!(failures));
    report.insert("notes".into(), bill.notes().into());
    Ok(report.into())
}

fn report(bill: &Bill) -> String {
    let sessions = text::counted(bill.all_sessions(), "session");
    if bill.all_sessions() == 0 {
        return "No session matches, so there is nothing to add up.\n".into();
    }
    let mut parts = Vec::from_iter(bill.tables.iter().map(|table| rows(table, &bill.total)));
    let mut said =
        vec![format!("That is {} in {sessions}.", text::counted(bill.total.calls, "call"))];
    said.extend(bill.notes());
    parts.push(ui::paragraph(&said.join(" ")));
    parts.extend(bill.saving.iter().map(|saving| ui::paragraph(&saving.to_string())));
    parts.join("\n")
}

fn rows(CostTable { by, rows }: &CostTable, total: &PricedTokens) -> String {
    let line = |amount: &PricedTokens, label: String| {
        [
            label,
            amount.price().unwrap_or("-".into()),
            text::percent(amount.share_of(total)),
            amount.calls.to_string(),
            amount.usage.input.to_string(),
            amount.usage.cache_read.unwrap_or(0).to_string(),
            amount.usage.output.to_string(),
        ]
    };
    let labelled = |row: &CostRow| match by {
        CostBy::Deployment => format!("{} from {}", row.label(), text::local_time(row.since)),
        _ => row.label(),
    };
    // Tables by day or deployment are chronological, so they are never truncated.
    let is_whole = by.is_chronological();
    let (shown, rest) =
        rows.split_at(if is_whole { rows.len() } else { rows.len().min(ROWS_SHOWN) });
    let mut lines: Vec<_> = shown.iter().map(|row| line(&row.amount, labelled(row))).collect();
    if !rest.is_empty() {
        let others = rest.iter().map(|row| row.amount).sum();
        lines.push(line(&others, format!("({} more, which --json lists)", rest.len())));
    }
    lines.push(line(total, "Total".into()));
    let (initial, name) = <&str>::from(*by).split_at(1);
    let heading = initial.to_uppercase() + name;
    let columns = [
        (heading.as_str(), Left),
        ("Cost", Right),
        ("Share", Right),
        ("Calls", Right),
        ("In", Right),
        ("Cached", Right),
        ("Out", Right),
    ];
    table(columns, lines)
}
