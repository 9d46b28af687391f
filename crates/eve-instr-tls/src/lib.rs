#![doc = include_str!("../README.md")]

use std::{path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

/// OpenSSL's and Node's environment variables for a PEM file of root certificates.
pub const ROOT_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

/// The servers that a client trusts.
#[derive(Debug)]
pub enum TrustedServers {
    /// Any server: the connection is encrypted, but the server's identity is not verified.
    Any,
    /// Servers whose certificate matches their name, and chains to a system root or to one of these roots.
    SystemAnd(Vec<CertificateDer<'static>>),
    /// Servers whose certificate chains to one of `roots`.
    Only {
        /// The trusted roots.
        roots: Vec<CertificateDer<'static>>,
        /// Whether the certificate must also be for the server's name.
        check_name: bool,
    },
}

/// Builds a client configuration that trusts `servers`. Fails if system roots are needed and none exist.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
pub fn client_config(servers: TrustedServers) -> Result<ClientConfig, Error> {
    let provider = CryptoProvider::get_default()
        .map_or_else(|| Arc::new(crypto::ring::default_provider()), Arc::clone);
    let platform = match &servers {
        TrustedServers::SystemAnd(roots) => {
            Some(rustls_platform_verifier::Verifier::new_with_extra_roots(
                roots.clone(),
                provider.clone(),
            )?)
        }
        _ => None,
    };
    let algorithms = provider.signature_verification_algorithms;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(CertificateVerifier {
            servers,
            platform,
            algorithms,
        }))
        .with_no_client_auth())
}

/// Reads a PEM file's roots, up to the first malformed block. As in Node, a missing file yields no roots.
pub fn read_roots(file: impl AsRef<Path>) -> Vec<CertificateDer<'static>> {
    let certificates = CertificateDer::pem_file_iter(file).into_iter().flatten();
    let is_root = |root: &CertificateDer<'_>| RootCertStore::empty().add(root.clone()).is_ok();
    certificates.map_while(Result::ok).filter(is_root).collect()
}

#[derive(Debug)]
struct CertificateVerifier {
    servers: TrustedServers,
    /// The operating system's verifier, if the system's roots are trusted.
    platform: Option<rustls_platform_verifier::Verifier>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (roots, check_name) = match &self.servers {
            TrustedServers::Any => return Ok(ServerCertVerified::assertion()),
            TrustedServers::SystemAnd(roots) => (roots, true),
            TrustedServers::Only { roots, check_name } => (roots, *check_name),
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let chain = if let Some(platform) = &self.platform {
            platform.verify_server_cert(certificate, intermediates, name, ocsp, now).map(drop)
        } else {
            let (mut store, algorithms) = (RootCertStore::empty(), self.algorithms.all);
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                intermediates,
                now,
                algorithms,
            )
        };
        let is_system_root = || {
            self.platform.is_some()
                && rustls_native_certs::load_native_certs().certs.contains(certificate)
        };
        match chain {
            // `openssl req -x509` makes a CA certificate. rustls checks its dates, then rejects it as a
            // server certificate. Like curl, Node and libpq, accept it if it is itself a trusted root.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.contains(certificate) || is_system_root() => {}
            chain => chain?,
        }
        if check_name {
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
    #[test]
    fn roots_ahead_of_a_malformed_block_are_read() {
        let root = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert;
        let malformed = "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), root.pem() + malformed).unwrap();
        assert_eq!(super::read_roots(file.path()), [root.der().clone()]);
    }
}
