//! What an agent changes against an earlier one.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentTool, DefinitionKind, Message, ModelProfile, Role, Scope, Skill, ToolSpec,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    BreakCause, Change, ChangeKind, PastCall, Prefix, Prompt, PromptPart,
    rules::{Deployment, folds},
};

/// What a deployment does to prompts, to the cache and to work that is under way.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// What is added, changed and removed, by source.
    pub changes: Vec<Change>,
    /// The definitions whose saved memos are dropped, so that their work is done again.
    pub dropped_memos: Vec<String>,
    /// The tools whose calls that wait for approval are refused.
    pub refused_tools: Vec<String>,
    /// The definitions whose `session.started` text a session keeps, whatever their code now says.
    #[serde(default)]
    pub kept_from_start: Vec<String>,
    /// How much of the prompt so far the next begins with. There is none before a first call.
    pub prefix: Option<Prefix>,
}

impl Diff {
    /// Compares what is fixed in two agents, and runs none of their code.
    ///
    /// The prefix is that of tools and static system text. After a break, each session also reads
    /// all its history afresh. The memos and calls are those that a session could have.
    pub fn between(old: &Agent, new: &Agent) -> Self {
        let (before, after) = (opening(old), opening(new));
        let mut changes = Change::among(ChangeKind::Setting, settings(old), settings(new));
        changes.extend(Change::between(&before.prompt, &after.prompt));
        let [old_tools, new_tools] =
            [old, new].map(|it| deferred(it.tools().iter().map(AgentTool::spec)));
        changes.extend(Change::among(ChangeKind::Tool, old_tools, new_tools));
        changes.extend(Change::among_ordered(ChangeKind::Seed, seeds(old), seeds(new)));
        changes.extend(Change::among(ChangeKind::Skill, skills(old), skills(new)));
        changes.extend(Change::among_ordered(ChangeKind::Resolver, resolvers(old), resolvers(new)));

        let refused = old.tools().iter().filter(|tool| !still_has(new, tool.spec()));
        let with_memos = if old.deployment() == new.deployment() { vec![] } else { resolvers(old) };
        Self {
            changes,
            dropped_memos: with_memos.into_iter().map(|(source, _)| source).collect(),
            refused_tools: refused.map(|tool| tool.spec().name.clone()).collect(),
            kept_from_start: Vec::new(),
            prefix: Some(folds::compare(&before, &after, BreakCause::Withdrawal)),
        }
    }

    /// Whether it has nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.dropped_memos.is_empty()
            && self.refused_tools.is_empty()
            && self.prefix.as_ref().is_none_or(|prefix| prefix.breaks.is_empty())
    }
}

/// Whether a call of the static tool that was `offered` would still run.
pub(super) fn still_has(agent: &Agent, offered: &ToolSpec) -> bool {
    agent.tools().iter().any(|tool| match tool {
        AgentTool::Local(tool) => tool.is_same_as(offered),
        AgentTool::External(spec) => spec == offered,
    })
}

/// The tools among `specs` that no prompt lists.
pub(super) fn deferred<'a>(specs: impl Iterator<Item = &'a ToolSpec>) -> Vec<(String, String)> {
    let parts = specs.filter(|spec| spec.deferred).map(PromptPart::of_tool);
    parts.map(|part| (format!("{} (deferred)", part.source), part.text)).collect()
}

pub(super) fn named(message: &Message) -> (String, String) {
    let part = PromptPart::of_message(message);
    (part.label(), part.text)
}

/// What every call of the agent begins with.
fn opening(agent: &Agent) -> PastCall {
    let Deployment { static_system, static_tools, .. } = Deployment::new(agent.clone());
    let prompt = Prompt {
        system: static_system.into(),
        tools: static_tools.listed.into(),
        ..Prompt::default()
    };
    let model =
        ModelProfile::new(agent.settings().model.as_deref().unwrap_or(ModelProfile::UNNAMED));
    PastCall { prompt, model: Arc::new(model), chosen_by: None, window: None }
}

fn settings(agent: &Agent) -> Vec<(String, String)> {
    let Ok(Value::Object(settings)) = serde_json::to_value(agent.settings()) else { return vec![] };
    let text = |(name, value): (String, Value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name.replace('_', " "), text)),
        other => Some((name.replace('_', " "), other.to_string())),
    };
    settings.into_iter().filter_map(text).collect()
}

pub(super) fn seeds(agent: &Agent) -> Vec<(String, String)> {
    let mut seeds = Vec::new();
    for definition in agent.definitions() {
        if let DefinitionKind::Static(instruction) = &definition.kind
            && let Some(text) = instruction.content_for(Role::User)
        {
            seeds.push((definition.source.to_string(), text.to_string()));
        }
    }
    seeds
}

fn skills(agent: &Agent) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for Skill { name, description, content, files, deferred, .. } in agent.skills() {
        let label = if *deferred { format!("{name} (deferred)") } else { name.clone() };
        texts.push((label, format!("{description}\n\n{}", content.trim())));
        for (path, text) in files {
            let text = text.as_deref().unwrap_or("(not text)");
            texts.push((format!("{name}/{path}"), text.trim().into()));
        }
    }
    texts
}

/// Each definition that has code, with when that runs.
fn resolvers(agent: &Agent) -> Vec<(String, String)> {
    let mut resolvers = Vec::new();
    for definition in agent.definitions() {
        let mut times = times(|scope| definition.resolver(scope).is_some());
        if definition.resolver(Scope::Session).is_some() {
            times += "\nWhat it says at the start reaches only new sessions.";
        }
        if !times.is_empty() {
            resolvers.push((definition.source.to_string(), times));
        }
    }
    for skills in agent.dynamic_skills() {
        resolvers.push((skills.source().to_string(), "Gives skills before each call.".into()));
    }
    for tools in agent.dynamic_tools() {
        resolvers
            .push((tools.source().to_string(), times(|scope| tools.resolver(scope).is_some())));
    }
    if let Some(model) = agent.dynamic_model() {
        resolvers
            .push((model.source().to_string(), times(|scope| model.resolver(scope).is_some())));
    }
    for slot in agent.memory() {
        let about = slot.description.as_deref().unwrap_or_default();
        let text = format!("Recalls the memory {} before each turn. {about}", slot.name);
        resolvers.push((slot.source.to_string(), text.trim_end().into()));
    }
    resolvers
}

fn times(runs_at: impl Fn(Scope) -> bool) -> String {
    const TIMES: [(Scope, &str); 3] = [
        (Scope::Session, "Runs when a session starts."),
        (Scope::Turn, "Runs once a turn."),
        (Scope::Function, "Runs before each call."),
    ];
    let times = TIMES.iter().filter(|(scope, _)| runs_at(*scope));
    times.map(|(_, time)| *time).collect::<Vec<_>>().join("\n")
}
