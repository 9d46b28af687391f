//! The status of a session.

use std::fmt;

use eve_instr_store::TurnStatus;
use serde::{Deserialize, Serialize};

/// Whether a session has an open turn, and what that turn is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionStatus {
    /// The latest turn has ended.
    Idle,
    /// A turn waits for an approval or a tool's result.
    Parked,
    /// A turn is open, but no process holds the session's lock. Call [`resume`](crate::Session::resume).
    Interrupted,
    /// A turn is open, and a process holds the session's lock. With PostgreSQL, a worker that was killed
    /// seems to hold its locks for up to 10 seconds more.
    Running,
}

impl SessionStatus {
    /// The statuses of a session with an open turn.
    pub const OPEN: [Self; 3] = [Self::Parked, Self::Interrupted, Self::Running];

    /// The status of a session that no process holds.
    pub(crate) fn at_rest(stored: TurnStatus) -> Self {
        match stored {
            TurnStatus::Idle => Self::Idle,
            TurnStatus::Open => Self::Interrupted,
            TurnStatus::Parked => Self::Parked,
        }
    }

    pub(crate) fn turn_status(self) -> TurnStatus {
        match self {
            Self::Idle => TurnStatus::Idle,
            Self::Parked => TurnStatus::Parked,
            Self::Interrupted | Self::Running => TurnStatus::Open,
        }
    }
}

impl fmt::Display for SessionStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
