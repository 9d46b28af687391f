#![doc = include_str!("../README.md")]

#[cfg(feature = "typescript")]
mod build_diff;
#[cfg(feature = "typescript")]
mod folder;
mod page;
mod prompt_tests;
mod text_diff;

#[cfg(feature = "typescript")]
pub use build_diff::diff_builds;
#[cfg(feature = "typescript")]
pub use folder::FolderAgent;
pub use page::{is_page, page};
pub use prompt_tests::{
    FileError, PinnedResponse, Problem, PromptTest, SnapshotChange, SnapshotStatus, Surroundings,
    Verdict, record,
};
pub use text_diff::{Line, Mark, Span, text_diff};
