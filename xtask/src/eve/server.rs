//! Real eve on loopback, with a mock as its model.

use std::{
    env,
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(180);

/// eve's command line, with none of the developer's keys or logins. `eve dev` is never run, since it
/// can reach a hosted model.
pub(super) fn eve(project: &Path, model_url: &str) -> Command {
    let mut command = Command::new("node");
    command.arg("node_modules/eve/bin/eve.js").current_dir(project).stdin(Stdio::null());
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", project);
    command.envs([
        ("EVE_TELEMETRY_DISABLED", "1"),
        ("EVE_TRACES", "off"),
        ("MODEL_URL", model_url),
    ]);
    command
}

/// `eve start`, which is stopped when this is dropped.
pub(super) struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    pub(super) fn start(mut eve: Command, log: File) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        eve.args(["start", "--host", "127.0.0.1", "--port", &address.port().to_string()]);
        eve.stdout(log.try_clone()?).stderr(log);
        let mut server = Self { process: eve.process_group(0).spawn()?, address };
        let started = Instant::now();
        while server.request("GET", "/health", "").is_err() {
            let is_starting = server.process.try_wait()?.is_none() && started.elapsed() < PATIENCE;
            ensure!(is_starting, "eve did not start; see eve.log in its project");
            sleep(Duration::from_millis(200));
        }
        Ok(server)
    }

    /// Starts a session with `message`, and waits for the reply.
    pub(super) fn open(&self, message: &str) -> Result<Session<'_>> {
        let created = self.post("/session", &json!({ "message": message }))?;
        let id = created["sessionId"].as_str().context("eve gave no session id")?.to_owned();
        let events = self.request("GET", &format!("/session/{id}/stream"), "")?;
        let mut session = Session { server: self, id, events };
        session.settle().map(|()| session)
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let mut answer = String::new();
        self.request("POST", path, &body.to_string())?.read_to_string(&mut answer)?;
        Ok(serde_json::from_str(&answer)?)
    }

    /// Returns the body of the response, which HTTP/1.0 does not split into chunks.
    fn request(&self, method: &str, path: &str, body: &str) -> Result<BufReader<TcpStream>> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let (host, length) = (self.address, body.len());
        write!(
            stream,
            "{method} /eve/v1{path} HTTP/1.0\r\nhost: {host}\r\ncontent-type: application/json\r\n\
             content-length: {length}\r\n\r\n{body}"
        )?;
        let (mut response, mut head) = (BufReader::new(stream), String::new());
        while response.read_line(&mut head)? > "\r\n".len() {}
        ensure!(head.starts_with("HTTP/1.1 2"), "{path} answered {head}");
        Ok(response)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The server is a child of the command line, in the group that `start` made.
        let group = format!("-{}", self.process.id());
        let _ = Command::new("kill").args(["--", &group]).status();
        let _ = self.process.wait();
    }
}

pub(super) struct Session<'a> {
    server: &'a Server,
    pub(super) id: String,
    events: BufReader<TcpStream>,
}

impl Session<'_> {
    pub(super) fn send(&mut self, message: &str) -> Result<()> {
        self.server.post(&format!("/session/{}", self.id), &json!({ "message": message }))?;
        self.settle()
    }

    /// Asks for `clear` or `compact`.
    pub(super) fn control(&mut self, name: &str) -> Result<()> {
        self.server.post(&format!("/session/{}/{name}", self.id), &json!({}))?;
        self.settle()
    }

    /// Waits for the latest request to end, and fails if the request did.
    fn settle(&mut self) -> Result<()> {
        for line in self.events.by_ref().lines() {
            let record: Value = serde_json::from_str(&line?).unwrap_or_default();
            let mut facts = record["facts"].as_array().into_iter().flatten();
            if let Some(settled) = facts.find(|fact| fact["type"] == "delivery.settled") {
                ensure!(settled["data"]["outcome"] != "failed", "eve failed: {settled}");
                return Ok(());
            }
        }
        bail!("eve ended the session")
    }
}
