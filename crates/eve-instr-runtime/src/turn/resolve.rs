//! Running the resolvers of one turn. Their results are staged, and nothing is committed.

use std::{any::Any, sync::Arc};

use eve_instr_model::{
    BoxError, CancellationToken, Context, Instruction, Message, ModelSelection, ParkedAgent, Scope,
    Skill, ToolCall, Tools,
    host::{CallFacts, Evaluation, Secrets, SessionSlot, TurnFacts, TurnStateValues},
    journal::{Entry, TurnStart},
    memo::MemoSet,
};
use futures_util::future::{join3, join4};

use super::{
    choose_tools::{TurnTools, check_tools},
    evaluation::{ResolverOutput, ResolverSnapshot, check_size, settle},
    models::SessionModels,
    session_cache::SessionCache,
};
use crate::{
    Error, Model, Session,
    builtins::skills::SkillSet,
    journal::lineage::PredecessorReader,
    rules::{
        CallRules, Deployment, Draft, Predecessor, ResolverResults, ScopeResults, State, Toolbox,
        decide,
    },
};

/// The names that errors and memos use for the two resolvers that have no definition.
pub(crate) const PARKED_AGENTS: &str = "parked agents";
pub(crate) const USAGE_LIMIT: &str = "usage limit";

/// Runs an agent's resolvers for one turn, and holds the model, tools and skills that they chose.
pub(crate) struct ResolverEvaluator {
    pub(crate) deployment: Arc<Deployment>,
    /// `model`, `rules`, `tools` and `skills` hold what the resolvers chose for the latest call.
    pub(crate) model: Model,
    pub(crate) rules: CallRules,
    pub(crate) tools: Toolbox,
    pub(super) skills: SkillSet,
    /// The selection that `model` was looked up with. `None` before the first lookup.
    pub(super) selection: Option<ModelSelection>,
    pub(super) lasting_tools: Option<TurnTools>,
    pub(super) live_state: TurnStateValues,
    pub(super) cache: Arc<SessionCache>,
    pub(super) facts: Arc<TurnFacts>,
    pub(super) session: Session,
    pub(super) no_memos: MemoSet,
    predecessor: Option<Predecessor>,
    pub(super) start: Arc<TurnStart>,
    _admission: Option<Box<dyn Any + Send + Sync>>,
}

/// The turn that a [`ResolverEvaluator`] serves.
pub(crate) struct TurnSetup {
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) start: Arc<TurnStart>,
    /// The predecessor to start the session with, if it has not started.
    pub(crate) predecessor: Option<Predecessor>,
    pub(crate) slot: Arc<SessionSlot>,
    pub(crate) throwaway: Option<u128>,
    pub(crate) secrets: Secrets,
}

impl ResolverEvaluator {
    /// Creates the runner, after waiting until the agent's gate admits one more turn.
    pub(crate) async fn admit(
        session: &Session,
        state: &State,
        setup: TurnSetup,
        cancellation: &CancellationToken,
    ) -> Result<Self, Error> {
        let TurnSetup { deployment, start, predecessor, slot, throwaway, secrets } = setup;
        if !deployment.agent.memory().is_empty() {
            session.journal().require_documents()?;
        }
        let cache = slot.get_or_init(SessionCache::default);
        let slot = cache.slot.clone();
        let admission = match deployment.agent.gate() {
            Some(gate) => {
                let admitted = cancellation.run_until_cancelled(gate.admit(&slot)).await;
                Some(admitted.ok_or(Error::Cancelled)?)
            }
            None => None,
        };
        let (initiator, predecessor) = match &state.start {
            Some(started) => (started.initiator.clone(), started.predecessor.clone()),
            None => {
                (start.caller.clone(), predecessor.or_else(|| state.inherited.predecessor.clone()))
            }
        };
        // Until a model is found, the agent's code sees the model that the session called last.
        let model = Model::from(Arc::unwrap_or_clone(state.latest_model()));
        let models = SessionModels { session, agent: &deployment.agent };
        let facts = TurnFacts {
            tenant: session.key.tenant.clone(),
            session: session.id().clone(),
            initiator,
            predecessor: predecessor.as_ref().map(|predecessor| predecessor.id.clone()),
            turn: start.id.clone(),
            input: start.input.clone(),
            caller: start.caller.clone(),
            channel: start.channel.clone(),
            secrets,
            throwaway,
            slot,
            sessions: Arc::new(PredecessorReader {
                journal: session.shared.journal.clone(),
                current: session.key.clone(),
                predecessor: predecessor.clone(),
            }),
            cancellation: cancellation.child_token(),
        };
        Ok(Self {
            rules: models.rules(&model, &models.latest(state), &start.options),
            model,
            selection: None,
            tools: deployment.static_tools.clone(),
            skills: deployment.static_skills.clone(),
            lasting_tools: None,
            live_state: TurnStateValues::new(state.values.clone()),
            cache,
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
    /// resolvers sees the messages that the previous group added.
    pub(crate) async fn start_turn(
        &mut self,
        draft: &mut Draft,
        imported: Vec<Message>,
    ) -> Result<ResolverResults, Error> {
        let mut session = None;
        if draft.state().start.is_none() {
            let (initiator, predecessor) = (self.facts.initiator.clone(), self.predecessor.clone());
            decide::start_session(draft, &self.deployment, initiator, predecessor, imported);
            let values = self.handlers(draft, Scope::Session).await?;
            decide::add_handler_text(draft, Scope::Session, &values);
            session = Some(values);
        }
        let turn = self.handlers(draft, Scope::Turn).await?;
        self.save_state(draft);
        draft.stage(Entry::TurnStarted(self.start.clone()));
        decide::add_handler_text(draft, Scope::Turn, &turn);
        self.make_lasting_tools(draft, true).await?;
        self.recall(draft).await?;
        Ok(ResolverResults { session, turn: Some(turn), ..self.before_call(draft).await? })
    }

    /// Chooses the model, and then runs the other per-call resolvers concurrently.
    pub(crate) async fn before_call(
        &mut self,
        draft: &mut Draft,
    ) -> Result<ResolverResults, Error> {
        self.choose_model(draft, Scope::Function).await?;
        self.make_lasting_tools(draft, false).await?;
        let state = draft.state();
        let snapshot = self.snapshot(state);
        let (functions, offer, agents, limit) = join4(
            self.run_instructions(state, &snapshot, Scope::Function),
            self.run_offer(state, &snapshot),
            self.run_parked_agents(state, &snapshot),
            self.run_usage_limit(state, &snapshot),
        )
        .await;
        let functions = settle(draft, Scope::Function, functions);
        let offered = self.take_offer(draft, offer);
        let agents = settle(draft, Scope::Function, agents);
        let limit = settle(draft, Scope::Function, limit);
        let resolved = ResolverResults {
            session: None,
            turn: None,
            functions: functions?,
            skills: offered.map(|()| self.skills.clone())?,
            tools: self.tools.clone(),
            parked_agents: agents?.into_iter().flat_map(|(_, agents)| agents).collect(),
            is_over_limit: limit?.iter().any(|(_, is_reached)| *is_reached),
        };
        self.save_state(draft);
        Ok(resolved)
    }

    /// Rebuilds the tools and skills of the latest model call, whose tool calls another process left open.
    pub(super) async fn restore_offer(&mut self, draft: &mut Draft) -> Result<(), Error> {
        self.make_lasting_tools(draft, false).await?;
        let state = draft.state();
        let values = state.open_turn().map(|turn| turn.values_at_reply.clone()).unwrap_or_default();
        let snapshot = self.snapshot_before(state, state.seen.saturating_sub(1)).replaying(values);
        let offer = self.run_offer(state, &snapshot).await;
        self.take_offer(draft, offer)
    }

    pub(crate) fn update_prompt(&self, draft: &mut Draft, resolved: &ResolverResults) {
        decide::update_prompt(draft, &self.deployment, &self.rules, resolved);
    }

    /// Stages every update of the session's state. No tool may be running.
    pub(super) fn save_state(&self, draft: &mut Draft) {
        draft.save_state(&self.live_state, |_| true);
    }

    pub(super) fn tool_context(&self, state: &State, call: &ToolCall) -> Context {
        let call_facts = CallFacts {
            id: call.id.clone(),
            reply: state.replies,
            approver: state.open_turn().and_then(|turn| turn.call(&call.id)?.approver.clone()),
            approved_tools: state.approved_tools.clone(),
            cancellation: self.facts.cancellation.child_token(),
        };
        let ResolverSnapshot { facts, mut step, now } = self.snapshot(state);
        step.skills = self.skills.by_name.clone();
        let mut evaluation =
            Evaluation::new(facts, call.name.as_str().into(), now, step, self.no_memos.clone());
        evaluation.call = Some(call_facts);
        evaluation.into()
    }

    async fn handlers(&mut self, draft: &mut Draft, scope: Scope) -> Result<ScopeResults, Error> {
        self.choose_model(draft, scope).await?;
        let values =
            self.run_instructions(draft.state(), &self.snapshot(draft.state()), scope).await;
        settle(draft, scope, values)
    }

    async fn run_instructions(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
        scope: Scope,
    ) -> Vec<ResolverOutput<Option<Instruction>>> {
        let definitions = self.deployment.agent.dynamic_instructions();
        self.run_all(state, snapshot, definitions, scope, check_instruction).await
    }

    async fn run_offer(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
    ) -> ResolvedToolsAndSkills {
        let (agent, scope) = (&self.deployment.agent, Scope::Function);
        let check_skills = |skills: &Vec<Skill>| Ok(skills.iter().try_for_each(Skill::validate)?);
        let (skills, tools, memory_tools) = join3(
            self.run_all(state, snapshot, agent.dynamic_skills(), scope, check_skills),
            self.run_all(state, snapshot, agent.dynamic_tools(), scope, check_tools),
            self.memory_tools(state, snapshot),
        )
        .await;
        ResolvedToolsAndSkills { skills, tools, memory_tools }
    }

    fn take_offer(
        &mut self,
        draft: &mut Draft,
        offer: ResolvedToolsAndSkills,
    ) -> Result<(), Error> {
        let skills = settle(draft, Scope::Function, offer.skills);
        let tools = settle(draft, Scope::Function, offer.tools);
        let skills = skills?.into_iter().flat_map(|(_, skills)| skills);
        self.skills = self.deployment.static_skills.with(skills.collect());
        let mut tools = self.in_order(tools?);
        tools.extend(offer.memory_tools?);
        let rules = draft.state().rules;
        self.tools = self.deployment.static_tools.with(tools, self.skills.has_deferred, rules);
        self.tools.check_schemas(&self.session.shared.valid_schemas)
    }

    async fn run_parked_agents(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
    ) -> Option<ResolverOutput<Vec<ParkedAgent>>> {
        let report = self.deployment.agent.parked_agents()?;
        let ctx = self.context(state, snapshot, &PARKED_AGENTS.into(), Scope::Function);
        let check = |agents: &Vec<ParkedAgent>| {
            check_size(agents.iter().map(|agent| agent.name.len() + agent.description.len()).sum())
        };
        Some(self.resolve(report, ctx, check).await)
    }

    /// The limit is not checked until tokens were used, so an approval always allows one more call.
    async fn run_usage_limit(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
    ) -> Option<ResolverOutput<bool>> {
        let used = state.view.usage_since_approval;
        let limit =
            self.deployment.agent.usage_limit().filter(|_| (used.input, used.output) != (0, 0))?;
        let ctx = self.context(state, snapshot, &USAGE_LIMIT.into(), Scope::Function);
        Some(self.resolve(limit, ctx, |_| Ok(())).await)
    }
}

/// The results of the resolvers that give one call's skills and tools.
struct ResolvedToolsAndSkills {
    skills: Vec<ResolverOutput<Vec<Skill>>>,
    tools: Vec<ResolverOutput<Tools>>,
    memory_tools: Result<Tools, Error>,
}

impl Drop for ResolverEvaluator {
    /// Cancels any background work that the agent's code left running.
    fn drop(&mut self) {
        self.facts.cancellation.cancel();
    }
}

fn check_instruction(value: &Option<Instruction>) -> Result<(), BoxError> {
    check_size(value.as_ref().map_or(0, |instruction| instruction.content().len()))
}
