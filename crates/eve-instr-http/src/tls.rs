//! The TLS handshake, and what to tell the user when a server is not trusted.

use std::{
    collections::BTreeSet,
    env, io,
    path::PathBuf,
    sync::{Arc, LazyLock, OnceLock},
};

use eve_instr_tls::{ROOT_VARIABLES, TrustedServers, client_config, read_roots};
use rustls::{CertificateError, pki_types::ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::Error;

/// The TLS settings that clients share.
pub(crate) struct TlsClient {
    /// Files of root certificates to trust in addition to the system's roots.
    root_files: BTreeSet<PathBuf>,
    /// Made at first use, since reading roots takes longer than the rest of a cold start.
    connector: OnceLock<TlsConnector>,
}

impl TlsClient {
    pub(crate) fn new(root_files: impl IntoIterator<Item = PathBuf>) -> Arc<Self> {
        Arc::new(Self { root_files: root_files.into_iter().collect(), connector: OnceLock::new() })
    }

    pub(crate) fn from_env() -> Arc<Self> {
        static SHARED: LazyLock<Arc<TlsClient>> = LazyLock::new(|| {
            let files = ROOT_VARIABLES.into_iter().filter_map(env::var_os);
            TlsClient::new(files.filter(|file| !file.is_empty()).map(PathBuf::from))
        });
        SHARED.clone()
    }

    pub(crate) async fn connect<Stream: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        stream: Stream,
    ) -> Result<TlsStream<Stream>, Error> {
        let name = ServerName::try_from(host.to_owned()).map_err(Error::bad_address)?;
        let connector = self.connector().map_err(|error| {
            self.untrusted(&format!("no root certificates can be used ({error})"))
        })?;
        connector.connect(name, stream).await.map_err(|error| self.explain(error))
    }

    fn connector(&self) -> Result<&TlsConnector, rustls::Error> {
        if let Some(connector) = self.connector.get() {
            return Ok(connector);
        }
        let roots = self.root_files.iter().flat_map(read_roots).collect();
        let config = client_config(TrustedServers::SystemAnd(roots))?;
        Ok(self.connector.get_or_init(|| Arc::new(config).into()))
    }

    /// Converts a handshake error to our own message, since rustls's message can contain the host name.
    fn explain(&self, error: io::Error) -> Error {
        use CertificateError as Bad;
        let problem = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            None => return Error::connecting(error),
            Some(rustls::Error::InvalidCertificate(problem)) => problem,
            Some(rustls::Error::InvalidMessage(_)) => {
                return Error::tls("the server does not speak TLS; try http for https".into());
            }
            Some(other) => return Error::tls(format!("the TLS handshake failed: {other}")),
        };
        let problem = match problem {
            Bad::Expired | Bad::ExpiredContext { .. } => {
                "has expired; renew it, or check this machine's clock"
            }
            Bad::NotValidYet | Bad::NotValidYetContext { .. } => {
                "is not valid yet; check this machine's clock"
            }
            Bad::NotValidForName | Bad::NotValidForNameContext { .. } => {
                "is for another host; use one of its subject alternative names in the URL"
            }
            Bad::Revoked => "has been revoked",
            _ => return self.untrusted("the server's certificate is not from a trusted authority"),
        };
        Error::tls(format!("the server's certificate {problem}"))
    }

    fn untrusted(&self, problem: &str) -> Error {
        let [openssl, node] = ROOT_VARIABLES;
        let mut message = format!("{problem}; set {node} or {openssl} to the authority's PEM file");
        for file in self.root_files.iter().filter(|file| read_roots(file).is_empty()) {
            message += &format!("; no certificate can be read from {file:?}");
        }
        Error::tls(message)
    }
}
