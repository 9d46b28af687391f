//! Where requests go, and the only place that handles a key.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use eve_instr_model::BoxError;
use reqwest::{
    Response, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use rustls::{ClientConfig, RootCertStore, crypto};
use rustls_platform_verifier::BuilderVerifierExt;

use super::failure::Failure;
use crate::{RouteError, RouteOptions, route::Key, wire::Api};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter keys are the placeholders that local servers are given, and occur inside ordinary words.
const SHORTEST_SECRET: usize = 5;

pub(super) struct Endpoint {
    client: reqwest::Client,
    url: Url,
    key: Option<Key>,
}

impl Endpoint {
    pub(super) fn new(
        api: Api,
        key: Option<Key>,
        options: &RouteOptions,
    ) -> Result<Self, RouteError> {
        let url = url(api, options.base_url.as_deref())?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls(&url).map_err(RouteError::Client)?)
            .user_agent(concat!("eve-instr/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers(api, key.as_ref())?)
            // A redirect would take the key and the prompt to a server that nobody chose.
            .redirect(redirect::Policy::none())
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(options.stall_timeout);
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| RouteError::Client(error.into()))?;
        Ok(Self { client, url, key })
    }

    /// Sends `body`, and gives the response if it is a stream of events.
    pub(super) async fn post(&self, body: Bytes) -> Result<Response, Failure> {
        let response = self.client.post(self.url.clone()).body(body).send().await?;
        let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
        let streams = kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"));
        if response.status().is_success() && streams {
            Ok(response)
        } else {
            Err(Failure::of_response(response).await)
        }
    }

    /// The URL without its password and query.
    pub(super) fn address(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    pub(super) fn key_name(&self) -> Option<&'static str> {
        self.key.as_ref().map(|key| key.name)
    }

    /// Removes secrets from what a server said, since some quote the request.
    pub(super) fn redact(&self, text: &str) -> String {
        let key = self.key.as_ref().map(|key| &*key.secret);
        let secrets = [key, self.url.password(), self.url.query()].into_iter().flatten();
        secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .fold(text.into(), |text, secret| text.replace(secret, "[redacted]"))
    }
}

fn url(api: Api, base: Option<&str>) -> Result<Url, RouteError> {
    let (own_base, operation) = match api {
        Api::Chat => ("https://api.openai.com", "/chat/completions"),
        Api::Messages => ("https://api.anthropic.com", "/messages"),
        Api::Gateway => ("https://ai-gateway.vercel.sh", "/chat/completions"),
    };
    let mut url = Url::parse(base.unwrap_or(own_base))
        .map_err(|error| RouteError::InvalidBaseUrl(format!("cannot be read ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(RouteError::InvalidBaseUrl("must start with http:// or https://".into()));
    }
    let base = match url.path().trim_end_matches('/').trim_end_matches(operation) {
        "" => "/v1",
        path => path,
    };
    url.set_path(&format!("{base}{operation}"));
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Leaves the choice of a process-wide crypto provider to the program, and honours it.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
fn tls(url: &Url) -> Result<ClientConfig, BoxError> {
    let provider = crypto::CryptoProvider::get_default()
        .map_or_else(|| Arc::new(crypto::ring::default_provider()), Arc::clone);
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // Reading the system's roots takes longer than the rest of a cold start.
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        _ => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}

fn headers(api: Api, key: Option<&Key>) -> Result<HeaderMap, RouteError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    if api == Api::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(key) = key {
        let (name, value) = match api {
            Api::Messages => (HeaderName::from_static("x-api-key"), key.secret.clone()),
            Api::Chat | Api::Gateway => (AUTHORIZATION, format!("Bearer {}", key.secret)),
        };
        let value = HeaderValue::try_from(value).ok().filter(|_| key.secret.is_ascii());
        let mut value = value.ok_or(RouteError::InvalidKey(key.name))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operation_is_added_to_the_base() {
        let cases = [
            (Api::Chat, None, "https://api.openai.com/v1/chat/completions"),
            (Api::Messages, None, "https://api.anthropic.com/v1/messages"),
            (Api::Gateway, None, "https://ai-gateway.vercel.sh/v1/chat/completions"),
            (Api::Messages, Some("http://localhost:1"), "http://localhost:1/v1/messages"),
            (Api::Messages, Some("http://localhost/a/v1/"), "http://localhost/a/v1/messages"),
            (Api::Messages, Some("http://localhost/v1/messages"), "http://localhost/v1/messages"),
            (Api::Chat, Some("http://localhost/a?v=1"), "http://localhost/a/chat/completions?v=1"),
        ];
        for (api, base, expected) in cases {
            assert_eq!(url(api, base).unwrap().as_str(), expected);
        }
    }
}
