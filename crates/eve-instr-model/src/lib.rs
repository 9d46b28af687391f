#![doc = include_str!("../README.md")]

mod agent;
mod agent_builder;
mod attachment;
mod blank;
mod call;
mod call_options;
mod caller;
mod context;
mod digest;
mod dynamic;
mod fn_tool;
mod history;
pub mod host;
mod id;
mod instruction;
pub mod journal;
mod json;
#[doc(hidden)]
pub mod json_tree;
mod language_model;
pub mod limits;
pub mod memo;
pub mod memory;
mod message;
mod prompt;
mod resolver;
mod rules;
mod secrets;
mod skill;
mod state;
mod terminal;
mod tokens;
mod tool;
mod transcript;
mod view;
mod without;

pub use agent::{Agent, AgentTool, Definition, DefinitionKind, ParkedAgent, Settings};
pub use agent_builder::{AgentBuilder, AgentError};
pub use async_trait::async_trait;
pub use attachment::{Attachment, AttachmentError};
pub use blank::is_blank;
pub use call::{ModelProfile, Timestamp, Usage};
pub use call_options::{CallOptions, Headers, ToolChoice};
pub use caller::{Caller, Channel};
pub use context::Context;
pub use digest::{Digest, Hasher};
pub use dynamic::{Dynamic, ModelSelection, ToolSet, Tools};
pub use fn_tool::FnTool;
pub use history::History;
pub use id::{
    AGENT_FOLDER, DeliveryId, IdError, SessionId, Source, TenantId, TurnId, path_in_agent,
};
pub use instruction::{Instruction, Role, Scope, SystemPart};
pub use json::JsonText;
pub use language_model::{Chunk, FailureKind, LanguageModel, ModelError, OnChunk, Reply};
pub use message::{Message, MessageRole, Origin, Part, Subject, ToolCall, ToolOutput};
pub use prompt::{Prompt, SystemText, ToolList};
pub use resolver::{BoxError, Resolver, ResolverFn};
pub use rules::{EveRule, EveRules};
pub use skill::Skill;
pub use state::{StateError, StateKey};
pub use terminal::{
    common_start, counted, describe_error, escape_for_terminal, first_words, without_urls,
};
pub use tokens::estimate_tokens;
pub use tokio_util::sync::CancellationToken;
pub use tool::{Approval, ApprovalPolicy, Decision, Permission, Tool, ToolSpec};
pub use transcript::{SessionEvent, Utterance, transcript_of};
pub use view::{View, ViewedCall, ViewedTurn};
