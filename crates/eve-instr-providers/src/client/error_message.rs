//! Turns a call's last failed attempt into a `ModelError`, with advice.

use eve_instr_model::{FailureKind, ModelError, Prompt, ToolSpec, first_words};

use super::endpoint::Endpoint;

const QUOTED_CHARACTERS: usize = 600;

/// Rewrites the last attempt's `failure` for the user: redacts secrets, and adds context and advice.
pub(super) fn error(
    mut failure: ModelError,
    id: &str,
    endpoint: &Endpoint,
    prompt: &Prompt,
    attempts: usize,
) -> ModelError {
    let said = endpoint.redact(&failure.message, &prompt.options.headers);
    let message = first_words(&said, QUOTED_CHARACTERS);
    failure.message = match failure.kind {
        FailureKind::Overflow => ModelError::overflow(&message, failure.window).message,
        _ => in_context(&failure, &message, id, endpoint, prompt, attempts),
    };
    failure.status.take_if(|status| *status < 300);
    failure
}

fn in_context(
    failure: &ModelError,
    message: &str,
    id: &str,
    endpoint: &Endpoint,
    prompt: &Prompt,
    attempts: usize,
) -> String {
    let mut text = format!("{id} at {} failed", endpoint.address());
    if attempts > 1 {
        text += &format!(" {attempts} times");
    }
    if let Some(status) = failure.status {
        text += &format!(" with status {status}");
    }
    if !message.is_empty() {
        text += &format!(": {message}");
    }
    if let Some(advice) = advice(failure, endpoint.key_name()) {
        text += &format!(" ({advice})");
    }
    if let Some(ToolSpec { name, source, .. }) = named_tool(message, prompt) {
        let source = source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default();
        text += &format!(" (that is the tool `{name}`{source})");
    }
    text
}

fn advice(failure: &ModelError, key: Option<&str>) -> Option<String> {
    Some(match (failure.status?, key) {
        (200..=299, _) => "that is not a stream of events: check the base URL".into(),
        (300..=399, _) => "redirects are not followed: give the final address as base URL".into(),
        (_, Some(key)) if failure.kind == FailureKind::Unauthorized => format!("check {key}"),
        (401 | 403, None) => "no API key was set, so none was sent".into(),
        (400 | 404, _) if failure.message.contains("v1/responses") => {
            "write the id as openai-responses/NAME".into()
        }
        (404, _) => "check the model's name and the base URL".into(),
        _ => return None,
    })
}

/// The tool that a server's message refers to by index, as in `tools.2` or `tools[2]`.
fn named_tool<'a>(message: &str, prompt: &'a Prompt) -> Option<&'a ToolSpec> {
    let mut positions = message.split("tools").skip(1).filter_map(|after| {
        after.strip_prefix(['.', '['])?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    positions.find_map(|position: usize| prompt.tools.specs().get(position))
}
