//! The requests that Rust sends to a definition, each with the type of its response.
//!
//! A request travels as JSON, with its type's name as `kind`. `js/driver.js` has a function for each.
//! A field called `offer` is the number of the [`ToolOfferHandle`](super::ToolOfferHandle) that keeps the tools.

use eve_instr_model::{
    Approval, Caller, JsonText, ModelSelection, Role, Scope, Settings, Skill, ToolSpec,
    memory::{Memory, MemoryScope, Record, ScopeValue},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::definitions::{MemoryParts, ToolBody, UsageLimits};

/// A message to a definition.
pub(crate) trait Request: Serialize + Sync {
    type Response: DeserializeOwned;
}

macro_rules! requests {
    ($($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),* $(,)? } -> $answer:ty;)*) => {$(
        $(#[$about])*
        #[derive(Debug, Serialize)]
        #[serde(tag = "kind")]
        pub(crate) struct $name { $($(#[$note])* pub(crate) $field: $kind,)* }

        impl Request for $name {
            type Response = $answer;
        }
    )*};
}

requests! {
    /// Describes an instruction module.
    DescribeInstruction {} -> DescribedDefinition<StaticOrDynamic<AuthoredInstruction>>;
    /// Describes a skill module.
    DescribeSkill { name: String } -> DescribedDefinition<StaticOrDynamic<Skill>>;
    /// Describes `agent.ts`.
    DescribeSettings {} -> DescribedDefinition<DescribedSettings>;
    /// Says whether `agent.ts` has an approval policy. The response is `None` if it has no field
    /// `approval`, not even an undefined one.
    DescribeApproval {} -> DescribedDefinition<Option<bool>>;
    /// Says whether the `approval` of `agent.ts` has any value, usable or not.
    HasApproval {} -> DescribedDefinition<bool>;
    /// Describes a tool module. The response is `None` for `disableTool()`.
    DescribeTool {} -> DescribedDefinition<Option<StaticOrDynamic<DescribedTool>>>;
    /// Describes a static tool again, in a session. The response is `None` if the module no longer exports a
    /// static tool. The schema is null if the manifest lacks the code to convert it, as for zod/mini.
    RedescribeTool {} -> Option<DescribedTool>;
    /// Describes a memory slot.
    DescribeMemory {} -> DescribedDefinition<MemoryParts>;
    /// Runs a tool module's function, or one of its handlers.
    ResolveTools {
        scope: Scope,
        /// The tool's name, if the module returns a single tool.
        name: String,
        offer: u64,
    } -> NamedTools;
    /// Runs a dynamic model's function, or one of its handlers.
    ResolveModel { scope: Scope } -> Option<ModelSelection>;
    /// Runs `limits.sessionUsage`, which says whether the limit is reached.
    CheckUsage {} -> bool;
    /// Finds a memory slot's scope and namespace.
    ResolveMemoryScope { slot: String } -> Option<ResolvedScope>;
    /// Runs a memory provider's `recall`.
    Recall { memory: EncodedMemory } -> Vec<Record>;
    /// Runs one of a memory provider's `capture` handlers.
    Capture {
        memory: EncodedMemory,
        event: &'static str,
        /// The size, in tokens, of the prompt that triggered compaction, unless a person asked for it.
        tokens: Option<u64>,
    } -> ();
    /// Runs a memory provider's `tools`.
    ResolveMemoryTools { memory: EncodedMemory, offer: u64 } -> NamedTools;
    /// Asks the backend of a `fileMemory` for a document's content and version.
    ReadDocument { key: String } -> Option<(String, String)>;
    /// Asks the backend of a `fileMemory` to replace a document. The response is false on a conflict.
    WriteDocument {
        key: String,
        content: String,
        /// The version that the new text replaces.
        expected: Option<String>,
    } -> bool;
    /// Runs an instruction's function, or one of its handlers.
    ResolveInstruction { scope: Scope } -> Option<AuthoredInstruction>;
    /// Runs a skill module's function, or its handlers.
    ResolveSkills {
        /// The skill's name, if the module returns a single skill.
        name: String,
    } -> Vec<Skill>;
    /// Runs a tool's `approval.request`. The response is `None` if the tool has no policy at run time.
    ReviewCall { call: ToolInvocation } -> Option<Approval>;
    /// Runs a tool's own schema. The response is the parsed input, or why the input is invalid.
    ParseInput { call: ToolInvocation } -> Result<JsonText, String>;
    /// Runs the `approval` of `agent.ts`. The response is `None` if the file has no policy at run time.
    ReviewAnyCall { call: ToolInvocation } -> Option<Approval>;
    /// Runs a tool's `approval.response`. The response is the reason, if the policy rejects the
    /// decision.
    ReviewDecision { call: ToolInvocation, approved: bool, by: Caller } -> Option<String>;
    /// Runs a tool. The response is its output, or why the tool's own schema refused the input.
    Execute { call: ToolInvocation } -> Result<ExecuteOutput, String>;
}

/// An engine's description of a definition, made during a build.
#[derive(Debug, Deserialize)]
pub(crate) struct DescribedDefinition<T> {
    pub(crate) definition: T,
    /// The definition's fields that affect the prompt, privacy or spending in eve, but that eve-instr
    /// ignores.
    #[serde(default)]
    pub(crate) unused: Vec<String>,
    /// The definition's API forms and fields that only some versions of eve accept.
    #[serde(default)]
    pub(crate) forms: Vec<String>,
}

/// Whether a definition has a fixed value, or computes one in sessions.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StaticOrDynamic<T> {
    /// The value, which the build has computed.
    Static(T),
    /// The scopes at which sessions compute the value.
    Dynamic(Vec<Scope>),
}

/// An instruction's role and content as JavaScript gives them, not yet trimmed.
pub(crate) type AuthoredInstruction = (Role, String);

/// An agent's settings.
#[derive(Debug, Deserialize)]
pub(crate) struct DescribedSettings {
    pub(crate) settings: Settings,
    /// Why `settings` has no model, though `agent.ts` sets one.
    pub(crate) unusable_model: Option<String>,
    /// The scopes at which code chooses the model.
    pub(crate) model_scopes: Vec<Scope>,
    pub(crate) limits: UsageLimits,
    /// Whether `defaultTools` is `false`.
    pub(crate) omits_default_tools: bool,
}

/// A tool as an engine describes it.
#[derive(Debug, Deserialize)]
pub(crate) struct DescribedTool {
    pub(crate) description: String,
    pub(crate) schema: JsonText,
    /// Whether the schema is code that validates input itself, as zod's is.
    pub(crate) checks_input: bool,
    pub(crate) has_approval: bool,
    /// Whether the approval policy is `never()`.
    pub(crate) never_asks: bool,
    /// Whether the tool has a response policy, which says who may approve.
    pub(crate) has_response: bool,
    /// Whether the model must search for the tool.
    pub(crate) is_deferred: bool,
    /// Whether every successful call ends the turn.
    pub(crate) always_ends_turn: bool,
}

impl DescribedTool {
    pub(crate) fn into_body(self, module: &str, name: String, version: String) -> ToolBody {
        let mut spec = ToolSpec::new(name, self.description, self.schema);
        (spec.version, spec.deferred) = (version, self.is_deferred);
        ToolBody {
            module: module.into(),
            spec: if self.always_ends_turn { spec.noting_that_it_ends_turns() } else { spec },
            checks_input: self.checks_input,
            has_approval: self.has_approval,
            never_asks: self.never_asks,
            has_response: Some(self.has_response),
            format_1_version: None,
        }
    }
}

/// Dynamic tools, each with its name.
pub(crate) type NamedTools = Vec<(String, DescribedTool)>;

/// A memory's resolved scope, which says who owns the memory.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResolvedScope {
    /// The slot has `scope: byPrincipal` and no namespace, so Rust can compute the scope in later turns.
    ByPrincipal,
    Given(MemoryScope),
}

/// A [`Memory`] in the shape that JavaScript receives.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EncodedMemory {
    slot: String,
    key: String,
    namespace: String,
    value: ScopeValue,
    operation_id: String,
}

impl From<&Memory> for EncodedMemory {
    fn from(memory: &Memory) -> Self {
        let Memory { slot, key, namespace, scope, operation_id, .. } = memory.clone();
        Self { slot, key, namespace, value: scope, operation_id }
    }
}

/// A model's call of a tool.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolInvocation {
    pub(crate) call_id: String,
    pub(crate) tool_name: String,
    pub(crate) input: JsonText,
    /// For a dynamic tool, the number of its offer and the tool's name in that offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offered: Option<(u64, String)>,
}

/// The output of a call that threw no exception.
#[derive(Debug, Deserialize)]
pub(crate) struct ExecuteOutput {
    /// The result text that the model receives.
    pub(crate) text: String,
    /// The name and the base64 content of each file that the model is shown.
    pub(crate) files: Vec<(String, String)>,
    pub(crate) ends_turn: bool,
    /// The value that `execute` returned, unless `text` is already that value's JSON.
    pub(crate) whole: Option<FullOutput>,
}

/// The full value that `execute` returned, which may differ from the text for the model.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FullOutput {
    /// The value is the same string that the model gets.
    Text,
    /// The value has this JSON, and the model gets other text.
    Json(String),
}
