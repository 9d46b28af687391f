#![doc = include_str!("../README.md")]

mod answer;
#[cfg(feature = "bench")]
mod bench;
mod catalog;
mod checks;
mod delivery;
mod driver;
mod error;
mod fork;
mod memories;
mod models;
mod outcome;
mod report;
mod rules;
mod running_turn;
mod runtime;
mod runtime_builder;
mod session;
#[cfg(test)]
mod state_machine;
mod step;
mod tenant;
mod tool_fault;
mod transcript;
mod transfer;

pub use answer::Answer;
pub use catalog::{Activity, Cursor, FoundSession, Prune, Pruned, SessionPage, SessionQuery};
pub use delivery::Delivery;
pub use error::{CompactionError, Error};
pub use eve_instr_model::{
    CallFailure, CallOptions, FailureKind, LanguageModel, ModelError, Prompt, Reply, SystemText,
    ToolList,
};
pub use eve_instr_providers as providers;
pub use memories::StoredMemory;
pub use outcome::{
    BreakCause, CacheBreak, CallReport, CallUsage, Compaction, Evidence, FinalReply, Misfit,
    MisfitCause, Outcome, PastCall, Prefix, SourceSize, Totals, TurnEvent, WaitingCall, WaitingFor,
    Warning,
};
pub use report::{
    Change, ChangeKind, Diff, Impact, PartKind, Preview, PromptPart, SessionStatus, SessionView,
    Shared,
};
pub use running_turn::RunningTurn;
pub use runtime::Runtime;
pub use runtime_builder::RuntimeBuilder;
pub use session::Session;
pub use step::{ModelStep, Step, ToolStep};
pub use tenant::Tenant;
pub use tool_fault::ToolFault;
pub use transcript::{TranscriptCursor, TranscriptEvent, TranscriptItem, TranscriptPage};
pub use transfer::{ExportError, ImportError, Moved, export};
