#![doc = include_str!("../README.md")]

mod connect;
mod error;
mod tls;

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use bytes::Bytes;
pub use http::{HeaderMap, Method, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::{
    client::{legacy, proxy::matcher::Matcher},
    rt::{TokioExecutor, TokioTimer},
};
use percent_encoding::percent_decode_str;
pub use url::Url;

use connect::Connector;
pub use error::{Error, ErrorKind};
use tls::TlsClient;

/// An HTTP client with a connection pool, which its clones share.
///
/// Connecting times out after ten seconds. The caller must apply any other timeout.
#[derive(Clone)]
pub struct Client {
    pool: legacy::Client<Connector, Full<Bytes>>,
    connector: Connector,
}

impl Client {
    /// A client that uses no proxy.
    pub fn direct() -> Self {
        Self::new(None, TlsClient::from_env())
    }

    /// A client that honours `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, except for
    /// loopback addresses.
    pub fn with_proxies() -> Self {
        Self::new(Some(Matcher::from_env()), TlsClient::from_env())
    }

    fn new(proxies: Option<Matcher>, tls: Arc<TlsClient>) -> Self {
        let connector = Connector::new(proxies.map(Arc::new), tls);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        Self { pool: builder.pool_timer(TokioTimer::new()).build(connector.clone()), connector }
    }

    /// Sends a request, and waits for the response's status and headers.
    ///
    /// A user and password in `url` are sent as basic authentication, unless `headers` has `Authorization`.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Error> {
        let target = &url[url::Position::BeforeHost..url::Position::AfterQuery];
        let uri: http::Uri =
            format!("{}://{target}", url.scheme()).parse().map_err(Error::bad_address)?;
        if let Some(credentials) = basic_authentication(url) {
            headers.entry(header::AUTHORIZATION).or_insert(credentials);
        }
        if let Some(credentials) = self.connector.forwarding_credentials(&uri) {
            headers.insert(header::PROXY_AUTHORIZATION, credentials);
        }
        let agent = concat!("eve-instr/", env!("CARGO_PKG_VERSION"));
        headers.entry(header::USER_AGENT).or_insert(header::HeaderValue::from_static(agent));
        let mut request = http::Request::new(Full::new(body));
        (*request.method_mut(), *request.uri_mut()) = (method, uri.clone());
        *request.headers_mut() = headers;
        let response = self.pool.request(request).await.map_err(Error::of_request)?;
        match response.status() {
            http::StatusCode::PROXY_AUTHENTICATION_REQUIRED
                if self.connector.forwarder(&uri).is_some() =>
            {
                Err(Error::proxy_login(&uri))
            }
            _ => Ok(Response(response)),
        }
    }
}

/// Leaves out the proxies, whose addresses may hold passwords.
impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Client").finish_non_exhaustive()
    }
}

/// The parts of `url` that may be secret, in each form in which a server could quote them.
pub fn url_secrets(url: &Url) -> Vec<String> {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    let mut secrets = Vec::new();
    // A login with no password is a token.
    let login =
        [url.password(), Some(url.username())].into_iter().flatten().find(|it| !it.is_empty());
    for written in login.into_iter().chain(values) {
        secrets.extend([written.into(), percent_decode_str(written).decode_utf8_lossy().into()]);
    }
    secrets.extend(url.query_pairs().map(|(_, value)| value.into()));
    let basic = basic_authentication(url);
    secrets.extend(basic.and_then(|it| Some(it.to_str().ok()?.strip_prefix("Basic ")?.into())));
    secrets
}

fn basic_authentication(url: &Url) -> Option<header::HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    if pair == ":" {
        return None;
    }
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    format!("Basic {}", BASE64_STANDARD.encode(pair)).parse().ok()
}

/// A response whose body is still to be read. Dropping it early closes the connection.
#[derive(Debug)]
pub struct Response(http::Response<Incoming>);

impl Response {
    /// The status code.
    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    /// The response's headers.
    pub fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    /// The next bytes of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(frame) = self.0.body_mut().frame().await {
            if let Ok(bytes) = frame.map_err(Error::of_body)?.into_data() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests;
