#![doc = include_str!("../README.md")]

mod agent;
mod agent_builder;
mod call;
mod caller;
mod context;
mod digest;
mod history;
pub mod host;
mod id;
mod instruction;
pub mod journal;
mod json;
pub mod limits;
pub mod manifest;
pub mod memo;
mod message;
mod resolver;
mod skill;
mod tool;
mod transcript;

pub use agent::{
    Agent, AgentTool, Definition, DefinitionKind, DynamicSkills, ParkedAgent, Settings,
};
pub use agent_builder::{AgentBuilder, AgentError};
pub use async_trait::async_trait;
pub use call::{ModelProfile, Timestamp, Usage};
pub use caller::{Caller, Channel};
pub use context::Context;
pub use digest::{Digest, Hasher};
pub use history::{History, estimate_tokens};
pub use id::{DeliveryId, IdError, SessionId, Source, TenantId, TurnId};
pub use instruction::{Instruction, Role, Scope, SystemPart};
pub use json::JsonText;
pub use message::{Message, MessageRole, Origin, Part, Subject, ToolCall, ToolOutput};
pub use resolver::{BoxError, Resolver, ResolverFn};
pub use skill::Skill;
pub use tokio_util::sync::CancellationToken;
pub use tool::{Approval, FnTool, Tool, ToolSpec};
pub use transcript::{SessionEvent, Utterance, transcript_of};
