//! Running the scopes and providers of an agent's memory slots.
//!
//! Memos are not saved here, because a memo would leak data from one memory scope into the next.

use std::{collections::HashSet, sync::Arc};

use eve_instr_model::{
    BoxError, Context, Hasher, Settings, Tool, Tools,
    host::Evaluation,
    journal::Entry,
    limits::SCOPE_PART_BYTES,
    memory::{Capture, Memory, MemoryScope, MemorySlot, Record},
};
use futures_util::future::{BoxFuture, join_all};

use super::{
    ResolverEvaluator, TurnObserver, TurnSetup,
    choose_tools::check_tools,
    evaluation::{OutputCheck, ResolverOutput, ResolverSnapshot, check_size, value_of},
    faults,
    guard::AgentCodeFailure,
    relabelled::relabelled,
};
use crate::{
    CompactionError, Error, FailedWork, TurnEvent, Warning,
    journal::SessionLog,
    rules::{Deployment, Draft, State, memory},
};

/// A call of one of a provider's methods.
type MemoryOperation<'a, T> = &'a (
        dyn for<'m> Fn(&'m MemorySlot, &'m Memory, Context) -> BoxFuture<'m, Result<T, BoxError>>
            + Sync
    );

impl ResolverEvaluator {
    /// Resolves each slot's scope for the turn that has just started, and stages the recalled records.
    pub(super) async fn recall(&self, draft: &mut Draft) -> Result<(), Error> {
        let slots = self.deployment.agent.memory();
        memory::drop_slots_other_than(draft, slots);
        if slots.is_empty() {
            return Ok(());
        }
        let snapshot = self.snapshot(draft.state());
        let mut running = Vec::new();
        for slot in slots {
            let ctx = snapshot.context(&slot.source, self.no_memos.clone());
            let check = |scope: &Option<MemoryScope>| {
                draft.secrets.redact(scope.clone()).as_ref().map_or(Ok(()), MemoryScope::validate)
            };
            running.push(self.resolve(&*slot.scope, ctx, check));
        }
        for (slot, scope) in slots.iter().zip(join_all(running).await) {
            let scope = value_of(scope)?;
            if let Some(scope) = &scope {
                self.claim(&slot.name, scope).await?;
            }
            memory::set_scope(draft, &slot.name, scope);
        }

        let recall: MemoryOperation<'_, _> = &|slot, memory, ctx| slot.provider.recall(memory, ctx);
        let check = |records: &Vec<Record>| check_records(records);
        for (slot, records) in
            self.operate(draft.state(), &snapshot, "recall", slots, recall, check).await
        {
            memory::recall(draft, slot, value_of(records)?);
        }
        Ok(())
    }

    /// Refuses a default namespace that another agent uses, and otherwise claims it for this agent.
    async fn claim(&self, slot: &str, scope: &MemoryScope) -> Result<(), Error> {
        if scope.namespace.is_some() {
            return Ok(());
        }
        let Settings { name, is_name_unknown, .. } = self.deployment.agent.settings();
        let (journal, tenant) = (self.session.journal(), self.facts.tenant.as_ref());
        let (agent, is_preview) =
            (name.as_deref().unwrap_or_default(), self.facts.throwaway.is_some());
        let claimant = if is_preview || (*is_name_unknown && name.is_none()) {
            journal.claimant(tenant, slot).await?
        } else {
            Some(journal.claim(tenant, slot, agent, self.session.now()).await?)
        };
        match claimant.filter(|claimant| claimant != agent) {
            None => Ok(()),
            Some(claimant) => Err(Error::MemoryClaimed {
                slot: slot.into(),
                claimant: Some(claimant).filter(|name| !name.is_empty()),
                agent: name.clone(),
            }),
        }
    }

    /// Whether any slot that has a scope has work to do when a turn completes.
    pub(super) fn captures_turns(&self, state: &State) -> bool {
        let mut slots = self.deployment.agent.memory().iter();
        slots.any(|slot| slot.provider.captures_turns() && state.scopes.contains_key(&slot.name))
    }

    pub(super) async fn memory_tools(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
    ) -> Result<Tools, Error> {
        let tools: MemoryOperation<'_, Tools> = &|slot, memory, ctx| {
            Box::pin(async move {
                let tools = slot.provider.tools(memory, ctx).await?;
                Ok(tools.into_iter().map(|tool| qualified(slot, tool)).collect())
            })
        };
        let (slots, mut all) = (self.deployment.agent.memory(), Tools::new());
        for (_, tools) in self.operate(state, snapshot, "tools", slots, tools, check_tools).await {
            all.extend(value_of(tools)?);
        }
        Ok(all)
    }

    /// Lets each provider capture the history that is about to be summarised.
    pub(super) async fn capture_before_summary(
        &self,
        draft: &mut Draft,
        tokens: Option<u64>,
    ) -> Result<(), Error> {
        match self.capture(draft, Capture::CompactionRequested { tokens }).await.into_iter().next()
        {
            None => Ok(()),
            Some((_, AgentCodeFailure::Cancelled)) => Err(Error::Cancelled),
            Some((slot, failure)) => {
                Err(CompactionError::Capture { slot, cause: failure.into_cause() }.into())
            }
        }
    }

    /// Lets each provider capture the completed turn. A cancelled capture stays pending, to run again later.
    pub(super) async fn capture_turn(&self, draft: &mut Draft, observer: &TurnObserver) {
        let failures = self.capture(draft, Capture::TurnCompleted).await;
        if failures.iter().all(|(_, failure)| !matches!(failure, AgentCodeFailure::Cancelled)) {
            draft.stage(Entry::Captured);
        }
        for (slot, failure) in failures {
            observer.tell(|| TurnEvent::Warning(Warning::CaptureFailed { slot: slot.clone() }));
            faults::report(
                &self.session,
                draft,
                FailedWork::Capture { slot },
                failure.into_cause(),
            );
        }
    }

    /// Runs each provider's capture, and returns the slots whose providers failed.
    async fn capture(&self, draft: &mut Draft, when: Capture) -> Vec<(String, AgentCodeFailure)> {
        let state = draft.state();
        if state.scopes.is_empty() {
            return Vec::new();
        }
        let phase = if when == Capture::TurnCompleted { "completed" } else { "compaction" };
        let (mut slots, mut refused) = (Vec::new(), Vec::new());
        let all = self.deployment.agent.memory().iter();
        for slot in all.filter(|it| when != Capture::TurnCompleted || it.provider.captures_turns())
        {
            // Between turns, this agent may not be the one that resolved the scope.
            let Some(scope) = state.scopes.get(&slot.name) else { continue };
            match self.claim(&slot.name, scope).await {
                Ok(()) => slots.push(slot),
                Err(error @ Error::MemoryClaimed { .. }) => {
                    refused.push((slot.name.clone(), AgentCodeFailure::Failed(error.into())));
                }
                // The store cannot say, so the capture stays pending.
                Err(_) => return vec![(slot.name.clone(), AgentCodeFailure::Cancelled)],
            }
        }
        let capture: MemoryOperation<'_, ()> =
            &|slot, memory, ctx| slot.provider.capture(when, memory, ctx);
        let results =
            self.operate(state, &self.snapshot(state), phase, slots, capture, |()| Ok(())).await;
        self.save_state(draft);
        let failed =
            results.into_iter().filter_map(|(slot, (_, result))| Some((slot, result.err()?)));
        failed.map(|(slot, failure)| (slot.name.clone(), failure)).chain(refused).collect()
    }

    /// Concurrently runs `operation` for each of `slots` that has a scope.
    async fn operate<'a, T>(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
        phase: &str,
        slots: impl IntoIterator<Item = &'a MemorySlot>,
        operation: MemoryOperation<'_, T>,
        check: OutputCheck<T>,
    ) -> Vec<(&'a MemorySlot, ResolverOutput<T>)> {
        let mut running = Vec::new();
        for slot in slots {
            let Some(scope) = state.scopes.get(&slot.name) else { continue };
            let ctx = snapshot.context(&slot.source, self.no_memos.clone());
            let mut step = Hasher::default();
            step.field(self.facts.turn.as_str()).field(state.replies.to_le_bytes()).field(phase);
            let documents = self.session.shared.journal.clone();
            let id = Evaluation::of(&ctx).idempotency_key(step.finish());
            let memory = Memory::new(ctx.tenant(), &slot.name, scope, id, documents);
            running.push(async move {
                (slot, self.run(ctx.clone(), operation(slot, &memory, ctx), check).await)
            });
        }
        join_all(running).await
    }
}

impl SessionLog {
    /// Runs and commits the capture that a crash or a cancellation left pending, if there is one.
    pub(crate) async fn capture_what_is_owed(
        &mut self,
        observer: &TurnObserver,
    ) -> Result<(), Error> {
        if self.state().owes_capture
            && let Some(evaluator) = self.for_capture(self.session.deployment(), observer).await?
        {
            evaluator.capture_turn(&mut self.draft, observer).await;
            self.commit().await?;
            if self.state().owes_capture {
                return Err(Error::Cancelled);
            }
        }
        Ok(())
    }

    /// Lets the agent's memory capture the history that is about to be summarised on request.
    pub(super) async fn capture_before_summary(
        &mut self,
        deployment: Arc<Deployment>,
    ) -> Result<(), Error> {
        match self.for_capture(deployment, &TurnObserver::default()).await? {
            Some(evaluator) => evaluator.capture_before_summary(&mut self.draft, None).await,
            None => Ok(()),
        }
    }

    /// A runner for captures between turns, with the context of the latest turn that resolved the scopes.
    async fn for_capture(
        &mut self,
        deployment: Arc<Deployment>,
        observer: &TurnObserver,
    ) -> Result<Option<ResolverEvaluator>, Error> {
        let state = self.state();
        let turn = state.turn.as_ref().filter(|_| !state.scopes.is_empty());
        let start = turn.and_then(|turn| {
            if turn.has_reply { Some(turn.start.clone()) } else { state.scoped_by.clone() }
        });
        let Some(start) = start else { return Ok(None) };
        self.fill_in_for(&deployment).await?;
        let slot = self.slot(&deployment);
        let setup = TurnSetup {
            deployment,
            start,
            predecessor: None,
            slot,
            throwaway: None,
            secrets: self.draft.secrets.clone(),
        };
        ResolverEvaluator::admit(&self.session, self.state(), setup, &observer.cancellation)
            .await
            .map(Some)
    }
}

fn qualified(slot: &MemorySlot, tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
    let mut spec = tool.spec().clone();
    spec.name = MemorySlot::tool_name(&slot.name, &spec.name);
    spec.source = Some(slot.source.clone());
    if let Some(description) = &slot.description {
        spec.description = format!("{description}\n\n{}", spec.description);
    }
    relabelled(tool, spec)
}

fn check_records(records: &[Record]) -> Result<(), BoxError> {
    let mut seen = HashSet::new();
    for id in records.iter().filter_map(|record| record.id.as_deref()) {
        if !(1..=SCOPE_PART_BYTES).contains(&id.len()) {
            return Err(format!("a record's id must have 1 to {SCOPE_PART_BYTES} bytes").into());
        }
        if !seen.insert(id) {
            return Err("it recalled two records with one id; give each its own".into());
        }
    }
    check_size(records.iter().map(|record| record.content.len()).sum())
}
