//! Opens a connection: directly or through a proxy, with TLS where the scheme asks for it.

use std::{
    io,
    net::IpAddr,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, Uri, uri::Scheme};
use hyper_util::{
    client::{
        legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::{ClientConfig, crypto, pki_types::ServerName};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tower_service::Service;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection is idle before the system checks that the other side is still there.
const KEEPALIVE: Duration = Duration::from_secs(15);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Connector {
    proxies: Option<Arc<Matcher>>,
}

impl Connector {
    pub(crate) fn new(proxies: Option<Arc<Matcher>>) -> Self {
        Self { proxies }
    }

    /// What a proxy wants with each plain request that it forwards to `uri`.
    pub(crate) fn forwarding_credentials(&self, uri: &Uri) -> Option<HeaderValue> {
        if is_secure(uri) { None } else { self.proxy(uri)?.basic_auth().cloned() }
    }

    fn proxy(&self, uri: &Uri) -> Option<Intercept> {
        let host = host(uri);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            return None;
        }
        self.proxies.as_ref()?.intercept(uri)
    }

    async fn open(self, uri: Uri) -> Result<Link, BoxError> {
        let mut direct = Self::new(None);
        let stream: Box<dyn Stream> = match self.proxy(&uri) {
            None => {
                let mut tcp = HttpConnector::new();
                tcp.enforce_http(!is_secure(&uri));
                tcp.set_nodelay(true);
                tcp.set_keepalive(Some(KEEPALIVE));
                Box::new(tcp.call(uri.clone()).await?.into_inner())
            }
            Some(proxy) if is_secure(&uri) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.call(uri.clone()).await?.into_inner().stream
            }
            Some(proxy) => {
                let stream = direct.call(proxy.uri().clone()).await?.into_inner().stream;
                return Ok(Link { stream, forwards: true });
            }
        };
        if !is_secure(&uri) {
            return Ok(Link { stream, forwards: false });
        }
        let name = ServerName::try_from(host(&uri).to_owned())?;
        Ok(Link { stream: Box::new(tls()?.connect(name, stream).await?), forwards: false })
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Link>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let opening = self.clone().open(uri);
        Box::pin(async move {
            let link = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
            Ok(TokioIo::new(link.map_err(io::Error::from)??))
        })
    }
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Made at first use, since reading the system's roots takes longer than the rest of a cold start.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
fn tls() -> Result<&'static TlsConnector, rustls::Error> {
    static TLS: OnceLock<TlsConnector> = OnceLock::new();
    if let Some(tls) = TLS.get() {
        return Ok(tls);
    }
    let provider = crypto::CryptoProvider::get_default()
        .map_or_else(|| Arc::new(crypto::ring::default_provider()), Arc::clone);
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth();
    Ok(TLS.get_or_init(|| Arc::new(config).into()))
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// An open connection.
pub(crate) struct Link {
    stream: Box<dyn Stream>,
    /// Whether it leads to a proxy that must be told each request's whole URL.
    forwards: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.forwards)
    }
}

impl AsyncRead for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
