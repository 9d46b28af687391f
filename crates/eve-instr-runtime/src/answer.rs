//! The answers that resume a parked turn: decisions on its tool calls, or their results.

use eve_instr_model::{Caller, Decision, ToolOutput, host::Secrets, limits::INPUT_BYTES};
use serde::{Deserialize, Serialize};

use crate::{Error, checks::check_caller};

/// The approval, denial or result that a parked tool call was waiting for. The embedding program decides who
/// may answer, unless the tool has a response policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// The call may run.
    Approve {
        /// The call's id.
        call: String,
        /// The person who approved the call, as recorded in the journal.
        by: Caller,
    },
    /// The call must not run. Denying a usage limit cancels the turn, and stores neither `by` nor `note`.
    Deny {
        /// The call's id.
        call: String,
        /// The person who denied the call, as recorded in the journal.
        by: Caller,
        /// The reason for the denial, which is passed to the model. It may be empty.
        #[serde(default)]
        note: String,
    },
    /// The call ran elsewhere.
    Result {
        /// The call's id.
        call: String,
        /// The tool call's result.
        output: ToolOutput,
    },
}

impl Answer {
    pub(crate) fn call(&self) -> &str {
        match self {
            Self::Approve { call, .. } | Self::Deny { call, .. } | Self::Result { call, .. } => {
                call
            }
        }
    }

    /// The decision on the call, or `None` if the answer is a tool's result.
    pub(crate) fn decision(&self) -> Option<Decision> {
        match self {
            Self::Approve { by, .. } => Some(Decision::new(true, by.clone())),
            Self::Deny { by, .. } => Some(Decision::new(false, by.clone())),
            Self::Result { .. } => None,
        }
    }

    pub(crate) fn validate(&self, secrets: &Secrets) -> Result<(), Error> {
        match self {
            Self::Deny { note, .. } if note.len() > INPUT_BYTES => {
                Err(Error::InputTooLarge(note.len()))
            }
            Self::Approve { by, .. } | Self::Deny { by, .. } => check_caller(by, secrets),
            Self::Result { .. } => Ok(()),
        }
    }
}
