//! Why one attempt at a call failed, and whether a retry could succeed.

use eve_instr_model::{FailureKind, FailureKind::*, ModelError, limits::REPLY_BYTES};
use serde_json::Value;

use crate::facts::{is_overflow, stated_window};

/// The phrases, in lower case, by which servers say that user and assistant messages must alternate.
const ALTERNATION: &[&str] = &[
    "must alternate",
    "should alternate",
    "successive user",
    "consecutive user",
    "role 'user' after role 'tool'",
];

#[derive(Debug)]
pub(crate) struct AttemptError {
    /// The error, not yet redacted. Its message may quote the server, and so contain a secret.
    pub(crate) error: ModelError,
    /// Whether a retry could succeed.
    pub(crate) is_transient: bool,
}

impl AttemptError {
    /// A failure that a retry would only repeat.
    pub(crate) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { error: ModelError::new(kind, message), is_transient: false }
    }

    pub(crate) fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    pub(crate) fn bad_reply(message: impl Into<String>) -> Self {
        Self::new(BadReply, message)
    }

    /// The stream ended before the reply did.
    pub(crate) fn cut() -> Self {
        Self::bad_reply("the reply was cut off").transient()
    }

    pub(crate) fn too_large() -> Self {
        Self::bad_reply(format!("the reply is over the limit of {} MiB", REPLY_BYTES >> 20))
    }

    pub(crate) fn unknown_ending(reason: &str) -> Self {
        Self::bad_reply(format!("the reply ended with `{reason}`, and so may not be whole"))
    }

    pub(crate) fn filtered() -> Self {
        Self::new(Declined, "the provider's content filter stopped the reply")
    }

    /// An error that came as an event of a stream.
    pub(crate) fn of_event(json: &str) -> Self {
        let body = ErrorBody::read(json);
        let like = |word| body.kind.contains(word);
        let status = match body.status {
            Some(status) => status,
            None if like("rate_limit") => 429,
            None if like("authentication") || like("permission") => 401,
            None if like("invalid_") => 400,
            None => 500,
        };
        body.into_failure(status)
    }

    /// The error for a response that is not an event stream.
    pub(crate) fn of_status(status: u16, body: &str) -> Self {
        let mut failure = ErrorBody::read(body).into_failure(status);
        failure.error.status = Some(status);
        failure
    }
}

impl From<serde_json::Error> for AttemptError {
    fn from(error: serde_json::Error) -> Self {
        Self::bad_reply(format!("the server sent an event that its API does not have: {error}"))
    }
}

/// The body of an error response or event, in any of the formats that servers use.
struct ErrorBody {
    /// The error's type and code.
    kind: String,
    message: String,
    /// The error's code, if that code is an HTTP status.
    status: Option<u16>,
    /// The context window, from llama.cpp's `n_ctx` field.
    window: Option<u64>,
}

impl ErrorBody {
    fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini puts the error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let kind = ["type", "code"].map(|field| error[field].as_str().unwrap_or_default());
        let mut message = error["message"].as_str().or(error.as_str()).unwrap_or(body).to_owned();
        // OpenRouter puts the upstream provider's message in a separate field.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = status.filter(|status| (400..600).contains(status));
        Self { kind: kind.join(" "), message, status, window: error["n_ctx"].as_u64() }
    }

    fn into_failure(self, status: u16) -> AttemptError {
        let said = format!("{} {}", self.kind, self.message).to_lowercase();
        // Rate limits are counted in tokens too, and can be worded like an overflow.
        if status != 429 && is_overflow(&said) {
            let window = self.window.or_else(|| stated_window(&self.message));
            let mut failure = AttemptError::new(Overflow, self.message);
            failure.error.window = window;
            return failure;
        }
        let kind = match status {
            _ if ALTERNATION.iter().any(|wording| said.contains(wording)) => RolesMustAlternate,
            _ if said.contains("insufficient_quota") || said.contains("credit balance") => {
                OutOfQuota
            }
            _ if self.kind.contains("content_filter") => Declined,
            400 if said.contains("valid api key") || said.contains("api key not valid") => {
                Unauthorized
            }
            _ => FailureKind::of_status(status),
        };
        let is_transient = matches!(kind, TimedOut | RateLimited | Unavailable);
        AttemptError { is_transient, ..AttemptError::new(kind, self.message) }
    }
}
