//! A loopback server whose reply is described by the request's query.
//!
//! `status`, `header` and `body` set those parts; with no `body` it echoes the request as JSON.
//! `/hang` never answers and `/endless` never stops.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::thread;

use serde_json::json;
use url::Url;

pub(crate) fn address() -> &'static str {
    static ADDRESS: LazyLock<String> = LazyLock::new(start);
    &ADDRESS
}

/// Starts a server on a port of its own.
pub(crate) fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream));
        }
    });
    address
}

fn serve(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else { return Ok(()) };
    let headers: BTreeMap<_, _> = lines
        .filter_map(|line| {
            line.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()))
        })
        .collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;

    let url = Url::parse(&format!("http://server{target}")).unwrap();
    if url.path() == "/hang" {
        return io::copy(&mut reader, &mut io::sink()).map(drop);
    }
    let asked =
        |key| url.query_pairs().filter(move |(name, _)| name == key).map(|(_, value)| value);
    let status = asked("status").next().unwrap_or("200 OK".into());
    let extra: String = asked("header").map(|header| format!("{header}\r\n")).collect();
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\n{extra}\r\n")?;
    if url.path() == "/endless" {
        return io::copy(&mut io::repeat(b'x'), &mut stream).map(drop);
    }
    let body = String::from_utf8_lossy(&body);
    let echo = json!({ "method": method, "target": target, "headers": headers, "body": body });
    stream.write_all(asked("body").next().unwrap_or(echo.to_string().into()).as_bytes())
}
