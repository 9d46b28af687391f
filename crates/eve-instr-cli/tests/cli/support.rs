//! A scratch project, and the binary run in it.

use std::{
    fmt, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use eve_instr_mock::MockModel;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_eve-instr");

/// A user-role instruction, seeded once.
pub(crate) const SEED: (&str, &str) = (
    "instructions/seed.ts",
    r#"import { defineInstructions } from "eve/instructions";
    export default defineInstructions({ role: "user", content: "seed" });"#,
);

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A module whose function returns `content`, a JavaScript expression.
pub(crate) fn dynamic(role: &str, content: &str) -> String {
    format!(
        "import {{ defineDynamic, defineInstructions }} from 'eve/instructions';\n\
         export default defineDynamic((ctx) => defineInstructions({{ role: '{role}', content: {content} }}));"
    )
}

/// The test server's URL.
pub(crate) fn postgres() -> String {
    std::env::var("EVE_INSTR_TEST_POSTGRES").expect("this test needs EVE_INSTR_TEST_POSTGRES")
}

pub(crate) struct Project {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project.with("TZ", "UTC").with("USER", "operator")
    }

    /// A copy of the agent in `examples/support`.
    pub(crate) fn support_agent() -> Self {
        let project = Self::new(&[]);
        project.copy("examples/support/agent", "agent");
        project
    }

    pub(crate) fn with(mut self, variable: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub(crate) fn with_mock(self, mock: &MockModel) -> Self {
        self.with("EVE_INSTR_MODEL", "openai/test").with("EVE_INSTR_BASE_URL", mock.base_url())
    }

    /// Uses the server at `url`, under a tenant that no other test has.
    pub(crate) fn with_postgres(self, url: &str) -> Self {
        let tenant = format!("test-{:x}", fastrand::u64(..));
        self.with("EVE_INSTR_STORE", url).with("EVE_INSTR_TENANT", tenant)
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Copies a folder of the repository.
    pub(crate) fn copy(&self, from: &str, to: &str) {
        for entry in fs::read_dir(repository().join(from)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let (from, to) = (format!("{from}/{name}"), format!("{to}/{name}"));
            match fs::read(repository().join(&from)) {
                Ok(content) => self.write(&to, content),
                Err(_) => self.copy(&from, &to),
            }
        }
    }

    /// `program` in this project, with none of the developer's keys or settings.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a shell script that has the binary on its path.
    #[cfg(unix)]
    pub(crate) fn shell(&self, script: &str) -> Run {
        let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
        let output = self.program("sh").env("PATH", path).args(["-c", script]).output().unwrap();
        Run::new(script.into(), output)
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Run {
        self.run_with_input(arguments, b"")
    }

    pub(crate) fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Run {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).ok();
        Run::new(format!("eve-instr {}", arguments.join(" ")), child.wait_with_output().unwrap())
    }

    /// Runs a command whose arguments hold no space.
    pub(crate) fn run_line(&self, line: &str) -> Run {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    /// Runs each command as `run_line` does, and gives all that a user would see.
    pub(crate) fn transcript(&self, commands: &[&str]) -> String {
        let run = |line: &&str| self.run_line(line).to_string();
        commands.iter().map(run).collect::<Vec<_>>().join("\n")
    }

    /// A session's history, each message as `role: content`.
    pub(crate) fn messages(&self, session: &str) -> Vec<String> {
        let report = self.run(&["history", "--json", "--", session]).json();
        let parts = report["parts"].as_array().unwrap().iter();
        let line = |part: &Value| {
            format!("{}: {}", part["role"].as_str().unwrap(), part["content"].as_str().unwrap())
        };
        parts.filter(|part| part["role"] != "system").map(line).collect()
    }
}

pub(crate) struct Run {
    command: String,
    /// `None` if a signal ended the process.
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn new(command: String, Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { command, status: status.code(), stdout, stderr }
    }

    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self}");
        self.stdout
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails_with(self, message: &str) {
        assert!(
            self.status == Some(1) && self.stderr.contains(message),
            "no {message:?} in {self}"
        );
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "$ {}\n{}", self.command, self.stdout)?;
        self.stderr.lines().try_for_each(|line| writeln!(formatter, "stderr| {line}"))?;
        match self.status {
            Some(0) => Ok(()),
            Some(status) => writeln!(formatter, "exit {status}"),
            None => writeln!(formatter, "killed"),
        }
    }
}

/// Compares text with its snapshot, apart from times, ports, digests and random ids.
macro_rules! snapshot {
    ($text:expr) => {
        insta::with_settings!({ omit_expression => true, filters => vec![
            (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "YYYY-MM-DD hh:mm:ss"),
            (r"\b\d{13}\b", "0"),
            (r"turn_[0-9a-f]+", "turn_HEX"),
            (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
            (r"\b([0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{64})\b", "HEX"),
        ]}, { insta::assert_snapshot!($text) })
    };
}
pub(crate) use snapshot;
