//! The agent of the crash run, its model, and the CLI that drives them.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use eve_instr_mock::{MockModel, Reply, Request};
use serde_json::{Value, json};

macro_rules! agent_file {
    ($path:literal) => {
        ($path, include_str!(concat!("../../crash-agent/", $path)))
    };
}

const AGENT: [(&str, &str); 7] = [
    agent_file!("instructions/a-seed.ts"),
    agent_file!("instructions/b-events.ts"),
    agent_file!("instructions/c-function.ts"),
    agent_file!("instructions/d-state.ts"),
    agent_file!("lib/marks.ts"),
    agent_file!("memory/notes.ts"),
    agent_file!("tools/record.ts"),
];

pub(super) struct Project<'a> {
    pub(super) model: MockModel,
    /// The inputs that have reached the model.
    asked: Arc<Mutex<HashSet<String>>>,
    binary: &'a Path,
    folder: &'a Path,
    store: &'a str,
    /// Keeps this run apart from others on a shared server.
    tenant: String,
}

pub(super) fn input(session: &str, turn: usize) -> String {
    format!("{session} turn {turn}")
}

/// Three tool calls for each input, and a reply once they are answered.
fn answer(request: &Request, asked: &Mutex<HashSet<String>>) -> Reply {
    let messages = request.messages();
    let input =
        messages.iter().rfind(|message| message.role == "user").map_or("", |user| &user.text);
    asked.lock().expect("no holder panics").insert(input.into());
    let arguments = |side: &str| json!({ "mark": format!("{input} {side}") }).to_string();
    let reply = match messages.last() {
        Some(last) if last.role == "tool" => Reply::text(format!("done {input}")),
        _ => Reply::call("record", arguments("left"))
            .and_call("record", arguments("right"))
            .and_call("notes__save_memory", json!({ "text": input }).to_string()),
    };
    reply.delayed(Duration::from_millis(5))
}

impl<'a> Project<'a> {
    pub(super) fn create(binary: &'a Path, folder: &'a Path, store: &'a str) -> Result<Self> {
        for part in ["instructions", "lib", "memory", "tools"] {
            fs::create_dir(folder.join(part))?;
        }
        for (path, text) in AGENT.into_iter().chain([("runs.txt", "")]) {
            fs::write(folder.join(path), text)?;
        }
        let asked = Arc::<Mutex<_>>::default();
        let noted = asked.clone();
        let model = MockModel::builder().without_recording();
        let model = model.replies(move |request| answer(request, &noted)).start()?;
        Ok(Self {
            model,
            asked,
            binary,
            folder,
            store,
            tenant: format!("crash-{:x}", fastrand::u64(..)),
        })
    }

    pub(super) fn send(&self, session: &str, turn: usize) -> Command {
        self.command(&[
            "send",
            "--session",
            session,
            "--delivery-id",
            &turn.to_string(),
            &input(session, turn),
        ])
    }

    pub(super) fn has_reached_model(&self, session: &str, turn: usize) -> bool {
        self.asked.lock().expect("no holder panics").contains(&input(session, turn))
    }

    pub(super) fn deliver(&self, session: &str, turn: usize) -> Result<()> {
        let reply = stdout_of(self.send(session, turn))?;
        ensure!(
            reply == format!("done {}\n", input(session, turn)),
            "turn {turn} replied {reply:?}"
        );
        Ok(())
    }

    /// The report of `history --json`, or null if nothing of the session is stored.
    pub(super) fn history(&self, session: &str) -> Result<Value> {
        match self.output(&["history", session, "--json"]) {
            Err(error) if error.to_string().contains("there is no session") => Ok(Value::Null),
            report => Ok(serde_json::from_str(&report?)?),
        }
    }

    /// The notes in the session's memory.
    pub(super) fn notes(&self, session: &str) -> Result<Vec<String>> {
        let report: Value = match self.output(&["memory", "show", session, "--json"]) {
            Err(error) if error.to_string().contains("there is no memory") => return Ok(Vec::new()),
            report => serde_json::from_str(&report?)?,
        };
        let notes = report["notes"].as_array().into_iter().flatten();
        Ok(notes.filter_map(|note| note["text"].as_str()).map(String::from).collect())
    }

    pub(super) fn delete(&self, session: &str) -> Result<()> {
        if !self.notes(session)?.is_empty() {
            self.output(&["memory", "delete", session])?;
        }
        self.output(&["delete", session]).map(drop)
    }

    /// One line for each time that the tool really ran.
    pub(super) fn tool_runs(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.join("runs.txt"))?)
    }

    fn output(&self, arguments: &[&str]) -> Result<String> {
        stdout_of(self.command(arguments))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command
            .args(arguments)
            .current_dir(self.folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
            .env_clear()
            .env("EVE_INSTR_STORE", self.store)
            .env("EVE_INSTR_TENANT", &self.tenant);
        command
            .env("EVE_INSTR_MODEL", "openai/test")
            .env("EVE_INSTR_BASE_URL", self.model.base_url());
        // The audit reads whole histories, so none may be summarised.
        command.env("EVE_INSTR_CONTEXT_WINDOW", "10000000");
        // The promise: after a kill, the next sender goes on within 15 seconds.
        command.env("EVE_INSTR_LOCK_TIMEOUT", "15");
        command
    }
}

fn stdout_of(mut command: Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
