#![doc = include_str!("../README.md")]

#[cfg(feature = "typescript")]
mod build_diff;
mod cost;
#[cfg(feature = "typescript")]
mod folder;
mod page;
mod prompt_parts;
mod prompt_tests;
mod recordings;
mod replay;
mod replies;

#[cfg(feature = "typescript")]
pub use build_diff::diff_builds;
pub use cost::{
    Bill, CacheSaving, CallCost, CostBy, CostCaveats, CostRow, CostTable, Ledger, PricedTokens,
    Spending,
};
pub use eve_instr_loader::Diagnostic;
pub use eve_instr_runtime::{DiffLine, DiffMark, DiffSpan, text_diff};
#[cfg(feature = "typescript")]
pub use folder::FolderAgent;
pub use page::{bill_page, is_page, page, page_with, replay_page};
pub use prompt_tests::{
    PromptTest, SnapshotChange, SnapshotStatus, Surroundings, TestFolderError, Verdict, record,
};
pub use recordings::{Recording, RecordingError, SavedSizes, SavedSizesError};
pub use replay::{
    AnswerSample, CallComparison, EffectOnAnswer, Replay, ReplayDestination, SampledToolCall,
    SkippedCalls,
};
