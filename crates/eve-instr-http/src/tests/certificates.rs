//! Servers with a self-signed certificate.

use std::{fs, io::Read, path::PathBuf};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use tempfile::NamedTempFile;

use super::*;

/// A certificate for `host` as `openssl req -x509` makes it: marked as an authority.
fn for_host(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Answers one request over TLS. Returns the server's URL, and its certificate as a PEM file.
#[allow(deprecated, reason = "ring is the provider that the client uses")]
fn serve(params: &CertificateParams) -> (String, NamedTempFile) {
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, certificate.pem()).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into())
            .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        let connection = ServerConnection::new(config.into()).unwrap();
        let mut stream = StreamOwned::new(connection, listener.accept().unwrap().0);
        if stream.read(&mut [0; 4096]).is_ok() {
            stream.write_all(b"HTTP/1.1 204 Fine\r\n\r\n").unwrap();
        }
    });
    (url, file)
}

fn trusting(file: impl Into<PathBuf>) -> Client {
    Client::new(None, TlsClient::new([file.into()]))
}

/// The text of a TLS failure, which must not be retried or name the host.
async fn refusal(client: Client, url: &str) -> String {
    let error = get(&client, url).await.unwrap_err();
    assert_eq!((error.kind(), error.is_transient()), (ErrorKind::Tls, false), "{error}");
    assert!(!error.to_string().contains("127.0.0.1"), "{error}");
    error.to_string()
}

#[tokio::test]
async fn a_server_whose_certificate_is_in_a_named_file_is_trusted() {
    let mut plain = for_host("127.0.0.1");
    plain.is_ca = IsCa::ExplicitNoCa;
    for params in [for_host("127.0.0.1"), plain] {
        let (url, file) = serve(&params);
        assert_eq!(get(&trusting(file.path()), &url).await.unwrap().status(), 204);
    }
}

#[tokio::test]
async fn a_named_certificate_must_still_be_current_and_for_the_host() {
    let mut expired = for_host("127.0.0.1");
    expired.not_after = date_time_ymd(2001, 1, 1);
    for (params, problem) in [(expired, "has expired"), (for_host("other.invalid"), "another host")]
    {
        let (url, file) = serve(&params);
        assert!(refusal(trusting(file.path()), &url).await.contains(problem));
    }
}

#[tokio::test]
async fn an_unknown_certificate_is_refused_with_the_variables_to_set() {
    let another = serve(&for_host("127.0.0.1")).1;
    let text = refusal(trusting(another.path()), &serve(&for_host("127.0.0.1")).0).await;
    assert!(text.contains("NODE_EXTRA_CA_CERTS or SSL_CERT_FILE"), "{text}");

    let text = refusal(trusting("missing.pem"), &serve(&for_host("127.0.0.1")).0).await;
    assert!(text.ends_with("no certificate can be read from \"missing.pem\""), "{text}");
}

#[tokio::test]
async fn a_server_without_tls_is_told_from_one_that_is_down() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    });
    let root = serve(&for_host("127.0.0.1")).1;
    assert!(refusal(trusting(root.path()), &url).await.contains("does not speak TLS"));
}
