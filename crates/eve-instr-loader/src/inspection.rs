//! A report of what a build holds, made without running anything.

use std::sync::Arc;

use eve_instr_model::{Digest, JsonText, Role, Scope, Settings, Source};
use serde::Serialize;

use crate::{
    Note,
    cache::BuildRecord,
    manifest::{ApprovalBody, Entry, InstructionBody, Manifest, MemoryBody, SkillBody, ToolBody},
};

/// A report of a build's definitions and settings. Paths are relative to the agent folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The manifest's digest.
    pub manifest: Digest,
    /// The version or the range of eve from which the rules in `settings` were chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eve: Option<String>,
    /// The settings from `agent.ts` and `package.json`.
    pub settings: Settings,
    /// The instruction definitions, in source order.
    pub instructions: Vec<InspectedInstruction>,
    /// The static skills, by name.
    pub skills: Vec<InspectedSkill>,
    /// The definitions that compute skills in a session.
    pub dynamic_skills: Vec<Source>,
    /// The tools that are offered, by name.
    pub tools: Vec<InspectedTool>,
    /// The definitions that compute tools in a session.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dynamic_tools: Vec<Source>,
    /// The definition that chooses the model in a session. `settings` then names the fallback model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_model: Option<Source>,
    /// The memory slots, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory: Vec<InspectedMemory>,
    /// The problems that did not stop the build.
    pub notes: Vec<Note>,
}

/// One instruction definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InspectedInstruction {
    /// The file that defines the instruction.
    pub path: Source,
    /// Whether the instruction is computed in sessions, and so has no role or content yet.
    pub dynamic: bool,
    /// When the instruction is evaluated.
    pub scopes: Vec<Scope>,
    /// A static instruction's role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// A static instruction's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Arc<str>>,
}

/// One static skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InspectedSkill {
    /// The file that defines the skill.
    pub path: Source,
    /// The skill's name.
    pub name: String,
    /// When the model should load the skill.
    pub description: String,
    /// The size of the skill's body.
    pub bytes: usize,
    /// The paths of the skill's supporting files.
    pub files: Vec<String>,
}

/// One tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InspectedTool {
    /// The file that defines the tool.
    pub path: Source,
    /// The tool's name.
    pub name: String,
    /// The description for the model.
    pub description: String,
    /// The JSON Schema of the tool's input.
    pub input_schema: JsonText,
    /// Whether the tool or the agent has an approval policy. A tool's `never()` counts as none.
    pub has_approval: bool,
}

/// One memory slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InspectedMemory {
    /// The file that defines the memory slot.
    pub path: Source,
    /// The memory slot's name.
    pub name: String,
    /// The slot's description for the model.
    pub description: Option<String>,
}

impl Inspection {
    pub(crate) fn new(BuildRecord { manifest, version, notes, .. }: &BuildRecord) -> Self {
        let choosing = manifest.session_settings.as_ref();
        let choosing = choosing.filter(|entry| !entry.body.model_scopes.is_empty());
        let mut inspection = Self {
            manifest: *version,
            eve: manifest.project.eve.clone(),
            settings: manifest.settings.clone(),
            instructions: manifest.instructions.iter().map(instruction).collect(),
            skills: Vec::new(),
            dynamic_skills: Vec::new(),
            tools: manifest.tools.iter().map(|it| tool(it, manifest)).collect(),
            dynamic_tools: manifest
                .dynamic_tools
                .iter()
                .map(|entry| entry.source.clone())
                .collect(),
            dynamic_model: choosing.map(|entry| entry.source.clone()),
            memory: manifest.memory.iter().map(memory).collect(),
            notes: notes.clone(),
        };
        for Entry { source, body } in &manifest.skills {
            match body {
                SkillBody::Static(skill) => inspection.skills.push(InspectedSkill {
                    path: source.clone(),
                    name: skill.name.clone(),
                    description: skill.description.clone(),
                    bytes: skill.content.len(),
                    files: skill.files.keys().cloned().collect(),
                }),
                SkillBody::Dynamic { .. } => inspection.dynamic_skills.push(source.clone()),
            }
        }
        inspection
    }
}

fn instruction(entry: &Entry<InstructionBody>) -> InspectedInstruction {
    let (text, scopes) = match &entry.body {
        InstructionBody::Static(text) => (Some(text), vec![Scope::Static]),
        InstructionBody::Dynamic { scopes, .. } => (None, scopes.clone()),
    };
    InspectedInstruction {
        path: entry.source.clone(),
        dynamic: text.is_none(),
        scopes,
        role: text.map(|text| text.role()),
        content: text.map(|text| text.content().clone()),
    }
}

fn tool(Entry { source, body }: &Entry<ToolBody>, manifest: &Manifest) -> InspectedTool {
    InspectedTool {
        path: source.clone(),
        name: body.spec.name.clone(),
        description: body.spec.description.clone(),
        input_schema: body.spec.input_schema.clone(),
        has_approval: body.may_ask() || manifest.approval.iter().any(ApprovalBody::is_set),
    }
}

fn memory(Entry { source, body }: &Entry<MemoryBody>) -> InspectedMemory {
    let description = body.parts.description.clone();
    InspectedMemory { path: source.clone(), name: body.name.clone(), description }
}
