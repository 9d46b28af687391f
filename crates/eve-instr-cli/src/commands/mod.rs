//! One module for each command, or for a group of small commands.

mod approvals;
pub(crate) mod build;
pub(crate) mod chat;
pub(crate) mod completions;
pub(crate) mod controls;
pub(crate) mod cost;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod memory;
mod outcome;
pub(crate) mod preview;
pub(crate) mod prune;
mod record;
mod recording;
pub(crate) mod replay;
pub(crate) mod resume;
pub(crate) mod send;
pub(crate) mod sessions;
pub(crate) mod test;
mod transcript;
pub(crate) mod transfer;
mod watch;
