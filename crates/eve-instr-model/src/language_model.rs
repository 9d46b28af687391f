//! The contract for model clients.

use std::time::Duration;

use async_trait::async_trait;

use crate::{ModelProfile, Part, Prompt, Usage};

/// A client that sends prompts to a language model.
#[async_trait]
pub trait LanguageModel: Send + Sync + 'static {
    /// The model's profile, which is stored with each call so that the request can be rebuilt.
    fn profile(&self) -> &ModelProfile;

    /// Answers `prompt`, and passes text and token counts to `on_chunk` as they arrive.
    ///
    /// The client does its own retries, and must resend the same bytes. An incomplete reply is an error. The
    /// future is dropped when the turn is cancelled.
    async fn complete(&self, prompt: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError>;
}

/// Receives each [`Chunk`] of a call.
pub type OnChunk<'a> = &'a mut (dyn for<'text> FnMut(Chunk<'text>) + Send);

/// What a client reports while a call runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Chunk<'a> {
    /// More of the reply's text.
    Text(&'a str),
    /// The total usage so far, over all attempts. A cancelled call is billed for the last usage reported.
    Usage(Usage),
}

/// A model's whole answer to one call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// Its text, reasoning and tool calls, in order.
    pub parts: Vec<Part>,
    /// The tokens that the provider counted, if it reported them.
    pub usage: Option<Usage>,
    /// The usage of earlier attempts, which failed and were retried.
    pub retry_usage: Option<Usage>,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
}

impl Reply {
    /// A reply of plain text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { parts: vec![Part::Text(text.as_ref().into())], ..Self::default() }
    }

    /// This reply, with its counts made [`Usage::consistent`].
    pub fn consistent(self) -> Self {
        let [usage, retry_usage] =
            [self.usage, self.retry_usage].map(|it| it.map(Usage::consistent));
        Self { usage, retry_usage, ..self }
    }
}

/// A failed model call, with the details that a service needs to report the failure to its own caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// The category of the failure.
    pub kind: FailureKind,
    /// A human-readable description, with what to do about the failure. It never contains an API key.
    pub message: String,
    /// The HTTP status, if the server answered with one that is not a success.
    pub status: Option<u16>,
    /// How long the server asked the client to wait.
    pub retry_after: Option<Duration>,
    /// The usage before the call failed, over all attempts.
    pub usage: Option<Usage>,
    /// The context window, in tokens, if the server gave it in an overflow error.
    pub window: Option<u64>,
}

impl ModelError {
    /// This error with [consistent](Usage::consistent) usage: its own, or else the last [`Chunk::Usage`].
    #[must_use]
    pub fn or_usage(self, reported: Option<Usage>) -> Self {
        Self { usage: self.usage.or(reported).map(Usage::consistent), ..self }
    }

    /// A failure with no status, retry delay or usage. Set those fields if they are known.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, status: None, retry_after: None, usage: None, window: None }
    }

    /// The server's `refusal` of a prompt as too long, with the `window` that it stated, if any.
    pub fn overflow(refusal: &str, window: Option<u64>) -> Self {
        let message = format!("the prompt does not fit the model's context window: {refusal}");
        Self { window, ..Self::new(FailureKind::Overflow, message) }
    }
}

/// The kinds of [`ModelError`], grouped by remedy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The prompt is too long. The runtime shrinks the prompt, and retries.
    Overflow,
    /// The API key is missing, is invalid, or lacks permission.
    Unauthorized,
    /// Too many requests were made. Waiting helps.
    RateLimited,
    /// The account's quota is used up. Waiting does not help.
    OutOfQuota,
    /// The server could not be reached, or failed.
    Unavailable,
    /// The server was silent for too long, or the call passed its time limit.
    TimedOut,
    /// The request was rejected, and cannot succeed unchanged.
    Rejected,
    /// The server requires user and assistant messages to alternate. The runtime then sets
    /// [`CallOptions::merge_user_messages`](crate::CallOptions::merge_user_messages), and retries.
    RolesMustAlternate,
    /// The model, or a content filter, declined to answer.
    Declined,
    /// The response is unusable: cut off, empty, too large, or not in the requested format.
    BadReply,
    /// The client panicked.
    Panicked,
    /// The turn was cancelled while the call ran.
    Cancelled,
    /// Any other failure of a client of your own.
    Other,
}

impl FailureKind {
    /// The kind that an HTTP status stands for, if the response says nothing more.
    pub fn of_status(status: u16) -> Self {
        match status {
            402 => Self::OutOfQuota,
            401 | 403 => Self::Unauthorized,
            408 => Self::TimedOut,
            429 => Self::RateLimited,
            409 | 500.. => Self::Unavailable,
            ..300 => Self::BadReply,
            _ => Self::Rejected,
        }
    }
}
