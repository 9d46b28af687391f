//! What Rust can ask of a definition, each request with the type of its answer.
//!
//! A request travels as JSON, with its type's name as `kind`. `js/driver.js` has a function for each.

use eve_instr_model::{Caller, Instruction, JsonText, Role, Scope, Settings, Skill};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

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
    DescribeTool {} -> Described<Option<DescribedTool>>;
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

/// How an instruction or a skill gives its text.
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
    },
}
