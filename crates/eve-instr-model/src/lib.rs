#![doc = include_str!("../README.md")]

mod agent;
mod agent_builder;
mod attachment;
mod call;
mod call_options;
mod caller;
mod context;
mod digest;
mod fn_tool;
mod history;
pub mod host;
mod id;
mod instruction;
pub mod journal;
mod json;
mod language_model;
pub mod limits;
pub mod memo;
mod message;
mod prompt;
mod resolver;
mod schema;
mod skill;
mod terminal;
mod tokens;
mod tool;
mod transcript;

pub use agent::{
    Agent, AgentTool, Definition, DefinitionKind, DynamicSkills, ParkedAgent, Settings,
};
pub use agent_builder::{AgentBuilder, AgentError};
pub use async_trait::async_trait;
pub use attachment::{Attachment, AttachmentError};
pub use call::{ModelProfile, Timestamp, Usage};
pub use call_options::{CallOptions, Headers, ToolChoice};
pub use caller::{Caller, Channel};
pub use context::Context;
pub use digest::{Digest, Hasher};
pub use fn_tool::FnTool;
pub use history::History;
pub use id::{DeliveryId, IdError, SessionId, Source, TenantId, TurnId};
pub use instruction::{Instruction, Role, Scope, SystemPart};
pub use json::JsonText;
pub use language_model::{CallFailure, FailureKind, LanguageModel, ModelError, Reply};
pub use message::{Message, MessageRole, Origin, Part, Subject, ToolCall, ToolOutput};
pub use prompt::{Prompt, SystemText, ToolList};
pub use resolver::{BoxError, Resolver, ResolverFn};
pub use schema::{Schema, SchemaError};
pub use skill::Skill;
pub use terminal::harmless;
pub use tokens::estimate_tokens;
pub use tokio_util::sync::CancellationToken;
pub use tool::{Approval, Decision, Permission, Tool, ToolSpec};
pub use transcript::{SessionEvent, Utterance, transcript_of};
