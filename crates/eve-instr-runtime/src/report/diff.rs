//! The diff between an agent and an earlier version of that agent.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentTool, Digest, Dynamic, EveRules, JsonText, ModelProfile, Role, Scope, Settings,
    Skill, Source, ToolSet, ToolSpec,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::{DEFERRED, SourceTexts};
use crate::{
    BreakCause, Change, ChangeKind, PastCall, Prefix, Prompt, PromptPart,
    builtins::skills,
    rules::{Deployment, folds, statics},
    turn::{PARKED_AGENTS, USAGE_LIMIT},
};

/// How a new deployment affects prompts, the provider's cache and work in progress.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// What is added, changed and removed, by source.
    pub changes: Vec<Change>,
    /// The definitions whose saved memos are dropped, so that their work is done again.
    pub dropped_memos: Vec<String>,
    /// The tools that have changed, so that an approval of a parked call is refused.
    pub refused_tools: Vec<String>,
    /// The definitions whose `session.started` text has changed. A live session keeps the old text.
    #[serde(default)]
    pub kept_from_start: Vec<String>,
    /// The prefix that the next prompt shares with the latest. `None` before a session's first call.
    pub prefix: Option<Prefix>,
    /// The model that the next prompt would go to, if that is known. It is not serialized.
    #[serde(skip)]
    pub model: Option<Arc<ModelProfile>>,
    /// The `modelOptions` of the next call, on which its price may depend. They are not serialized.
    #[serde(skip)]
    pub model_options: Option<JsonText>,
    /// Whether the deployment's digest changes. This can be true even if no change is listed.
    #[serde(default)]
    pub changes_deployment: bool,
    /// Whether either build lacks a list of its files, so that edits may have been missed.
    #[serde(default)]
    pub files_unknown: bool,
}

impl Diff {
    /// Compares the static parts of two agents, and runs none of their code.
    ///
    /// The prefix covers tools and static system text. After a break, each session's history also misses the
    /// cache. Since no session is examined, every memo and parked call that could exist is listed. An edit to the
    /// tools of a resolver or a memory is seen through its [`ToolSet`].
    pub fn between(old: &Agent, new: &Agent) -> Self {
        Self::of_agents(old, old.deployment(), new)
    }

    pub(super) fn of_agents(old: &Agent, old_deployment: Digest, new: &Agent) -> Self {
        let deployed = Deployment::new(new.clone());
        let (before, after) = (opening(&Deployment::new(old.clone())), opening(&deployed));
        let mut changes = Change::among(ChangeKind::Setting, settings(old), settings(new));
        changes.extend(Change::of_rules(old.settings().rules, new.settings().rules));
        changes.extend(Change::between(&before.prompt, &after.prompt));
        let [old_tools, new_tools] =
            [old, new].map(|it| deferred(it.tools().iter().map(AgentTool::spec)));
        changes.extend(Change::among(ChangeKind::Tool, old_tools, new_tools));
        changes.extend(Change::of_seeds(seeds(old), seeds(new), new.settings().rules));
        changes.extend(Change::among(ChangeKind::Skill, skills(old), skills(new)));
        changes.extend(Change::among_ordered(ChangeKind::Resolver, resolvers(old), resolvers(new)));
        let [old_policies, new_policies] = [(old, new), (new, old)].map(|(agent, other)| {
            let gated = agent.tools().iter().filter(|tool| tool.is_gated()).map(AgentTool::spec);
            let kept = gated.filter(|spec| tool_named(other, &spec.name).is_some());
            let is_set = agent.approval_policies().iter().any(|policy| policy.is_set());
            let names = kept.map(|spec| &*spec.name).chain(is_set.then_some("every tool"));
            names.map(|name| (name.into(), "Has an approval policy.".into())).collect()
        });
        changes.extend(Change::among(ChangeKind::Approval, old_policies, new_policies));

        let gated = old.tools().iter().filter(|tool| may_park(old, tool));
        let refused = gated.map(AgentTool::spec).filter(|it| !deployed.static_tools.still_has(it));
        let changes_deployment = old_deployment != new.deployment();
        Self {
            changes,
            dropped_memos: if changes_deployment { memo_sources(old) } else { Vec::new() },
            refused_tools: refused
                .map(|spec| spec.name.clone())
                .chain(changed_tool_sets(old, new))
                .collect(),
            kept_from_start: Vec::new(),
            prefix: Some(folds::compare(&before, &after, BreakCause::Withdrawal)),
            model: new.settings().model.as_deref().map(ModelProfile::new).map(Arc::new),
            model_options: new.settings().model_options.clone(),
            changes_deployment,
            files_unknown: false,
        }
    }

    /// Whether nothing is known to change, and nothing may have been missed.
    pub fn is_empty(&self) -> bool {
        !(self.changes_deployment || self.files_unknown)
            && self.changes.is_empty()
            && self.dropped_memos.is_empty()
            && self.refused_tools.is_empty()
            && self.broken_prefix().is_none()
    }

    /// The [`prefix`](Self::prefix), if something breaks it.
    pub fn broken_prefix(&self) -> Option<&Prefix> {
        self.prefix.as_ref().filter(|prefix| !prefix.breaks.is_empty())
    }
}

/// The sources of the resolvers whose memos are saved. A memory's code saves none.
fn memo_sources(agent: &Agent) -> Vec<String> {
    let defined = agent.resolver_sources().chain(agent.dynamic_model().map(Dynamic::source));
    let unnamed = unnamed_resolvers(agent).map(|(source, _)| source);
    defined.map(Source::as_str).chain(unnamed).map(String::from).collect()
}

/// The source and the job of each resolver that belongs to no definition.
fn unnamed_resolvers(agent: &Agent) -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = [
        agent.parked_agents().and(Some((PARKED_AGENTS, "Lists parked agents before each call."))),
        agent.usage_limit().and(Some((USAGE_LIMIT, "Checks the limit on usage before each call."))),
    ];
    all.into_iter().flatten()
}

/// A label for each resolver or memory of `old` whose tools may have parked calls, and have changed or are gone.
fn changed_tool_sets(old: &Agent, new: &Agent) -> Vec<String> {
    let current = tool_sets(new);
    let gated = tool_sets(old).into_iter().filter(|(.., set)| set.may_ask || old.gates_all_tools());
    let changed = gated.filter(|it| !current.contains(it));
    changed.map(|(source, ..)| format!("a tool from {source}")).collect()
}

/// The source and the tool set of each resolver and memory. A memory's description is part of each of its tools.
fn tool_sets(agent: &Agent) -> Vec<(&Source, Option<&str>, ToolSet)> {
    let resolvers =
        agent.dynamic_tools().iter().map(|it| (it.source(), None, it.tool_set().clone()));
    let slots = agent.memory().iter().filter_map(|slot| {
        Some((&slot.source, slot.description.as_deref(), slot.provider.tool_set()?))
    });
    resolvers.chain(slots).collect()
}

fn tool_named<'a>(agent: &'a Agent, name: &str) -> Option<&'a AgentTool> {
    agent.tools().iter().find(|tool| tool.spec().name == name)
}

/// Whether a call of `tool` may have to wait for approval.
pub(super) fn may_park(agent: &Agent, tool: &AgentTool) -> bool {
    agent.gates_all_tools() || tool.is_gated()
}

/// The texts of the deferred tools among `specs`, which prompts do not list.
pub(super) fn deferred<'a>(specs: impl Iterator<Item = &'a ToolSpec>) -> SourceTexts {
    let parts = specs.filter(|spec| spec.deferred).map(PromptPart::of_tool);
    parts.map(|part| (format!("{}{DEFERRED}", part.source), part.text)).collect()
}

/// The static tools and system text, with which every call of the agent begins.
fn opening(deployment: &Deployment) -> PastCall {
    let Deployment { agent, static_tools, static_skills, .. } = deployment;
    let system: Vec<_> = deployment.opening_system(static_skills).cloned().collect();
    let prompt = Prompt {
        system: system.into(),
        tools: static_tools.listed.clone().into(),
        ..Prompt::default()
    };
    let model =
        ModelProfile::new(agent.settings().model.as_deref().unwrap_or(ModelProfile::UNNAMED));
    PastCall::new(prompt, Arc::new(model))
}

/// Every setting but the rules, which have a wording of their own.
fn settings(agent: &Agent) -> SourceTexts {
    let settings = Settings { rules: EveRules::NONE, ..agent.settings().clone() };
    let Ok(Value::Object(settings)) = serde_json::to_value(settings) else { return vec![] };
    let text = |(name, value): (String, Value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name.replace('_', " "), text)),
        other => Some((name.replace('_', " "), JsonText::from(other).as_str().to_owned())),
    };
    settings.into_iter().filter_map(text).collect()
}

pub(super) fn seeds(agent: &Agent) -> SourceTexts {
    statics(agent, Role::User)
        .map(|(source, text)| (source.to_string(), text.to_string()))
        .collect()
}

fn skills(agent: &Agent) -> SourceTexts {
    let mut texts = Vec::new();
    for Skill { name, description, content, files, deferred, .. } in agent.skills() {
        let label = if *deferred { format!("{name}{DEFERRED}") } else { name.clone() };
        texts.push((label, format!("{description}\n\n{}", content.trim())));
        for (path, text) in files {
            let text = text.as_deref().unwrap_or("(not text)");
            texts.push((skills::label(name, Some(path)), text.trim().into()));
        }
    }
    texts
}

/// Each definition that has code, with the times at which the code runs.
fn resolvers(agent: &Agent) -> SourceTexts {
    let mut resolvers = Vec::new();
    for code in agent.dynamic_instructions() {
        let (source, mut times) = times(code);
        if code.resolver(Scope::Session).is_some() {
            times += "\nWhat it says at the start reaches only new sessions.";
        }
        if !times.is_empty() {
            resolvers.push((source, times));
        }
    }
    for skills in agent.dynamic_skills() {
        resolvers.push((skills.source().to_string(), "Gives skills before each call.".into()));
    }
    resolvers
        .extend(agent.dynamic_tools().iter().map(times).chain(agent.dynamic_model().map(times)));
    resolvers.extend(unnamed_resolvers(agent).map(|(source, job)| (source.into(), job.into())));
    for slot in agent.memory() {
        let about = slot.description.as_deref().unwrap_or_default();
        let text = format!("Recalls the memory {} before each turn. {about}", slot.name);
        resolvers.push((slot.source.to_string(), text.trim_end().into()));
    }
    resolvers
}

fn times<T: 'static>(code: &Dynamic<T>) -> (String, String) {
    const TIMES: [(Scope, &str); 3] = [
        (Scope::Session, "Runs when a session starts."),
        (Scope::Turn, "Runs once a turn."),
        (Scope::Function, "Runs before each call."),
    ];
    let times = TIMES.iter().filter(|(scope, _)| code.resolver(*scope).is_some());
    (code.source().to_string(), times.map(|(_, time)| *time).collect::<Vec<_>>().join("\n"))
}
