//! Why an exchange failed, in words that never hold the URL.

use std::{error::Error as StdError, fmt, io, iter};

use hyper_util::client::legacy;

/// Why an exchange failed. It displays as its root cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    is_connect: bool,
    cause: String,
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
    /// Anything else, such as a bad certificate or a body that ends early.
    Other,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether it happened before anything was sent.
    pub fn is_connect(&self) -> bool {
        self.is_connect
    }

    pub(crate) fn invalid(error: http::uri::InvalidUri) -> Self {
        Self::new(&error, true)
    }

    pub(crate) fn of_request(error: legacy::Error) -> Self {
        Self::new(&error, error.is_connect())
    }

    pub(crate) fn broken(error: hyper::Error) -> Self {
        Self::new(&error, false)
    }

    fn new(error: &(dyn StdError + 'static), is_connect: bool) -> Self {
        let causes = || iter::successors(Some(error), |&cause| cause.source());
        let kind = match causes().find_map(|it| it.downcast_ref()).map(io::Error::kind) {
            // hyper-util gives this failure no type of its own.
            _ if causes().any(|cause| cause.to_string() == "dns error") => ErrorKind::UnknownHost,
            Some(io::ErrorKind::ConnectionRefused) => ErrorKind::Refused,
            Some(io::ErrorKind::ConnectionReset) => ErrorKind::Reset,
            Some(io::ErrorKind::TimedOut) => ErrorKind::TimedOut,
            _ => ErrorKind::Other,
        };
        Self { kind, is_connect, cause: causes().last().unwrap_or(error).to_string() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl StdError for Error {}
