//! Every check that a change must pass.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{boundaries, circles, features, node, scripts};

const POSTGRES: [&str; 3] =
    ["EVE_INSTR_TEST_POSTGRES", "EVE_INSTR_TEST_POSTGRES_BIN", "EVE_INSTR_TEST_PGBOUNCER"];

pub(crate) fn run(sh: &Shell, all: bool) -> Result<()> {
    let everything = ["--locked", "--workspace", "--all-features"];
    cmd!(sh, "cargo fmt --all --check").run()?;
    boundaries::check(sh)?;
    circles::check(sh)?;
    let mut left_out = scripts::check(sh)?;
    let node = node::Available::find(sh);
    left_out.extend(node.left_out());
    let unset = POSTGRES.iter().filter(|name| sh.var_os(name).is_none());
    left_out.extend(unset.map(|name| format!("the PostgreSQL tests that need {name}")));
    let chromium = sh.var("EVE_INSTR_TEST_CHROMIUM").unwrap_or("chromium".into());
    let has_browser = cmd!(sh, "{chromium} --version").quiet().output().is_ok();
    left_out
        .extend((!has_browser).then(|| format!("the tests of the page, which need `{chromium}`")));
    ensure!(!all || left_out.is_empty(), "cannot run {}", left_out.join(", nor "));
    // Not every machine can install this linter, so `--all` does not insist on it.
    left_out.extend(scripts::check_workflows(sh)?);

    cmd!(sh, "cargo clippy {everything...} --all-targets -- -D warnings").run()?;
    features::check(sh)?;
    // This also runs each benchmark once.
    cmd!(sh, "cargo test {everything...} --all-targets").run()?;
    let pins = cmd!(sh, "cargo test {everything...} --test loader pins::");
    pins.env("TZ", "Asia/Tokyo").env("LC_ALL", "de_DE.UTF-8").run()?;
    // Tests that need a server are ignored, so that none shows as passed without one.
    let [has_server, has_programs, has_pooler] = POSTGRES.map(|name| sh.var_os(name).is_some());
    if has_server {
        let tests = ["--test", "cli", "--test", "store", "--test", "rolling_deploy"];
        cmd!(sh, "cargo test {everything...} {tests...} -- --ignored postgres --skip own_server --skip pooler")
            .run()?;
    }
    node.test(sh, &everything, has_server)?;
    if has_programs {
        cmd!(sh, "cargo test {everything...} --test store -- --ignored own_server").run()?;
    }
    if has_browser {
        cmd!(sh, "cargo test {everything...} --test review -- --ignored").run()?;
    }
    if has_programs && has_pooler {
        cmd!(sh, "cargo test {everything...} --test store -- --ignored pooler").run()?;
    }
    if all {
        cmd!(sh, "cargo test {everything...} --test sessions growth -- --ignored").run()?;
    } else {
        left_out.push("the slow test of storage growth, which `--all` adds".into());
    }
    cmd!(sh, "cargo test {everything...} --doc").run()?;
    cmd!(sh, "cargo doc {everything...} --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;

    for check in left_out {
        println!("Left out: {check}.");
    }
    Ok(())
}
