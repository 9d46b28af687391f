//! Ways to look at a session. None of them stores anything or calls a model.

mod change;
mod diff;
mod display;
mod explain;
mod impact;
mod manifest;
mod message_changes;
mod parts;
mod placeholder;
mod preview;
mod replay;
mod session_diff;
mod text_diff;
mod view;
mod walk;

pub use change::{Change, ChangeKind};
pub use diff::Diff;
pub use impact::{Impact, SessionGroup};
pub use manifest::AgentManifest;
pub use message_changes::{MessageChanges, MessageTracker};
pub use parts::{PartKind, PromptPart};
pub use preview::Preview;
pub use replay::{ReplayCaveat, ReplayOptions, ReplayedCall};
pub use text_diff::{DiffLine, DiffMark, DiffSpan, text_diff};
pub use view::SessionView;
