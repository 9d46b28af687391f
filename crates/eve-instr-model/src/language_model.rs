//! The contract for model clients.

use std::time::Duration;

use async_trait::async_trait;

use crate::{BoxError, ModelProfile, Part, Prompt, Usage};

/// Something that answers prompts.
#[async_trait]
pub trait LanguageModel: Send + Sync + 'static {
    /// What is stored with each call, so that its request can be rebuilt.
    fn profile(&self) -> &ModelProfile;

    /// Answers `prompt`, passing text to `on_text` as it arrives.
    ///
    /// Retries are the client's own, and send the same bytes. A reply is whole or it is an error.
    /// The future is dropped when the turn is cancelled.
    async fn complete(
        &self,
        prompt: &Prompt,
        on_text: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<Reply, ModelError>;

    /// The same, with what the attempts before the one that answered used. The runtime calls this,
    /// so a client that retries should implement it, and a wrapper should pass it on.
    async fn complete_metered(
        &self,
        prompt: &Prompt,
        on_text: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<(Reply, Option<Usage>), ModelError> {
        Ok((self.complete(prompt, on_text).await?, None))
    }
}

/// A model's whole answer to one call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// Its text, reasoning and tool calls, in order.
    pub parts: Vec<Part>,
    /// What the provider counted, if it said.
    pub usage: Option<Usage>,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
}

impl Reply {
    /// A reply of plain text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { parts: vec![Part::Text(text.as_ref().into())], ..Self::default() }
    }
}

/// Why a model gave no reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The prompt is too long. The runtime makes room and tries again, and believes a window that
    /// the text states.
    #[error("the prompt does not fit the model's context window: {0}")]
    Overflow(String),
    /// A failure of a known kind, once retries are used up.
    #[error(transparent)]
    Call(#[from] CallFailure),
    /// Any other failure of a client of your own. The cause says what to do.
    #[error(transparent)]
    Failed(BoxError),
}

impl ModelError {
    /// What the provider counted before the call failed, if it said.
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Call(failure) => failure.usage,
            Self::Overflow(_) | Self::Failed(_) => None,
        }
    }
}

/// A model call that failed, with what a service needs to answer its own caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct CallFailure {
    /// What went wrong.
    pub kind: FailureKind,
    /// The same for a person, with what to do. It holds no key.
    pub message: String,
    /// The HTTP status, if the server answered with one that is not a success.
    pub status: Option<u16>,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    /// What the provider counted before the call failed, over all attempts.
    pub usage: Option<Usage>,
}

impl CallFailure {
    /// A failure with no status, wait or usage. Set those fields if they are known.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None, retry_after: None, usage: None }
    }
}

/// The kinds of [`CallFailure`], by what would help.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The key is missing, wrong or not allowed to do this.
    Unauthorized,
    /// Too many requests were made. Waiting helps.
    RateLimited,
    /// The account's quota is used up. Waiting does not help.
    OutOfQuota,
    /// The server could not be reached, or failed.
    Unavailable,
    /// The server was silent for too long, or the call passed its time limit.
    TimedOut,
    /// The request cannot be served as it is.
    Rejected,
    /// The server wants user and assistant messages to take turns. The runtime then sets
    /// [`CallOptions::merge_user_messages`](crate::CallOptions::merge_user_messages), and calls again.
    RolesMustAlternate,
    /// The model, or a content filter, declined to answer.
    Declined,
    /// What came is not a whole reply: it is cut, empty, too large, or not in the form asked for.
    BadReply,
    /// The client panicked.
    Panicked,
}
