//! What a user who has no Rust gets from the npm packages.

use std::env;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::dist::{NPM, Packages};

const PNPM: &str = "pnpm@10";
const SCRIPT_SUFFIX: &str = if cfg!(windows) { ".cmd" } else { "" };
const BACKEND: &str = r#"import { Client } from "eve-instr";
const agent = new Client({ args: ["--model", "echo"] });
console.log((await agent.send({ session: "s", caller: "backend", text: "Hello" })).text);
await agent.close();
"#;

pub(crate) fn run(sh: &Shell, Packages { main, platform }: &Packages) -> Result<()> {
    let scratch = sh.create_temp_dir()?;
    let _outside = sh.push_dir(scratch.path());
    cmd!(sh, "{NPM} install --silent --prefix tools {PNPM}").run()?;
    let pnpm = scratch.path().join(format!("tools/node_modules/.bin/pnpm{SCRIPT_SUFFIX}"));

    let has_rust = |folder: &std::path::Path| {
        ["cargo", "rustc"]
            .iter()
            .any(|tool| folder.join(tool).with_extension(env::consts::EXE_EXTENSION).exists())
    };
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).filter(|folder| !has_rust(folder)))?;
    let _no_rust = sh.push_env("PATH", path);
    let _no_other_binary = sh.push_env("EVE_INSTR_BINARY", "");

    // Offline, so that the other platforms' packages are not looked for.
    let options = ["--offline", "--ignore-scripts"];
    let command = format!("node_modules/.bin/eve-instr{SCRIPT_SUFFIX}");
    for (name, manager) in [("npm", NPM.into()), ("pnpm", pnpm)] {
        let _project = sh.push_dir(sh.create_dir(format!("with-{name}"))?);
        sh.write_file("package.json", r#"{ "private": true, "type": "module" }"#)?;
        let command = sh.current_dir().join(&command);

        cmd!(sh, "{manager} add {options...} {main}").run()?;
        let advice = cmd!(sh, "{command} --version").ignore_status().read_stderr()?;
        ensure!(advice.contains("cargo install"), "a missing binary was not explained:\n{advice}");

        cmd!(sh, "{manager} add {options...} {platform}").run()?;
        cmd!(sh, "{command} init first").run()?;
        let _agent = sh.push_dir("first");
        cmd!(sh, "{command} test").run()?;
        let reply = cmd!(sh, "{command} --model echo send --caller newcomer Hello").read()?;
        ensure!(reply.contains("newcomer"), "the first turn did not show its caller:\n{reply}");
        sh.write_file("backend.mjs", BACKEND)?;
        let reply = cmd!(sh, "node backend.mjs").read()?;
        ensure!(reply.contains("backend"), "the client's turn did not show its caller:\n{reply}");
    }
    Ok(())
}
