//! Which servers are trusted, and what to tell the user when one is not.

use std::{
    collections::BTreeSet,
    env, io,
    path::PathBuf,
    sync::{Arc, LazyLock, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::Error;

/// The variables that name a PEM file of roots: OpenSSL's and Node's.
const ROOT_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

/// The TLS settings that clients share.
pub(crate) struct Tls {
    /// Files of roots that are trusted beside the system's.
    root_files: BTreeSet<PathBuf>,
    /// Made at first use, since reading roots takes longer than the rest of a cold start.
    connector: OnceLock<TlsConnector>,
}

impl Tls {
    pub(crate) fn new(root_files: impl IntoIterator<Item = PathBuf>) -> Arc<Self> {
        Arc::new(Self { root_files: root_files.into_iter().collect(), connector: OnceLock::new() })
    }

    pub(crate) fn from_env() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Tls>> = LazyLock::new(|| {
            let files = ROOT_VARIABLES.into_iter().filter_map(env::var_os);
            Tls::new(files.filter(|file| !file.is_empty()).map(PathBuf::from))
        });
        SHARED.clone()
    }

    pub(crate) async fn connect<Stream: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        stream: Stream,
    ) -> Result<TlsStream<Stream>, Error> {
        let name = ServerName::try_from(host.to_owned()).map_err(Error::connecting)?;
        let connector = self.connector().map_err(|error| {
            self.untrusted(&format!("no root certificates can be used ({error})"))
        })?;
        connector.connect(name, stream).await.map_err(|error| self.explain(error))
    }

    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
    fn connector(&self) -> Result<&TlsConnector, rustls::Error> {
        if let Some(connector) = self.connector.get() {
            return Ok(connector);
        }
        let provider = CryptoProvider::get_default()
            .map_or_else(|| Arc::new(crypto::ring::default_provider()), Arc::clone);
        let roots: Vec<_> = self.root_files.iter().flat_map(read_roots).collect();
        let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(
            roots.iter().cloned(),
            provider.clone(),
        )?;
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { platform, roots }))
            .with_no_client_auth();
        Ok(self.connector.get_or_init(|| Arc::new(config).into()))
    }

    /// Words a failed handshake. The text that rustls gives can hold the host's name.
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

/// As in Node, a file that cannot be read adds no roots, and other servers can still be reached.
fn read_roots(file: &PathBuf) -> Vec<CertificateDer<'static>> {
    let certificates = CertificateDer::pem_file_iter(file).into_iter().flatten();
    let is_root =
        |root: &CertificateDer<'_>| rustls::RootCertStore::empty().add(root.clone()).is_ok();
    certificates.map_while(Result::ok).filter(is_root).collect()
}

/// The platform's verifier, which here also accepts a server whose own certificate is a root.
#[derive(Debug)]
struct Verifier {
    platform: rustls_platform_verifier::Verifier,
    /// The roots from the files that the user named.
    roots: Vec<CertificateDer<'static>>,
}

impl Verifier {
    fn is_root(&self, certificate: &CertificateDer<'_>) -> bool {
        self.roots.contains(certificate)
            || rustls_native_certs::load_native_certs().certs.contains(certificate)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.platform.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a certificate as an authority, which rustls refuses in a
            // server after it has checked the dates. curl and Node accept one that is a root.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.is_root(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.platform.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.platform.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.platform.supported_verify_schemes()
    }
}
