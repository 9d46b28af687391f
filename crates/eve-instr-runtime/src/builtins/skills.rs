//! The skills of one call, and the built-in tool that loads them.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{Skill, Subject, ToolCall, ToolOutput, ToolSpec, host::Skills};
use serde::Deserialize;
use serde_json::json;

use super::announcement;

pub(crate) const SKILL_TOOL: &str = "eve__skill";

#[derive(Deserialize)]
struct Request {
    name: String,
    path: Option<String>,
}

/// The name of the skill whose body `call` loads. `None` if it loads a supporting file.
pub(crate) fn body_loaded_by(call: &ToolCall) -> Option<String> {
    let arguments = (call.name == SKILL_TOOL).then_some(&call.arguments)?;
    let Request { name, path } = serde_json::from_str(arguments).ok()?;
    file_at(path.as_deref()).is_none().then_some(name)
}

/// The supporting file that `path` names, or `None` if it names the body.
fn file_at(path: Option<&str>) -> Option<&str> {
    Skill::supporting_path(path?)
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
    pub(crate) snapshot: Option<Arc<str>>,
}

impl SkillSet {
    /// This set with `more` added. An added skill replaces one of the same name.
    pub(crate) fn with(&self, more: Vec<Skill>) -> Self {
        if more.is_empty() {
            return self.clone();
        }
        let mut by_name = BTreeMap::clone(&self.by_name);
        by_name.extend(more.into_iter().map(|skill| (skill.name.clone(), Arc::new(skill))));
        let listed = by_name.values().filter(|skill| !skill.deferred);
        let items = listed.map(|skill| (&*skill.name, &*skill.description));
        Self {
            snapshot: announcement::snapshot(Subject::Skills, items),
            has_deferred: by_name.values().any(|skill| skill.deferred),
            by_name: by_name.into(),
        }
    }

    pub(crate) fn deferred(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.by_name.values().filter(|skill| skill.deferred)
    }

    /// Answers a call of [`SKILL_TOOL`]. A path is only ever a key into the skill's own files.
    pub(crate) fn load(&self, arguments: &str) -> ToolOutput {
        let Request { name, path } = match serde_json::from_str(arguments) {
            Ok(request) => request,
            Err(error) => return ToolOutput::error(format!("invalid input: {error}")),
        };
        let Some(skill) = self.by_name.get(&name) else {
            let listed = self.by_name.values().filter(|skill| !skill.deferred);
            let known = list(listed.map(|skill| &skill.name));
            return ToolOutput::error(format!("There is no skill `{name}`. Skills: {known}"));
        };
        let files = || list(skill.files.keys());
        match file_at(path.as_deref()) {
            None if skill.files.is_empty() => ToolOutput::ok(skill.content.clone()),
            None => ToolOutput::ok(format!(
                "{}\n\nSupporting files, which {SKILL_TOOL} reads by `path`: {}",
                skill.content.trim_end(),
                files()
            )),
            Some(path) => match skill.files.get(path) {
                Some(Some(text)) => ToolOutput::ok(text.clone()),
                Some(None) => ToolOutput::error(format!("`{path}` cannot be read as text.")),
                None => ToolOutput::error(format!("`{name}` has no `{path}`. Files: {}", files())),
            },
        }
    }
}

fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
