//! The checks of the engine that runs on Node.

use anyhow::Result;
use xshell::{Shell, cmd};

/// The loader's tests that hold on any engine.
const ON_BOTH_ENGINES: [&str; 12] = [
    "awaiting::",
    "cache::",
    "context::",
    "drift::",
    "dynamic::",
    "memory::",
    "memos::",
    "pins::",
    "skills::",
    "stand_ins::",
    "state::",
    "tools::",
];

/// What this machine has.
pub(crate) struct Available {
    has_node: bool,
    has_packages: bool,
}

impl Available {
    pub(crate) fn find(sh: &Shell) -> Self {
        let has_node = cfg!(unix) && cmd!(sh, "node --version").quiet().output().is_ok();
        Self { has_node, has_packages: sh.path_exists("node_modules/@modelcontextprotocol/sdk") }
    }

    pub(crate) fn left_out(&self) -> Option<String> {
        match (self.has_node, self.has_packages) {
            (false, _) => Some("the tests of `--engine node`, which need `node`".into()),
            (true, false) => Some(
                "real packages and the samples of docs/engines.md, which need `npm install`".into(),
            ),
            (true, true) => None,
        }
    }

    /// The engines that can be run. If Node cannot, this says so.
    pub(crate) fn engines(&self) -> &'static [&'static str] {
        if self.has_node {
            return &["builtin", "node"];
        }
        println!("Left out: `--engine node`, which needs `node`.");
        &["builtin"]
    }

    /// Runs the tests that there are tools for. `selection` is Cargo's, of packages and features.
    pub(crate) fn test(&self, sh: &Shell, selection: &[&str], has_postgres: bool) -> Result<()> {
        if !self.has_node {
            return Ok(());
        }
        let tests = ["--test", "cli", "--test", "loader"];
        // The tests that need more are named, so that a new test cannot be missed.
        let others =
            ["postgres", "node_samples", "real_packages"].map(|name| format!("--skip={name}"));
        cmd!(sh, "cargo test {selection...} {tests...} -- --ignored {others...}").run()?;
        cmd!(sh, "cargo test {selection...} --test loader -- {ON_BOTH_ENGINES...}")
            .env("EVE_INSTR_TEST_ENGINE", "node")
            .run()?;
        if self.has_packages {
            let skip: &[&str] = if has_postgres { &[] } else { &["--skip", "postgres"] };
            cmd!(sh, "cargo test {selection...} --test loader -- --ignored node_samples {skip...}")
                .run()?;
            cmd!(sh, "cargo test {selection...} --test loader -- --ignored real_packages").run()?;
        }
        Ok(())
    }
}
