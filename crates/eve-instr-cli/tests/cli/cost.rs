//! `cost`, and the dollars and file names in other reports.

use std::sync::Arc;

use eve_instr_mock::{MockModel, Reply};
use eve_instr_model::{Agent, Timestamp};
use eve_instr_runtime::{Runtime, providers::Scripted};
use eve_instr_store::SqliteStore;
use serde_json::{Value, json};

use crate::support::{Project, dynamic, snapshot};

const PRICES: &str = "['openai/test']\ninput = 200\ncache_read = 20\noutput = 1000\n";

/// Two turns with a changing system text, a fork of those, and a turn of the tenant `north`.
fn billed(mock: &MockModel) -> Project {
    let project = Project::new(&[
        ("agent/instructions.md", &"Be kind. ".repeat(40)),
        ("agent/instructions/clock.ts", &dynamic("system", "ctx.turn.input[0].text")),
        ("prices.toml", PRICES),
    ]);
    let project = project.with_mock(mock);
    project.run_with_input(&["chat", "--session=a", "--caller=ana"], b"One.\nTwo.\n").ok();
    project.run(&["fork", "a", "b"]).ok();
    project.run(&["--tenant=north", "send", "Three."]).ok();
    project
}

#[test]
fn reports_show_dollars() {
    let mock = MockModel::builder().min_cached_tokens(1).start().unwrap();
    let project = billed(&mock);
    project.write("agent/instructions.md", "Be brief.");
    snapshot!(project.transcript(&[
        "cost --prices prices.toml",
        "cost --prices prices.toml --all-tenants --by caller",
        "cost --session a --by cause",
        "cost --caller nobody",
        "cost --session missing",
        "explain a --prices prices.toml",
        "diff --latest 5 --prices prices.toml",
    ]));
}

#[test]
fn the_rows_of_every_split_add_up_to_the_total() {
    let mock = MockModel::builder().start().unwrap();
    let project = billed(&mock);
    for by in ["source", "cause", "deployment", "tenant", "caller", "model", "day"] {
        let bill = project
            .run(&["cost", "--all-tenants", "--prices=prices.toml", "--json", "--by", by])
            .json();
        assert_eq!((&bill["by"], &bill["total"]["calls"]), (&json!(by), &json!(3)));
        for field in ["input", "output", "cache_read", "cache_write", "usd"] {
            let of = |row: &Value| row[field].as_f64().unwrap();
            let sum: f64 = bill["rows"].as_array().unwrap().iter().map(of).sum();
            assert!((sum - of(&bill["total"])).abs() < 1e-8, "{field} of {bill:#}");
        }
    }
    let bill = project.run(&["cost", "--json"]).json();
    assert_eq!((&bill["unpriced"], &bill["total"]["usd"]), (&json!(["openai/test"]), &Value::Null));
}

#[test]
fn a_file_of_prices_is_read_as_it_was_saved_or_its_mistake_is_named() {
    let mock = MockModel::builder().start().unwrap();
    let project = billed(&mock);
    let cost = |file| project.run(&["cost", "--json", "--prices", file]);
    let wide = format!("\u{feff}{}", PRICES.replace('\n', "\r\n"));
    project.write("wide.toml", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(cost("wide.toml").json(), cost("prices.toml").json());
    project.write("wrong.toml", PRICES.replace("output", "out"));
    cost("wrong.toml").fails_with("wrong.toml: TOML parse error at line 4");
    cost("missing.toml").fails_with("cannot read the prices in missing.toml");
}

#[test]
fn every_session_counts_once_however_many_pages_list_them() {
    let project = Project::new(&[("agent/instructions.md", "Help.")]);
    project.run(&["--model=echo", "send", "--session=original", "Hi."]).ok();
    let original = project.run(&["export", "original"]).ok();
    let copies = (0..600).map(|id| original.replacen("original", &id.to_string(), 1));
    project.write("copies.jsonl", String::from_iter(copies));
    project.run(&["import", "copies.jsonl"]).ok();
    let calls = |option| project.run(&["cost", "--json", option]).json()["total"]["calls"].clone();
    assert_eq!([calls("--by=model"), calls("--latest=7")], [601, 7]);
}

#[test]
fn a_page_names_the_files_of_a_tool_and_a_skill_and_is_written_without_them_too() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([
        Reply::call("eve__skill", r#"{"name":"repair"}"#),
        Reply::call("eve__skill", r#"{"name":"repair","path":"parts.md"}"#),
        Reply::call("eve__skill", r#"{"name":"today"}"#),
    ]);
    let tool = r#"import { defineTool } from "eve/tools";
        export default defineTool({ description: "Pays.", inputSchema: { type: "object" }, execute: () => "Paid." });"#;
    let skill = r#"import { defineDynamic, defineSkill } from "eve/skills";
        export default defineDynamic(() => defineSkill({ description: "Today.", content: "Open." }));"#;
    let memory = include_str!("released/format_2/agent/memory/profile.ts");
    let project = Project::new(&[
        ("agent/instructions.md", "Help."),
        ("agent/tools/pay.ts", tool),
        ("agent/skills/today.ts", skill),
        ("agent/memory/notes.ts", memory),
        ("agent/skills/repair/SKILL.md", "---\ndescription: Repairs.\n---\nOil it."),
        ("agent/skills/repair/parts.md", "Chains."),
    ]);
    let project = project.with_mock(&mock);
    project.run(&["send", "--caller=ana", "Hi."]).ok();
    let sizes = project.run(&["preview", "--continue", "--caller=ana", "More"]).ok();
    assert!(sizes.contains("skill repair") && !sizes.contains("results of eve__skill"), "{sizes}");
    let page = project.run(&["explain", "--html=-"]).ok();
    for label in [
        "pay (tools/pay.ts)",
        "notes__save_memory (memory/notes.ts)",
        "skill repair (skills/repair/SKILL.md)",
        "skill repair (skills/repair/parts.md)",
        "skill today (skills/today.ts)",
    ] {
        assert!(page.contains(label), "no {label}");
    }
    std::fs::remove_dir_all(project.path("agent/skills")).unwrap();
    project.write("agent/instructions/broken.ts", "export default (");
    assert!(project.run(&["explain", "--html=-"]).ok().contains(r#""label":"skill repair""#));
    assert!(project.run(&["cost", "--html=-"]).ok().contains(r#""label":"skill repair""#));
    project.run(&["cost", "--html=agent/instructions.md"]).fails_with("is not a page");
}

#[tokio::test]
async fn since_leaves_out_the_older_calls_of_a_session_that_is_still_in_use() {
    let project =
        Project::new(&[("agent/instructions.md", "Be kind.")]).with("EVE_INSTR_STORE", "s.db");
    let store = Arc::new(SqliteStore::open(project.path("s.db")).unwrap());
    let long_ago = Runtime::builder(Agent::builder().build().unwrap(), store)
        .model(Arc::new(Scripted::new().text("Hello.")))
        .clock(|| Timestamp(1_000_000));
    long_ago.build().session("a".parse().unwrap()).send("Then.").await.unwrap();
    project.run(&["--model=echo", "send", "--session=a", "Now."]).ok();
    let calls = |option| project.run(&["cost", "--json", option]).json()["total"]["calls"].clone();
    assert_eq!(["--session=a", "--since=7d"].map(calls), [2, 1]);
}

#[test]
fn a_diff_of_builds_is_priced_for_the_model_that_would_run() {
    let settings = "export default { model: 'ollama/unpriced' };";
    let files =
        [("agent/instructions.md", "Be kind."), ("agent/agent.ts", settings), ("p.toml", PRICES)];
    let project = Project::new(&files);
    project.run(&["diff", "main"]).fails_with("`build --out FILE`");
    project.run(&["build", "--out=old.json"]).ok();
    project.write("agent/instructions.md", "Be brief.");
    let diff = ["diff", "old.json", "--prices=p.toml", "--json"];
    assert_eq!(project.run(&diff).json()["usd_afresh"], Value::Null);
    let priced = project.with("EVE_INSTR_MODEL", "openai/test").run(&diff).json();
    assert!(priced["usd_afresh"].as_f64() > Some(0.0), "{priced}");
}

#[test]
fn a_list_price_for_a_call_to_a_base_url_has_a_remark() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[("instructions.md", "Help.")]).with_mock(&mock);
    for model in ["--model=openai/gpt-5", "--model=openai/unlisted", "--model=echo"] {
        project.run(&["send", model, "Hi"]).ok();
    }
    assert!(project.run(&["cost"]).ok().contains("taken for 1 call to a base URL"));
    project.write("own.toml", "['openai/gpt-5']\ninput = 1\noutput = 1");
    assert!(!project.run(&["cost", "--prices=own.toml"]).ok().contains("base URL"));
}
