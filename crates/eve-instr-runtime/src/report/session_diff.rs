//! The diff between a stored session's prompt and the one that the runtime's agent would make.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc};

use eve_instr_model::{
    Agent, AgentTool, CallOptions, Digest, EveRule, Message, Origin, Scope, Source, ToolSpec,
    is_blank,
    journal::{Ending, Entry, TurnStart},
};

use super::{
    change::{SourceTexts, joined_by_source, named},
    diff::{deferred, may_park, seeds},
    preview::next_model,
    walk::follow_versions,
};
use crate::{
    BreakCause, Change, ChangeKind, Delivery, Diff, Error, Prefix, Preview, Session, WaitingFor,
    journal::SessionLog,
    rules::{
        Deployment, Draft, State, Toolbox,
        folds::{PreviousCall, ordinary_call},
        is_seed,
    },
    turn,
};

impl Session {
    /// What the runtime's agent changes for this session, if the same caller sent the latest input
    /// again. Resolvers run as for [`Session::preview`], and nothing is stored.
    pub async fn diff(&self) -> Result<Diff, Error> {
        let mut log = SessionLog::open_existing(self).await?;
        let (state, deployment) = (log.state().clone(), self.deployment());
        let agent = &deployment.agent;
        // A parked turn is closed in the draft only, so that a new turn can be previewed.
        log.draft.end_turn(Ending::Closed);
        let mut delivery = repeated(self.latest_start(&log).await?.as_deref());
        delivery.caller = state.caller.clone();
        // Start from the prompt as it stands, since the deployment did not cause a clear or a summary.
        let current = state.model.clone().map(|it| PreviousCall::new(ordinary_call(&state, it)));
        let (preview, next, tools) = Preview::of(log, delivery, current).await?;

        let mut diff = Diff { refused_tools: self.refused_tools(&state).await?, ..Diff::default() };
        diff.changes_deployment = state.deployment != Some(agent.deployment());
        if diff.changes_deployment {
            let saved =
                state.memos.iter().filter(|(_, scopes)| scopes.values().any(|it| !it.is_empty()));
            diff.dropped_memos = saved.map(|(source, _)| source.to_string()).collect();
        }
        let Some(model) = state.model.as_ref() else { return Ok(diff) };
        let next_model = next_model(model, &preview.model);
        diff.model = Some(next_model.clone());
        diff.model_options = preview.prompt.options.model_options.clone();
        // Without a deployment, other reasoning can come only from the handle's own route.
        let is_deployed = diff.changes_deployment || model.id != next_model.id;
        diff.changes
            .extend(Change::of_models(model, next_model).into_iter().filter(|_| is_deployed));
        diff.changes.extend(Change::of_rules(state.rules, next.rules));
        if diff.changes_deployment {
            diff.changes
                .extend(Change::of_model_options(&state.prompt.options, &diff.model_options));
        }
        diff.changes.extend_from_slice(&preview.changes);
        let [before, after] = [&state, &next].map(|it| deferred(it.deferred_tools.iter()));
        diff.changes.extend(Change::among(ChangeKind::Tool, before, after));
        diff.changes.extend(tool_code(&state, agent, &tools));

        let seeded = state.tracking.pinned.iter().filter(|it| is_seed(it)).map(named).collect();
        let mut of_seeds = Change::of_seeds(seeded, seeds(agent), next.rules);
        if next.rules.has(EveRule::RenewUserInstructions) {
            // Edits appear in the appended text, so keep only the removals whose text is still in history.
            let in_history: Vec<_> =
                state.history().iter().filter(|it| is_seed(it)).map(named).collect();
            of_seeds.retain(|it| {
                it.after.is_none() && in_history.iter().any(|(source, _)| *source == it.source)
            });
        }
        diff.changes.extend(of_seeds);
        if diff.changes_deployment {
            let edits = self.edits_to_start(&state, &deployment).await?;
            let kept = edits.iter().filter(|change| change.before.is_some());
            diff.kept_from_start = kept.map(|change| change.source.clone()).collect();
            diff.changes.extend(edits);
        }
        diff.changes.extend(appended(&state, &next, &preview.added));
        diff.changes.extend(Change::among(ChangeKind::User, forgotten(&state, agent), Vec::new()));
        // Ignore breaks from memory records, unless the slot was removed. The deployment did not cause them.
        let mut prefix = preview.prefix;
        if let Some(Prefix { breaks, .. }) = &mut prefix {
            breaks.retain(
                |it| !matches!(&it.cause, BreakCause::Memory { slot } if has_slot(agent, slot)),
            );
        }
        Ok(Diff { prefix, ..diff })
    }

    /// The start of the latest turn. After a clear, only the journal has it.
    async fn latest_start(&self, log: &SessionLog) -> Result<Option<Arc<TurnStart>>, Error> {
        if let Some(turn) = &log.state().turn {
            return Ok(Some(turn.start.clone()));
        }
        let start_in = |entry: &Entry| match entry {
            Entry::TurnStarted(start) => ControlFlow::Break(start.clone()),
            _ => ControlFlow::Continue(()),
        };
        self.journal().look_back(&self.key, log.revision, start_in).await
    }

    /// The tools whose calls wait for an approval that would be refused.
    async fn refused_tools(&self, state: &State) -> Result<Vec<String>, Error> {
        let mut waiting = state.waiting();
        waiting.retain(|it| it.waiting_for == WaitingFor::Approval);
        let is_awaited = |spec: &&ToolSpec| waiting.iter().any(|it| it.call.name == spec.name);
        let mut awaited: Vec<_> = state.offered_tools().filter(is_awaited).collect();
        if !awaited.is_empty() {
            let mut log = SessionLog::open_existing(self).await?;
            // Another writer may have ended the turn since `state` was read.
            log.draft = Draft::new(state.clone());
            awaited = turn::changed_on_resume(log, awaited).await?;
        }
        Ok(awaited.into_iter().map(|spec| spec.name.clone()).collect())
    }

    /// How the session's `session.started` text differs from what its first turn would be given now.
    /// A handler that is known to be unedited is left out, since its text may depend on the clock.
    async fn edits_to_start(
        &self,
        state: &State,
        deployment: &Deployment,
    ) -> Result<Vec<Change>, Error> {
        let Some(start) = &state.start else { return Ok(Vec::new()) };
        let has_handlers = deployment.start_handlers().next().is_some();
        let (versions, imported) =
            if has_handlers { self.read_start().await? } else { Default::default() };
        let (unedited, others): (Vec<_>, Vec<_>) =
            deployment.start_handlers().partition(|(source, version)| {
                version.is_some() && versions.get(*source) == version.as_ref()
            });
        let mut fresh = State::default();
        if !others.is_empty() {
            let mut delivery = repeated(start.first_turn.as_deref());
            delivery.caller = start.initiator.clone();
            // The id alone would not do: that session may be gone, or the id may now be another user's.
            fresh.inherited.predecessor = start.predecessor.clone();
            fresh.inherited.imported = imported.into();
            let mut log = SessionLog::open_existing(self).await?;
            log.draft = Draft::new(fresh);
            fresh = Preview::of(log, delivery, None).await?.1;
        }
        let mut edits =
            Change::among(ChangeKind::Seed, given_at_start(state), given_at_start(&fresh));
        edits.retain(|edit| unedited.iter().all(|(source, _)| source.as_str() != edit.source));
        Ok(edits)
    }

    /// The versions of the resolvers of the deployment on which the session started, and the history that
    /// the session imported.
    async fn read_start(&self) -> Result<(BTreeMap<Source, Digest>, Vec<Message>), Error> {
        let (mut reader, mut versions) =
            (self.journal().read_from(&self.key, 1).await?, BTreeMap::new());
        while let Some(commit) = reader.next().await? {
            for entry in commit.entries {
                if let Entry::SessionStarted { imported, .. } = entry {
                    return Ok((versions, imported));
                }
                follow_versions(&mut versions, &entry);
            }
        }
        Ok((versions, Vec::new()))
    }
}

/// The input, the channel and the `modelOptions` of an earlier turn, as a new delivery.
fn repeated(start: Option<&TurnStart>) -> Delivery {
    let input = start.map(|start| &*start.input).filter(|input| !is_blank(input));
    let mut options = CallOptions::default();
    options.model_options = start.and_then(|start| start.options.model_options.clone());
    Delivery::new(input.unwrap_or("Hello"))
        .channel(start.map(|start| start.channel.clone()).unwrap_or_default())
        .options(options)
}

/// The text that each `session.started` handler gave, by its source.
fn given_at_start(state: &State) -> SourceTexts {
    let system = state.prompt.system.parts().iter().filter(|part| part.scope == Scope::Session);
    let user = state.tracking.pinned.iter().filter_map(|message| match &message.origin {
        Origin::Instruction { source, scope: Scope::Session } => {
            Some((source.to_string(), message.text().into_owned()))
        }
        _ => None,
    });
    system.map(|part| (part.source.to_string(), part.text.to_string())).chain(user).collect()
}

/// A change for each tool whose code has changed. A journal does not record whether a tool had an approval
/// policy, so the change notes when the tool now runs without approval.
fn tool_code(state: &State, agent: &Agent, tools: &Toolbox) -> Vec<Change> {
    let change = |old: &ToolSpec| {
        let tool = tools.tool(&old.name)?;
        let new = tool.spec();
        if new.version == old.version || tools.still_has(old) {
            return None;
        }
        let approval = match tool {
            AgentTool::Local(_) if new.source.is_none() && !may_park(agent, tool) => {
                "which runs without approval"
            }
            _ => "whose approval may differ",
        };
        Some(Change {
            kind: ChangeKind::Code,
            source: format!("tool {}", old.name),
            before: Some(format!("version {:.12}", old.version)),
            after: Some(format!("version {:.12}, {approval}", new.version)),
        })
    };
    state.offered_tools().filter_map(change).collect()
}

fn has_slot(agent: &Agent, name: &str) -> bool {
    agent.memory().iter().any(|slot| slot.name == name)
}

/// The records in history of each memory slot that has been removed from the agent.
fn forgotten(state: &State, agent: &Agent) -> SourceTexts {
    let is_gone = |message: &&Message| matches!(&message.origin, Origin::Memory { slot, .. } if !has_slot(agent, slot));
    joined_by_source(state.history().iter().filter(is_gone).map(named))
}

/// The instructions and announcements that the turn appends, where they differ from the latest
/// text of the same source in history.
fn appended(state: &State, next: &State, added: &[usize]) -> Vec<Change> {
    let is_authored = |message: &&Message| message.is_context() && !message.is_recalled();
    let latest: BTreeMap<_, _> = state.history().iter().filter(is_authored).map(named).collect();
    let added = added.iter().filter_map(|index| next.history().get(*index)).filter(is_authored);
    let mut changes =
        Change::among(ChangeKind::User, Vec::from_iter(latest), added.map(named).collect());
    // Text that the turn does not repeat stays in history, so it is not removed.
    changes.retain(|change| change.after.is_some());
    changes
}
