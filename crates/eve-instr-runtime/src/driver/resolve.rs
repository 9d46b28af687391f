//! Running the resolvers of one turn. It stages what they lead to, and commits nothing.

use std::{any::Any, sync::Arc, time::Duration};

use eve_instr_model::{
    BoxError, CancellationToken, Context, Instruction, Message, ParkedAgent, Resolver, Scope,
    Skill, Source, Timestamp, ToolCall,
    host::{CallFacts, SessionSlot, TurnFacts},
    journal::{Entry, TurnStart},
    limits::INSTRUCTION_BYTES,
    memo::{MemoChanges, MemoSet},
};
use futures_util::future::{join_all, join3};
use tracing::Instrument;

use super::{
    guard::{CodeFailure, guarded},
    lineage::Lineage,
};
use crate::{
    Error, Session,
    rules::{Deployment, Draft, Predecessor, Resolved, SkillSet, State, TurnRules, Values},
};

/// The name under which the reporter of parked agents fails and keeps its memos.
const PARKED_AGENTS: &str = "parked agents";

pub(crate) struct Evaluator {
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) rules: TurnRules,
    facts: Arc<TurnFacts>,
    predecessor: Option<Predecessor>,
    session: Session,
    start: Arc<TurnStart>,
    no_memos: MemoSet,
    _admission: Option<Box<dyn Any + Send + Sync>>,
}

/// The turn that an [`Evaluator`] serves.
pub(crate) struct TurnSetup {
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) start: Arc<TurnStart>,
    /// The predecessor to start the session with, if it has not started.
    pub(crate) predecessor: Option<Predecessor>,
    pub(crate) slot: Arc<SessionSlot>,
    pub(crate) throwaway: Option<u128>,
}

/// One resolver's result, with the context that holds its memos.
type Evaluated<T> = (Context, Result<T, CodeFailure>);

impl Evaluator {
    /// Waits until the agent has room for one more turn.
    pub(crate) async fn admit(
        session: &Session,
        state: &State,
        setup: TurnSetup,
        cancellation: &CancellationToken,
    ) -> Result<Self, Error> {
        let TurnSetup { deployment, start, predecessor, slot, throwaway } = setup;
        let admission = match deployment.agent.gate() {
            Some(gate) => {
                let admitted = cancellation.run_until_cancelled(gate.admit(&slot)).await;
                Some(admitted.ok_or(Error::Cancelled)?)
            }
            None => None,
        };
        let (initiator, predecessor) = match &state.start {
            Some(started) => (started.initiator.clone(), started.predecessor.clone()),
            None => (start.caller.clone(), predecessor),
        };
        let facts = TurnFacts {
            tenant: session.key.tenant.clone(),
            session: session.id().clone(),
            initiator,
            predecessor: predecessor.as_ref().map(|predecessor| predecessor.id.clone()),
            turn: start.id.clone(),
            input: start.input.clone(),
            caller: start.caller.clone(),
            channel: start.channel.clone(),
            model_id: session.model.profile.id.clone(),
            throwaway,
            slot,
            sessions: Arc::new(Lineage {
                store: session.shared.store.clone(),
                current: session.key.clone(),
                predecessor: predecessor.clone(),
            }),
            cancellation: cancellation.child_token(),
        };
        Ok(Self {
            rules: session.turn_rules(&deployment),
            deployment,
            predecessor,
            facts: Arc::new(facts),
            session: session.clone(),
            start,
            no_memos: MemoSet::default(),
            _admission: admission,
        })
    }

    /// Stages the start of the turn, and of the session if it has not started. Each group of
    /// resolvers sees what the one before it added.
    pub(crate) async fn start_turn(
        &self,
        draft: &mut Draft,
        imported: Vec<Message>,
    ) -> Result<Resolved, Error> {
        let mut session = None;
        if draft.state().start.is_none() {
            let (initiator, predecessor) = (self.facts.initiator.clone(), self.predecessor.clone());
            draft.start_session(&self.deployment, initiator, predecessor, imported);
            let values = self.handlers(draft, Scope::Session).await?;
            draft.add_handler_text(Scope::Session, &values);
            session = Some(values);
        }
        let turn = self.handlers(draft, Scope::Turn).await?;
        draft.stage(Entry::TurnStarted(self.start.clone()));
        draft.add_handler_text(Scope::Turn, &turn);
        Ok(Resolved { session, turn: Some(turn), ..self.before_call(draft).await? })
    }

    /// Runs, side by side, all that runs before each ordinary call.
    pub(crate) async fn before_call(&self, draft: &mut Draft) -> Result<Resolved, Error> {
        let (state, now) = (draft.state(), self.session.now());
        let (functions, skills, agents) = join3(
            self.run_instructions(state, Scope::Function, now),
            self.run_skills(state, now),
            self.run_parked_agents(state, now),
        )
        .await;
        let functions = settle(draft, Scope::Function, functions);
        let skills = settle(draft, Scope::Function, skills);
        let agents = settle(draft, Scope::Function, agents);
        Ok(Resolved {
            functions: functions?,
            skills: self.skill_set(skills?),
            parked_agents: agents?.into_iter().flat_map(|(_, agents)| agents).collect(),
            ..Resolved::default()
        })
    }

    /// The skills alone, for a call to load one that outlived the process that offered it.
    pub(super) async fn skills(&self, draft: &mut Draft) -> Result<SkillSet, Error> {
        let skills = self.run_skills(draft.state(), self.session.now()).await;
        settle(draft, Scope::Function, skills).map(|skills| self.skill_set(skills))
    }

    pub(crate) fn decide(&self, draft: &mut Draft, resolved: &Resolved) {
        draft.decide(&self.deployment, &self.rules, resolved);
    }

    pub(super) fn tool_context(&self, state: &State, call: &ToolCall) -> Context {
        let facts = CallFacts {
            id: call.id.clone(),
            reply: state.replies,
            approver: state.open_turn().and_then(|turn| turn.call(&call.id)?.approver.clone()),
            approved_tools: state.approved_tools.clone(),
            cancellation: self.facts.cancellation.child_token(),
        };
        let (tool, history) = (call.name.as_str().into(), state.history().clone());
        Context::for_call(self.facts.clone(), tool, self.session.now(), history, facts)
    }

    pub(super) fn resolver_timeout(&self) -> Duration {
        self.session.shared.options.resolver_timeout
    }

    fn skill_set(&self, dynamic: Vec<(Source, Vec<Skill>)>) -> SkillSet {
        let dynamic = dynamic.into_iter().flat_map(|(_, skills)| skills);
        self.deployment.static_skills.with(dynamic.collect())
    }

    async fn handlers(&self, draft: &mut Draft, scope: Scope) -> Result<Values, Error> {
        let values = self.run_instructions(draft.state(), scope, self.session.now()).await;
        settle(draft, scope, values)
    }

    async fn run_instructions(
        &self,
        state: &State,
        scope: Scope,
        now: Timestamp,
    ) -> Vec<Evaluated<Option<Instruction>>> {
        let mut running = Vec::new();
        for definition in self.deployment.agent.definitions() {
            if let Some(resolver) = definition.resolver(scope) {
                let ctx = self.context(state, &definition.source, scope, now);
                running.push(self.run(resolver, ctx, check_instruction));
            }
        }
        join_all(running).await
    }

    async fn run_skills(&self, state: &State, now: Timestamp) -> Vec<Evaluated<Vec<Skill>>> {
        let mut running = Vec::new();
        for skills in self.deployment.agent.dynamic_skills() {
            let ctx = self.context(state, &skills.source, Scope::Function, now);
            let check = |skills: &Vec<Skill>| Ok(skills.iter().try_for_each(Skill::validate)?);
            running.push(self.run(&*skills.resolver, ctx, check));
        }
        join_all(running).await
    }

    async fn run_parked_agents(
        &self,
        state: &State,
        now: Timestamp,
    ) -> Option<Evaluated<Vec<ParkedAgent>>> {
        let report = self.deployment.agent.parked_agents()?;
        let ctx = self.context(state, &PARKED_AGENTS.into(), Scope::Function, now);
        let check = |agents: &Vec<ParkedAgent>| {
            check_size(agents.iter().map(|agent| agent.name.len() + agent.description.len()).sum())
        };
        Some(self.run(report, ctx, check).await)
    }

    fn context(&self, state: &State, source: &Source, scope: Scope, now: Timestamp) -> Context {
        let memos = state.memos(source, scope).unwrap_or(&self.no_memos).clone();
        Context::new(self.facts.clone(), source.clone(), now, state.history().clone(), memos)
    }

    async fn run<T: 'static>(
        &self,
        resolver: &dyn Resolver<T>,
        ctx: Context,
        check: fn(&T) -> Result<(), BoxError>,
    ) -> Evaluated<T> {
        let span = tracing::debug_span!("resolve", source = ctx.source().as_str());
        let resolving = resolver.resolve(ctx.clone()).instrument(span);
        let result = guarded(resolving, self.resolver_timeout(), &self.facts.cancellation).await;
        (ctx, result.and_then(|value| check(&value).map(|()| value).map_err(CodeFailure::Failed)))
    }
}

impl Drop for Evaluator {
    /// Tells work that agent code left running that the turn is over.
    fn drop(&mut self) {
        self.facts.cancellation.cancel();
    }
}

fn check_instruction(value: &Option<Instruction>) -> Result<(), BoxError> {
    check_size(value.as_ref().map_or(0, |instruction| instruction.content().len()))
}

fn check_size(bytes: usize) -> Result<(), BoxError> {
    match bytes {
        ..=INSTRUCTION_BYTES => Ok(()),
        bytes => Err(format!("it returned {bytes} bytes; the limit is {INSTRUCTION_BYTES}").into()),
    }
}

/// Stages the memos of every evaluation, then returns their values or the first failure.
fn settle<T>(
    draft: &mut Draft,
    scope: Scope,
    evaluations: impl IntoIterator<Item = Evaluated<T>>,
) -> Result<Vec<(Source, T)>, Error> {
    let evaluations = evaluations.into_iter();
    let mut values = Vec::with_capacity(evaluations.size_hint().0);
    let mut first_failure = None;
    for (ctx, result) in evaluations {
        let source = ctx.source().clone();
        let MemoChanges { saved, dropped } = ctx.memos().finish(result.is_ok());
        if !(saved.is_empty() && dropped.is_empty()) {
            draft.stage(Entry::Memos { source: source.clone(), scope, saved, dropped });
        }
        match result {
            Ok(value) => values.push((source, value)),
            Err(_) if first_failure.is_some() => {}
            Err(failure) => first_failure = Some(failure.into_error(source)),
        }
    }
    first_failure.map_or(Ok(values), Err)
}
