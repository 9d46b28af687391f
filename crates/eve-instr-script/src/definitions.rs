//! The definitions that are modules, in the form that a manifest stores.

use eve_instr_model::{Instruction, Scope, Skill, ToolSpec, View};
use serde::{Deserialize, Serialize};

use crate::{
    diagnostic::{Diagnostic, Note},
    module::{ModuleGraph, ModuleId},
};

/// A definition, or every problem in it.
pub type DefinitionResult<T> = Result<T, Vec<Diagnostic>>;

/// The result of evaluating all of a build's modules, apart from their definitions.
#[derive(Debug, Default)]
pub struct BuildReport {
    /// Whether `agent.ts` turns off eve's default tools.
    pub omits_default_tools: bool,
    /// The code that sessions need.
    pub modules: ModuleGraph,
    /// The problems that do not stop the build.
    pub notes: Vec<Note>,
    /// Pairs of a file and the name of an API form in that file that only some versions of eve accept.
    pub forms: Vec<(String, String)>,
    /// A warning for each environment variable that went into the manifest.
    pub frozen_variables: Vec<Diagnostic>,
    /// Whether a module timed out.
    pub timed_out: bool,
    /// Whether a rebuild may have a different result with no edit, as when the network was down.
    pub may_recover: bool,
}

/// What a file in `tools/` defines.
#[derive(Debug)]
pub enum ToolFile {
    /// One fixed tool.
    Static(ToolBody),
    /// Code that returns tools in sessions.
    Dynamic(DynamicToolsBody),
    /// No tool: the file only disables one of eve's built-in tools, or the tools of a memory slot.
    Disabled,
}

/// An instruction definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstructionBody {
    /// Fixed text that is not blank.
    Static(Instruction),
    /// Code that runs in sessions.
    Dynamic {
        /// The module whose default export is the definition.
        module: ModuleId,
        /// When the code runs: [`Scope::Function`] alone, or the scopes of its event handlers.
        scopes: Vec<Scope>,
    },
}

/// A skill definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillBody {
    /// One fixed skill.
    Static(Skill),
    /// Code that returns skills before each model call.
    Dynamic {
        /// The module whose default export is the definition.
        module: ModuleId,
        /// The skill's name, if the module returns a single skill.
        name: String,
    },
}

/// A tool definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolBody {
    /// The module whose default export is the definition.
    pub module: ModuleId,
    /// The name, description and schema that the model sees.
    pub spec: ToolSpec,
    /// Whether the schema is code that validates input itself, as zod's is.
    pub checks_input: bool,
    /// Whether the tool had an approval policy in the build.
    pub has_approval: bool,
    /// Whether the approval policy was `never()`, so that the build saw no gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_asks: bool,
    /// Whether the tool had a response policy, which says who may approve. Format 1 lacks this
    /// field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_response: Option<bool>,
    /// The tool's version as stored format 1 computed it: a digest of compiled code. Calls that were parked
    /// in that format identify the tool by this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format_1_version: Option<String>,
}

impl ToolBody {
    /// Whether the tool had an approval policy other than `never()` in the build.
    pub fn may_ask(&self) -> bool {
        self.has_approval && !self.never_asks
    }
}

/// A definition that returns tools in sessions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DynamicToolsBody {
    /// The module whose default export is the definition.
    pub module: ModuleId,
    /// The tool's name, if the module returns a single tool.
    pub name: String,
    /// When the code runs. [`Scope::Function`] is also the scope of `step.started`.
    pub scopes: Vec<Scope>,
    /// A digest of the module's source, and of the source of everything that it imports.
    pub version: String,
}

/// A memory slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryBody {
    /// The module whose default export is the definition.
    pub module: ModuleId,
    /// The slot's name.
    pub name: String,
    /// A digest of the module's source, and of the source of everything that it imports.
    pub version: String,
    /// Whether the provider's tools are offered. A file in `tools/` with the slot's name replaces
    /// them.
    pub offers_tools: bool,
    /// Which parts the slot defines.
    pub parts: MemoryParts,
}

/// The parts of `agent.ts` that take effect in sessions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionSettings {
    /// The module whose default export is the agent. The manifest includes its code only if sessions run it.
    pub module: ModuleId,
    /// The scopes at which code chooses the model.
    pub model_scopes: Vec<Scope>,
    /// The limits on a session's token usage.
    pub limits: UsageLimits,
}

/// The `approval` of an `agent.ts`, which every call of a tool must pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalBody {
    /// This module had a policy in the build.
    Set(ModuleId),
    /// This module had no policy in the build, but may have one at run time.
    Unset(ModuleId),
    /// The policy could not be loaded, so every tool call waits for approval.
    Unloaded,
}

impl ApprovalBody {
    /// Whether, as far as the build can tell, a tool call may have to wait for approval.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Unset(_))
    }
}

/// The tokens that a session may use before someone must approve more.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UsageLimits {
    /// `limits.maxInputTokensPerSession`.
    pub input_tokens: Option<u64>,
    /// `limits.maxOutputTokensPerSession`.
    pub output_tokens: Option<u64>,
    /// Whether there is a `limits.sessionUsage`.
    pub has_function: bool,
}

impl UsageLimits {
    /// Whether the session has reached a token limit since its last approval.
    pub fn are_reached_in(&self, view: &View) -> bool {
        let used = view.usage_since_approval;
        self.input_tokens.is_some_and(|limit| used.input >= limit)
            || self.output_tokens.is_some_and(|limit| used.output >= limit)
    }
}

/// Which parts of a memory slot are defined, and which of them are code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryParts {
    /// The slot's description for the model.
    pub description: Option<String>,
    /// The options of `fileMemory`, if that is the provider. The provider's own handlers take
    /// precedence.
    pub file: Option<FileMemoryOptions>,
    /// Whether the provider has code that recalls.
    pub recalls: bool,
    /// Whether the provider has code that captures a completed turn.
    pub captures_turns: bool,
    /// Whether the provider has code that captures history before a summary.
    pub captures_compactions: bool,
    /// Whether the provider has code that returns tools.
    pub has_tools: bool,
    /// Whether the slot has `supersede: "append"`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_versions: bool,
}

/// The options of `fileMemory`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileMemoryOptions {
    /// The maximum number of characters to recall.
    pub max_characters: Option<usize>,
    /// Where the memory's documents are kept.
    pub backend: MemoryBackend,
}

/// Where `fileMemory` keeps its documents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryBackend {
    /// In the session store.
    Store,
    /// In the memory of this process, as `inMemory()` asks.
    Process,
    /// Wherever the module's own code puts them.
    Module,
}
