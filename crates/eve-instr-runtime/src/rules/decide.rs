//! Turning the results of resolvers into the entries that precede a model call.

use std::sync::Arc;

use eve_instr_model::{
    Caller, Digest, EveRule, Instruction, Message, Origin, ParkedAgent, Role, Scope, Source,
    Subject, SystemPart, Timestamp,
    journal::{Entry, SystemEdit},
};

use super::{
    CallRules, Deployment, Draft, Predecessor, Toolbox,
    deployment::statics,
    window::{self, WindowSettings, with_reply_limit},
};
use crate::{
    Prompt,
    builtins::{
        announcement,
        skills::{self, SkillSet},
    },
};

/// What the definitions of one scope returned, in source order.
pub(crate) type ScopeResults = Vec<(Source, Option<Instruction>)>;

/// What the resolvers returned for one call.
pub(crate) struct ResolverResults {
    /// `None` if the handlers did not run for this call, in which case their committed values apply.
    pub(crate) session: Option<ScopeResults>,
    pub(crate) turn: Option<ScopeResults>,
    pub(crate) functions: ScopeResults,
    pub(crate) skills: SkillSet,
    pub(crate) tools: Toolbox,
    pub(crate) parked_agents: Vec<ParkedAgent>,
    pub(crate) is_over_limit: bool,
}

pub(crate) fn enter(draft: &mut Draft, deployment: &Deployment) {
    let id = deployment.agent.deployment();
    if draft.state().deployment != Some(id) {
        draft.stage(Entry::Deployed(id));
        if !deployment.versions.is_empty() {
            draft.stage(Entry::Versions(deployment.versions.clone()));
        }
    }
    let rules = deployment.agent.settings().rules;
    if draft.state().rules != rules {
        draft.stage(Entry::Rules(rules));
    }
}

pub(crate) fn start_session(
    draft: &mut Draft,
    deployment: &Deployment,
    initiator: Option<Arc<Caller>>,
    predecessor: Option<Predecessor>,
    imported: Vec<Message>,
) {
    let imported =
        if imported.is_empty() { draft.state().inherited.imported.to_vec() } else { imported };
    let predecessor_mark = predecessor.as_ref().and_then(|predecessor| predecessor.mark);
    let predecessor = predecessor.map(|predecessor| predecessor.id);
    draft.stage(Entry::SessionStarted { initiator, predecessor, predecessor_mark, imported });
    // If static text is renewed, `update_prompt` adds it after the resolvers, even the first time.
    if !draft.state().rules.has(EveRule::RenewUserInstructions) {
        add_static_text(draft, deployment);
    }
}

/// Appends the user text of event handlers, even if the same text was appended before.
pub(crate) fn add_handler_text(draft: &mut Draft, scope: Scope, values: &ScopeResults) {
    for (source, value) in values {
        if let Some(text) = user_text(value) {
            add_user_text(draft, source, scope, text);
        }
    }
}

/// Updates the prompt to match `resolved`, staging only what changed. A second run on the same values stages
/// nothing, unless a compaction came between.
pub(crate) fn update_prompt(
    draft: &mut Draft,
    deployment: &Deployment,
    rules: &CallRules,
    resolved: &ResolverResults,
) {
    let restore = rules.window.restores_context;
    set_model(draft, rules);
    window::drop_outdated_window(draft, &rules.window);
    if restore && draft.state().removed_pinned().next().is_some() {
        draft.stage(Entry::Restored);
    }
    let tools = &resolved.tools;
    if !draft.is_stored_as(&tools.listed, draft.state().prompt.tools.specs()) {
        draft.stage(Entry::Tools(tools.listed.clone()));
    }
    if !draft.is_stored_as(&tools.deferred, &draft.state().deferred_tools) {
        draft.stage(Entry::DeferredTools(tools.deferred.clone()));
    }
    set_system_text(draft, deployment, resolved);
    if draft.state().rules.has(EveRule::RenewUserInstructions) {
        add_static_text(draft, deployment);
    }
    let repeats = draft.state().repeats_functions(&rules.window);
    for (source, value) in &resolved.functions {
        track_function(draft, source, user_text(value), repeats);
    }
    // A function that has left the agent cannot bring its removed text back.
    let removed = draft.state().tracking.removed_functions();
    let gone = removed.filter(|source| resolved.functions.iter().all(|(it, _)| it != *source));
    for source in Vec::from_iter(gone.cloned()) {
        draft.stage(Entry::Untracked(source));
    }
    announce_skills(draft, &resolved.skills);
    announce_edited_skills(draft, deployment, &resolved.skills);
    announce(draft, Subject::Deferred, tools.search_notice());
    let agents = resolved.parked_agents.iter().map(|agent| (&*agent.name, &*agent.description));
    let agents = announcement::list(announcement::PARKED_AGENTS, agents);
    announce(draft, Subject::ParkedAgents, agents.as_deref());
    if resolved.is_over_limit {
        draft.stage(Entry::LimitReached);
    }
}

/// Records an ordinary call, and returns its prompt.
pub(crate) fn record_call(
    draft: &mut Draft,
    at: Timestamp,
    reply_limit: Option<u64>,
    settings: &WindowSettings,
) -> Prompt {
    let window = Some(settings.window(draft.state()));
    let prompt = with_reply_limit(draft.state().prompt.clone(), reply_limit);
    draft.stage(Entry::Call { at, prompt: prompt.digest(), reply_limit, window, summary: None });
    prompt
}

fn set_model(draft: &mut Draft, rules: &CallRules) {
    let state = draft.state();
    let mut options = rules.options_in(state);
    let is_same_model = state.model.as_ref().is_some_and(|model| model.id == rules.model.id);
    options.merge_user_messages |= is_same_model && state.prompt.options.merge_user_messages;
    if state.open_turn().is_some_and(|turn| turn.has_reply) {
        options.tool_choice.take_if(|choice| choice.forces_a_call());
    }
    if state.prompt.options != options {
        draft.stage(Entry::Options(options.into()));
    }
    if draft.state().model.as_ref() != Some(&rules.model) {
        draft.stage(Entry::Model(rules.model.clone()));
    }
}

fn user_text(value: &Option<Instruction>) -> Option<&Arc<str>> {
    value.as_ref()?.content_for(Role::User)
}

fn add_user_text(draft: &mut Draft, source: &Source, scope: Scope, text: &Arc<str>) {
    let origin = Origin::Instruction { source: source.clone(), scope };
    draft.stage(Entry::Context(Message::new(origin, text.clone())));
}

/// Appends each static user instruction whose present text is not in history.
fn add_static_text(draft: &mut Draft, deployment: &Deployment) {
    for (source, text) in statics(&deployment.agent, Role::User) {
        if !draft.state().tracking.has_static_text(source, &draft.as_stored(text)) {
            add_user_text(draft, source, Scope::Static, text);
        }
    }
}

fn set_system_text(draft: &mut Draft, deployment: &Deployment, resolved: &ResolverResults) {
    let current = draft.state().prompt.system.parts();
    let wanted = || {
        let statics = deployment.opening_system(&resolved.skills).map(view);
        statics
            .chain(system_text(Scope::Session, resolved.session.as_ref(), current))
            .chain(system_text(Scope::Turn, resolved.turn.as_ref(), current))
            .chain(system_text(Scope::Function, Some(&resolved.functions), current))
    };
    if !wanted().eq(current.iter().map(view)) {
        let owned = |(scope, source, text): SystemPartRef<'_>| SystemPart {
            source: source.clone(),
            scope,
            text: text.clone(),
        };
        let parts = wanted().map(owned).collect();
        set_system(draft, parts);
    }
}

/// Sets the system text to `parts`, staging only the parts that are new.
pub(crate) fn set_system(draft: &mut Draft, parts: Vec<SystemPart>) {
    let (parts, current) = (draft.secrets.redact(parts), draft.state().prompt.system.parts());
    if parts != current {
        let edit = |part| match current.iter().position(|old| *old == part) {
            Some(index) => SystemEdit::Keep(index),
            None => SystemEdit::Add(part),
        };
        let edits = parts.into_iter().map(edit).collect();
        draft.stage(Entry::System(edits));
    }
}

fn track_function(draft: &mut Draft, source: &Source, text: Option<&Arc<str>>, restore: bool) {
    let told = draft.state().tracking.function(source);
    match text {
        Some(text) if told.is_some_and(|told| told.covers(&draft.as_stored(text), restore)) => {}
        Some(text) => add_user_text(draft, source, Scope::Function, text),
        None if told.is_some() => draft.stage(Entry::Untracked(source.clone())),
        None => {}
    }
}

fn announce_skills(draft: &mut Draft, skills: &SkillSet) {
    let told = draft.state().tracking.subject(Subject::Skills);
    if skills.snapshot.is_some() || skills.system_part.is_none() {
        announce(draft, Subject::Skills, skills.snapshot.as_deref());
    } else if told.is_some_and(|told| told.in_history) {
        announce(draft, Subject::Skills, Some(skills::NO_MORE_SKILLS));
    }
}

/// Tells the model of each static skill edited since it was loaded, unless a dynamic skill shadows it.
fn announce_edited_skills(draft: &mut Draft, deployment: &Deployment, offered: &SkillSet) {
    for (name, loaded) in draft.state().tracking.loaded_skills.clone().iter() {
        // The loaded text was stored with any secret redacted.
        let is_edited = deployment.skill_digests.get(name).is_some_and(|now| now != loaded)
            && deployment.static_skills.by_name.get(name).is_some_and(|skill| {
                Digest::of(&*draft.as_stored(&skills::body(skill))) != *loaded
            });
        if is_edited && offered.by_name.get(name) == deployment.static_skills.by_name.get(name) {
            let origin = Origin::SkillEdit { name: name.clone() };
            draft.stage(Entry::Context(Message::new(origin, skills::edit_notice(name))));
        }
    }
}

fn announce(draft: &mut Draft, subject: Subject, snapshot: Option<&str>) {
    let told = draft.state().tracking.subject(subject);
    let Some(text) = snapshot.or(told.map(|_| announcement::empty(subject))) else { return };
    if !told.is_some_and(|told| told.covers(&draft.as_stored(text), true)) {
        draft.stage(Entry::Context(Message::new(Origin::Announcement(subject), text)));
    }
}

/// A [`SystemPart`] that is borrowed, so that finding no change allocates nothing.
type SystemPartRef<'a> = (Scope, &'a Source, &'a Arc<str>);

fn view(part: &SystemPart) -> SystemPartRef<'_> {
    (part.scope, &part.source, &part.text)
}

/// The system text of one scope: the `fresh` values if its resolvers just ran, or else the `current` parts.
fn system_text<'a>(
    scope: Scope,
    fresh: Option<&'a ScopeResults>,
    current: &'a [SystemPart],
) -> impl Iterator<Item = SystemPartRef<'a>> {
    let committed = if fresh.is_none() { current } else { &[] };
    let fresh = fresh.into_iter().flatten().filter_map(move |(source, value)| {
        Some((scope, source, value.as_ref()?.content_for(Role::System)?))
    });
    fresh.chain(committed.iter().filter(move |part| part.scope == scope).map(view))
}
