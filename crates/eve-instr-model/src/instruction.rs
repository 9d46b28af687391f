//! Authored text, with the role and scope that decide where it goes.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Source, blank::trim};

/// Where an instruction goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Into the system text, outside history, for as long as the instruction applies.
    #[default]
    System,
    /// Into history, as a durable message.
    User,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// When a definition is evaluated. System text is sent in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// When the agent is built.
    Static,
    /// In a session's first turn.
    Session,
    /// Once a turn.
    Turn,
    /// Before each model call, except summary calls.
    Function,
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Text for the model. The content is always trimmed, and blank content is the same as none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    role: Role,
    content: Arc<str>,
}

impl Instruction {
    /// An instruction with the given role.
    pub fn new(role: Role, content: impl AsRef<str>) -> Self {
        Self { role, content: trim(content.as_ref()).into() }
    }

    /// An instruction with the system role.
    pub fn system(content: impl AsRef<str>) -> Self {
        Self::new(Role::System, content)
    }

    /// An instruction with the user role, which becomes part of the conversation.
    pub fn user(content: impl AsRef<str>) -> Self {
        Self::new(Role::User, content)
    }

    /// Where the instruction goes.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The trimmed text.
    pub fn content(&self) -> &Arc<str> {
        &self.content
    }

    /// The text, if it is not blank and the instruction has this role.
    pub fn content_for(&self, role: Role) -> Option<&Arc<str>> {
        (self.role == role && !crate::is_blank(&self.content)).then_some(&self.content)
    }
}

/// One entry of a prompt's system text, with where it came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemPart {
    /// The definition that gave the text.
    pub source: Source,
    /// When the definition was evaluated.
    pub scope: Scope,
    /// The text.
    pub text: Arc<str>,
}
