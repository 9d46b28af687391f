//! Running the resolvers of dynamic tools.
//!
//! Code cannot be stored, so a process that takes a session or a turn over runs the resolvers again,
//! and each resolver sees the session as it was at its first run.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    BoxError, Digest, Dynamic, Hasher, History, Scope, Source, ToolSpec, Tools,
    host::{Secrets, TurnFacts},
    journal::{Entry, TurnStart},
    limits::DYNAMIC_TOOLS,
};
use futures_util::future::join_all;

use super::{
    ResolverEvaluator,
    evaluation::{ResolverOutput, ResolverSnapshot, check_size, settle, value_of},
    relabelled::{offered_by, relabelled},
    session_cache::SessionTools,
};
use crate::{Error, rules::Draft};

/// Each definition's tools for the turn, followed by its tools for the session.
pub(super) type TurnTools = BTreeMap<Source, Tools>;

impl ResolverEvaluator {
    /// Makes the tools that last for the session or the turn, unless this process has them already.
    pub(super) async fn make_lasting_tools(
        &mut self,
        draft: &mut Draft,
        is_new_turn: bool,
    ) -> Result<(), Error> {
        if self.lasting_tools.as_ref().is_some_and(|lasting| lasting.values().all(can_all_run))
            || self.deployment.agent.dynamic_tools().is_empty()
        {
            return Ok(());
        }
        let Some(turn) = draft.state().open_turn() else { return Ok(()) };
        let values_at_start = turn.values_at_start.clone();
        let mut snapshot = self.snapshot_before(draft.state(), turn.first_message);
        let mut lasting = self.session_tools(draft, &snapshot).await?;
        if !is_new_turn {
            snapshot = snapshot.replaying(values_at_start);
        }
        let (state, definitions) = (draft.state(), self.deployment.agent.dynamic_tools());
        let made = self.run_all(state, &snapshot, definitions, Scope::Turn, check_tools).await;
        for (source, tools) in settle(draft, Scope::Turn, made)? {
            let tools = offered_by(&source, tools);
            lasting.entry(source).or_default().splice(..0, tools);
        }
        self.lasting_tools = Some(lasting);
        Ok(())
    }

    /// All dynamic tools in order of precedence: if two tools share a name, the first is used.
    pub(super) fn in_order(&self, for_call: Vec<(Source, Tools)>) -> Tools {
        let mut for_call = BTreeMap::from_iter(for_call);
        let mut all = Tools::new();
        for source in self.deployment.agent.dynamic_tools().iter().map(Dynamic::source) {
            all.extend(offered_by(source, for_call.remove(source).unwrap_or_default()));
            if let Some(tools) = self.lasting_tools.as_ref().and_then(|lasting| lasting.get(source))
            {
                all.extend_from_slice(tools);
            }
        }
        all
    }

    async fn session_tools(
        &self,
        draft: &mut Draft,
        turn_start: &ResolverSnapshot,
    ) -> Result<TurnTools, Error> {
        let state = draft.state();
        let Some(first) = state.start.as_ref().and_then(|start| start.first_turn.clone()) else {
            return Ok(TurnTools::new());
        };
        let fresh = self.as_of_first_turn(turn_start, &first);
        let values = fresh.step.state.values();
        let secrets = digest_of(&self.facts.secrets);
        // A tool may hold on to a secret, so it serves only requests that have the same ones.
        let is_usable = |made: &SessionTools| {
            made.first_turn == first.id && made.secrets == secrets && can_all_run(&made.tools)
        };
        let (mut all, mut running) = (TurnTools::new(), Vec::new());
        for definition in self.deployment.agent.dynamic_tools() {
            let source = definition.source();
            let pinned = state.choices.session_tools.get(source);
            match self.cache.session_tools.lock().get(source) {
                Some(made) if pinned.is_some() && is_usable(made) => {
                    all.insert(source.clone(), made.tools.clone());
                }
                _ => {
                    let replay = pinned.map(|tools| fresh.clone().replaying(tools.values.clone()));
                    let snapshot = replay.as_ref().unwrap_or(&fresh);
                    running.extend(self.run_one(
                        state,
                        snapshot,
                        definition,
                        Scope::Session,
                        check_tools,
                    ));
                }
            }
        }
        // Only the run that pins the tools saves memos. A later run, with other secrets, may skip some.
        let is_pinned =
            |(ctx, _): &ResolverOutput<_>| state.choices.session_tools.contains_key(ctx.source());
        let (again, first_runs): (Vec<_>, Vec<_>) =
            join_all(running).await.into_iter().partition(is_pinned);
        let mut made = settle(draft, Scope::Session, first_runs)?;
        for (ctx, result) in again {
            made.push((ctx.source().clone(), value_of((ctx, result))?));
        }
        for (source, tools) in made {
            let tools = offered_by(&source, tools);
            if !draft.state().choices.session_tools.contains_key(&source) {
                let specs = tools.iter().map(|tool| tool.spec().clone()).collect();
                draft.stage(Entry::SessionTools {
                    source: source.clone(),
                    specs,
                    values: values.clone(),
                });
            }
            let made = SessionTools { first_turn: first.id.clone(), secrets, tools: tools.clone() };
            self.cache.session_tools.lock().insert(source.clone(), made);
            all.insert(source, tools);
        }
        for (source, pinned) in &*draft.state().choices.session_tools {
            if let Some(tools) = all.get_mut(source) {
                *tools = as_pinned(tools, &pinned.specs);
            }
        }
        Ok(all)
    }

    fn as_of_first_turn(
        &self,
        turn_start: &ResolverSnapshot,
        first: &TurnStart,
    ) -> ResolverSnapshot {
        let mut snapshot = turn_start.clone();
        if first.id != self.facts.turn {
            snapshot.step.messages = History::default();
            snapshot.facts = Arc::new(TurnFacts {
                turn: first.id.clone(),
                input: first.input.clone(),
                caller: first.caller.clone(),
                channel: first.channel.clone(),
                ..TurnFacts::clone(&self.facts)
            });
        }
        snapshot
    }
}

fn digest_of(secrets: &Secrets) -> Digest {
    let mut hasher = Hasher::default();
    for (name, value) in secrets.iter() {
        hasher.field(name).field(value);
    }
    hasher.finish()
}

fn can_all_run(tools: &Tools) -> bool {
    !tools.iter().any(|tool| tool.is_lost())
}

/// Pairs each stored spec with the new tool of its name, so that a restart changes no prompt. The version is
/// the new tool's, so that an approval of the old code is refused.
fn as_pinned(tools: &Tools, specs: &[ToolSpec]) -> Tools {
    let by_name: BTreeMap<_, _> =
        tools.iter().rev().map(|tool| (&tool.spec().name, tool)).collect();
    let pinned = |spec: &ToolSpec| {
        let tool = Arc::clone(by_name.get(&spec.name)?);
        let spec = ToolSpec { version: tool.spec().version.clone(), ..spec.clone() };
        Some(relabelled(tool, spec))
    };
    specs.iter().filter_map(pinned).collect()
}

pub(super) fn check_tools(tools: &Tools) -> Result<(), BoxError> {
    if tools.len() > DYNAMIC_TOOLS {
        return Err(
            format!("it returned {} tools; the limit is {DYNAMIC_TOOLS}", tools.len()).into()
        );
    }
    let specs = || tools.iter().map(|tool| tool.spec());
    specs().try_for_each(ToolSpec::validate)?;
    check_size(specs().map(|spec| spec.description.len() + spec.input_schema.as_str().len()).sum())
}
