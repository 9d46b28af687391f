//! Scripted replies.

use std::time::Duration;

/// The scripted reply to one accepted request.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(crate) body: ReplyKind,
    pub(crate) blocks: Vec<ContentBlock>,
    pub(crate) stop_reason: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) delay: Duration,
    pub(crate) pace: Duration,
    /// The number of events to send, and how the stream is interrupted after them.
    pub(crate) interruption: Option<(usize, Interruption)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum ReplyKind {
    #[default]
    Blocks,
    Events(Vec<String>),
    Status(u16, Option<String>),
    Overflow,
    Silence,
}

#[derive(Debug, Clone)]
pub(crate) enum ContentBlock {
    Text(String),
    Thinking(String),
    RedactedThinking,
    Call { name: String, arguments: String },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Interruption {
    Cut,
    End,
    Hang,
}

impl Reply {
    /// Text, which is streamed a word at a time.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().and_text(text)
    }

    /// A tool call. `arguments` need not be JSON.
    pub fn call(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// Signed thinking, to be followed by text or calls. Plain Chat Completions leaves it out,
    /// except for DeepSeek and Kimi.
    pub fn thinking(text: impl Into<String>) -> Self {
        Self::default().and(ContentBlock::Thinking(text.into()))
    }

    /// An error response with this status, and a body in the API's error format.
    pub fn status(status: u16) -> Self {
        Self::of(ReplyKind::Status(status, None))
    }

    /// A response with exactly this body, labelled as JSON.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self::of(ReplyKind::Status(status, Some(body.into())))
    }

    /// A stream of events with exactly this data.
    pub fn events(data: impl IntoIterator<Item: ToString>) -> Self {
        Self::of(ReplyKind::Events(data.into_iter().map(|data| data.to_string()).collect()))
    }

    /// The API's error for a prompt that is too long.
    pub fn overflow() -> Self {
        Self::of(ReplyKind::Overflow)
    }

    /// Sends no response, and waits until the client disconnects.
    pub fn hang() -> Self {
        Self::of(ReplyKind::Silence)
    }

    /// Appends a text block to the reply.
    pub fn and_text(self, text: impl Into<String>) -> Self {
        self.and(ContentBlock::Text(text.into()))
    }

    /// Adds a tool call, parallel to any others.
    pub fn and_call(self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.and(ContentBlock::Call { name: name.into(), arguments: arguments.into() })
    }

    /// Adds encrypted thinking.
    pub fn and_redacted_thinking(self) -> Self {
        self.and(ContentBlock::RedactedThinking)
    }

    /// Sets the stop reason, as the API spells it, such as `length` or `max_tokens`.
    pub fn stop_reason(self, reason: impl Into<String>) -> Self {
        Self { stop_reason: Some(reason.into()), ..self }
    }

    /// Adds a response header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Waits before responding.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits before each event.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Closes the connection after this many events. The first word of a text reply is the second
    /// event of Chat Completions, and the fourth of Messages.
    pub fn cut_after(self, events: usize) -> Self {
        Self { interruption: Some((events, Interruption::Cut)), ..self }
    }

    /// Ends the HTTP body cleanly after this many events, as a proxy may when its upstream fails.
    pub fn end_after(self, events: usize) -> Self {
        Self { interruption: Some((events, Interruption::End)), ..self }
    }

    /// Sends this many events, and then nothing until the client disconnects.
    pub fn hang_after(self, events: usize) -> Self {
        Self { interruption: Some((events, Interruption::Hang)), ..self }
    }

    fn of(body: ReplyKind) -> Self {
        Self { body, ..Self::default() }
    }

    fn and(mut self, block: ContentBlock) -> Self {
        self.blocks.push(block);
        self
    }
}
