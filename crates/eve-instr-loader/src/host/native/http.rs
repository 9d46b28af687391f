//! One HTTP exchange. Redirects and the rest of `fetch` are in the scripts.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, redirect};
use rquickjs::function::Func;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::super::HostOptions;
use super::background;
use super::values::{Bytes, Failure, Json, Outcome};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
// Both as in Node.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(300);

type AnyError = Box<dyn Error + Send + Sync>;

// Loading the system's roots takes milliseconds and megabytes, which plain HTTP should not pay.
static PLAIN: LazyLock<std::result::Result<Client, AnyError>> = LazyLock::new(|| client(false));
static SECURE: LazyLock<std::result::Result<Client, AnyError>> = LazyLock::new(|| client(true));

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
fn client(with_roots: bool) -> std::result::Result<Client, AnyError> {
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = if with_roots {
        tls.with_platform_verifier()?
    } else {
        tls.with_root_certificates(RootCertStore::empty())
    };
    Ok(Client::builder()
        .tls_backend_preconfigured(tls.with_no_client_auth())
        .redirect(redirect::Policy::none())
        .no_proxy()
        .user_agent("eve-instr")
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .build()?)
}

#[derive(Deserialize)]
struct Head {
    method: String,
    url: String,
    /// Each character of a value stands for one byte.
    headers: Vec<(String, String)>,
}

pub(super) fn define<'js>(exports: &Object<'js>, options: &Arc<HostOptions>) -> Result<()> {
    let host = Arc::clone(options);
    let start = move |ctx: Ctx<'js>, Json(head), body: Option<Bytes>| {
        host.observe(|observer| observer.network_used());
        background::start(&ctx, async move { Outcome(send(head, body).await) })
    };
    exports.set("send", Func::from(start))
}

async fn send(head: Head, body: Option<Bytes>) -> std::result::Result<Reply, Failure> {
    let client = if head.url.starts_with("https:") { &SECURE } else { &PLAIN };
    let client = client.as_ref().map_err(|error| failure(error.as_ref()))?;
    let method = Method::from_bytes(head.method.as_bytes()).map_err(|error| failure(&error))?;
    let mut request = client.request(method, head.url);
    for (name, value) in head.headers {
        let value = encoding_rs::mem::encode_latin1_lossy(&value);
        request = request.header(name, value.as_ref());
    }
    if let Some(Bytes(body)) = body {
        request = request.header("content-length", body.len()).body(body);
    }
    let response = request.send().await.map_err(|error| failure(&error.without_url()))?;
    Ok(Reply { response, received: 0 })
}

struct Reply {
    response: Response,
    received: usize,
}

impl Reply {
    async fn next_chunk(&mut self) -> std::result::Result<Option<Bytes>, Failure> {
        let chunk = self.response.chunk().await.map_err(|error| failure(&error.without_url()))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.received > MAX_RESPONSE_BYTES {
            let limit = MAX_RESPONSE_BYTES >> 20;
            let message = format!("the response is over the limit of {limit} MiB");
            return Err(Failure { code: "UND_ERR_RES_EXCEEDED_MAX_SIZE", message });
        }
        Ok(chunk.map(|chunk| Bytes(chunk.into())))
    }
}

impl<'js> IntoJs<'js> for Reply {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let header = |(name, value): (&HeaderName, &HeaderValue)| {
            vec![name.to_string(), encoding_rs::mem::decode_latin1(value.as_bytes()).into_owned()]
        };
        let status = self.response.status();
        let object = Object::new(ctx.clone())?;
        object.set("status", status.as_u16())?;
        object.set("statusText", status.canonical_reason().unwrap_or_default())?;
        object.set("headers", self.response.headers().iter().map(header).collect::<Vec<_>>())?;

        // The connection closes when the script lets go of `read`.
        let reply = Arc::new(Mutex::new(self));
        let read = move |ctx: Ctx<'js>| {
            let reply = Arc::clone(&reply);
            background::start(&ctx, async move { Outcome(reply.lock().await.next_chunk().await) })
        };
        object.set("read", Func::from(read))?;
        Ok(object.into_value())
    }
}

/// Node's code for `error`, and its root cause in words, which never hold the URL.
fn failure(error: &(dyn Error + 'static)) -> Failure {
    let causes = || std::iter::successors(Some(error), |&cause| cause.source());
    let kind = causes().find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
    let code = match kind {
        _ if causes().any(|cause| cause.to_string() == "dns error") => "ENOTFOUND",
        _ if error.downcast_ref().is_some_and(reqwest::Error::is_timeout) => "ETIMEDOUT",
        Some(ErrorKind::ConnectionRefused) => "ECONNREFUSED",
        Some(ErrorKind::ConnectionReset) => "ECONNRESET",
        _ => "UND_ERR_SOCKET",
    };
    Failure { code, message: causes().last().unwrap_or(error).to_string() }
}
