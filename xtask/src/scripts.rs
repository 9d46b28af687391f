//! Type checks and lints for the sources that are not Rust.

use anyhow::Result;
use xshell::{Shell, cmd};

const PYTHON_PROGRAMS: [&str; 5] = [
    "conformance/run",
    "conformance/run-loader",
    "bench/commands",
    "bench/compare",
    "bench/agents_sdk_chat.py",
];

/// Runs each tool that is installed, and returns what had to be left out.
pub(crate) fn check(sh: &Shell) -> Result<Vec<String>> {
    let mut left_out = Vec::new();
    let mut has = |tool: &str| {
        let found = cmd!(sh, "{tool} --version").quiet().output().is_ok();
        left_out.extend((!found).then(|| format!("the checks that need `{tool}`")));
        found
    };
    let [tsc, oxlint] = ["node_modules/.bin/tsc", "node_modules/.bin/oxlint"];
    if has(tsc) {
        for project in cmd!(sh, "git ls-files *tsconfig.json :!*/template/*").read()?.lines() {
            cmd!(sh, "{tsc} --project {project}").run()?;
        }
    }
    if has(oxlint) {
        cmd!(sh, "{oxlint} --deny-warnings").run()?;
    }
    if has("ruff") {
        cmd!(sh, "ruff check conformance bench {PYTHON_PROGRAMS...}").run()?;
    }
    if has("mypy") {
        cmd!(sh, "mypy {PYTHON_PROGRAMS...}").run()?;
    }
    if has("shellcheck") {
        cmd!(sh, "shellcheck .ci/run").run()?;
    }
    Ok(left_out)
}

/// Lints the release workflow, or returns that this was left out.
pub(crate) fn check_workflows(sh: &Shell) -> Result<Option<String>> {
    if cmd!(sh, "actionlint --version").quiet().output().is_err() {
        return Ok(Some("the check of the workflows, which needs `actionlint`".into()));
    }
    cmd!(sh, "actionlint").run()?;
    Ok(None)
}
