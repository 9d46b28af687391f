//! Opens a connection: directly or through a proxy, with TLS where the scheme asks for it.

use std::{
    io,
    net::IpAddr,
    pin::Pin,
    sync::Arc,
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
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower_service::Service;

use crate::{Error, tls::TlsClient};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection is idle before TCP keepalive probes start.
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct Connector {
    proxies: Option<Arc<Matcher>>,
    tls: Arc<TlsClient>,
}

impl Connector {
    pub(crate) fn new(proxies: Option<Arc<Matcher>>, tls: Arc<TlsClient>) -> Self {
        Self { proxies, tls }
    }

    /// The `Proxy-Authorization` for a plain HTTP request to `uri`. For HTTPS, `CONNECT` carries the header.
    pub(crate) fn forwarding_credentials(&self, uri: &Uri) -> Option<HeaderValue> {
        self.forwarder(uri)?.basic_auth().cloned()
    }

    /// The proxy that is sent a request to `uri` as it is, with no tunnel.
    pub(crate) fn forwarder(&self, uri: &Uri) -> Option<Intercept> {
        self.proxy(uri).filter(|_| !is_secure(uri))
    }

    fn proxy(&self, uri: &Uri) -> Option<Intercept> {
        let host = host(uri);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            return None;
        }
        self.proxies.as_ref()?.intercept(uri)
    }

    async fn open(self, uri: Uri) -> Result<OpenConnection, Error> {
        let mut direct = Self::new(None, self.tls.clone());
        let stream: Box<dyn Stream> = match self.proxy(&uri) {
            None => {
                let mut tcp = HttpConnector::new();
                tcp.enforce_http(!is_secure(&uri));
                tcp.set_nodelay(true);
                tcp.set_keepalive(Some(KEEPALIVE));
                Box::new(tcp.call(uri.clone()).await.map_err(Error::connecting)?.into_inner())
            }
            Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) => {
                return Err(Error::proxy(&uri, "is a SOCKS proxy, and only HTTP proxies work"));
            }
            Some(proxy) if is_secure(&uri) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                let transport = tunnel.call(uri.clone()).await;
                transport.map_err(|error| Error::of_tunnel(&uri, &error))?.into_inner().stream
            }
            Some(proxy) => {
                let transport = direct.call(proxy.uri().clone()).await;
                let transport =
                    transport.map_err(|cause| Error::unreachable_proxy(&uri, &cause))?;
                return Ok(OpenConnection {
                    stream: transport.into_inner().stream,
                    forwards: true,
                });
            }
        };
        if !is_secure(&uri) {
            return Ok(OpenConnection { stream, forwards: false });
        }
        Ok(OpenConnection {
            stream: Box::new(self.tls.connect(host(&uri), stream).await?),
            forwards: false,
        })
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<OpenConnection>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            let has_proxy = connector.proxy(&uri).is_some();
            match tokio::time::timeout(CONNECT_TIMEOUT, connector.open(uri.clone())).await {
                Ok(transport) => transport.map(TokioIo::new),
                Err(_) if has_proxy => {
                    Err(Error::proxy(&uri, "gave no connection in time").transient())
                }
                Err(elapsed) => Err(Error::connecting(io::Error::from(elapsed))),
            }
        })
    }
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct OpenConnection {
    stream: Box<dyn Stream>,
    /// Whether the stream leads to a proxy, which must be told each request's whole URL.
    forwards: bool,
}

impl Connection for OpenConnection {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.forwards)
    }
}

impl AsyncRead for OpenConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for OpenConnection {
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
