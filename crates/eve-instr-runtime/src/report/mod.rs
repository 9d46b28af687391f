//! Ways to look at a session. None of them stores anything or calls a model.

mod explain;
mod preview;
mod view;

pub use preview::Preview;
pub use view::{SessionStatus, SessionView};
