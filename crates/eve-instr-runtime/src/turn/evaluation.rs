//! Running one resolver with its context and its deadline, and saving its memos.

use std::sync::Arc;

use eve_instr_model::{
    BoxError, Context, Dynamic, Resolver, Scope, Source, Timestamp,
    host::{Evaluation, StateValues, StepFacts, TurnFacts, TurnStateValues},
    limits::INSTRUCTION_BYTES,
    memo::MemoSet,
};
use futures_util::future::{JoinAll, join_all};
use tracing::Instrument;

use super::{
    ResolverEvaluator,
    guard::{AgentCodeFailure, guarded},
};
use crate::{
    Error,
    rules::{Draft, State},
};

/// The snapshot of the session that concurrent resolvers share.
#[derive(Clone)]
pub(super) struct ResolverSnapshot {
    pub(super) facts: Arc<TurnFacts>,
    pub(super) step: StepFacts,
    pub(super) now: Timestamp,
}

/// One resolver's result, with the context that holds its memos.
pub(super) type ResolverOutput<T> = (Context, Result<T, AgentCodeFailure>);

/// Validates a resolver's return value.
pub(super) type OutputCheck<T> = fn(&T) -> Result<(), BoxError>;

impl ResolverSnapshot {
    /// A snapshot for a resolver that runs again. It reads these state values, and its updates are discarded.
    pub(super) fn replaying(mut self, values: StateValues) -> Self {
        self.step.state = TurnStateValues::new(values);
        self
    }

    pub(super) fn context(&self, source: &Source, memos: MemoSet) -> Context {
        let (facts, step) = (self.facts.clone(), self.step.clone());
        Evaluation::new(facts, source.clone(), self.now, step, memos).into()
    }
}

impl ResolverEvaluator {
    pub(super) fn snapshot(&self, state: &State) -> ResolverSnapshot {
        self.snapshot_before(state, state.history().len())
    }

    /// The session now, with only the first `count` messages of history.
    pub(super) fn snapshot_before(&self, state: &State, count: usize) -> ResolverSnapshot {
        let step = StepFacts {
            messages: self.cache.messages_before(state, count),
            state: self.live_state.clone(),
            view: state.view.clone(),
            model: Some(self.rules.model.clone()),
            skills: self.deployment.static_skills.by_name.clone(),
        };
        ResolverSnapshot { facts: self.facts.clone(), step, now: self.session.now() }
    }

    pub(super) fn context(
        &self,
        state: &State,
        snapshot: &ResolverSnapshot,
        source: &Source,
        scope: Scope,
    ) -> Context {
        snapshot.context(source, state.memos(source, scope).unwrap_or(&self.no_memos).clone())
    }

    pub(super) async fn resolve<T: 'static>(
        &self,
        resolver: &dyn Resolver<T>,
        ctx: Context,
        check: impl FnOnce(&T) -> Result<(), BoxError>,
    ) -> ResolverOutput<T> {
        self.run(ctx.clone(), resolver.resolve(ctx), check).await
    }

    /// Runs the resolver that `definition` has for `scope`, if it has one.
    pub(super) fn run_one<'a, T: 'static>(
        &'a self,
        state: &State,
        snapshot: &ResolverSnapshot,
        definition: &'a Dynamic<T>,
        scope: Scope,
        check: OutputCheck<T>,
    ) -> Option<impl Future<Output = ResolverOutput<T>> + use<'a, T>> {
        let resolver = definition.resolver(scope)?;
        Some(self.resolve(
            resolver,
            self.context(state, snapshot, definition.source(), scope),
            check,
        ))
    }

    /// Concurrently runs the resolvers that `definitions` have for `scope`.
    pub(super) fn run_all<'a, T: 'static>(
        &'a self,
        state: &State,
        snapshot: &ResolverSnapshot,
        definitions: impl IntoIterator<Item = &'a Dynamic<T>>,
        scope: Scope,
        check: OutputCheck<T>,
    ) -> JoinAll<impl Future<Output = ResolverOutput<T>>> {
        let run = |definition| self.run_one(state, snapshot, definition, scope, check);
        join_all(definitions.into_iter().filter_map(run).collect::<Vec<_>>())
    }

    /// Runs `code` until the resolver deadline passes or the turn is cancelled.
    pub(super) fn guarded<T>(
        &self,
        code: impl Future<Output = Result<T, BoxError>>,
    ) -> impl Future<Output = Result<T, AgentCodeFailure>> {
        guarded(code, self.session.shared.options.resolver_timeout, &self.facts.cancellation)
    }

    /// Runs `code` under the resolver deadline, and validates its value with `check`.
    pub(super) async fn run<T>(
        &self,
        ctx: Context,
        code: impl Future<Output = Result<T, BoxError>>,
        check: impl FnOnce(&T) -> Result<(), BoxError>,
    ) -> ResolverOutput<T> {
        let span = tracing::debug_span!("resolve", source = ctx.source().as_str());
        let result = self.guarded(code.instrument(span)).await;
        (
            ctx,
            result
                .and_then(|value| check(&value).map(|()| value).map_err(AgentCodeFailure::Failed)),
        )
    }
}

/// Limits the total that one resolver returns. `AgentError::check_size` is for a single named text.
pub(super) fn check_size(bytes: usize) -> Result<(), BoxError> {
    match bytes {
        ..=INSTRUCTION_BYTES => Ok(()),
        bytes => Err(format!("it returned {bytes} bytes; the limit is {INSTRUCTION_BYTES}").into()),
    }
}

/// Stages the memos of every evaluation, then returns their values or the first failure.
pub(super) fn settle<T>(
    draft: &mut Draft,
    scope: Scope,
    evaluations: impl IntoIterator<Item = ResolverOutput<T>>,
) -> Result<Vec<(Source, T)>, Error> {
    let evaluations = evaluations.into_iter();
    let mut values = Vec::with_capacity(evaluations.size_hint().0);
    let mut first_failure = None;
    for (ctx, result) in evaluations {
        let source = ctx.source().clone();
        if let Some(entry) = Evaluation::of(&ctx).memos.finish(&source, scope, result.is_ok()) {
            draft.stage(entry);
        }
        match result {
            Ok(value) => values.push((source, value)),
            Err(_) if first_failure.is_some() => {}
            Err(failure) => first_failure = Some(failure.into_error(source)),
        }
    }
    first_failure.map_or(Ok(values), Err)
}

/// The value of an evaluation whose memos are not saved.
pub(super) fn value_of<T>((ctx, result): ResolverOutput<T>) -> Result<T, Error> {
    result.map_err(|failure| failure.into_error(ctx.source().clone()))
}
