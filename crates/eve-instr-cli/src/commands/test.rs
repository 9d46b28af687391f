//! `test`: playing the scenarios in `prompt-tests/`.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Result, anyhow, bail};
use console::style;
use eve_instr_loader::{Diagnostic, LoadError};
use eve_instr_model::SessionId;
use eve_instr_review::{
    FolderAgent, PromptTest, SnapshotChange, SnapshotStatus, Surroundings, Verdict,
};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::record::record;
use crate::{
    args::OutputFormat,
    exit::AlreadyReported,
    project::Project,
    ui::{self, say, text},
};

const FOLDER: &str = "prompt-tests";
/// Scripts run on threads of their own, so several scenarios keep several cores busy.
const SCENARIOS_AT_ONCE: usize = 8;
/// The most diffs shown per scenario. One edit to a function can change every call, and a few are enough.
const CHANGES_SHOWN: usize = 8;

/// Play the scenarios in prompt-tests/ with no model, and compare them with their snapshots
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr test\n  eve-instr test refund --update\n  \
    eve-instr test --record demo refund")]
pub(crate) struct Args {
    /// The scenario, or a part of the names of several [default: all]
    name: Option<String>,
    /// Write each snapshot that is missing or differs, unless its scenario fails a gate
    #[arg(long)]
    update: bool,
    /// Write the scenario NAME from this stored session, with all of its text
    #[arg(long, value_name = "ID", requires = "name", conflicts_with_all = ["update", "json"])]
    record: Option<SessionId>,
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let Args { name, update, record: session, format } = args;
    let folder = project.loader.state_folder()?.with_file_name(FOLDER);
    let folder = folder.strip_prefix(std::env::current_dir()?).unwrap_or(&folder);
    if let (Some(session), Some(name)) = (session, &name) {
        return record(project, session, folder, name).await;
    }
    let sizes = project.saved_sizes()?;
    let tests = PromptTest::find(folder)?.into_iter().map(|test| test.counting(sizes.clone()));
    let tests = select(tests.collect(), name.as_deref(), project.subagent())?;
    let on_eve = &RefCell::new(None);
    let folder_agent = |subagent: Option<String>| {
        FolderAgent::new(move |pins| {
            let build = project.load_pinned(pins, subagent.as_deref())?;
            if subagent.is_none() || on_eve.borrow().is_none() {
                on_eve.replace(ui::on_eve::notice(&build));
            }
            // `Project::agent` is called for its warnings about files that were left out.
            Ok(Project::agent(&build).map(|_| build)?)
        })
    };
    let agents = RefCell::new(HashMap::new());
    let agent = |surroundings: &Surroundings| {
        let mut agents = agents.borrow_mut();
        let entry = agents.entry(surroundings.subagent());
        entry.or_insert_with_key(|subagent| folder_agent(subagent.clone())).agent(surroundings)
    };
    let play = async |test: &PromptTest| match update {
        true => test.update(agent).await,
        false => test.run(agent).await,
    };
    let verdicts: Vec<_> =
        stream::iter(&tests).map(play).buffered(SCENARIOS_AT_ONCE).collect().await;
    // Report a build's error once instead of under each scenario.
    if let ([test, ..], [first, ..]) = (&tests[..], &verdicts[..])
        && verdicts.iter().all(|verdict| verdict.is_load_failure)
    {
        return Err(match &first.problems[..] {
            // The error names no file of the agent, as when a manifest cannot be read.
            [only] if only.file == test.path().display().to_string() => anyhow!("{}", only.message),
            problems => LoadError::Invalid(problems.into()).into(),
        });
    }
    let results: Vec<_> = tests.iter().zip(&verdicts).collect();
    if format.json {
        print_json(&results)?;
    } else {
        ui::print(&report(&results))?;
    }
    ui::on_eve::show(on_eve.take(), format.json)?;
    if verdicts.iter().all(Verdict::passed) {
        return Ok(());
    }
    // `--update` cannot fix a failed gate, so suggest it only when snapshots are the sole failures.
    if verdicts.iter().all(|verdict| verdict.problems.is_empty()) {
        let name = name.map(|name| format!(" {}", text::shell_word(&name))).unwrap_or_default();
        say!(Hint, "if that is as you meant it, run `eve-instr test{name} --update`");
    }
    Err(AlreadyReported.into())
}

/// Keeps the scenarios that `name` matches. No match is an error, so that a wrong folder or name
/// cannot pass for success.
fn select(
    mut tests: Vec<PromptTest>,
    name: Option<&str>,
    subagent: Option<&str>,
) -> Result<Vec<PromptTest>> {
    if tests.is_empty() {
        bail!(
            "there is no scenario in {FOLDER}/; write a .toml file there, or make one from a \
             session with `eve-instr test --record ID NAME`"
        );
    }
    if let Some(subagent) = subagent {
        // Keep an unreadable scenario, so that its error is reported.
        tests.retain(|test| {
            test.subagent().map_or(true, |named| named.as_deref() == Some(subagent))
        });
        if tests.is_empty() {
            bail!("no scenario in {FOLDER}/ has the line `subagent = {subagent:?}`");
        }
    }
    let Some(name) = name else { return Ok(tests) };
    let is_named = |test: &PromptTest| test.name() == name || test.path().ends_with(name);
    if tests.iter().any(is_named) {
        tests.retain(is_named);
    } else {
        tests.retain(|test| test.name().contains(name));
    }
    if tests.is_empty() {
        bail!("no scenario in {FOLDER}/ has `{name}` in its name");
    }
    Ok(tests)
}

fn print_json(results: &[(&PromptTest, &Verdict)]) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        name: &'a str,
        passed: bool,
        #[serde(flatten)]
        verdict: &'a Verdict,
    }

    let reports = results.iter().map(|(test, verdict)| Report {
        name: test.name(),
        passed: verdict.passed(),
        verdict,
    });
    ui::print_json(&reports.collect::<Vec<_>>())
}

fn report(results: &[(&PromptTest, &Verdict)]) -> String {
    let (mut report, mut shown) = (String::new(), HashMap::new());
    for (test, verdict) in results {
        let name = text::one_line(test.name());
        if verdict.passed() {
            let word = if verdict.snapshot == SnapshotStatus::Written { "wrote" } else { "ok" };
            report += &format!("{:<5} {name}\n", style(word).green());
            continue;
        }
        report += &format!("{:<5} {}\n", style("FAIL").red().bold(), style(&name).bold());
        let mut details: Vec<_> = verdict.problems.iter().map(problem).collect();
        details.extend(verdict.note().map(|note| format!("{note}\n")));
        details.extend(changes(&verdict.changes, test.name(), &mut shown));
        for line in details.join("\n").lines() {
            report += &format!("{}{line}\n", if line.is_empty() { "" } else { "  " });
        }
        report += "\n";
    }
    let passed = results.iter().filter(|(_, verdict)| verdict.passed()).count();
    format!("{}\n\n{passed} passed, {} failed\n", report.trim_end(), results.len() - passed)
}

/// Like [`ui::diagnostic`], but for the report on standard output.
fn problem(problem: &Diagnostic) -> String {
    let mut shown = text::escape_for_terminal(&problem.located()) + "\n";
    if let Some(fix) = &problem.fix {
        shown += &format!("{} {}\n", style("hint:").cyan(), text::escape_for_terminal(fix));
    }
    shown
}

/// A change's heading, old text and new text, without the step in which the change occurs.
type SnapshotEdit<'a> = (&'a str, &'a Option<String>, &'a Option<String>);

/// Renders snapshot changes. An edit to shared text fails every scenario, so each diff is shown only once.
fn changes<'a>(
    changes: &'a [SnapshotChange],
    scenario: &'a str,
    shown: &mut HashMap<SnapshotEdit<'a>, &'a str>,
) -> Vec<String> {
    let (mut blocks, mut repeats, mut hidden) = (Vec::new(), Vec::new(), 0);
    for change @ SnapshotChange { heading, before, after, .. } in changes {
        match shown.get(&(heading.as_str(), before, after)) {
            Some(first) => {
                let first = if *first == scenario { "above".into() } else { format!("in {first}") };
                let repeat = text::one_line(&format!("{heading}: as {first}")) + "\n";
                if !repeats.contains(&repeat) {
                    repeats.push(repeat);
                }
            }
            None if blocks.len() == CHANGES_SHOWN => hidden += 1,
            None => {
                shown.insert((heading, before, after), scenario);
                let (title, verb, place) = change.caption();
                blocks.push(ui::changes::render(title, verb, &place, [before, after]));
            }
        }
    }
    if hidden > 0 {
        repeats.push(format!("and {}, which --json lists\n", text::counted(hidden, "more change")));
    }
    blocks.extend((!repeats.is_empty()).then(|| repeats.concat()));
    blocks
}
