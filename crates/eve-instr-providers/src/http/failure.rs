//! What went wrong with one attempt, whether to try again, and what to tell the user.

use std::{
    error::Error,
    iter,
    time::{Duration, SystemTime},
};

use reqwest::{Response, StatusCode, header::HeaderMap};
use serde_json::Value;

use super::endpoint::Endpoint;
use eve_instr_model::ModelError;

/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const ERROR_BODY_BYTES: usize = 64 << 10;
const QUOTED_CHARACTERS: usize = 600;

/// How servers say that a prompt does not fit, in lower case.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",              // OpenAI
    "exceeds the context window",           // OpenAI
    "maximum context length",               // OpenAI, vLLM
    "longer than the maximum model length", // vLLM
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic, counting `max_tokens`
    "exceed_context_size_error",            // llama.cpp
    "exceeds the available context size",   // llama.cpp
    "context size has been exceeded",       // llama.cpp
    "input is too long",                    // Bedrock
    "exceeds the maximum number of tokens", // Gemini
    "maximum prompt length",                // xAI
];
/// Kinds of error that waiting does not cure.
const LASTING: &[&str] = &["insufficient_quota", "invalid_request", "authentication", "permission"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    Soon,
    After(Duration),
}

#[derive(Debug)]
pub(super) struct Failure {
    pub(super) retry: Retry,
    pub(super) status: Option<StatusCode>,
    overflow: bool,
    /// May quote the server, and so hold a secret.
    message: String,
}

impl Failure {
    /// Something that may well not happen again.
    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self { retry: Retry::Soon, status: None, overflow: false, message: message.into() }
    }

    /// Something that the same request would meet again.
    pub(super) fn lasting(message: impl Into<String>) -> Self {
        Self { retry: Retry::Never, ..Self::passing(message) }
    }

    pub(super) fn overflow(message: impl Into<String>) -> Self {
        Self { overflow: true, ..Self::lasting(message) }
    }

    /// The stream ended before the reply did.
    pub(super) fn cut() -> Self {
        Self::passing("the reply was cut off")
    }

    /// An error that came as an event of a stream.
    pub(super) fn of_event(json: &str) -> Self {
        let Complaint { kind, message } = Complaint::read(json);
        if is_overflow(&kind, &message) {
            Self::overflow(message)
        } else if LASTING.iter().any(|lasting| kind.contains(lasting)) {
            Self::lasting(message)
        } else {
            Self::passing(message)
        }
    }

    /// A response that is not a stream of events.
    pub(super) async fn of_response(mut response: Response) -> Self {
        let mut body = Vec::new();
        while body.len() < ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        let Complaint { kind, mut message } = Complaint::read(&String::from_utf8_lossy(&body));
        let (status, headers) = (response.status(), response.headers());
        // Rate limits are counted in tokens too, and can be worded like an overflow.
        if status != StatusCode::TOO_MANY_REQUESTS && is_overflow(&kind, &message) {
            return Self::overflow(message);
        }
        let passing = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ if kind.contains("insufficient_quota") => false,
            _ => matches!(status.as_u16(), 408 | 409 | 429 | 500..),
        };
        let retry = match requested_wait(headers, SystemTime::now()) {
            _ if !passing => Retry::Never,
            Some(wait) if wait > LONGEST_WAIT => {
                message = format!("try again in {} s: {message}", wait.as_secs());
                Retry::Never
            }
            Some(wait) => Retry::After(wait),
            None => Retry::Soon,
        };
        Self { retry, status: Some(status), overflow: false, message }
    }

    pub(super) fn into_error(self, id: &str, endpoint: &Endpoint, attempts: usize) -> ModelError {
        let message = one_line(&endpoint.redact(&self.message));
        if self.overflow {
            return ModelError::Overflow(message);
        }
        let mut text = format!("{id} at {} failed", endpoint.address());
        if attempts > 1 {
            text += &format!(" {attempts} times");
        }
        if let Some(status) = self.status {
            text += &format!(" with status {}", status.as_u16());
        }
        if !message.is_empty() {
            text += &format!(": {message}");
        }
        if let Some(advice) = self.status.and_then(|status| advice(status, endpoint.key_name())) {
            text += &format!(" ({advice})");
        }
        ModelError::Failed(text.into())
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::passing(if error.is_connect() {
            format!("could not connect: {cause}; check the address, and that the server is up")
        } else if error.is_timeout() {
            "the server sent nothing for too long".into()
        } else {
            format!("the reply was cut off: {cause}")
        })
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::lasting(format!("the server sent an event that its API does not have: {error}"))
    }
}

/// What a server said of an error, in any of the shapes in use.
struct Complaint {
    /// Its type and code.
    kind: String,
    message: String,
}

impl Complaint {
    fn read(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let error = json.get("error").unwrap_or(&json);
        let kind = ["type", "code"].map(|field| error[field].as_str().unwrap_or_default());
        let message = error["message"].as_str().or(error.as_str()).unwrap_or(body);
        Self { kind: kind.join(" "), message: message.into() }
    }
}

fn is_overflow(kind: &str, message: &str) -> bool {
    let said = format!("{kind} {message}").to_lowercase();
    OVERFLOW.iter().any(|wording| said.contains(wording))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn requested_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(now).ok()
    })
}

fn advice(status: StatusCode, key: Option<&str>) -> Option<String> {
    Some(match (status.as_u16(), key) {
        (200..=299, _) => "that is not a stream of events: check the base URL".into(),
        (300..=399, _) => "redirects are not followed: give the final address as base URL".into(),
        (401 | 403, Some(key)) => format!("check {key}"),
        (401 | 403, None) => "no API key was set, so none was sent".into(),
        (404, _) => "check the model's name and the base URL".into(),
        _ => return None,
    })
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_every_form() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2015 07:28:00 GMT").unwrap();
        let cases: &[(&[(&str, &str)], _)] = &[
            (&[("retry-after-ms", "250"), ("retry-after", "9")], Some(250)),
            (&[("retry-after-ms", "soon"), ("retry-after", "1.5")], Some(1_500)),
            (&[("retry-after", "Wed, 21 Oct 2015 07:28:07 GMT")], Some(7_000)),
            (&[("retry-after", "Wed, 21 Oct 2015 07:27:00 GMT")], None),
            (&[("retry-after", "-1")], None),
            (&[("retry-after", "NaN")], None),
            (&[], None),
        ];
        for (fields, expected) in cases {
            let parse =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let wait = requested_wait(&fields.iter().map(parse).collect(), now);
            assert_eq!(wait.map(|wait| wait.as_millis()), *expected, "{fields:?}");
        }
    }
}
