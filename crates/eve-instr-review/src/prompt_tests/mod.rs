//! Scripted conversations, played with no model and compared with their snapshots.

mod conditions;
mod files;
mod gates;
mod memory;
mod play;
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

use eve_instr_model::{Agent, BoxError, describe_error};
use serde::Serialize;

pub use self::{
    files::TestFolderError, record::record, snapshot::SnapshotChange, surroundings::Surroundings,
};
use self::{
    play::{PlannedStep, ScenarioPlayer},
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
    /// The errors that stopped the scenario, or the gates that the run failed.
    pub problems: Vec<Problem>,
    /// How the run compares with the snapshot.
    pub snapshot: SnapshotStatus,
    /// Each difference from the stored snapshot.
    pub changes: Vec<SnapshotChange>,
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

/// A mistake in a scenario, or a gate that the agent failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The line in the scenario's file.
    pub line: Option<usize>,
    /// What is wrong, with the source that is to blame.
    pub message: String,
    /// How to fix the problem.
    pub fix: Option<String>,
}

/// The problems, the note, and each difference from the snapshot with the lines that differ.
// `eve-instr test` has its own layout, since it adds colour and shows a diff once for all scenarios.
impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::from(if self.passed() { "ok" } else { "failed" });
        for Problem { line, message, fix } in &self.problems {
            text += &line.map_or("\n".into(), |line| format!("\nline {line}: "));
            text += message;
            text.extend(fix.iter().map(|fix| format!("; {fix}")));
        }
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
    pub fn subagent(&self) -> Result<Option<String>, Problem> {
        Ok(parse(&files::read(&self.path)?.unwrap_or_default())?.subagent)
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
        self.judge(agent, false).await.unwrap_or_else(Verdict::stopped_by)
    }

    /// Like [`PromptTest::run`], but writes the snapshot if the scenario passes its gates.
    pub async fn update(
        &self,
        agent: impl FnOnce(&Surroundings) -> Result<Agent, BoxError>,
    ) -> Verdict {
        self.judge(agent, true).await.unwrap_or_else(Verdict::stopped_by)
    }

    async fn judge(
        &self,
        agent: impl FnOnce(&Surroundings) -> Result<Agent, BoxError>,
        update: bool,
    ) -> Result<Verdict, Vec<Problem>> {
        let text = files::read(&self.path)?.ok_or(Problem::new("the file is gone".into()))?;
        let scenario = parse(&text)?;
        let steps = plan(&scenario, &text)?;
        let stored = match files::read(&self.snapshot_path()) {
            Err(_) if update => None,
            stored => stored?.as_deref().map(Snapshot::parse).filter(Snapshot::has_a_step),
        };

        let surroundings = Surroundings::new(&scenario);
        let agent = agent(&surroundings).and_then(|agent| Ok(memory::pin(agent, &surroundings)?));
        let mut problems = Problem::of_unpinned(&surroundings);
        let played = match agent {
            Ok(agent) if problems.is_empty() => {
                ScenarioPlayer::new(&scenario, agent, &surroundings).play(&steps).await?
            }
            agent => {
                problems.extend(agent.err().map(|error| Problem::new(describe_error(&*error))));
                return Err(problems);
            }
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
        Ok(Verdict { problems, snapshot, changes })
    }

    fn write(&self, snapshot: &Snapshot) -> Result<SnapshotStatus, Problem> {
        let path = self.snapshot_path();
        match fs::write(&path, snapshot.to_string()) {
            Ok(()) => Ok(SnapshotStatus::Written),
            Err(error) => Err(Problem::new(format!("cannot write {}: {error}", path.display()))),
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

    fn stopped_by(problems: Vec<Problem>) -> Self {
        Self { problems, snapshot: SnapshotStatus::NotCompared, changes: Vec::new() }
    }
}

impl Problem {
    fn new(message: String) -> Self {
        Self { line: None, message, fix: None }
    }

    fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Attributes this problem to step `number`, which starts on `line`.
    fn in_step(self, number: usize, line: usize) -> Self {
        Self { line: Some(line), message: format!("step {number}: {}", self.message), ..self }
    }

    /// A problem for each unpinned request that has not been reported yet.
    fn of_unpinned(surroundings: &Surroundings) -> Vec<Self> {
        let problem = |(method, url): (String, String)| {
            let message = format!("{method} {url} is not pinned, and was not sent");
            let method = if method == "GET" { "".into() } else { format!("method = {method:?}, ") };
            let fix = format!(
                "add `fetch = [{{ {method}url = {url:?}, body = \"…\" }}]`, or set `live = true`"
            );
            Self::new(message).fix(fix)
        };
        surroundings.take_unpinned().into_iter().map(problem).collect()
    }
}

impl From<Problem> for Vec<Problem> {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}

fn parse(text: &str) -> Result<Scenario, Problem> {
    toml::from_str(text).map_err(|error| {
        let mut problem = Problem::new(error.message().into());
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

fn plan<'a>(scenario: &'a Scenario, text: &str) -> Result<Vec<PlannedStep<'a>>, Problem> {
    if scenario.steps.is_empty() {
        let problem = Problem::new("the scenario has no step".into());
        return Err(problem.fix("add a line `[[step]]`, and under it `send = \"Hello\"`"));
    }
    let lines = files::lines_of(text, scenario.steps.iter().map(|step| step.span().start));
    let mut steps = Vec::new();
    for (step, line) in scenario.steps.iter().zip(lines) {
        let (number, step) = (steps.len() + 1, step.get_ref());
        let action = step.action().map_err(|why| Problem::new(why.into()).in_step(number, line))?;
        steps.push(PlannedStep { number, line, action, step });
    }
    Ok(steps)
}
