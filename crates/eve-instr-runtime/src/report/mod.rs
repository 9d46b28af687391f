//! Ways to look at a session. None of them stores anything or calls a model.

mod cache_break;
mod explain;
mod preview;
mod view;

pub use cache_break::{BreakCause, CacheBreak};
pub use explain::{CallReport, PastCall};
pub use preview::Preview;
pub use view::{SessionStatus, SessionView};
