//! HTTP errors, whose messages never hold a URL or a host.

use std::{error::Error as StdError, fmt, io, iter};

use http::Uri;
use hyper_util::client::legacy;

/// A failed HTTP request. For a certificate or proxy error, the message also says which setting to change.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    is_connect: bool,
    is_transient: bool,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The host's name could not be resolved.
    UnknownHost,
    /// Nothing listens at the address.
    Refused,
    /// The other side dropped the connection.
    Reset,
    /// Connecting took too long.
    TimedOut,
    /// The server's certificate was refused, or the server does not speak TLS.
    Tls,
    /// The proxy could not be reached, or did not open a tunnel.
    Proxy,
    /// Anything else, such as a body that ends early.
    Other,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the failure came before anything was sent.
    pub fn is_connect(&self) -> bool {
        self.is_connect
    }

    /// Whether a retry could succeed with no change of settings.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    pub(crate) fn connecting(error: impl StdError + 'static) -> Self {
        Self::new(&error, true)
    }

    /// The URL or its host cannot be used, so no retry can succeed.
    pub(crate) fn bad_address(error: impl StdError + 'static) -> Self {
        Self { is_transient: false, ..Self::connecting(error) }
    }

    pub(crate) fn of_request(error: legacy::Error) -> Self {
        Self::new(&error, error.is_connect())
    }

    pub(crate) fn of_body(error: hyper::Error) -> Self {
        Self::new(&error, false)
    }

    pub(crate) fn tls(message: String) -> Self {
        Self { kind: ErrorKind::Tls, is_connect: true, is_transient: false, message }
    }

    /// A failure of the proxy that carries requests for `target`.
    pub(crate) fn proxy(target: &Uri, problem: impl fmt::Display) -> Self {
        let scheme = target.scheme_str().unwrap_or_default().to_uppercase();
        let message = format!(
            "the proxy {problem}; check {scheme}_PROXY and ALL_PROXY, or add the server to NO_PROXY"
        );
        Self { kind: ErrorKind::Proxy, is_connect: true, is_transient: false, message }
    }

    /// The proxy answered with status 407.
    pub(crate) fn proxy_login(target: &Uri) -> Self {
        Self::proxy(target, "wants a valid user and password in its URL")
    }

    /// The connection to the proxy itself failed with `cause`.
    pub(crate) fn unreachable_proxy(target: &Uri, cause: &Self) -> Self {
        Self::proxy(target, format_args!("cannot be reached: {cause}"))
    }

    /// Opening a tunnel to `target` failed.
    pub(crate) fn of_tunnel(target: &Uri, error: &(dyn StdError + 'static)) -> Self {
        if let Some(cause) = causes(error).find_map(|cause| cause.downcast_ref()) {
            return Self::unreachable_proxy(target, cause);
        }
        // hyper-util does not export this error's type.
        if error.to_string().ends_with("authorization required") {
            return Self::proxy_login(target);
        }
        // The server behind the proxy may be down only for a moment.
        Self::proxy(target, "did not open a tunnel to the server").transient()
    }

    pub(crate) fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    fn new(error: &(dyn StdError + 'static), is_connect: bool) -> Self {
        if let Some(classified) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return classified.clone();
        }
        let kind = match causes(error).find_map(|it| it.downcast_ref()).map(io::Error::kind) {
            // hyper-util gives this failure no type of its own.
            _ if causes(error).any(|it| it.to_string() == "dns error") => ErrorKind::UnknownHost,
            Some(io::ErrorKind::ConnectionRefused) => ErrorKind::Refused,
            Some(io::ErrorKind::ConnectionReset) => ErrorKind::Reset,
            Some(io::ErrorKind::TimedOut) => ErrorKind::TimedOut,
            _ => ErrorKind::Other,
        };
        let message = causes(error).last().unwrap_or(error).to_string();
        Self { kind, is_connect, is_transient: true, message }
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&cause| cause.source())
}
