//! Scripted conversations, played with no model and compared with their snapshots.

mod conditions;
mod files;
mod gates;
mod memory;
mod play;
mod problems;
mod record;
mod scenario;
mod script;
mod search;
mod snapshot;
mod surroundings;

use std::{
    fs,
    path::{Path, PathBuf},
};

use eve_instr_loader::{Diagnostic, LoadError};
use eve_instr_model::{Agent, BoxError, describe_error};
use serde::Serialize;

#[cfg(feature = "typescript")]
pub(crate) use self::problems::SharedError;
pub use self::{
    files::TestFolderError, record::record, snapshot::SnapshotChange, surroundings::Surroundings,
};
use self::{
    play::{PlannedStep, ScenarioPlayer},
    problems::{in_step, load_error, problem},
    scenario::Scenario,
    snapshot::Snapshot,
};
use crate::SavedSizes;

/// One prompt test: a scenario file, and the snapshot file beside it.
#[derive(Debug, Clone)]
pub struct PromptTest {
    name: String,
    path: PathBuf,
    sizes: SavedSizes,
}

/// The result of a prompt test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The errors that stopped the scenario, or the gates that the run failed. A build's problems name
    /// the agent's files, and all others name the scenario's file.
    pub problems: Vec<Diagnostic>,
    /// How the run compares with the snapshot.
    pub snapshot: SnapshotStatus,
    /// Each difference from the stored snapshot.
    pub changes: Vec<SnapshotChange>,
    /// Whether the only problem is that the agent did not load.
    #[serde(skip)]
    pub is_load_failure: bool,
}

/// How a run compares with its snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotStatus {
    /// The run matches the snapshot.
    Matches,
    /// The run differs from the snapshot.
    Differs,
    /// There is no snapshot.
    Missing,
    /// The snapshot was missing or different, and has been written.
    Written,
    /// The scenario was not played to its end.
    NotCompared,
}

/// The problems, the note, and each difference from the snapshot with the lines that differ.
// `eve-instr test` has its own layout, since it adds colour and shows a diff once for all scenarios.
impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::from(if self.passed() { "ok" } else { "failed" });
        text.extend(self.problems.iter().map(|problem| format!("\n{problem}")));
        text.extend(self.note().map(|note| format!("\n{note}")));
        for change @ SnapshotChange { before, after, .. } in &self.changes {
            let (title, verb, place) = change.caption();
            text += format!("\n{title}: {verb} {place}").trim_end();
            let [before, after] = [before, after].map(|it| it.as_deref().unwrap_or_default());
            text.extend(crate::text_diff(before, after).iter().map(|line| format!("\n  {line}")));
        }
        formatter.write_str(&eve_instr_model::escape_for_terminal(&text))
    }
}

impl PromptTest {
    /// The scenario's path in the folder of tests, without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The scenario's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The snapshot's file.
    pub fn snapshot_path(&self) -> PathBuf {
        self.path.with_extension("snap")
    }

    /// The subagent that the scenario is for, or `None` for the main agent. This reads the file.
    pub fn subagent(&self) -> Result<Option<String>, Diagnostic> {
        let scenario = files::read(&self.path).and_then(|text| parse(&text.unwrap_or_default()));
        scenario.map(|it| it.subagent).map_err(|problem| self.locate(problem))
    }

    /// Makes `max_tokens` count what eve would add to each prompt.
    #[must_use]
    pub fn counting(self, sizes: SavedSizes) -> Self {
        Self { sizes, ..self }
    }

    /// Plays the scenario, and writes nothing. `agent` makes the agent from the scenario's clock and pins.
    pub async fn run(
        &self,
        agent: impl FnOnce(&Surroundings) -> Result<Agent, BoxError>,
    ) -> Verdict {
        self.verdict(self.judge(agent, false).await)
    }

    /// Like [`PromptTest::run`], but writes the snapshot if the scenario passes its gates.
    pub async fn update(
        &self,
        agent: impl FnOnce(&Surroundings) -> Result<Agent, BoxError>,
    ) -> Verdict {
        self.verdict(self.judge(agent, true).await)
    }

    fn verdict(&self, judged: Result<Verdict, Diagnostic>) -> Verdict {
        let mut verdict = judged.unwrap_or_else(|problem| Verdict::stopped_by(vec![problem]));
        verdict.problems = verdict.problems.into_iter().map(|it| self.locate(it)).collect();
        verdict
    }

    /// Places a problem that names no file in the scenario's file.
    fn locate(&self, mut problem: Diagnostic) -> Diagnostic {
        if problem.file.is_empty() {
            problem.file = self.path.display().to_string();
        }
        problem
    }

    async fn judge(
        &self,
        agent: impl FnOnce(&Surroundings) -> Result<Agent, BoxError>,
        update: bool,
    ) -> Result<Verdict, Diagnostic> {
        let text = files::read(&self.path)?.ok_or(problem("the file is gone"))?;
        let scenario = parse(&text)?;
        let steps = plan(&scenario, &text)?;
        let stored = match files::read(&self.snapshot_path()) {
            Err(_) if update => None,
            stored => stored?.as_deref().map(Snapshot::parse).filter(Snapshot::has_a_step),
        };

        let surroundings = Surroundings::new(&scenario);
        let agent = agent(&surroundings).and_then(|agent| Ok(memory::pin(agent, &surroundings)?));
        let unpinned = problems::unpinned(&surroundings);
        let played = match agent {
            Ok(agent) if unpinned.is_empty() => {
                ScenarioPlayer::new(&scenario, agent, &surroundings).play(&steps).await
            }
            Ok(_) => Err(unpinned),
            Err(error) => return Ok(Verdict::without_agent(unpinned, &error)),
        };
        let played = match played {
            Ok(played) => played,
            Err(problems) => return Ok(Verdict::stopped_by(problems)),
        };

        let problems = gates::check(&scenario, &played, stored.as_ref(), &self.sizes);
        let now = Snapshot::of(&played);
        let changes = stored.as_ref().map(|stored| stored.changes_to(&now)).unwrap_or_default();
        let snapshot = match stored {
            Some(_) if changes.is_empty() => SnapshotStatus::Matches,
            _ if update && problems.is_empty() => self.write(&now)?,
            Some(_) => SnapshotStatus::Differs,
            None => SnapshotStatus::Missing,
        };
        Ok(Verdict { problems, snapshot, changes, is_load_failure: false })
    }

    fn write(&self, snapshot: &Snapshot) -> Result<SnapshotStatus, Diagnostic> {
        let path = self.snapshot_path();
        match fs::write(&path, snapshot.to_string()) {
            Ok(()) => Ok(SnapshotStatus::Written),
            Err(error) => Err(problem(format!("cannot write {}: {error}", path.display()))),
        }
    }
}

impl Verdict {
    /// Whether the run passed every gate, and the snapshot matches or was written.
    pub fn passed(&self) -> bool {
        self.problems.is_empty()
            && matches!(self.snapshot, SnapshotStatus::Matches | SnapshotStatus::Written)
    }

    /// Why the test failed, if no problem or change says so.
    pub fn note(&self) -> Option<&'static str> {
        let is_missing = self.snapshot == SnapshotStatus::Missing && self.problems.is_empty();
        is_missing.then_some("It has no snapshot yet.")
    }

    fn stopped_by(problems: Vec<Diagnostic>) -> Self {
        let snapshot = SnapshotStatus::NotCompared;
        Self { problems, snapshot, changes: Vec::new(), is_load_failure: false }
    }

    /// The verdict when making the agent failed. An `unpinned` request may be the cause of `error`.
    fn without_agent(unpinned: Vec<Diagnostic>, error: &BoxError) -> Self {
        let is_load_failure = unpinned.is_empty() && load_error(error).is_some();
        let problems = match load_error(error) {
            Some(LoadError::Invalid(problems)) => problems.clone(),
            _ => vec![problem(describe_error(&**error))],
        };
        Self { is_load_failure, ..Self::stopped_by([unpinned, problems].concat()) }
    }
}

fn parse(text: &str) -> Result<Scenario, Diagnostic> {
    Scenario::parse(text).map_err(|error| {
        let mut problem = problem(error.message());
        if let Some(span) = error.span() {
            problem.line = files::lines_of(text, [span.start]).next();
            // Debug quoting shows an invisible character as its code point.
            let rest = text.get(span.start..).unwrap_or_default().split('\n').next();
            let found: String = rest.unwrap_or_default().chars().take(40).collect();
            if !found.is_empty() {
                problem.message += &format!(", at {found:?}");
            }
        }
        problem
    })
}

fn plan<'a>(scenario: &'a Scenario, text: &str) -> Result<Vec<PlannedStep<'a>>, Diagnostic> {
    if scenario.steps.is_empty() {
        let problem = problem("the scenario has no step");
        return Err(problem.fix("add a line `[[step]]`, and under it `send = \"Hello\"`"));
    }
    let lines = files::lines_of(text, scenario.steps.iter().map(|step| step.span().start));
    let mut steps = Vec::new();
    for (step, line) in scenario.steps.iter().zip(lines) {
        let (number, step) = (steps.len() + 1, step.get_ref());
        let action = step.action().map_err(|why| in_step(problem(why), number, line))?;
        steps.push(PlannedStep { number, line, action, step });
    }
    Ok(steps)
}
