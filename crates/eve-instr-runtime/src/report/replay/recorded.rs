//! Edits to the prompts of a session that ran on eve.
//!
//! eve made those prompts by its own rules, so only the text of static instructions, tools and loaded
//! skills is swapped, and all else stays as it was recorded.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eve_instr_model::{
    Agent, DefinitionKind, Digest, History, JsonText, Message, Origin, Part, Role, Scope, Skill,
    Source, SystemPart, SystemText, ToolOutput, ToolSpec,
    host::ExcludedSources,
    journal::{RecordedAgent, RecordedFact},
    memory::MemorySlot,
};
use eve_instr_schema::edit_subschemas;
use serde_json::Value;

use super::{
    EditedCall, ReplayCaveat, ReplayOptions,
    history_changes::{HistoryChanges, has_grown},
};
use crate::{Prompt, builtins::skills::bodies_in, rules::statics};

/// The start of the optional suffix that eve puts after a description in its list of skills.
const SKILL_PATH: &str = " (path: ";

pub(super) struct RecordedEdits<'a> {
    agent: &'a Agent,
    subagent: Option<&'a str>,
    without: ExcludedSources<'a>,
    history_changes: HistoryChanges,
    /// The static instructions of which the recording has no text.
    unmatched: BTreeSet<Source>,
    edited_resolvers: BTreeSet<Source>,
    /// The first recorded result of each skill load, by the call's id and the skill's name.
    loaded: BTreeMap<(String, String), Arc<str>>,
}

impl<'a> RecordedEdits<'a> {
    pub(super) fn new(agent: &'a Agent, options: &'a ReplayOptions) -> Self {
        let subagent = options.subagent.as_deref().map(RecordedAgent::name_of);
        let without = ExcludedSources::new(&options.without, agent);
        let (history_changes, unmatched, edited_resolvers, loaded) = Default::default();
        Self { agent, subagent, without, history_changes, unmatched, edited_resolvers, loaded }
    }

    /// Compares the agent's resolvers with `imported`, their versions at the time of the import.
    pub(super) fn find_edited_resolvers(&mut self, imported: &BTreeMap<Source, Digest>) {
        let present = self.agent.resolver_versions();
        let sources = imported.keys().chain(present.keys());
        let edited =
            sources.filter(|it| imported.get(*it) != present.get(*it) && !self.without.source(it));
        self.edited_resolvers = edited.cloned().collect();
    }

    pub(super) fn call(&mut self, stored: &Prompt, ran_on: &RecordedAgent) -> EditedCall {
        if ran_on.subagent.as_deref() != self.subagent {
            let caveats = vec![ReplayCaveat::OtherAgent(ran_on.subagent.clone())];
            return EditedCall { prompt: stored.clone(), caveats, ..EditedCall::default() };
        }
        let relisted = self.relisted_skills(&stored.system);
        // A skill that is listed with another description may have been a dynamic one of that name.
        let hidden = if self.agent.dynamic_skills().is_empty() { &[] } else { &relisted[..] };
        let prompt = Prompt {
            system: self.system(stored.system.parts()).into(),
            tools: Arc::<[_]>::from(self.tools(stored.tools.specs())).into(),
            messages: self.history(&stored.messages, hidden),
            ..Prompt::default()
        };
        let unmatched = self.unmatched.iter().cloned().map(ReplayCaveat::Unmatched);
        EditedCall {
            history_changes: self.history_changes.update(&stored.messages, &prompt.messages),
            caveats: unmatched
                .chain(self.untried(relisted))
                .chain([ReplayCaveat::Recording])
                .collect(),
            deferred_tools: Default::default(),
            prompt,
        }
    }

    /// Caveats for edits that cannot be applied to a recording: changed skill entries, and any resolver.
    fn untried(&self, relisted: Vec<String>) -> Vec<ReplayCaveat> {
        let resolvers = (self.agent.resolver_sources())
            .filter(|it| !self.without.source(it) && !self.edited_resolvers.contains(*it));
        let edited = self.edited_resolvers.iter().cloned().map(ReplayCaveat::EditedResolver);
        let skills = relisted.into_iter().map(ReplayCaveat::UntriedSkill);
        skills.chain(edited).chain(resolvers.cloned().map(ReplayCaveat::UntriedResolver)).collect()
    }

    /// The static skills that eve would now add to the list in `system`, reword or take out.
    fn relisted_skills(&self, system: &SystemText) -> Vec<String> {
        let present = self.agent.skills().iter();
        let present =
            Vec::from_iter(present.filter(|it| !it.deferred && !self.without.skill(&it.name)));
        let is_listed = |Skill { name, description, .. }: &Skill| {
            let entry = format!("\n{}{}", RecordedFact::skill_entry(name), description.trim());
            let mut after = system.as_str().split(&entry).skip(1).map(|it| it.lines().next());
            after.any(|rest| {
                rest.is_none_or(|it| it.trim().is_empty() || it.starts_with(SKILL_PATH))
            })
        };
        // A line is not a removed skill if it has an extension's prefix, or is a bullet in a description.
        let is_removed = |name: &&str| {
            let item = RecordedFact::skill_entry(name);
            !name.contains("__")
                && present.iter().all(|it| it.name != *name && !it.description.contains(&item))
        };
        let lists = (system.parts().iter())
            .filter(|part| RecordedFact::unnumbered(&part.source) == RecordedFact::SKILL_LIST);
        let names = (lists.flat_map(|list| list.text.lines())).filter_map(RecordedFact::skill_in);
        let unlisted = present.iter().filter(|skill| !is_listed(skill)).map(|skill| &*skill.name);
        unlisted.chain(names.filter(is_removed)).map(String::from).collect()
    }

    fn system(&mut self, stored: &[SystemPart]) -> Vec<SystemPart> {
        let edited = |part: &SystemPart| {
            let text = self.text(&part.source, part.scope, Role::System, &part.text)?;
            Some(SystemPart { text: text.into(), ..part.clone() })
        };
        let mut parts: Vec<_> = stored.iter().filter_map(edited).collect();
        let mut place = 0;
        for (source, text) in self.statics(Role::System) {
            place = 1 + parts.iter().position(|part| part.source == *source).unwrap_or_else(|| {
                self.unmatched.insert(source.clone());
                let part =
                    SystemPart { source: source.clone(), scope: Scope::Static, text: text.clone() };
                let place = place.min(parts.len());
                parts.insert(place, part);
                place
            });
        }
        parts
    }

    fn history(&mut self, stored: &History, hidden_skills: &[String]) -> History {
        let [known, mut edited] = self.history_changes.compared.clone();
        let mut start = known.len();
        if known.is_empty() || !has_grown(&known, stored) {
            (start, edited) = (0, History::default());
            for (source, text) in self.statics(Role::User) {
                let origin = Origin::Instruction { source: source.clone(), scope: Scope::Static };
                // Only the first prompt counts. If just a later one lacks the instruction, eve removed it.
                if known.is_empty() && stored.iter().all(|message| message.origin != origin) {
                    self.unmatched.insert(source.clone());
                }
                if self.unmatched.contains(source) {
                    edited.push(Message::new(origin, text.clone()));
                }
            }
        }
        let skills = bodies_in(stored, start..stored.len());
        for (index, message) in (start..).zip(stored.iter_from(start)) {
            match &message.origin {
                Origin::Instruction { source, scope } => {
                    let text = self.text(source, *scope, Role::User, &message.text());
                    text.into_iter()
                        .for_each(|text| edited.push(Message::new(message.origin.clone(), text)));
                }
                Origin::Memory { slot, .. } if self.omits_slot(slot) => {}
                _ => {
                    let name = skills
                        .get(&index)
                        .filter(|it| !hidden_skills.contains(it) || self.without.skill(it));
                    let body = name.and_then(|name| self.edited_skill(name, message));
                    edited.push(body.unwrap_or_else(|| message.clone()));
                }
            }
        }
        edited
    }

    /// Returns `result` with the current body of the static skill `name`, if the body differs. eve returns a
    /// body verbatim. A result that eve later shortened stays as it was recorded.
    fn edited_skill(&mut self, name: &str, result: &Message) -> Option<Message> {
        let (call, ToolOutput { text, .. }) = result.tool_result()?;
        let body = &self.agent.skills().iter().find(|skill| skill.name == name)?.content;
        let first = self.loaded.entry((call.into(), name.into())).or_insert_with(|| text.clone());
        let output = match self.without.skill(name) {
            true => ToolOutput::error(format!("There is no skill `{name}`.")),
            false if first != text || RecordedFact::is_same_text(body, text) => return None,
            false => ToolOutput::ok(body.clone()),
        };
        let parts = vec![Part::ToolResult { call: call.into(), output }];
        Some(Message { origin: result.origin.clone(), parts })
    }

    /// The current text to use in place of `source`'s `recorded` text. `None` if the text has been removed.
    fn text(&self, source: &Source, scope: Scope, role: Role, recorded: &str) -> Option<String> {
        let name = RecordedFact::unnumbered(source);
        let heading_of = name.strip_prefix(RecordedFact::HEADING_OF);
        let file = heading_of.unwrap_or(name);
        if [RecordedFact::EVE, RecordedFact::SKILL_LIST, RecordedFact::UNKNOWN].contains(&file) {
            return Some(recorded.into());
        }
        let mut definitions = self.agent.definitions().iter();
        let definition = definitions
            .find(|it| it.source.as_str() == file && !self.without.source(&it.source))?;
        match (&definition.kind, scope) {
            (DefinitionKind::Static(instruction), Scope::Static) => {
                let text = instruction.content_for(role)?;
                let is_kept = heading_of.is_some() || RecordedFact::is_same_text(text, recorded);
                Some(if is_kept { recorded } else { text }.into())
            }
            (DefinitionKind::Static(_), _) => None,
            (DefinitionKind::Dynamic(_), _) => Some(recorded.into()),
        }
    }

    fn statics(&self, role: Role) -> impl Iterator<Item = (&'a Source, &'a Arc<str>)> + use<'a> {
        let without = self.without;
        statics(self.agent, role).filter(move |(source, _)| !without.source(source))
    }

    fn omits_slot(&self, name: &str) -> bool {
        self.agent.memory().iter().any(|slot| slot.name == name && self.without.slot(slot))
    }

    fn tools(&self, stored: &[ToolSpec]) -> Vec<ToolSpec> {
        let present = self.agent.tools().iter().map(|tool| tool.spec());
        let present = present.filter(|spec| !spec.deferred && !self.without.tool(&spec.name));
        let omitted = self.agent.memory().iter().filter(|slot| self.without.slot(slot));
        let is_of_kept_slot = |tool: &str| {
            MemorySlot::could_offer(tool)
                && !omitted.clone().any(|it| MemorySlot::is_tool_of(&it.name, tool))
        };
        let edited =
            |old: &ToolSpec| match (present.clone().find(|it| it.name == old.name), &old.source) {
                (Some(new), _) => Some(edited_tool(old, new)),
                (None, Some(source)) => (!self.without.source(source)).then(|| old.clone()),
                (None, None) => is_of_kept_slot(&old.name).then(|| old.clone()),
            };
        let added = present.clone().filter(|new| stored.iter().all(|old| old.name != new.name));
        stored.iter().filter_map(edited).chain(added.cloned()).collect()
    }
}

/// `old`, with the description or the schema of `new` where they differ by more than eve's wording.
fn edited_tool(old: &ToolSpec, new: &ToolSpec) -> ToolSpec {
    let authored = new.description_before_note();
    let mut tool = old.clone();
    if !authored.is_some_and(|text| old.description.starts_with(&format!("{text}\n"))) {
        tool.description = new.description.clone();
    }
    if outline(&old.input_schema) != outline(&new.input_schema) {
        tool.input_schema = new.input_schema.clone();
    }
    tool
}

/// A schema without the keywords that eve adds or removes.
fn outline(schema: &JsonText) -> Value {
    let mut value = serde_json::from_str(schema.as_str()).unwrap_or_default();
    edit_subschemas(&mut value, &|keywords| {
        keywords.retain(|name, it| {
            name != "$schema" && (name != "additionalProperties" || *it != false)
        });
    });
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_outline_drops_keywords_but_keeps_data_and_property_names() {
        let data = json!({ "$schema": "a", "additionalProperties": false });
        let inner = json!({ "additionalProperties": false, "default": data });
        let schema = json!({ "$schema": "a", "properties": { "$schema": inner } });
        let expected = json!({ "properties": { "$schema": { "default": data } } });
        assert_eq!(outline(&schema.into()), expected);
    }
}
