//! Plays a scenario's steps on an in-memory store, with scripted replies in place of a model.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    future::ready,
    ops::ControlFlow,
    sync::Arc,
};

use eve_instr_loader::Diagnostic;
use eve_instr_model::{Agent, ModelProfile, SessionId, describe_error};
use eve_instr_runtime::{
    CallReport, Delivery, Error, Model, PastCall, Reply, Runtime, Session, Tenant,
    providers::Scripted,
};
use eve_instr_store::MemoryStore;
use parking_lot::Mutex;

use super::{
    Surroundings,
    problems::{in_step, problem, unpinned},
    scenario::{Scenario, Step, StepAction},
    script::{TurnFailure, TurnScript},
};

const DEFAULT_SESSION: &str = "a";
const DEFAULT_SUMMARY: &str = "(A model would write a summary here.)";
/// How far the clock advances after each step. A frozen clock would hide a timestamp that breaks the prefix.
const SECONDS_A_STEP: i64 = 60;

/// A validated step, with its number and its line in the file.
#[derive(Clone, Copy)]
pub(super) struct PlannedStep<'a> {
    pub(super) number: usize,
    pub(super) line: u32,
    pub(super) action: StepAction<'a>,
    pub(super) step: &'a Step,
}

/// The calls and approvals of a step that has been played.
pub(super) struct PlayedStep<'a> {
    pub(super) plan: PlannedStep<'a>,
    pub(super) session: SessionId,
    pub(super) calls: Vec<(CallReport, PastCall)>,
    /// For each tool call that needed approval, by call id, whether the call was approved.
    pub(super) decisions: HashMap<String, bool>,
}

/// The text that the scripted summariser returns, and the number of calls to the summariser.
struct ScriptedSummarizer {
    text: String,
    calls: usize,
}

/// Plays one scenario against one agent.
pub(super) struct ScenarioPlayer<'a> {
    scenario: &'a Scenario,
    agent: Agent,
    surroundings: &'a Surroundings,
    store: Arc<MemoryStore>,
    summaries: Arc<Mutex<ScriptedSummarizer>>,
}

impl<'a> ScenarioPlayer<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        agent: Agent,
        surroundings: &'a Surroundings,
    ) -> Self {
        let summaries = Arc::new(Mutex::new(ScriptedSummarizer { text: String::new(), calls: 0 }));
        Self { scenario, agent, surroundings, store: Arc::default(), summaries }
    }

    /// Plays `steps` in order, and stops at the first step that departs from its script.
    pub(super) async fn play(
        &self,
        steps: &[PlannedStep<'a>],
    ) -> Result<Vec<PlayedStep<'a>>, Vec<Diagnostic>> {
        for plan in steps {
            let is_known =
                |name: &&String| self.agent.memory().iter().any(|slot| slot.name == **name);
            if let Some(slot) = plan.step.recall.keys().find(|name| !is_known(name)) {
                return Err(vec![
                    plan.problem(format!("the agent has no memory `{slot}` to recall")),
                ]);
            }
        }
        let mut tenant = self.start();
        let (mut played, mut counts) = (Vec::new(), Vec::new());
        let (mut tool_calls, mut window) = (0, self.scenario.context_window);
        for &plan in steps {
            let PlannedStep { action, step, .. } = plan;
            self.set_the_scene(plan);
            let id = step.session.clone();
            let mut session = tenant.session(id.unwrap_or(DEFAULT_SESSION.parse().expect("an id")));
            window = step.context_window.or(window);
            if let Some(tokens) = window {
                session = session.with_context_window(tokens);
            }
            let mut script = TurnScript::new(step, self.surroundings, &mut tool_calls);
            let outcome = match action {
                StepAction::Send(text) => script.play(&session, delivery(text, plan)).await,
                StepAction::Clear => session.clear().await.map_err(TurnFailure::Failed),
                StepAction::Compact(_) => {
                    session.compact().await.map(drop).map_err(TurnFailure::Failed)
                }
                StepAction::Cancel => session.cancel().await.map(drop).map_err(TurnFailure::Failed),
                StepAction::Restart => {
                    tenant = self.start();
                    Ok(())
                }
            };
            self.judge(plan, outcome)?;
            counts.push(script.model_calls + self.summaries.lock().calls);
            let (session, decisions) = (session.id().clone(), script.decisions);
            played.push(PlayedStep { plan, session, calls: Vec::new(), decisions });
            self.surroundings.pass_seconds(SECONDS_A_STEP);
        }

        let mut calls = BTreeMap::new();
        for (step, count) in played.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
            if !calls.contains_key(&step.session) {
                let made = calls_of(&tenant.session(step.session.clone())).await;
                let made = made.map_err(|error| vec![step.plan.problem(describe_error(&error))])?;
                calls.insert(step.session.clone(), made);
            }
            if let Some(made) = calls.get_mut(&step.session) {
                step.calls = made.drain(..count.min(made.len())).collect();
            }
        }
        Ok(played)
    }

    /// Starts a fresh runtime on the same store, as a restart would, and returns the scenario's tenant.
    fn start(&self) -> Tenant {
        let (clock, summaries) = (self.surroundings.clone(), self.summaries.clone());
        let summarizer = Scripted::from_fn(move |_| {
            let mut summaries = summaries.lock();
            summaries.calls += 1;
            Ok(Reply::text(&summaries.text))
        });
        let summarizer = Arc::new(summarizer);
        let named = move |id: &str| Model::from(ModelProfile::new(id)).summarizer(summarizer);
        let builder =
            Runtime::builder(self.agent.clone(), self.store.clone()).clock(move || clock.now());
        let builder = match &self.scenario.model {
            Some(id) => builder.model(named(id)),
            None => builder.models(move |_, chosen| ready(Ok(named(&chosen.id)))),
        };
        builder.build().tenant_or_none(self.scenario.tenant.clone())
    }

    fn set_the_scene(&self, PlannedStep { action, step, .. }: PlannedStep) {
        if let Some(time) = step.now {
            self.surroundings.set_time(time.0);
        }
        self.surroundings.pin(&step.fetch, &step.recall);
        let text =
            if let StepAction::Compact(summary) = action { summary } else { DEFAULT_SUMMARY };
        *self.summaries.lock() = ScriptedSummarizer { text: text.into(), calls: 0 };
    }

    fn judge(
        &self,
        plan: PlannedStep,
        outcome: Result<(), TurnFailure>,
    ) -> Result<(), Vec<Diagnostic>> {
        let mut problems = unpinned(self.surroundings);
        match outcome {
            Err(TurnFailure::OffScript(problem)) => problems.push(problem),
            Err(TurnFailure::Failed(error)) if !plan.step.fails => {
                problems.push(problem(describe_error(&error)));
            }
            Ok(()) if plan.step.fails => {
                problems.push(problem("it has `fails = true`, and did not fail"));
            }
            Ok(()) | Err(TurnFailure::Failed(_)) => {}
        }
        if problems.is_empty() {
            return Ok(());
        }
        Err(problems.into_iter().map(|it| in_step(it, plan.number, plan.line)).collect())
    }
}

impl PlannedStep<'_> {
    pub(super) fn problem(&self, message: String) -> Diagnostic {
        in_step(problem(message), self.number, self.line)
    }
}

/// The step's delivery. Its id is fixed, so that the turn's id is the same in every run.
fn delivery(text: &str, PlannedStep { number, step, .. }: PlannedStep) -> Delivery {
    let id = format!("step-{number}").parse().expect("a short id");
    let delivery = Delivery::new(text).id(id).channel(step.channel.clone());
    match &step.caller {
        Some(person) => delivery.caller(person.caller()),
        None => delivery,
    }
}

async fn calls_of(session: &Session) -> Result<VecDeque<(CallReport, PastCall)>, Error> {
    let mut calls = VecDeque::new();
    let visited = session.visit_calls(|report, given| {
        calls.push_back((report, given));
        ControlFlow::Continue(())
    });
    visited.await?;
    Ok(calls)
}
