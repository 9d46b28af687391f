//! One HTTP exchange. Redirects and the rest of `fetch` are in the scripts.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use eve_instr_http::header::{self, HeaderName, HeaderValue};
use eve_instr_http::{Client, ErrorKind, HeaderMap, Method, Response, Url};
use rquickjs::function::Func;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::background;
use super::values::{Bytes, Json, NodeError, NodeResult};
use crate::{HostOptions, OutsideRead};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// The timeout for the response's headers and for each chunk of its body, the same as Node's.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

static CLIENT: LazyLock<Client> = LazyLock::new(Client::direct);

#[derive(Deserialize)]
struct RequestHead {
    method: String,
    url: String,
    /// Each character of a value stands for one byte.
    headers: Vec<(String, String)>,
}

pub(super) fn define<'js>(exports: &Object<'js>, options: &Arc<HostOptions>) -> Result<()> {
    let host = Arc::clone(options);
    let start = move |ctx: Ctx<'js>, Json(head), body: Option<Bytes>| {
        host.observe(OutsideRead::Network);
        background::start(&ctx, async move { NodeResult(send(head, body).await) })
    };
    exports.set("send", Func::from(start))
}

async fn send(
    head: RequestHead,
    body: Option<Bytes>,
) -> std::result::Result<IncomingResponse, NodeError> {
    let method = Method::from_bytes(head.method.as_bytes()).map_err(invalid)?;
    let url = Url::parse(&head.url).map_err(invalid)?;
    let mut headers = HeaderMap::new();
    for (name, value) in head.headers {
        let name = HeaderName::try_from(name).map_err(invalid)?;
        let value = HeaderValue::from_bytes(&encoding_rs::mem::encode_latin1_lossy(&value));
        headers.try_append(name, value.map_err(invalid)?).map_err(invalid)?;
    }
    headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    if let Some(Bytes(body)) = &body {
        headers.insert(header::CONTENT_LENGTH, body.len().into());
    }
    let body = body.map(|Bytes(body)| body.into()).unwrap_or_default();
    let response = in_time(CLIENT.send(method, &url, headers, body)).await?;
    Ok(IncomingResponse { response, received: 0 })
}

struct IncomingResponse {
    response: Response,
    received: usize,
}

impl IncomingResponse {
    async fn next_chunk(&mut self) -> std::result::Result<Option<Bytes>, NodeError> {
        let chunk = in_time(self.response.chunk()).await?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.received > MAX_RESPONSE_BYTES {
            let limit = MAX_RESPONSE_BYTES >> 20;
            let message = format!("the response is over the limit of {limit} MiB");
            return Err(NodeError { code: "UND_ERR_RES_EXCEEDED_MAX_SIZE", message });
        }
        Ok(chunk.map(|chunk| Bytes(chunk.into())))
    }
}

impl<'js> IntoJs<'js> for IncomingResponse {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let header = |(name, value): (&HeaderName, &HeaderValue)| {
            vec![name.to_string(), encoding_rs::mem::decode_latin1(value.as_bytes()).into_owned()]
        };
        let status = self.response.status();
        let object = Object::new(ctx.clone())?;
        object.set("status", status.as_u16())?;
        object.set("statusText", status.canonical_reason().unwrap_or_default())?;
        object.set("headers", self.response.headers().iter().map(header).collect::<Vec<_>>())?;

        // The connection closes when the script drops its reference to `read`.
        let incoming = Arc::new(Mutex::new(self));
        let read = move |ctx: Ctx<'js>| {
            let incoming = Arc::clone(&incoming);
            background::start(
                &ctx,
                async move { NodeResult(incoming.lock().await.next_chunk().await) },
            )
        };
        object.set("read", Func::from(read))?;
        Ok(object.into_value())
    }
}

/// Awaits one step of an exchange. A failure has Node's error code, and a message without the URL.
async fn in_time<T>(
    step: impl Future<Output = std::result::Result<T, eve_instr_http::Error>>,
) -> std::result::Result<T, NodeError> {
    let Ok(result) = tokio::time::timeout(READ_TIMEOUT, step).await else {
        return Err(NodeError { code: "ETIMEDOUT", message: "operation timed out".into() });
    };
    result.map_err(|error| {
        let code = match error.kind() {
            ErrorKind::UnknownHost => "ENOTFOUND",
            ErrorKind::TimedOut => "ETIMEDOUT",
            ErrorKind::Refused => "ECONNREFUSED",
            ErrorKind::Reset => "ECONNRESET",
            _ => "UND_ERR_SOCKET",
        };
        NodeError { code, message: error.to_string() }
    })
}

fn invalid(error: impl Display) -> NodeError {
    NodeError { code: "UND_ERR_INVALID_ARG", message: error.to_string() }
}
