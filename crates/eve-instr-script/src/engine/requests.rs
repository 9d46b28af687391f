//! What Rust can ask of a definition, each request with the type of its answer.
//!
//! A request travels as JSON, with its type's name as `kind`. `js/driver.js` has a function for each.

use eve_instr_model::{
    Caller, Instruction, JsonText, ModelSelection, Role, Scope, Settings, Skill,
    memory::{Memory, MemoryScope, Record, ScopeValue},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::definitions::{MemoryParts, UsageLimits};

/// A message to a definition.
pub trait Request: Serialize + Sync {
    /// What comes back.
    type Answer: DeserializeOwned;
}

macro_rules! requests {
    ($($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty,)* } -> $answer:ty;)*) => {$(
        $(#[$about])*
        #[derive(Debug, Serialize)]
        #[serde(tag = "kind")]
        pub struct $name { $($(#[$note])* pub $field: $kind,)* }

        impl Request for $name {
            type Answer = $answer;
        }
    )*};
}

requests! {
    /// What an instruction module defines.
    DescribeInstruction {} -> Described<Form<AuthoredInstruction>>;
    /// What a skill module defines.
    DescribeSkill {
        /// What the skill is called.
        name: String,
    } -> Described<Form<Skill>>;
    /// What an agent's settings are.
    DescribeSettings {} -> Described<DescribedSettings>;
    /// What a tool module defines, which is nothing if it only turns off one of eve's own.
    DescribeTool {} -> Described<Option<Form<DescribedTool>>>;
    /// What a memory slot is made of.
    DescribeMemory {} -> Described<MemoryParts>;
    /// Runs a tool module's function, or one of its handlers.
    ResolveTools {
        /// Which of them to run.
        scope: Scope,
        /// What a single tool is called.
        name: String,
        /// The number of the [`Offer`](super::Offer) that keeps the tools.
        offer: u64,
    } -> NamedTools;
    /// Runs a dynamic model's function, or one of its handlers.
    ResolveModel {
        /// Which of them to run.
        scope: Scope,
    } -> Option<ModelSelection>;
    /// Runs `limits.sessionUsage`, which says whether the limit is reached.
    CheckUsage {} -> bool;
    /// Finds a memory slot's scope and namespace.
    ResolveMemoryScope {
        /// The slot's name.
        slot: String,
    } -> Option<MemoryScope>;
    /// Runs a memory provider's `recall`.
    Recall {
        /// Which memory.
        memory: NamedMemory,
    } -> Vec<Record>;
    /// Runs one of a memory provider's `capture` handlers.
    Capture {
        /// Which memory.
        memory: NamedMemory,
        /// The handler's name.
        event: &'static str,
        /// The size of the prompt that asks for a summary.
        tokens: Option<u64>,
    } -> ();
    /// Runs a memory provider's `tools`.
    ResolveMemoryTools {
        /// Which memory.
        memory: NamedMemory,
        /// The number of the [`Offer`](super::Offer) that keeps the tools.
        offer: u64,
    } -> NamedTools;
    /// Asks the backend of a `fileMemory` for a document's content and version.
    ReadDocument {
        /// The memory's key.
        key: String,
    } -> Option<(String, String)>;
    /// Has the backend of a `fileMemory` replace a document. The answer is false on a conflict.
    WriteDocument {
        /// The memory's key.
        key: String,
        /// The new text.
        content: String,
        /// The version that it replaces.
        expected: Option<String>,
    } -> bool;
    /// Runs an instruction's function, or one of its handlers.
    ResolveInstruction {
        /// Which of them to run.
        scope: Scope,
    } -> Option<AuthoredInstruction>;
    /// Runs a skill module's function, or its handlers.
    ResolveSkills {
        /// What a single skill is called.
        name: String,
    } -> Vec<Skill>;
    /// Runs a tool's `approval.request`.
    ReviewCall {
        /// The call that the model made.
        call: Call,
    } -> Verdict;
    /// Runs a tool's `approval.response`. The answer is the reason, if it rejects the decision.
    ReviewDecision {
        /// The call that waits.
        call: Call,
        /// Whether the decision is to let it run.
        approved: bool,
        /// Who made the decision.
        by: Caller,
    } -> Option<String>;
    /// Runs a tool.
    Execute {
        /// The call that the model made.
        call: Call,
    } -> Executed;
}

/// A definition, as a build finds it.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct Described<T> {
    /// What it defines.
    pub definition: T,
    /// Its fields that would change the prompt, privacy or spending under eve, and do nothing here.
    #[serde(default)]
    pub unused: Vec<String>,
}

/// How a definition gives its instruction, skill or tool.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form<T> {
    /// Once, in the build.
    Static(T),
    /// In sessions, at these scopes.
    Dynamic(Vec<Scope>),
}

/// An instruction as JavaScript gives it, not yet trimmed.
#[derive(Debug, Deserialize)]
pub struct AuthoredInstruction(Role, String);

impl From<AuthoredInstruction> for Instruction {
    fn from(AuthoredInstruction(role, content): AuthoredInstruction) -> Self {
        Self::new(role, content)
    }
}

/// An agent's settings.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct DescribedSettings {
    /// Those that can be used.
    pub settings: Settings,
    /// Why the model is not among them.
    pub unusable_model: Option<String>,
    /// The scopes at which code chooses the model.
    pub model_scopes: Vec<Scope>,
    /// What a session may use.
    pub limits: UsageLimits,
}

/// A tool.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct DescribedTool {
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: JsonText,
    /// Whether its schema is code that checks input itself.
    pub checks_input: bool,
    /// Whether it has an approval policy.
    pub has_approval: bool,
    /// Whether that says who may answer.
    pub has_response: bool,
    /// Whether the model must search for it.
    pub is_deferred: bool,
    /// Whether each of its successes ends the turn.
    pub always_ends_turn: bool,
}

/// Dynamic tools, each with its name.
pub type NamedTools = Vec<(String, DescribedTool)>;

/// A [`Memory`] as JavaScript is told of it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedMemory {
    slot: String,
    key: String,
    namespace: String,
    value: ScopeValue,
    operation_id: String,
}

impl From<&Memory> for NamedMemory {
    fn from(memory: &Memory) -> Self {
        let Memory { slot, key, namespace, scope, operation_id, .. } = memory.clone();
        Self { slot, key, namespace, value: scope, operation_id }
    }
}

/// A model's call of a tool.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// The id that the model gave it.
    pub call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The arguments.
    pub input: JsonText,
    /// For a dynamic tool, the number of its offer and its name there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offered: Option<(u64, String)>,
}

/// What an approval policy says of a call.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It may run.
    Run,
    /// Someone must approve it.
    Ask,
    /// Someone must approve it, unless they have approved this tool before.
    AskOnce,
    /// It may not run, for this reason.
    Deny(String),
}

/// What came of a call that threw nothing.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Executed {
    /// The tool's own schema refused the input, for this reason.
    Invalid(String),
    /// The tool ran.
    Output {
        /// What the model is told.
        text: String,
        /// The name and the base64 content of each file that the model is shown.
        files: Vec<(String, String)>,
        /// Whether this success ends the turn.
        ends_turn: bool,
        /// What `execute` returned, unless `text` is its JSON.
        whole: Option<Whole>,
    },
}

/// All that a tool returned.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whole {
    /// The string that the model is told.
    Text,
    /// The value with this JSON, of which the model is told something else.
    Json(String),
}
