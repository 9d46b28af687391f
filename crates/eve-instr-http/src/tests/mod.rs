use std::{
    io::{BufRead, BufReader, Cursor, Write},
    net::TcpListener,
    thread::{self, JoinHandle},
};

use super::*;

mod certificates;

/// Answers one request with `response`. Returns the address, and a thread that yields the request's head.
fn serve_once(response: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(response.as_bytes()).unwrap();
        head.join("\n")
    });
    (address, server)
}

async fn get(client: &Client, url: &str) -> Result<Response, Error> {
    client.send(Method::GET, &url.parse().unwrap(), HeaderMap::new(), Bytes::new()).await
}

fn through(proxy: &str) -> Client {
    with_proxy(&format!("http://me:pw@{proxy}"))
}

fn with_proxy(url: &str) -> Client {
    Client::new(Some(Matcher::builder().all(url.to_owned()).build_lossy()), TlsClient::new([]))
}

#[tokio::test]
async fn loopback_is_reached_directly_with_the_password_of_its_url() {
    let (address, server) = serve_once("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf");
    let url = format!("http://a:b%20c@{address}/x?y#z");
    let mut response = get(&through(&address), &url).await.unwrap();
    let head = server.join().unwrap();
    assert!(head.starts_with("GET /x?y HTTP/1.1") && head.contains("Basic YTpiIGM="), "{head}");
    assert!(!head.contains("proxy"), "{head}");
    assert_eq!(response.chunk().await.unwrap().unwrap(), "half");
    assert!(!response.chunk().await.unwrap_err().is_connect());
}

#[tokio::test]
async fn a_proxy_forwards_plain_requests_and_tunnels_secure_ones() {
    for (url, line) in [
        ("http://models.invalid/v1", "GET http://models.invalid/v1 HTTP/1.1"),
        ("https://models.invalid/v1", "CONNECT models.invalid:443 HTTP/1.1"),
    ] {
        let (address, server) = serve_once("HTTP/1.1 403 No\r\ncontent-length: 0\r\n\r\n");
        assert_eq!(get(&through(&address), url).await.is_ok(), url.starts_with("http:"));
        let head = server.join().unwrap();
        assert!(head.starts_with(line) && head.contains("Basic bWU6cHc="), "{head}");
    }
}

#[tokio::test]
async fn a_proxy_that_cannot_be_used_is_named_with_its_variable() {
    // The port stays bound, so that no other server can take it, and nothing listens on it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = closed.local_addr().unwrap().to_string();
    let locked = serve_once("HTTP/1.1 407 Who\r\n\r\n").0;
    let forwarding = serve_once("HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n").0;
    let cut_off = serve_once("HTTP/1.1 502 Down\r\n\r\n").0;
    let cases = [
        (format!("http://{closed}"), "http", "cannot be reached", false),
        (format!("http://{closed}"), "https", "cannot be reached", false),
        (format!("socks5://{closed}"), "https", "SOCKS", false),
        (format!("http://{locked}"), "https", "user and password", false),
        (format!("http://{forwarding}"), "http", "user and password", false),
        (format!("http://{cut_off}"), "https", "did not open a tunnel", true),
    ];
    for (proxy, scheme, problem, is_transient) in cases {
        let error = get(&with_proxy(&proxy), &format!("{scheme}://models.invalid/")).await;
        let error = error.unwrap_err();
        assert_eq!((error.kind(), error.is_transient()), (ErrorKind::Proxy, is_transient));
        let (text, variable) = (error.to_string(), format!("{}_PROXY", scheme.to_uppercase()));
        assert!(text.contains(problem) && text.contains(&variable), "{text}");
    }
}

#[tokio::test]
async fn an_address_that_cannot_be_used_is_not_transient() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let too_long = format!("http://{}/{}", server.local_addr().unwrap(), "a".repeat(70_000));
    assert!(!get(&Client::direct(), &too_long).await.unwrap_err().is_transient());
    let handshake = TlsClient::new([]).connect("a..b", Cursor::new(Vec::new())).await;
    assert!(!handshake.unwrap_err().is_transient());
}

#[test]
fn a_user_name_is_secret_only_if_it_has_no_password() {
    let is_secret = |url: &str| url_secrets(&url.parse().unwrap()).contains(&"token".to_owned());
    assert!(is_secret("http://token@host") && is_secret("http://token:@host"));
    assert!(!is_secret("http://token:password@host"));
}
