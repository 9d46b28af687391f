//! `replay`: what the model would have answered under the agent as it now stands.

mod plan;
mod report;

use std::{
    collections::{HashMap, hash_map::Entry},
    num::NonZeroUsize,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, anyhow, bail};
use clap::{ValueEnum, ValueHint};
use eve_instr_review::{EffectOnAnswer, Replay, ReplayDestination, SkippedCalls, replay_page};
use eve_instr_runtime::{ReplayCaveat, ReplayOptions};
use serde_json::json;

use self::plan::ReplayPlan;
use crate::{
    args::{OutputFormat, PriceArgs},
    exit::{AlreadyReported, UsageError},
    project::{Project, StoreOpenMode, TenantSessions},
    selection::{self, SessionFailure, SessionRef, SessionSelection},
    turn_name::{TurnRef, turn_number},
    ui::{self, page_file, progress::Progress, say},
};

const MOST_SAMPLES: i64 = 100;
const INTERRUPTED: &str = "interrupted; the report has the answers so far";

/// Ask the model what it would have answered under the agent as it now stands
#[derive(clap::Args)]
#[command(mut_group(selection::GROUP, |group| group.required(true)), after_help = "\
Each call goes to the model that first got it, unless --model is typed.
No tool runs, and nothing is stored. Edited resolvers run, also without --yes.

Examples:
  eve-instr replay --latest 20
  eve-instr replay --latest 20 --yes --fail-on action
  eve-instr replay --session demo --turn 3 --without instructions/returns.md --samples 5 --yes")]
pub(crate) struct Args {
    #[command(flatten)]
    selection: SessionSelection,
    /// Only the calls of this turn, counted from 1
    #[arg(long, value_name = "N|ID")]
    turn: Option<TurnRef>,
    /// Leave out this instruction, skill, tool or memory; may be repeated
    #[arg(long, value_name = "SOURCE")]
    without: Vec<String>,
    /// Ask K times under each of the two prompts, to tell an effect from chance
    #[arg(long, value_name = "K", default_value_t = 1, hide_default_value = true,
        value_parser = clap::value_parser!(u8).range(1..=MOST_SAMPLES))]
    samples: u8,
    /// Send the prompts and spend the money [default: only say what that would cost]
    #[arg(long)]
    yes: bool,
    /// Exit with 1 on this kind of change
    #[arg(long, value_name = "KIND")]
    fail_on: Option<ReplayGate>,
    /// Also write the report as a page; `-` is standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "yes",
        conflicts_with = "json")]
    html: Option<PathBuf>,
    #[command(flatten)]
    prices: PriceArgs,
    #[command(flatten)]
    format: OutputFormat,
    /// Whether `--model` was on the command line. `EVE_INSTR_MODEL` must not send users' text elsewhere.
    #[arg(skip)]
    pub(crate) is_model_typed: bool,
}

/// A kind of change that fails the command.
#[derive(Clone, Copy, ValueEnum)]
enum ReplayGate {
    /// Another tool, other arguments, or words in place of a tool
    Action,
    /// That, or other words
    Any,
}

impl ReplayGate {
    /// Why `replay` fails this gate, if it does.
    fn objection(self, replay: &Replay) -> Option<&'static str> {
        let has = |effect| replay.calls.iter().any(|call| call.effect == effect);
        match self {
            _ if replay.sessions == 0 => {
                Some("--fail-on cannot pass, since no session was replayed")
            }
            _ if has(EffectOnAnswer::Action) => {
                Some("an action changes, which --fail-on does not allow")
            }
            Self::Any if has(EffectOnAnswer::Words) => {
                Some("words change, which --fail-on does not allow")
            }
            _ if replay.caveats.iter().any(|it| matches!(it, ReplayCaveat::UntriedSkill(_))) => {
                Some("--fail-on cannot pass an edit to the list of skills, which was not tried")
            }
            _ if replay.caveats.iter().any(|it| matches!(it, ReplayCaveat::EditedResolver(_))) => {
                Some("--fail-on cannot pass an edit to a resolver, which was not tried")
            }
            _ => has(EffectOnAnswer::Unknown)
                .then_some("--fail-on cannot pass calls that were not answered"),
        }
    }
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let (agent, prices) = (Project::agent(&project.load_strict()?)?, args.prices.read()?);
    let routes = project.past_routes(&agent, args.is_model_typed)?;
    let mut options = ReplayOptions::default();
    options.without = args.without.clone();
    options.subagent = project.subagent().map(String::from);
    options.model = routes.typed_model().cloned();
    options
        .check(&agent)
        .map_err(|error| anyhow!("--without: {error}; `inspect` lists the sources"))?;
    let sessions =
        project.unconnected(agent, StoreOpenMode::for_gate(args.fail_on.is_some())).await?;
    let names = args.selection.all(&sessions).await?;
    options.turn = match (args.turn, &names[..]) {
        (None, _) => None,
        (Some(TurnRef::Number(number @ 1..)), _) => Some(number),
        (turn, [name]) => turn_number(turn, &name.open(&sessions)?).await?,
        _ => bail!(UsageError("--turn takes a number from 1, or an id if one session is chosen")),
    };
    let turn = options.turn;
    let samples = NonZeroUsize::new(args.samples.into()).unwrap_or(NonZeroUsize::MIN);
    let mut replay = Replay::new(options).samples(samples);
    let problems = add_sessions(&sessions, &args.selection, &names, &mut replay).await;
    let has_failed = !problems.as_ref().is_ok_and(Vec::is_empty);
    args.selection.hint_at_other_tenants(&sessions, has_failed).await?;
    let mut problems = problems?;
    if let Some(turn) = turn
        && replay.sessions > 0
        && replay.calls.is_empty()
        && replay.skipped == SkippedCalls::default()
    {
        problems.push(format!("no chosen session made a call in turn {turn}; check --turn"));
    }
    let plan = ReplayPlan::new(&replay, &prices, &routes);

    let has_asked = args.yes && plan.refusals.is_empty();
    if has_asked {
        // Requests cost money, so check that the `--html` file is writable before sending any.
        args.html.as_deref().map(page_file::check).transpose()?;
        if !replay.calls.is_empty() {
            say!(Note, "{}", plan.announcement());
        }
        let progress = Progress::new("requests answered");
        // Tenants have the same routes here, so they share clients.
        let mut clients = HashMap::new();
        let connect = |to: &ReplayDestination| {
            Ok(match clients.entry(json!([to.first, to.named]).to_string()) {
                Entry::Occupied(known) => Arc::clone(known.get()),
                Entry::Vacant(new) => new.insert(routes.to(to)?.connect()?).clone(),
            })
        };
        let asking = replay.ask(connect, &prices, progress.counter());
        tokio::select! {
            asked = asking => asked.map_err(anyhow::Error::from_boxed)?,
            () = project.shutdown().any_signal() => problems.push(INTERRUPTED.into()),
        }
    }
    problems.extend(plan.refusals.iter().cloned());
    problems.extend(report::failures(&replay));
    if args.format.json {
        let mut report = serde_json::to_value(&replay)?;
        (report["plan"], report["problems"]) = (json!(plan.rows), json!(problems));
        ui::print_json(&report)?;
    } else if args.html.as_ref().is_none_or(|file| file != "-") {
        let body = if has_asked { report::answers(&replay) } else { plan.report(&replay) };
        ui::print(&(body + &report::limits(&replay, &routes)))?;
    }
    if let Some(file) = args.html.as_ref().filter(|_| has_asked) {
        page_file::write(&replay_page(&replay), file, "the calls' inputs, answers and edits")?;
    }
    problems.extend(args.fail_on.and_then(|gate| gate.objection(&replay)).map(String::from));
    problems.iter().for_each(|problem| say!(Error, "{problem}"));
    if args.fail_on.is_some() && problems.is_empty() {
        report::warn_of_unseen_edits(&replay);
    }
    if problems.is_empty() { Ok(()) } else { bail!(AlreadyReported) }
}

/// Adds the selected sessions to the replay. Returns an error message for each session that failed.
async fn add_sessions(
    sessions: &TenantSessions,
    selection: &SessionSelection,
    names: &[SessionRef],
    replay: &mut Replay,
) -> Result<Vec<String>> {
    selection.warn_of_unsearched(sessions).await?;
    let (progress, mut problems) = (Progress::new("sessions replayed"), Vec::new());
    let count = progress.counter();
    for name in names {
        let added: Result<()> = async { Ok(replay.add(&name.open(sessions)?).await?) }.await;
        if let Err(error) = added
            && let Some(SessionFailure { session, error }) =
                selection.failure(name.clone(), error)?
        {
            problems.push(format!("session {session} cannot be replayed: {error}"));
        }
        count();
    }
    Ok(problems)
}
