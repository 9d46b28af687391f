//! What the runtime's agent changes for a stored session.

use std::collections::BTreeMap;

use eve_instr_model::{Agent, Message, ModelProfile, Origin, Scope, ToolSpec, journal::Ending};

use super::diff::{deferred, named, seeds, still_has};
use crate::{
    BreakCause, Change, ChangeKind, Delivery, Diff, Error, Prefix, Preview, Session, WaitingFor,
    journal::Log, rules::State,
};

impl Session {
    /// What the runtime's agent changes for this session, were its latest input sent again by the
    /// same caller. It runs resolvers as [`Session::preview`] does, and stores nothing.
    pub async fn diff(&self) -> Result<Diff, Error> {
        let mut log = Log::open_existing(self).await?;
        let (state, deployment) = (log.state().clone(), self.deployment());
        let agent = &deployment.agent;
        // A turn that waits is set aside, so that the one after it can be looked at.
        log.draft.end_turn(Ending::Closed);
        let (preview, next) = Preview::of(log, repeated_delivery(&state)).await?;

        let mut diff =
            Diff { refused_tools: refused_tools(&state, agent, &next), ..Diff::default() };
        if state.deployment != Some(agent.deployment()) {
            let saved =
                state.memos.iter().filter(|(_, scopes)| scopes.values().any(|it| !it.is_empty()));
            diff.dropped_memos = saved.map(|(source, _)| source.to_string()).collect();
            diff.kept_from_start = given_at_start(&state);
        }
        let Some(model) = state.model.as_ref() else { return Ok(diff) };
        if preview.model.id != ModelProfile::UNNAMED {
            let named = |model: &ModelProfile| vec![("model".to_owned(), model.id.clone())];
            diff.changes = Change::among(ChangeKind::Setting, named(model), named(&preview.model));
        }
        diff.changes.extend_from_slice(&preview.changes);
        let [before, after] = [&state, &next].map(|it| deferred(it.deferred_tools.iter()));
        diff.changes.extend(Change::among(ChangeKind::Tool, before, after));
        let is_seed = |seed: &&Message| {
            matches!(seed.origin, Origin::Instruction { scope: Scope::Static, .. })
        };
        let seeded = state.pinned.iter().filter(is_seed).map(named).collect();
        diff.changes.extend(Change::among_ordered(ChangeKind::Seed, seeded, seeds(agent)));
        diff.changes.extend(appended(&state, &preview));
        diff.changes.extend(Change::among(ChangeKind::User, forgotten(&state, agent), Vec::new()));
        // What a memory has learned since the last turn is no deployment's doing.
        let mut prefix = preview.prefix;
        if let Some(Prefix { breaks, .. }) = &mut prefix {
            breaks.retain(
                |it| !matches!(&it.cause, BreakCause::Memory { slot } if has_slot(agent, slot)),
            );
        }
        Ok(Diff { prefix, ..diff })
    }
}

fn repeated_delivery(state: &State) -> Delivery {
    let start = state.turn.as_ref().map(|turn| &turn.start);
    let input = start.map(|start| &*start.input).filter(|input| !input.trim().is_empty());
    let mut delivery = Delivery::new(input.unwrap_or("Hello"));
    delivery.caller = state.caller.clone();
    delivery.channel(start.map(|start| start.channel.clone()).unwrap_or_default())
}

fn given_at_start(state: &State) -> Vec<String> {
    let system = state.prompt.system.parts().iter().map(|part| (&part.source, part.scope));
    let user = state.pinned.iter().filter_map(|message| match &message.origin {
        Origin::Instruction { source, scope } => Some((source, *scope)),
        _ => None,
    });
    let kept = system.chain(user).filter(|(_, scope)| *scope == Scope::Session);
    kept.map(|(source, _)| source.to_string()).collect()
}

fn refused_tools(state: &State, agent: &Agent, next: &State) -> Vec<String> {
    let waiting = state.open_turn().map(|turn| turn.waiting()).unwrap_or_default();
    let is_awaited = |offered: &&ToolSpec| {
        waiting
            .iter()
            .any(|it| it.waiting_for == WaitingFor::Approval && it.call.name == offered.name)
    };
    let is_refused =
        |offered: &&ToolSpec| !still_has(agent, offered) && tools_of(next).all(|it| it != *offered);
    tools_of(state).filter(is_awaited).filter(is_refused).map(|spec| spec.name.clone()).collect()
}

fn tools_of(state: &State) -> impl Iterator<Item = &ToolSpec> {
    state.prompt.tools.specs().iter().chain(state.deferred_tools.iter())
}

fn has_slot(agent: &Agent, name: &str) -> bool {
    agent.memory().iter().any(|slot| slot.name == name)
}

/// The records that history has of each memory that the agent no longer has.
fn forgotten(state: &State, agent: &Agent) -> Vec<(String, String)> {
    let is_gone = |message: &&Message| matches!(&message.origin, Origin::Memory { slot, .. } if !has_slot(agent, slot));
    let mut slots = BTreeMap::<_, Vec<_>>::new();
    for (slot, text) in state.history().iter().filter(is_gone).map(named) {
        slots.entry(slot).or_default().push(text);
    }
    slots.into_iter().map(|(slot, records)| (slot, records.join("\n"))).collect()
}

/// The instructions and announcements that the turn appends, where they differ from the latest of
/// their source that history has.
fn appended(state: &State, preview: &Preview) -> Vec<Change> {
    let is_context = |message: &&Message| {
        matches!(message.origin, Origin::Instruction { .. } | Origin::Announcement(_))
    };
    let latest: BTreeMap<_, _> = state.history().iter().filter(is_context).map(named).collect();
    let added = preview.prompt.messages.iter().skip(preview.first_added).filter(is_context);
    let mut changes =
        Change::among(ChangeKind::User, Vec::from_iter(latest), added.map(named).collect());
    // Text that is not said again stays in history.
    changes.retain(|change| change.after.is_some());
    changes
}
