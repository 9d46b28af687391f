//! The messages of a history. Each message has an origin, which determines its role.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Attachment, Digest, JsonText, Scope, Source, host::UnreadResult};

/// Who a message is from, as a model sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageRole {
    /// Input, or context that is given as input.
    User,
    /// A reply.
    Assistant,
    /// The result of one tool call.
    Tool,
}

impl MessageRole {
    /// The role's name in model APIs.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

/// The topic of an announcement: a message that tells the model the current state of that topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The skills that the model can load.
    Skills,
    /// The agents that the embedding program reports as parked.
    ParkedAgents,
    /// The existence of deferred tools or skills, which the model must search for.
    Deferred,
}

/// Where a message came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// A user-role instruction.
    Instruction {
        /// The definition that gave the instruction.
        source: Source,
        /// When the definition was evaluated.
        scope: Scope,
    },
    /// A turn's input.
    Delivery {
        /// The turn's number, counted from 1.
        turn: u64,
    },
    /// A model's reply.
    Model,
    /// A reply that a person gave in the model's place.
    Person {
        /// The id of the person who replied.
        principal_id: String,
    },
    /// A tool's result.
    Tool {
        /// The tool's name.
        name: String,
    },
    /// A message that tells the model the current state of one subject, such as the list of skills.
    Announcement(Subject),
    /// The notice that a skill was edited after the model had loaded it.
    SkillEdit {
        /// The skill's name.
        name: String,
    },
    /// A record that a memory recalled.
    Memory {
        /// The memory's slot.
        slot: String,
        /// The record's id, if it has one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    /// The placeholder reply of a turn that a tool ended.
    Filler,
    /// The summary that replaced older history.
    Summary,
    /// Input from the history that the session was started with.
    ImportedInput,
    /// A reply from the history that the session was started with.
    ImportedReply,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instruction { source, scope } => write!(formatter, "{source} ({scope})"),
            Self::Delivery { turn } => write!(formatter, "input of turn {turn}"),
            Self::Model => formatter.write_str("model"),
            Self::Person { principal_id } => write!(formatter, "person {principal_id}"),
            Self::Tool { name } => write!(formatter, "tool {name}"),
            Self::Announcement(Subject::Skills) => formatter.write_str("skills announcement"),
            Self::Announcement(Subject::ParkedAgents) => {
                formatter.write_str("parked agents announcement")
            }
            Self::Announcement(Subject::Deferred) => formatter.write_str("search announcement"),
            Self::SkillEdit { name } => write!(formatter, "notice of the edited skill {name}"),
            Self::Memory { slot, .. } => write!(formatter, "memory {slot}"),
            Self::Filler => formatter.write_str("turn ended by a tool"),
            Self::Summary => formatter.write_str("summary"),
            Self::ImportedInput | Self::ImportedReply => formatter.write_str("imported"),
        }
    }
}

/// A model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool that the model named, which may not exist.
    pub name: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
}

/// Formats the call as `name(arguments)`.
impl fmt::Display for ToolCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}({})", self.name, self.arguments)
    }
}

/// The result of a tool call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolOutput {
    /// The result, or what went wrong, as the model sees it. It may be empty.
    pub text: Arc<str>,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    /// The images and PDFs that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The full text, if the model sees only a part of it. A text of 32 KiB or more may not have been loaded
    /// from the store; the session's transcript still has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Arc<str>>,
    /// The tool's return value, if it differs from the text. Only a [`View`](crate::View) shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub full_output: Option<JsonText>,
    /// Whether this result ends the turn: see [`ending_turn`](Self::ending_turn).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_turn: bool,
    /// Set if the full result is large, and was left unread in the store.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<Box<UnreadResult>>,
}

impl ToolOutput {
    /// The result of a call that worked.
    pub fn ok(text: impl Into<Arc<str>>) -> Self {
        Self {
            text: text.into(),
            is_error: false,
            attachments: Vec::new(),
            whole: None,
            full_output: None,
            ends_turn: false,
            unread: None,
        }
    }

    /// The full text, even if the model sees less. If the full text was not loaded, the shortened text.
    pub fn whole_text(&self) -> &Arc<str> {
        self.whole.as_ref().unwrap_or(&self.text)
    }

    /// How many characters the whole text has, if the model sees only a part of it.
    pub fn shortened_from(&self) -> Option<usize> {
        let unread = self.unread.as_ref().map(|unread| unread.characters);
        unread.or_else(|| Some(self.whole.as_ref()?.chars().count()))
    }

    /// The result of a call that failed, with `text` as the reason.
    pub fn error(text: impl Into<Arc<str>>) -> Self {
        Self { is_error: true, ..Self::ok(text) }
    }

    /// Adds an image or a PDF.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// Keeps `output` for the [`View`](crate::View), for a tool that shows the model less than it returns.
    #[must_use]
    pub fn with_full_output(self, output: impl Into<JsonText>) -> Self {
        Self { full_output: Some(output.into()), ..self }
    }

    /// Marks this result as ending the turn. If every tool call of the reply succeeds with such a result, the
    /// model is not called again, unless the turn has a reply schema.
    #[must_use]
    pub fn ending_turn(self) -> Self {
        Self { ends_turn: true, ..self }
    }
}

/// One piece of a message's content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Plain text.
    Text(Arc<str>),
    /// An image or a PDF in an input.
    Attachment(Attachment),
    /// A request to run a tool.
    ToolCall(ToolCall),
    /// The answer to one [`Part::ToolCall`].
    ToolResult {
        /// The call's id.
        call: String,
        /// The tool's output.
        output: ToolOutput,
    },
    /// A model's reasoning, which only its own provider can read.
    Reasoning {
        /// The block, in whatever form its client needs to send it back.
        block: JsonText,
        /// The digest of the prompt that produced the block. A provider refuses the block after any
        /// other prompt.
        prompt: Digest,
    },
}

/// One message of a history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Where the message came from.
    pub origin: Origin,
    /// The message's content, in order.
    pub parts: Vec<Part>,
}

impl Message {
    /// A message of plain text.
    pub fn new(origin: Origin, text: impl Into<Arc<str>>) -> Self {
        Self { origin, parts: vec![Part::Text(text.into())] }
    }

    /// The role with which the message is sent to the model.
    pub fn role(&self) -> MessageRole {
        match self.origin {
            Origin::Model | Origin::Person { .. } | Origin::Filler | Origin::ImportedReply => {
                MessageRole::Assistant
            }
            Origin::Tool { .. } => MessageRole::Tool,
            Origin::Instruction { .. }
            | Origin::Delivery { .. }
            | Origin::Announcement(_)
            | Origin::SkillEdit { .. }
            | Origin::Memory { .. }
            | Origin::Summary
            | Origin::ImportedInput => MessageRole::User,
        }
    }

    /// Whether the message is context from the agent, which editing the agent can add or remove.
    pub fn is_context(&self) -> bool {
        use Origin::{Announcement, Instruction, Memory, SkillEdit};
        matches!(
            self.origin,
            Instruction { .. } | Announcement(_) | SkillEdit { .. } | Memory { .. }
        )
    }

    /// Whether the message is a record that a memory recalled.
    pub fn is_recalled(&self) -> bool {
        matches!(self.origin, Origin::Memory { .. })
    }

    /// The message's text or tool result text, without tool calls and reasoning.
    pub fn text(&self) -> Cow<'_, str> {
        let mut texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(&**text),
            Part::ToolResult { output, .. } => Some(&*output.text),
            Part::Attachment(_) | Part::ToolCall(_) | Part::Reasoning { .. } => None,
        });
        let first = Cow::Borrowed(texts.next().unwrap_or_default());
        texts.fold(first, |joined, text| joined + text)
    }

    /// The message's images and PDFs, including those in a tool result.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.parts.iter().flat_map(|part| match part {
            Part::Attachment(attachment) => std::slice::from_ref(attachment),
            Part::ToolResult { output, .. } => &output.attachments,
            Part::Text(_) | Part::ToolCall(_) | Part::Reasoning { .. } => &[],
        })
    }

    /// The call's id and its output, if this message is a tool's result.
    pub fn tool_result(&self) -> Option<(&str, &ToolOutput)> {
        self.parts.iter().find_map(|part| match part {
            Part::ToolResult { call, output } => Some((call.as_str(), output)),
            _ => None,
        })
    }

    /// The tool calls in the message.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}
