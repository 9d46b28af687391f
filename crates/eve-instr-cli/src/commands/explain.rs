//! `explain`: past calls, and what broke their cached prefix.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use console::{
    Alignment::{Left, Right},
    style,
};
use eve_instr_model::{SessionId, common_start};
use eve_instr_review::{CallCost, Spending};
use eve_instr_runtime::{
    BreakCause, CacheBreak, CallReport, MessageTracker, PastCall, Session, SourceSize, Totals,
    providers::{Prices, left_out_thinking},
};
use serde::Serialize;

use super::preview::print_body;
use crate::{
    args::{OutputFormat, PriceArgs},
    project::Project,
    turn_name::{TurnRef, turn_number},
    ui::{
        self,
        prompt::{self, PromptReport},
        table::table,
        text,
    },
};

/// Show past calls and what broke their cache, or rebuild one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr explain\n  eve-instr explain demo --turn 14\n  \
    eve-instr explain demo --call 3 --body\n  eve-instr explain demo --html demo.html")]
pub(crate) struct Args {
    /// The session [default: the latest]
    #[arg(value_name = "ID")]
    session: Option<SessionId>,
    /// Rebuild this call, counted from 1
    #[arg(long, value_name = "N")]
    call: Option<u64>,
    /// Show what each call of this turn added, and its reply
    #[arg(long, value_name = "N|ID", conflicts_with_all = ["call", "body"])]
    turn: Option<TurnRef>,
    /// Write one page that charts the session and shows each call; `-` is standard output
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath,
        conflicts_with_all = ["call", "turn", "body", "json"])]
    html: Option<PathBuf>,
    /// Print the exact request body [default call: the latest]
    #[arg(long, conflicts_with = "json")]
    body: bool,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let Args { session, call, turn, html, body, prices, format } = args;
    let prices = &prices.read()?;
    let session = project.stored_session(session).await?;
    match (html, turn_number(turn, &session).await?, call) {
        (Some(file), ..) => write_page(project, &session, prices, &file).await,
        (_, Some(turn), _) => one_turn(&session, prices, turn, format).await,
        _ if body => request_body(&session, call).await,
        (.., Some(call)) => one_call(&session, prices, call, format).await,
        _ => all_calls(&session, prices, format).await,
    }
}

async fn write_page(
    project: &Project,
    session: &Session,
    prices: &Prices,
    file: &Path,
) -> Result<()> {
    // The agent only supplies the file names of tools and skills, so a failed load is ignored.
    let agent = project.load().ok().map(|build| build.inspect());
    let page = eve_instr_review::page_with(session, prices, agent.as_ref()).await?;
    ui::page_file::write(&page, file, "all the text of the session")
}

/// A call's report, with what the call cost.
#[derive(Serialize)]
struct PricedCall {
    #[serde(flatten)]
    report: CallReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    usd: Option<f64>,
    #[serde(skip)]
    cost: CallCost,
}

impl PricedCall {
    fn new(prices: &Prices, report: CallReport, given: &PastCall) -> Self {
        let cost = CallCost::of(prices, &report, given);
        Self { report, usd: cost.amount.usd, cost }
    }
}

async fn request_body(session: &Session, call: Option<u64>) -> Result<()> {
    let number = match call {
        Some(number) => number,
        None => match session.explain().await?.len() {
            0 => anyhow::bail!("session `{}` has made no call", session.id()),
            calls => calls as u64,
        },
    };
    let past = session.past_call(number).await?;
    print_body(&past.model, &past.prompt)
}

pub(super) async fn all_calls(
    session: &Session,
    prices: &Prices,
    format: OutputFormat,
) -> Result<()> {
    let mut calls = Vec::new();
    let visited = session.visit_calls(|call, given| {
        calls.push(PricedCall::new(prices, call, &given));
        ControlFlow::Continue(())
    });
    visited.await?;
    if format.json {
        return ui::print_json(&calls);
    }
    Ok(ui::print(&(overview(&calls) + &totals(&calls) + &breaks(&calls) + &failures(&calls)))?)
}

pub(super) async fn one_call(
    session: &Session,
    prices: &Prices,
    number: u64,
    format: OutputFormat,
) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        priced: &'a PricedCall,
        thinking_left_out: usize,
        window: Option<u64>,
        sources: Vec<SourceSize>,
        #[serde(flatten)]
        prompt: PromptReport<'a>,
    }

    let (call, given) = session.explain_call(number).await?;
    let priced = &PricedCall::new(prices, call, &given);
    let thinking_left_out = left_out_thinking(&given.model, &given.prompt);
    let (prompt, sources) = (PromptReport::new(&given.prompt), SourceSize::of(&given.prompt));
    let window = given.window;
    if format.json {
        return ui::print_json(&Report { priced, thinking_left_out, window, sources, prompt });
    }
    let call = &priced.report;
    let (model, time) = (&call.model, text::local_time(call.at));
    let mut footer =
        format!("Call {number} went to {model} at {time}, and matches its stored digest.");
    footer.extend(priced.cost.amount.price().map(|price| format!(" It cost {price}.")));
    if thinking_left_out > 0 {
        let replies = if thinking_left_out == 1 { "reply" } else { "replies" };
        footer += &format!(
            "\nThe thinking of {thinking_left_out} earlier {replies} was left out, since another model wrote \
             it or what preceded it had changed."
        );
    }
    let report = [
        prompt.render(),
        prompt::reply(call),
        ui::window::render(&sources, call.input_tokens(), window),
        ui::paragraph(&footer),
        breaks(std::slice::from_ref(priced)),
        failures(std::slice::from_ref(priced)),
    ];
    Ok(ui::print(&report.concat())?)
}

async fn one_turn(
    session: &Session,
    prices: &Prices,
    turn: u64,
    format: OutputFormat,
) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        priced: &'a PricedCall,
        added: PromptReport<'a>,
    }

    let (mut calls, mut added) = (Vec::new(), Vec::new());
    let mut messages = MessageTracker::default();
    let visited = session.visit_calls(|call, given| {
        if call.turn > turn {
            return ControlFlow::Break(());
        }
        let history = given.prompt.messages.clone();
        if call.turn == turn {
            let changes = messages.changes(&call, &history);
            // The prompt of a summary only repeats the conversation.
            let shown = if call.is_summary { Vec::new() } else { changes.added };
            added.push((history.clone(), shown));
            calls.push(PricedCall::new(prices, call.clone(), &given));
        }
        messages.advance(&call, &history);
        ControlFlow::Continue(())
    });
    visited.await?;
    if calls.is_empty() {
        let turns = session.view().await?.turns;
        if (1..=turns).contains(&turn) {
            bail!("turn {turn} made no call; `eve-instr history --all` shows how it ended");
        }
        bail!(text::no_such_turn(turn, turns));
    }
    let reports: Vec<_> = calls
        .iter()
        .zip(&added)
        .map(|(priced, (history, added))| Report {
            priced,
            added: PromptReport::of_added(history, added),
        })
        .collect();
    if format.json {
        return ui::print_json(&reports);
    }
    let mut shown = String::new();
    for Report { priced: PricedCall { report: call, .. }, added } in &reports {
        let (number, time) = (call.number, text::local_time(call.at));
        let kind = if call.is_summary { ", for a summary" } else { "" };
        let heading = format!("Call {number} to {} at {time}{kind}", text::one_line(&call.model));
        shown += &format!("{}\n\n{}{}", style(heading).bold(), added.render(), prompt::reply(call));
    }
    let totals = totals(&calls);
    Ok(ui::print(&(shown + totals.trim_start() + &breaks(&calls) + &failures(&calls)))?)
}

fn totals(priced: &[PricedCall]) -> String {
    let mut spending = Spending::default();
    for PricedCall { report, cost, .. } in priced {
        spending.add(report, cost);
    }
    let Totals { calls, usage, uncounted, .. } = spending.totals;
    let mut said = format!("{} in all", text::counted(calls, "call"));
    if uncounted < calls {
        let cached = match usage.cache_read {
            Some(read) => format!(" ({read} cached, {} not)", spending.totals.uncached()),
            None => String::new(),
        };
        said += &format!(": {} tokens in{cached} and {} out", usage.input, usage.output);
    }
    said.extend(spending.amount.price().map(|price| format!(", for {price}")));
    said += ".";
    said.extend(spending.notes().iter().map(|note| format!(" {note}")));
    format!("\n{}", ui::paragraph(&said))
}

fn overview(calls: &[PricedCall]) -> String {
    let row = |PricedCall { report: call, cost, .. }: &PricedCall| {
        let kind = [
            call.is_copy.then_some("copied"),
            call.is_summary.then_some("summary call"),
            call.failure.as_ref().map(|_| "failed"),
        ];
        let causes = call.breaks.iter().map(|cache_break| cache_break.cause.to_string());
        let remarks: Vec<_> = kind.into_iter().flatten().map(String::from).chain(causes).collect();
        let about = if call.usage.is_none() { "~" } else { "" };
        [
            call.number.to_string(),
            call.turn.to_string(),
            format!("{about}{}", call.input_tokens()),
            call.usage
                .and_then(|usage| usage.cache_read)
                .map_or("-".into(), |read| read.to_string()),
            cost.amount.price().unwrap_or("-".into()),
            call.prefix_kept.map_or("-".into(), bar),
            remarks.join(", "),
        ]
    };
    let has_prices = calls.iter().any(|call| call.usd.is_some());
    let columns = [
        ("Call", Right),
        ("Turn", Right),
        ("Tokens", Right),
        ("Cached", Right),
        (if has_prices { "Cost" } else { "" }, Right),
        ("Prefix kept", Left),
        ("Cause", Left),
    ];
    table(columns, calls.iter().map(row))
}

/// Draws `share` as a bar. Rounds down, so that only an unbroken prefix gets a full bar.
fn bar(share: f64) -> String {
    let filled = ((share * 10.0) as usize).min(10);
    format!(
        "{}{} {:>4}",
        "█".repeat(filled),
        "░".repeat(10 - filled),
        text::percent(share.min(1.0))
    )
}

/// One section for each cause of a cache break, with the first difference in a few of its calls.
fn breaks(calls: &[PricedCall]) -> String {
    const EXAMPLES: usize = 3;
    let mut causes: Vec<(&BreakCause, Vec<(u64, &CacheBreak)>)> = Vec::new();
    for PricedCall { report: call, .. } in calls {
        for cache_break in &call.breaks {
            match causes.iter_mut().find(|(cause, _)| **cause == cache_break.cause) {
                Some((_, broken)) => broken.push((call.number, cache_break)),
                None => causes.push((&cache_break.cause, vec![(call.number, cache_break)])),
            }
        }
    }
    let section = |(cause, broken): (&BreakCause, Vec<(u64, &CacheBreak)>)| {
        let examples = broken.iter().take(EXAMPLES);
        let mut diffs: String = examples.map(|(call, it)| first_difference(*call, it)).collect();
        if let Some(rest @ [.., (last, _)]) = broken.get(EXAMPLES..) {
            let more = text::counted(rest.len(), "more call");
            diffs += &format!("  and {more}, up to call {last}; --call N shows one\n");
        }
        let heading = style(format!("Broken by {}", text::one_line(&cause.to_string()))).bold();
        format!("\n{heading}\n{diffs}{}", ui::indented(cause.advice(), "  "))
    };
    causes.into_iter().map(section).collect()
}

/// Shows the old and new text around their first difference, where the cached prefix ends.
fn first_difference(call: u64, CacheBreak { before, after, .. }: &CacheBreak) -> String {
    const LEAD: usize = 24;
    let common = common_start(before, after);
    let line_start = common.rfind('\n').map_or(0, |newline| newline + 1);
    let start = common.floor_char_boundary(common.len().saturating_sub(LEAD)).max(line_start);
    let label = format!("  call {call:<4}");
    let side = |whole: &str| {
        let dots = if start > line_start { "…" } else { "" };
        let shown = if whole.is_empty() { "(nothing)" } else { &whole[start..] };
        text::excerpt(&format!("{dots}{shown}"), ui::width() - label.len() - 3)
    };
    let removed = style(format!("- {}", side(before))).red();
    let added = style(format!("+ {}", side(after))).green();
    format!("{label} {removed}\n{:width$} {added}\n", "", width = label.len())
}

fn failures(calls: &[PricedCall]) -> String {
    let failure = |PricedCall { report: call, .. }: &PricedCall| {
        let reason = call.failure.as_ref()?;
        Some(format!("\n{}", ui::paragraph(&format!("Call {} failed: {reason}", call.number))))
    };
    calls.iter().filter_map(failure).collect()
}
