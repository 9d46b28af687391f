//! Records an agent on real eve, imports the recording, and compares it with what the model received.

mod server;

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use eve_instr_mock::{MockModel, Reply, Request};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use self::server::{Server, eve};

/// The agent, with the versions of eve and of its packages.
const AGENT: &str = "xtask/eve-agent";
/// How far `preview` may be from eve's first call, once the sizes are saved.
const TOLERANCE: f64 = 0.15;
/// An input that the whole conversation repeats, and that the recording must hold only once.
const FIRST_INPUT: &str = "Where is order 7?";

pub(crate) fn run(sh: &Shell, binary: &Path) -> Result<()> {
    let project = crate::target_folder(sh).join("eve");
    for stale in ["agent", ".eve", ".eve-instr", "eve-sizes.json", "recording.jsonl"] {
        sh.remove_path(project.join(stale))?;
    }
    sh.create_dir(&project)?;
    cmd!(sh, "cp -R {AGENT}/. {project}").run()?;
    let _in_project = sh.push_dir(&project);
    cmd!(sh, "npm install --ignore-scripts --no-audit --no-fund").run()?;
    cmd!(sh, "{binary} init --recorder").run()?;
    cmd!(sh, "node_modules/.bin/tsc --project tsconfig.eve.json").run()?;

    let (model, recording) = (MockModel::builder().start()?, project.join("recording.jsonl"));
    let eve = || eve(&project, &model.base_url());
    ensure!(eve().arg("build").status()?.success(), "eve did not build; it needs Node 24");
    let recording_to = |path: &Path| {
        let mut eve = eve();
        eve.env("EVE_INSTR_RECORDING", path);
        Server::start(eve, File::create(project.join("eve.log"))?)
    };
    let session = talk(&recording_to(&recording)?, &model)?;
    let (received, recorded) = (model.requests(), fs::read_to_string(&recording)?);
    ensure!(fs::metadata(&recording)?.permissions().mode() & 0o077 == 0, "the file is not private");
    let copies = recorded.matches(&format!("\"{FIRST_INPUT}\"")).count();
    ensure!(copies == 1, "the recording has the first input {copies} times");
    recording_to(&project.join("missing/recording.jsonl"))?.open("Hello")?;
    println!("A recorder that cannot write fails no turn.");

    let _model_url = sh.push_env("MODEL_URL", model.base_url());
    cmd!(sh, "{binary} import {recording} --save-sizes").run()?;
    let report = |arguments: &[&str]| -> Result<Value> {
        Ok(serde_json::from_str(&cmd!(sh, "{binary} {arguments...} --json").quiet().read()?)?)
    };
    let mut shown = Vec::new();
    for listed in items(&report(&["sessions"])?) {
        let id = listed["session"].as_str().context("a session has no id")?;
        let tools = stored_tools(&cmd!(sh, "{binary} export {id}").quiet().read()?)?;
        for call in items(&report(&["explain", id])?) {
            let call = report(&["explain", id, "--call", &call["number"].to_string()])?;
            shown.push(as_shown(&call, &tools));
        }
    }
    ensure!(shown.len() == received.len(), "{} calls of {}", shown.len(), received.len());
    for request in received.iter().map(as_received) {
        ensure!(shown.contains(&request), "no imported call shows {request:#}");
    }
    println!("All {} calls show the text and the tools that the model received.", shown.len());

    let calls = report(&["explain", &session])?;
    check_breaks(&calls)?;
    let preview = report(&["preview", "--caller", "ann", FIRST_INPUT])?;
    // The mock refuses eve's limit on the reply, so the first prompt is counted in a retry.
    let first = items(&calls).find(|call| call["failure"].is_null());
    check_total(&preview, first.context("no call was answered")?)
}

/// Goes through tool calls, a skill, a memory, a subagent, a compaction and a clear. Returns the id
/// of the session.
fn talk(server: &Server, model: &MockModel) -> Result<String> {
    let call = |name, input: Value| Reply::call(name, input.to_string());
    model.script([call("find_order", json!({ "order": "7" })), Reply::text("It has shipped.")]);
    let mut session = server.open(FIRST_INPUT)?;
    model.script([
        call("notes__save_memory", json!({ "text": "Rides a blue tandem." }))
            .and_call("eve__skill", json!({ "name": "warranty" }).to_string()),
        Reply::text("What is the frame number?"),
    ]);
    session.send("My blue tandem is under warranty.")?;
    model.script([call("researcher", json!({ "message": "Which chain fits a tandem?" }))]);
    session.send("Which chain do I need?")?;
    session.send("It is urgent.")?;
    model.script([call("notes__save_memory", json!({ "text": "Is in a hurry." }))]);
    session.send("Remember that I am in a hurry.")?;
    session.send("Thank you.")?;
    model.script([Reply::text("The customer needs a chain.")]);
    session.control("compact")?;
    session.send("Where were we?")?;
    session.control("clear")?;
    session.send("Hello again.")?;
    Ok(session.id)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A request's tools and its messages, each with its role, its text and its tool calls.
fn as_received(request: &Request) -> Value {
    let tool = |tool: &Value| {
        let tool = &tool["function"];
        json!([tool["name"], tool["description"], tool["parameters"]])
    };
    let message = |message: &Value| {
        let calls = items(&message["tool_calls"]).map(|call| {
            json!([call["id"], call["function"]["name"], call["function"]["arguments"]])
        });
        let text = message["content"].as_str().unwrap_or_default();
        json!([message["role"], text, Vec::from_iter(calls)])
    };
    json!({
        "tools": Vec::from_iter(items(&request.json["tools"]).map(tool)),
        "messages": Vec::from_iter(items(&request.json["messages"]).map(message)),
    })
}

/// The same for a call as `explain` shows it, whose system text comes in parts.
fn as_shown(call: &Value, tools: &[Value]) -> Value {
    let (system, history): (Vec<_>, Vec<_>) =
        items(&call["parts"]).partition(|part| part["role"] == "system");
    let mut text = String::new();
    for part in system {
        text += if text.is_empty() || text.ends_with('\n') { "" } else { "\n\n" };
        text += part["content"].as_str().unwrap_or_default();
    }
    let history = history.into_iter().map(|part| {
        let calls = items(&part["tool_calls"])
            .map(|call| json!([call["id"], call["name"], call["arguments"]]));
        json!([part["role"], part["content"], Vec::from_iter(calls)])
    });
    let tool = |name: &Value| {
        let tool = tools.iter().find(|tool| tool["name"] == *name)?;
        Some(json!([name, tool["description"], tool["input_schema"]]))
    };
    json!({
        "tools": Vec::from_iter(items(&call["tools"]).map(tool)),
        "messages": Vec::from_iter([json!(["system", text, []])].into_iter().chain(history)),
    })
}

/// The tools in a session's export, since `explain` gives only their names.
fn stored_tools(export: &str) -> Result<Vec<Value>> {
    let mut tools = Vec::new();
    for line in export.lines() {
        if let Some(commit) = serde_json::from_str::<Value>(line)?["commit"]["data"].as_str() {
            let commit: Value = serde_json::from_str(commit)?;
            tools.extend(
                items(&commit["entries"]).flat_map(|entry| items(&entry["tools"])).cloned(),
            );
        }
    }
    Ok(tools)
}

fn check_breaks(calls: &Value) -> Result<()> {
    let breaks = items(calls).flat_map(|call| {
        items(&call["breaks"]).map(|cache_break| json!([call["turn"], cache_break["cause"]]))
    });
    let mood = json!({ "kind": "source", "source": "instructions/mood.ts", "scope": "function" });
    let expected = json!([
        [4, mood],
        [6, { "kind": "memory", "slot": "notes" }],
        [7, mood],
        [7, { "kind": "compaction" }],
        [8, { "kind": "clear" }],
    ]);
    let breaks = Value::from_iter(breaks);
    ensure!(breaks == expected, "the cache breaks by turn are {breaks}, and not {expected}");
    println!("Each cache break has its cause: {breaks}");
    Ok(())
}

fn check_total(preview: &Value, first_call: &Value) -> Result<()> {
    let tokens = |value: &Value| value.as_f64().context("a report lacks a count of tokens");
    let (ours, added) = (tokens(&preview["tokens"])?, tokens(&preview["added_by_eve"])?);
    println!("`preview` has {ours} tokens, of which {added} come from the saved sizes.");
    let totals = [
        ("our estimate", &first_call["estimated_tokens"]),
        ("the mock's count", &first_call["usage"]["input"]),
    ];
    for (measure, eves) in totals {
        let (eves, off) = (tokens(eves)?, ours / tokens(eves)? - 1.0);
        println!("By {measure}, eve's first call has {eves}: {:+.1}%.", 100.0 * off);
        ensure!(off.abs() <= TOLERANCE, "that is too far off");
    }
    Ok(())
}
