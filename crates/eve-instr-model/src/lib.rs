//! The vocabulary of eve-instr: what an [`Agent`] is made of, what a [`Message`] holds, and what a
//! session's [`journal`] records.
//!
//! This crate knows no files, sockets, SQL or clock. Whatever a resolver needs from outside reaches
//! it through a [`Context`], which a runtime supplies through [`host`].
//!
//! ```
//! use eve_instr_model::{Agent, Instruction};
//!
//! let agent = Agent::builder()
//!     .instruction("policy", Instruction::system("Refunds are possible for 30 days."))
//!     .dynamic("plan", async |ctx| {
//!         let Some(caller) = ctx.caller() else { return Ok(None) };
//!         let plan: String = ctx.memo(&caller.principal_id, async |_| Ok("gold".into())).await?;
//!         Ok(Some(Instruction::user(format!("The customer is on the {plan} plan."))))
//!     })
//!     .build()?;
//! assert_eq!(agent.definitions().len(), 2);
//! # Ok::<(), eve_instr_model::AgentError>(())
//! ```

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
