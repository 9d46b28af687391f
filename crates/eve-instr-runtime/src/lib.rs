#![doc = include_str!("../README.md")]

mod answer;
mod archive;
#[cfg(feature = "bench")]
mod bench;
mod builtins;
mod checks;
mod delivery;
mod error;
mod fault;
mod fork;
mod journal;
mod lru_cache;
mod model;
mod outcome;
mod recovery;
mod report;
mod rules;
mod running_turn;
mod runtime;
mod runtime_builder;
mod session;
#[cfg(test)]
mod state_machine;
mod status;
mod step;
mod tenant;
mod turn;

pub use answer::Answer;
pub use archive::{
    Charge, ChargeCursor, Cursor, ExportError, FoundSession, ImportError, Prune, Pruned,
    SessionPage, SessionQuery, StoredMemory, TranscriptCursor, TranscriptEvent, TranscriptItem,
    TranscriptPage, TransferReport, export,
};
pub use builtins::{paging::RESULT_TOOL, search::CALL_TOOL, skills::SkillRequest};
pub use delivery::Delivery;
pub use error::{CompactionError, Error};
pub use eve_instr_model::{
    CallOptions, Chunk, FailureKind, LanguageModel, ModelError, OnChunk, Prompt, Reply, SystemText,
    ToolList,
};
pub use eve_instr_providers as providers;
pub use eve_instr_schema::SchemaError;
pub use fault::{FailedWork, Fault};
pub use model::Model;
pub use outcome::{
    BreakCause, CacheBreak, CallReport, CallUsage, Compaction, Evidence, FinalReply, Outcome,
    PastCall, Prefix, PromptTooLarge, SourceSize, TooLargeCause, Totals, TurnEvent, WaitingCall,
    WaitingFor, Warning,
};
pub use recovery::RecoveredTurn;
pub use report::{
    AgentManifest, Change, ChangeKind, Diff, DiffLine, DiffMark, DiffSpan, Impact, MessageChanges,
    MessageTracker, PartKind, Preview, PromptPart, ReplayCaveat, ReplayOptions, ReplayedCall,
    SessionGroup, SessionView, text_diff,
};
pub use running_turn::RunningTurn;
pub use runtime::Runtime;
pub use runtime_builder::RuntimeBuilder;
pub use session::Session;
pub use status::SessionStatus;
pub use step::{ModelStep, Step, ToolStep};
pub use tenant::Tenant;
