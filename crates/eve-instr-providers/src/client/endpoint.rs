//! A server's URL and headers. Only this module sends an API key, and redacts it from errors.

use std::{borrow::Cow, collections::BTreeMap};

use eve_instr_http::{
    Bytes, HeaderMap, Method, Response, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
    url_secrets,
};
use eve_instr_model::{CallOptions, Headers, host::Secrets};

use super::error_response;
use crate::{
    protocol::Protocol,
    protocols,
    provider::{ApiKey, Provider},
    reply::failure::AttemptError,
    route::RouteError,
};

pub(crate) struct Endpoint {
    client: eve_instr_http::Client,
    protocol: &'static Protocol,
    url: Url,
    headers: HeaderMap,
    key: Option<ApiKey>,
}

impl Endpoint {
    pub(crate) fn new(
        provider: &Provider,
        base_url: Option<&str>,
        key: Option<ApiKey>,
    ) -> Result<Self, RouteError> {
        let protocol = protocols::of(provider.api);
        let mut url = Url::parse(base_url.unwrap_or(provider.base_url))
            .map_err(|error| RouteError::InvalidBaseUrl(format!("cannot be read ({error})")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(RouteError::InvalidBaseUrl("must start with http:// or https://".into()));
        }
        url.set_path(&(protocol.path)(url.path().trim_end_matches('/')));
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        for (name, value) in protocol.headers {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(key) = &key {
            let (name, value) = (protocol.key_header)(&key.secret);
            headers.insert(name, secret(&value).ok_or(RouteError::InvalidKey(key.name))?);
        }
        Ok(Self { client: eve_instr_http::Client::with_proxies(), protocol, url, headers, key })
    }

    /// The headers of a call. The caller's headers override the route's, except that the values of the
    /// feature header (`anthropic-beta`) are joined.
    pub(super) fn headers(&self, options: &CallOptions) -> Result<HeaderMap, String> {
        let mut own: BTreeMap<_, _> =
            options.headers.iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect();
        if let Some((name, features)) = (self.protocol.feature_header)(options) {
            let given = own.get(name).map(|given| format!("{given},")).unwrap_or_default();
            own.insert(name, (given + &features).into());
        }
        let mut headers = self.headers.clone();
        for (name, value) in own {
            let is_framing = matches!(name, "content-length" | "transfer-encoding");
            match (HeaderName::try_from(name), secret(&value)) {
                (Ok(name), Some(value)) if !is_framing => headers.insert(name, value),
                _ => return Err(format!("the header {name:?} cannot be sent as it is given")),
            };
        }
        Ok(headers)
    }

    /// Sends `body`, and returns the response if it is a successful event stream.
    pub(super) async fn post(
        &self,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, AttemptError> {
        let response = self.client.send(Method::POST, &self.url, headers, body).await?;
        let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        let streams = kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"));
        if response.status().is_success() && streams {
            Ok(response)
        } else {
            Err(error_response::read(response).await)
        }
    }

    /// The URL without its password and query.
    pub(super) fn address(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    /// The host, with its port unless that is the scheme's default.
    pub(crate) fn host(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}{port}", self.url.host_str().unwrap_or_default())
    }

    pub(super) fn key_name(&self) -> Option<&'static str> {
        self.key.as_ref().map(|key| key.name)
    }

    /// Removes secrets and the server's address from a server's error text, which may quote the request.
    /// The address then appears in our error only as a full URL, which is removed before it is journaled.
    pub(super) fn redact(&self, text: &str, own: &Headers) -> String {
        let mut values = url_secrets(&self.url);
        values.extend(self.key.as_ref().map(|key| key.secret.clone()));
        values.extend(own.iter().map(|(_, value)| value.trim_start_matches("Bearer ").into()));
        let mut secrets = Secrets::default();
        for (index, value) in values.into_iter().enumerate() {
            secrets.insert(index.to_string(), value);
        }
        let text = secrets.redact(text.to_owned());
        let host = self.url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", self.url.port_or_known_default().unwrap_or_default());
        let text =
            [&with_port, host].iter().fold(text, |text, it| replace_word(&text, it, "[host]"));
        // Keep the path from `/v1/` on: it reveals nothing, and servers name it in their advice.
        match self.url.path().rsplit_once("/v1/") {
            Some((own_path, _)) if !own_path.is_empty() => text.replace(own_path, "/[path]"),
            _ => text,
        }
    }
}

/// Replaces `word` only as a whole word, since a short host such as `llm` can occur inside other words.
fn replace_word(text: &str, word: &str, replacement: &str) -> String {
    let (mut replaced, mut end) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        if !before.ends_with(Secrets::is_in_word) && !after.starts_with(Secrets::is_in_word) {
            replaced.extend([&before[end..], replacement]);
            end = start + word.len();
        }
    }
    replaced + &text[end..]
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok().filter(|_| text.is_ascii())?;
    value.set_sensitive(true);
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_redacted_whole_however_it_is_quoted() {
        let url = "http://me:pass%40word@llm/v1?v=1&key=sk-one-and+more";
        let key = ApiKey::new("KEY", "sk-one");
        let endpoint = Endpoint::new(Provider::openai(true), Some(url), key).unwrap();
        let passwords = ["pass%40word", "pass@word", "bWU6cGFzc0B3b3Jk"];
        for secret in ["sk-one", "sk-one-and+more", "sk-one-and more"].iter().chain(&passwords) {
            let said = endpoint.redact(&format!("1: bad {secret}"), &Headers::default());
            assert_eq!(said, "1: bad [secret]");
        }
    }

    #[test]
    fn a_short_key_or_host_is_redacted_as_a_whole_word() {
        let key = ApiKey::new("KEY", "k3y5");
        let endpoint = Endpoint::new(Provider::openai(true), Some("http://llm/v1"), key).unwrap();
        let said = endpoint.redact("llm_error: 是llm, k3y5, k3y56", &Headers::default());
        assert_eq!(said, "llm_error: 是[host], [secret], k3y56");
    }

    #[test]
    fn the_operation_is_added_to_the_base() {
        let google = "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions";
        let cases = [
            ("openai", None, "https://api.openai.com/v1/responses"),
            ("anthropic", None, "https://api.anthropic.com/v1/messages"),
            ("gateway", None, "https://ai-gateway.vercel.sh/v1/chat/completions"),
            ("google", None, google),
            ("deepseek", None, "https://api.deepseek.com/v1/chat/completions"),
            ("ollama", None, "http://127.0.0.1:11434/v1/chat/completions"),
            ("anthropic", Some("http://host:1"), "http://host:1/v1/messages"),
            ("anthropic", Some("http://host/a/v1/"), "http://host/a/v1/messages"),
            ("anthropic", Some("http://host/anthropic"), "http://host/anthropic/v1/messages"),
            ("anthropic", Some("http://host/v1/messages"), "http://host/v1/messages"),
            ("openai", Some("http://host/a?v=1"), "http://host/a/chat/completions?v=1"),
            ("openai-responses", Some("http://host"), "http://host/v1/responses"),
        ];
        for (prefix, base, expected) in cases {
            let provider = Provider::named(prefix, base.is_some()).unwrap();
            assert_eq!(Endpoint::new(provider, base, None).unwrap().url.as_str(), expected);
        }
    }
}
