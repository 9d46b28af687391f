//! libpq's `sslmode` and `sslrootcert`, on rustls.

use std::{path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;

/// Whether to encrypt, and how to check the server. As in libpq, roots that are given are used
/// even in the modes that could do without. `extra_roots` is a file that adds to the system's.
pub(super) fn configure(
    mode: Option<&str>,
    roots: Option<&Path>,
    extra_roots: Option<&Path>,
) -> Result<(SslMode, ClientConfig), String> {
    let system = roots == Some(Path::new("system"));
    let mode = mode.unwrap_or(if system { "verify-full" } else { "prefer" });
    let encryption = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => {
            return Err(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full"
                    .into(),
            );
        }
    };
    let trust = match (mode, roots.filter(|_| !system)) {
        ("verify-full", None) => Some(TrustedRoots::system(extra_roots)),
        // Anyone can get a certificate from a public authority, for some name.
        _ if system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        ("verify-ca", None) => return Err("sslmode=verify-ca needs sslrootcert=FILE".into()),
        ("disable", _) | (_, None) => None,
        (_, Some(file)) => Some(TrustedRoots::read(file)?),
    };

    #[allow(deprecated, reason = "ring builds with no cmake; what it lacks is post-quantum keys")]
    let provider = Arc::new(crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trust, check_name: mode == "verify-full", algorithms };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok((encryption, config))
}

#[derive(Debug)]
struct TrustedRoots {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl TrustedRoots {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { roots, certificates }
    }

    /// As in Node, an extra file adds the certificates ahead of the first that cannot be read.
    fn system(extra_roots: Option<&Path>) -> Self {
        let extra = extra_roots.and_then(|file| CertificateDer::pem_file_iter(file).ok());
        let mut certificates = rustls_native_certs::load_native_certs().certs;
        certificates.extend(extra.into_iter().flatten().map_while(Result::ok));
        Self::new(certificates)
    }

    fn read(file: &Path) -> Result<Self, String> {
        let failed = |reason| format!("sslrootcert `{}` {reason}", file.display());
        let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
        let trust = Self::new(certificates.map_err(|why| failed(format!("is unreadable: {why}")))?);
        if trust.roots.is_empty() {
            return Err(failed("holds no certificate in PEM form".into()));
        }
        Ok(trust)
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without checking who answers.
    trust: Option<TrustedRoots>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(TrustedRoots { roots, certificates }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms,
        ) {
            // A self-signed server is usually marked as an authority, which rustls objects to in a
            // server. libpq accepts one that the user has named as a root.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if certificates.contains(certificate) => {}
            outcome => outcome?,
        }
        if self.check_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_roots_ahead_of_a_malformed_block_are_trusted() {
        let root = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert;
        let malformed = "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), root.pem() + malformed).unwrap();
        assert!(TrustedRoots::system(Some(file.path())).certificates.contains(root.der()));
        assert!(TrustedRoots::read(file.path()).is_err());
    }
}
