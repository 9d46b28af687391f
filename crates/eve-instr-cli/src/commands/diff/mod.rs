//! `diff`: how the agent's current files change the prompts of an earlier build or of stored sessions.

mod report;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, bail};
use clap::{ValueEnum, ValueHint};
use eve_instr_loader::{Build, LoadError};
use eve_instr_review::{PricedTokens, Spending, diff_builds};
use eve_instr_runtime::{Diff, Error, Impact, SessionStatus, providers::Prices};
use futures_util::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    args::{OutputFormat, PriceArgs},
    exit::AlreadyReported,
    project::{Project, StoreOpenMode, TenantSessions},
    selection::{self, SessionFailure, SessionRef, SessionSelection, StatusFilter},
    ui::{self, say, text},
};

const NO_MANIFEST: &str =
    "OLD_MANIFEST must be a file that `build --out FILE` wrote before the edit";

/// Show what the agent as it now stands changes, storing nothing
#[derive(clap::Args)]
#[command(after_help = "For stored sessions, resolvers are run as by `preview`.\n\n\
    Examples:\n  eve-instr diff deployed.json\n  eve-instr diff --latest 100\n  \
    eve-instr diff --status parked --all-tenants --fail-on parked")]
pub(crate) struct Args {
    /// A manifest that `build --out` wrote earlier
    #[arg(value_name = "OLD_MANIFEST", value_hint = ValueHint::FilePath, conflicts_with = selection::GROUP,
        required_unless_present_any = [selection::GROUP, "fail_on"])]
    old: Option<PathBuf>,
    #[command(flatten)]
    selection: SessionSelection,
    /// Exit with 1 on this kind of change; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<DiffGate>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    format: OutputFormat,
}

/// A kind of change that fails the command.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DiffGate {
    /// The tool of a parked call has changed
    Parked,
    /// A cached prefix breaks
    Cache,
    /// Anything changes
    Any,
}

impl DiffGate {
    /// Why `diff` fails this gate, if it does.
    fn objection(self, diff: &Diff) -> Option<&'static str> {
        match self {
            Self::Parked => {
                (!diff.refused_tools.is_empty()).then_some("a parked call would be refused")
            }
            Self::Cache => diff.broken_prefix().map(|_| "a cached prefix breaks"),
            Self::Any if diff.files_unknown => {
                Some("the files of the two builds cannot be compared")
            }
            Self::Any => (!diff.is_empty()).then_some("something changes"),
        }
    }
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let Args { old, selection, fail_on, prices, format } = args;
    let prices = &prices.read()?;
    let build = if old.is_some() { project.rebuild_strict()? } else { project.load_strict()? };
    let diffs = match old {
        Some(old) => {
            let old = project.loader.load_manifest(old).map_err(|error| match error {
                LoadError::Unreadable { .. } => anyhow::Error::from(error).context(NO_MANIFEST),
                other => other.into(),
            })?;
            let mut diff = diff_builds(&old, &build)?;
            // `--model` sets only the price. It must not hide a change of model between the builds.
            diff.model = project.model_profile(&build.agent()?)?.map(Into::into);
            let afresh = price_of(prices, [&diff]);
            if format.json {
                ui::print_json(&with_dollars(&diff, afresh)?)?
            } else {
                ui::print(&report::of_builds(&diff, &build, afresh))?
            }
            vec![diff]
        }
        None => {
            let access = StoreOpenMode::for_gate(!fail_on.is_empty());
            let sessions = &project.unconnected(Project::agent(&build)?, access).await?;
            let is_only_latest = selection
                == SessionSelection { latest: selection.latest, ..SessionSelection::default() };
            if !fail_on.is_empty() {
                selection.require_any(sessions).await?;
            } else if is_only_latest {
                sessions.named_or_latest(None).await?;
            }
            let names = choose(sessions, &selection, &fail_on).await?;
            let diffs =
                against_sessions(&build, sessions, &selection, &names, prices, format).await;
            selection.hint_at_other_tenants(sessions, diffs.is_err()).await?;
            diffs?
        }
    };
    ui::on_eve::show(ui::on_eve::notice(&build), format.json)?;
    match fail_on.iter().find_map(|gate| diffs.iter().find_map(|diff| gate.objection(diff))) {
        Some(objection) => {
            say!(Error, "{objection}, which --fail-on does not allow");
            Err(AlreadyReported.into())
        }
        None => Ok(()),
    }
}

/// Selects the sessions to diff. `--fail-on parked` or `any` also gets parked sessions beyond `--latest`.
async fn choose(
    sessions: &TenantSessions,
    selection: &SessionSelection,
    gates: &[DiffGate],
) -> Result<Vec<SessionRef>> {
    let parked =
        SessionSelection { latest: None, status: vec![StatusFilter::Parked], ..selection.clone() };
    if gates == [DiffGate::Parked] && !selection.has_conditions() {
        return parked.all(sessions).await;
    }
    let mut names = selection.all(sessions).await?;
    let may_be_parked = selection.status.is_empty()
        || selection.status.iter().any(|it| it.statuses().contains(&SessionStatus::Parked));
    if selection.latest.is_some() && may_be_parked {
        let latest: BTreeSet<_> = names.iter().cloned().collect();
        let mut older = parked.all(sessions).await?;
        older.retain(|name| !latest.contains(name));
        if gates.contains(&DiffGate::Parked) || gates.contains(&DiffGate::Any) {
            names.extend(older);
        } else if !older.is_empty() {
            let older = text::counted(older.len(), "older parked session");
            say!(Warning, "--latest leaves out {older}; --status parked finds those");
        }
    }
    Ok(names)
}

/// Diffs the sessions and prints the report. Fails if any session's next prompt cannot be built.
async fn against_sessions(
    build: &Build,
    sessions: &TenantSessions,
    selection: &SessionSelection,
    names: &[SessionRef],
    prices: &Prices,
    format: OutputFormat,
) -> Result<Vec<Diff>> {
    let mut results = selection::each(sessions, names, async |session| session.diff().await);
    let (mut diffs, mut failures, mut recorded) = (Vec::new(), Vec::new(), Vec::new());
    while let Some((name, result)) = results.next().await {
        match result {
            Ok(diff) => diffs.push((name, diff)),
            Err(error) if matches!(error.downcast_ref(), Some(Error::Recorded(_))) => {
                recorded.push(name)
            }
            Err(error) => failures.extend(selection.failure(name, error)?),
        }
    }
    if !recorded.is_empty() {
        let left_out = format!(
            "not compared, as a recording from eve has no next turn here: {}",
            text::some_sessions(&recorded)
        );
        if recorded.len() == names.len() {
            bail!("{left_out}; `eve-instr diff MANIFEST` compares two builds");
        }
        say!(Warning, "{left_out}");
    }
    let impact = Impact::of(&diffs);
    let afresh = price_of(prices, diffs.iter().map(|(_, diff)| diff));
    if format.json {
        let mut report = with_dollars(&impact, afresh)?;
        report["failures"] = json!(failures);
        ui::print_json(&report)?;
    } else if names.is_empty() {
        ui::print("No session matches, so nothing was compared.\n")?;
    } else if !diffs.is_empty() {
        ui::print(&report::of_sessions(&impact, build, afresh))?;
    }
    for SessionFailure { session, error } in &failures {
        say!(Error, "the next turn of session {session} cannot be made: {error}");
    }
    if !failures.is_empty() {
        bail!(AlreadyReported);
    }
    Ok(diffs.into_iter().map(|(_, diff)| diff).collect())
}

/// Prices the cache breaks of `diffs`, and says what the price assumes.
fn price_of<'a>(prices: &Prices, diffs: impl IntoIterator<Item = &'a Diff>) -> PricedTokens {
    let spending = Spending::of_diffs(prices, diffs);
    spending.notes().iter().for_each(|note| say!(Note, "{note}"));
    spending.amount
}

fn with_dollars(report: &impl Serialize, afresh: PricedTokens) -> Result<Value> {
    let mut report = serde_json::to_value(report)?;
    if let Some(usd) = afresh.usd {
        report["usd_afresh"] = usd.into();
    }
    Ok(report)
}
