//! The skills of one call, and the built-in tool that loads them.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use eve_instr_model::{
    History, Message, MessageRole, Origin, Scope, Skill, Source, SystemPart, ToolCall, ToolOutput,
    ToolSpec, host::Skills,
};
use serde::Deserialize;
use serde_json::json;

use super::{announcement, invalid_input};

pub(crate) const SKILL_TOOL: &str = "eve__skill";
/// The announcement that only the skills listed in system text remain.
pub(crate) const NO_MORE_SKILLS: &str = "Only the skills in your instructions are available now.";
/// The source of the system text that lists skills.
pub(crate) const LIST_SOURCE: &str = "skills/";
const MORE_SKILLS: &str = "Beside the skills in your instructions, these are available now.";

/// The arguments of a call that loads a skill. Reports use them to name the skill rather than the tool.
#[derive(Debug, Deserialize)]
pub struct SkillRequest {
    /// The skill's name.
    pub name: String,
    path: Option<String>,
}

impl SkillRequest {
    /// The request that the message at `index` answers, if that message holds a skill's text.
    pub fn answered_at(history: &History, index: usize) -> Option<Self> {
        history.get(index).filter(|it| holds_skill(it))?;
        Self::made_for(history, index)
    }

    /// The request whose result is at `index`, even if that result is an error.
    pub(crate) fn made_for(history: &History, index: usize) -> Option<Self> {
        let (id, _) = history.get(index).filter(|it| is_skill_result(it))?.tool_result()?;
        let mut earlier = (0..index).rev().filter_map(|index| history.get(index));
        let reply = earlier.find(|message| message.role() == MessageRole::Assistant)?;
        Self::of(reply.tool_calls().find(|call| call.id == id)?)
    }

    pub(crate) fn of(call: &ToolCall) -> Option<Self> {
        serde_json::from_str((call.name == SKILL_TOOL).then_some(&call.arguments)?).ok()
    }

    /// The skill's name, unless a supporting file is asked for.
    pub(crate) fn body(self) -> Option<String> {
        self.file().is_none().then_some(self.name)
    }

    /// The supporting file that is asked for, or `None` for the body.
    pub fn file(&self) -> Option<&str> {
        Skill::supporting_path(self.path.as_deref()?)
    }
}

/// Whether `message` is the result of a call that loaded a skill.
pub(crate) fn holds_skill(message: &Message) -> bool {
    is_skill_result(message) && message.tool_result().is_some_and(|(_, output)| !output.is_error)
}

fn is_skill_result(message: &Message) -> bool {
    matches!(&message.origin, Origin::Tool { name } if name == SKILL_TOOL)
}

/// The name under which the digest of a static skill's body or `file` is stored among a deployment's versions.
pub(crate) fn text_source(name: &str, file: Option<&str>) -> Source {
    format!("skill {}", label(name, file)).into()
}

/// The name of a skill's body, or of its supporting `file`, in a report.
pub(crate) fn label(name: &str, file: Option<&str>) -> String {
    file.map_or(name.into(), |path| format!("{name}/{path}"))
}

/// The results at `indexes` that hold the body of a skill, each with the skill's name.
pub(crate) fn bodies_in(history: &History, indexes: Range<usize>) -> BTreeMap<usize, String> {
    let body_at = |index| Some((index, SkillRequest::answered_at(history, index)?.body()?));
    indexes.filter_map(body_at).collect()
}

/// What the model is told when a skill that it has loaded is edited.
pub(crate) fn edit_notice(name: &str) -> String {
    format!(
        "The skill `{name}` was edited after you loaded it. Load it again with {SKILL_TOOL} before you use it."
    )
}

/// The text returned to a call that loads the body of `skill`.
pub(crate) fn body(skill: &Skill) -> Arc<str> {
    if skill.files.is_empty() {
        return skill.content.clone();
    }
    let (content, files) = (skill.content.trim_end(), list(skill.files.keys()));
    format!("{content}\n\nSupporting files, which {SKILL_TOOL} reads by `path`: {files}").into()
}

pub(crate) fn tool_spec() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The skill's name." },
            "path": { "type": "string", "description": "A supporting file to read instead." },
        },
        "required": ["name"],
        "additionalProperties": false,
    });
    ToolSpec::new(SKILL_TOOL, "Loads an available skill, or one of its supporting files.", schema)
}

#[derive(Clone, Default)]
pub(crate) struct SkillSet {
    pub(crate) by_name: Skills,
    pub(crate) has_deferred: bool,
    /// The announcement of the skills that system text does not list.
    pub(crate) snapshot: Option<Arc<str>>,
    /// The system text that lists the static skills, if the rules put them there.
    pub(crate) system_part: Option<SystemPart>,
    /// The static skills, if the rules put them in system text.
    in_system_text: Skills,
}

impl SkillSet {
    /// The static `skills`, which are listed in system text or else announced.
    pub(crate) fn new(skills: &[Skill], in_system_text: bool) -> Self {
        let by_name: Skills =
            Arc::new(skills.iter().map(|it| (it.name.clone(), Arc::new(it.clone()))).collect());
        Self::of(by_name.clone(), if in_system_text { by_name } else { Skills::default() })
    }

    /// This set with `more` added. An added skill replaces a skill of the same name, and takes its place.
    pub(crate) fn with(&self, more: Vec<Skill>) -> Self {
        if more.is_empty() {
            return self.clone();
        }
        let mut by_name = BTreeMap::clone(&self.by_name);
        by_name.extend(more.into_iter().map(|skill| (skill.name.clone(), Arc::new(skill))));
        Self::of(by_name.into(), self.in_system_text.clone())
    }

    fn of(by_name: Skills, in_system_text: Skills) -> Self {
        let is_own = |skill: &Arc<Skill>| {
            in_system_text.get(&skill.name).is_some_and(|own| Arc::ptr_eq(own, skill))
        };
        // As in eve, a dynamic skill that shadows a static skill is both in system text and announced.
        let in_system = listed(&by_name).filter(|skill| in_system_text.contains_key(&skill.name));
        let announced = listed(&by_name).filter(|skill| !is_own(skill)).map(item);
        // Static text is stored once for all sessions, so a list with a resolver's skill is not static.
        let is_static = in_system_text.keys().filter_map(|name| by_name.get(name)).all(is_own);
        let scope = if is_static { Scope::Static } else { Scope::Function };
        let system_part = announcement::list(announcement::SKILLS, in_system.map(item))
            .map(|text| SystemPart { source: LIST_SOURCE.into(), scope, text });
        let heading = if system_part.is_some() { MORE_SKILLS } else { announcement::SKILLS };
        let snapshot = announcement::list(heading, announced);
        let has_deferred = by_name.values().any(|skill| skill.deferred);
        Self { by_name, has_deferred, snapshot, system_part, in_system_text }
    }

    pub(crate) fn deferred(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.by_name.values().filter(|skill| skill.deferred)
    }

    /// Answers a call of [`SKILL_TOOL`]. A path is a key into the skill's files, and never reads the disk.
    pub(crate) fn load(&self, arguments: &str) -> ToolOutput {
        let request: SkillRequest = match serde_json::from_str(arguments) {
            Ok(request) => request,
            Err(error) => return invalid_input(error),
        };
        let name = &request.name;
        let Some(skill) = self.by_name.get(name) else {
            let known = list(listed(&self.by_name).map(|skill| &skill.name));
            return ToolOutput::error(format!("There is no skill `{name}`. Skills: {known}"));
        };
        match request.file() {
            None => ToolOutput::ok(body(skill)),
            Some(path) => skill.text_of(path).map_or_else(ToolOutput::error, ToolOutput::ok),
        }
    }
}

fn listed(skills: &Skills) -> impl Iterator<Item = &Arc<Skill>> {
    skills.values().filter(|skill| !skill.deferred)
}

fn item(skill: &Arc<Skill>) -> (&str, &str) {
    (&skill.name, &skill.description)
}

fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
