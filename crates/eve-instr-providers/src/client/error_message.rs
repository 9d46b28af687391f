//! Turns a call's last failed attempt into a `ModelError`, with advice.

use eve_instr_model::{FailureKind, ModelError, Prompt, ToolSpec, Usage};

use super::endpoint::Endpoint;
use crate::reply::failure::AttemptError;

const QUOTED_CHARACTERS: usize = 600;

/// How many attempts a call has made, and their total usage.
#[derive(Default)]
pub(super) struct Attempts {
    pub(super) count: usize,
    pub(super) usage: Option<Usage>,
}

impl Attempts {
    pub(super) fn add_usage(&mut self, more: Option<Usage>) {
        if let Some(more) = more {
            *self.usage.get_or_insert_default() += more;
        }
    }
}

/// `failure` must hold no secret.
pub(super) fn error(
    failure: AttemptError,
    id: &str,
    endpoint: &Endpoint,
    prompt: &Prompt,
    attempts: Attempts,
) -> ModelError {
    let message = one_line(&failure.message);
    if failure.kind == FailureKind::Overflow {
        let mut error = ModelError::overflow(&message, failure.window);
        error.usage = attempts.usage;
        return error;
    }
    let mut text = format!("{id} at {} failed", endpoint.address());
    if attempts.count > 1 {
        text += &format!(" {} times", attempts.count);
    }
    if let Some(status) = failure.status {
        text += &format!(" with status {status}");
    }
    if !message.is_empty() {
        text += &format!(": {message}");
    }
    if let Some(advice) = advice(&failure, endpoint.key_name()) {
        text += &format!(" ({advice})");
    }
    if let Some(ToolSpec { name, source, .. }) = named_tool(&message, prompt) {
        let source = source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default();
        text += &format!(" (that is the tool `{name}`{source})");
    }
    let mut error = ModelError::new(failure.kind, text);
    error.status = failure.status.filter(|status| *status >= 300);
    (error.retry_after, error.usage) = (failure.retry_after, attempts.usage);
    error
}

fn advice(failure: &AttemptError, key: Option<&str>) -> Option<String> {
    Some(match (failure.status?, key) {
        (200..=299, _) => "that is not a stream of events: check the base URL".into(),
        (300..=399, _) => "redirects are not followed: give the final address as base URL".into(),
        (_, Some(key)) if failure.kind == FailureKind::Unauthorized => format!("check {key}"),
        (401 | 403, None) => "no API key was set, so none was sent".into(),
        (407, _) => "a proxy wants a valid user and password: check HTTP_PROXY".into(),
        (400 | 404, _) if failure.message.contains("v1/responses") => {
            "write the id as openai-responses/NAME".into()
        }
        (404, _) => "check the model's name and the base URL".into(),
        _ => return None,
    })
}

/// The tool that a server's message points to by its position, as `tools.2` or `tools[2]` does.
fn named_tool<'a>(message: &str, prompt: &'a Prompt) -> Option<&'a ToolSpec> {
    let mut positions = message.split("tools").skip(1).filter_map(|after| {
        after.strip_prefix(['.', '['])?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    positions.find_map(|position: usize| prompt.tools.specs().get(position))
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
