//! A minimal HTTP/1.1 server. A framework would not let a test cut a response off midway.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufWriter, ErrorKind, Read, Write},
    net::TcpStream,
    thread,
};

use crate::{Reply, reply::Interruption};

const HEAD_BYTES: u64 = 64 << 10;

pub(crate) struct HttpRequest {
    /// The method and the path, without a query.
    pub(crate) target: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

pub(crate) enum HttpResponse {
    Json(u16, String),
    /// Whole events, with their framing.
    Events(Vec<String>),
    Silence,
}

/// Reads a request. A closed connection is an error.
pub(crate) fn read(reader: &mut impl BufRead) -> io::Result<HttpRequest> {
    let mut head = Vec::new();
    let mut limited = reader.take(HEAD_BYTES);
    while !head.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let mut fields = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head).map_err(io::Error::other)?;
    let path = parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default();
    let target = format!("{} {path}", parsed.method.unwrap_or_default());
    let headers: BTreeMap<_, String> = (parsed.headers.iter())
        .map(|field| (field.name.to_lowercase(), String::from_utf8_lossy(field.value).into()))
        .collect();
    let length = headers.get("content-length").map_or(Ok(0), |length| length.parse());
    let length = length.map_err(io::Error::other)?;
    let mut body = Vec::new();
    if reader.take(length).read_to_end(&mut body)? as u64 != length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(HttpRequest { target, headers, body })
}

/// Writes `response` with the delays and interruption of `reply`. An error ends the connection.
pub(crate) fn write(stream: &TcpStream, response: HttpResponse, reply: &Reply) -> io::Result<()> {
    thread::sleep(reply.delay);
    let mut writer = BufWriter::new(stream);
    let mut head = |status: u16, kind: &str, framing: &str| {
        write!(writer, "HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\n{framing}\r\n")?;
        for (name, value) in &reply.headers {
            write!(writer, "{name}: {value}\r\n")?;
        }
        writer.write_all(b"\r\n")
    };
    match response {
        HttpResponse::Silence => return hang(stream),
        HttpResponse::Json(status, body) => {
            head(status, "application/json", &format!("content-length: {}", body.len()))?;
            writer.write_all(body.as_bytes())?;
        }
        HttpResponse::Events(events) => {
            head(200, "text/event-stream", "transfer-encoding: chunked")?;
            let (count, ending) = reply.interruption.unwrap_or((events.len(), Interruption::End));
            for event in events.iter().take(count) {
                if !reply.pace.is_zero() {
                    writer.flush()?;
                    thread::sleep(reply.pace);
                }
                write!(writer, "{:x}\r\n{event}\r\n", event.len())?;
            }
            match ending {
                Interruption::End => writer.write_all(b"0\r\n\r\n")?,
                Interruption::Hang => return writer.flush().and_then(|()| hang(stream)),
                Interruption::Cut => return writer.flush().and(Err(ErrorKind::BrokenPipe.into())),
            }
        }
    }
    writer.flush()
}

fn hang(mut stream: &TcpStream) -> io::Result<()> {
    io::copy(&mut stream, &mut io::sink()).and(Err(ErrorKind::UnexpectedEof.into()))
}
