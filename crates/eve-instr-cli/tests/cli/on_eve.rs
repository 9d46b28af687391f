//! Reports on a project that has parts which only eve runs.

use std::fs;

use serde_json::Value;

use crate::{
    prompt_tests::edit,
    support::{Project, dynamic},
};

const PACKAGE: &str = r#"{ "type": "module", "dependencies": { "eve": "^1.9.0" } }"#;
const EXTENSION: &str =
    r#"{ "name": "crm", "main": "index.mjs", "eve": { "extension": { "dist": "./dist" } } }"#;

fn project() -> Project {
    let policy = format!(
        "import {{ readFileSync, readdirSync }} from 'node:fs';
        const text = readFileSync('docs/policy.md', 'utf8') + readdirSync('docs');\n{}",
        dynamic("system", "text")
    );
    Project::new(&[
        ("package.json", PACKAGE),
        (".env", "SHOP=bikes"),
        ("docs/policy.md", "Returns: 30 days."),
        ("shared/audit.ts", "export const audit = 'one';"),
        ("shared/unused.ts", "export const unused = 'one';"),
        ("agent/agent.ts", "export default { description: 'one' };"),
        ("agent/instructions.md", "Main agent.\nBe kind."),
        ("agent/instructions/policy.ts", &policy),
        ("agent/lib/read-later.md", "one"),
        (
            "agent/hooks/log.ts",
            "import { audit } from '../../shared/audit.ts'; export default { audit };",
        ),
        ("agent/extensions/crm.ts", "export { default } from 'crm';"),
        ("node_modules/crm/package.json", EXTENSION),
        ("node_modules/crm/index.mjs", "export default {};"),
        ("node_modules/crm/dist/instructions.md", "one"),
        ("agent/subagents/helper/agent.ts", "export default { description: 'one' };"),
        (
            "agent/subagents/helper/instructions.ts",
            "export default { content: `Help with ${process.env.SHOP}.` };",
        ),
        ("agent/subagents/helper/subagents/inner/agent.ts", "export default {};"),
        ("prompt-tests/main.toml", "[[step]]\nsend = 'Hi'"),
    ])
}

/// Each change against `old.json`, as `kind source`.
fn changes(project: &Project, options: &[&str]) -> Vec<String> {
    let diff = project.run(&[options, &["diff", "old.json", "--json"]].concat()).json();
    let name = |it: &Value| format!("{} {}", it["kind"], it["source"]).replace('"', "");
    diff["changes"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn each_edit_is_named_once_and_no_other_file_is() {
    let project = project();
    let deployment =
        || project.run(&["build", "--json", "--out=old.json"]).json()["deployment"].take();
    let first = deployment();
    for (path, old, new, expected) in [
        ("agent/hooks/log.ts", "{ audit };", "{ audit, on: 1 };", "file agent/hooks/log.ts"),
        ("shared/audit.ts", "one", "two", "file shared/audit.ts"),
        ("agent/subagents/helper/agent.ts", "one", "two", "file agent/subagents/helper/agent.ts"),
        ("node_modules/crm/dist/instructions.md", "one", "two", "file package crm"),
        ("docs/policy.md", "30", "3", "file docs/policy.md"),
        ("agent/lib/read-later.md", "one", "two", "file agent/lib/read-later.md"),
        ("agent/agent.ts", "one", "two", "file agent/agent.ts"),
        (
            "agent/agent.ts",
            "{",
            "{ defaultTools: false,",
            "setting defaultTools, file agent/agent.ts",
        ),
        ("agent/instructions.md", "kind", "brief", "system instructions.md"),
        (
            "agent/instructions/policy.ts",
            "content: text",
            "content: text + '!'",
            "code agent/instructions/policy.ts",
        ),
    ] {
        let original = fs::read(project.path(path)).unwrap();
        edit(&project, path, old, new);
        assert_eq!(changes(&project, &[]).join(", "), expected);
        let run = project.run(&["diff", "old.json", "--fail-on=any"]);
        assert!(run.status == Some(1) && !run.stdout.contains("Nothing changes"), "{run}");
        assert_eq!(run.stdout.contains("is not known"), expected.contains("file "), "{run}");
        project.write(path, original);
    }
    project.write("docs/new.md", "");
    assert_eq!(changes(&project, &[]), ["file docs/"]);
    fs::remove_file(project.path("docs/new.md")).unwrap();

    edit(&project, "agent/hooks/log.ts", "{ audit };", "{};");
    assert_eq!(deployment(), first, "a file that is not loaded must not cost sessions their memos");
}

#[test]
fn what_is_no_edit_to_the_agent_changes_nothing() {
    let project = project();
    project.run(&["build", "--out=old.json"]).ok();
    project.write("agent/instructions.md", "\u{feff}Main agent.\r\nBe kind.");
    project.write("shared/unused.ts", "");
    project.write("agent/hooks/log.ts~", "");
    project.write("agent/hooks/log.test.ts", "");
    project.write(".env", "SHOP=boats");
    assert!(
        project.run(&["diff", "old.json", "--fail-on=any"]).ok().starts_with("Nothing changes.")
    );
}

#[test]
fn a_manifest_with_no_list_of_files_is_not_said_to_be_the_same() {
    let project = project();
    project.run(&["build", "--out=old.json"]).ok();
    let manifest = fs::read_to_string(project.path("old.json")).unwrap();
    project.write("old.json", manifest.split_once(r#","project":"#).unwrap().0.to_owned() + "}}");
    let shown = project.run(&["diff", "old.json"]).ok();
    assert!(shown.contains("no list of its source files") && !shown.contains("Nothing"), "{shown}");
    project.run(&["diff", "old.json", "--fail-on=any"]).fails_with("cannot be compared");
}

#[test]
fn each_report_says_in_one_line_what_eve_would_add() {
    let project = project();
    project.run(&["build", "--out=old.json"]).ok();
    project.run(&["--model=echo", "send", "Hi"]).ok();
    let notices = |command: &str| {
        let shown = project.transcript(&[command]);
        shown
            .lines()
            .filter(|line| line.contains("eve would add"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let line = "Not shown here: eve would add its own system text; its default tools; \
        what comes from extensions, hooks, subagents.";
    let commands = ["preview Hi", "test --update", "diff old.json", "diff --latest=1"];
    for command in commands {
        assert_eq!(notices(command), [line], "{command}");
        assert_eq!(notices(&format!("{command} --json")), [format!("stderr| {line}")], "{command}");
    }
    assert_eq!(notices("--manifest=old.json preview Hi"), [line]);
    project.write("agent/agent.ts", "export default { defaultTools: false };");
    assert!(!notices("preview Hi")[0].contains("default tools"));
    project.write("package.json", "{}");
    assert!(commands.into_iter().flat_map(notices).next().is_none());
}

#[test]
fn erasing_a_caller_reaches_the_stores_of_subagents() {
    let project = project().with("EVE_INSTR_MODEL", "echo");
    for (session, caller) in [("--session=p", "--caller=p"), ("--session=q", "--caller=q")] {
        project.run(&["--subagent=helper", "send", session, caller, "Hi"]).ok();
    }
    project.run(&["--subagent=helper", "--tenant=north", "send", "--caller=p", "Hi"]).ok();
    assert!(project.run(&["prune", "--caller=p"]).stderr.contains("other tenants have sessions"));
    let planned = project.run(&["prune", "--caller=p"]).ok();
    assert!(
        planned.ends_with("Would remove 1 session (p) under --subagent helper.\n"),
        "{planned}"
    );
    let pruned = project.run(&["prune", "--caller=p", "--yes", "--json"]).json();
    assert_eq!(pruned["subagents"]["helper"]["sessions"], serde_json::json!(["p"]));
    let left = project.run(&["--subagent=helper", "sessions", "--json"]).json();
    assert_eq!((left.as_array().unwrap().len(), &left[0]["session"]), (1, &"q".into()));
}

#[test]
fn a_nested_subagent_has_a_store_of_its_own() {
    let project = project().with("EVE_INSTR_MODEL", "echo");
    project.write("agent/subagents/helper/subagents/deep/instructions.md", "Dig.");
    project.write("agent/subagents/helper.deep/instructions.md", "Skim.");
    let sessions = [("helper/deep", "nested"), ("helper.deep", "dotted")];
    for (name, session) in sessions {
        project.run(&["--subagent", name, "send", "--session", session, "--caller=p", "Hi"]).ok();
    }
    let pruned = project.run(&["prune", "--caller=p", "--json"]).json();
    for (name, session) in sessions {
        assert_eq!(pruned["subagents"][name]["sessions"], serde_json::json!([session]));
    }
}

#[test]
fn a_subagent_is_previewed_recorded_tested_and_compared_within_its_project() {
    let project = project().with("EVE_INSTR_MODEL", "echo");
    let helper = |arguments: &[&str]| project.run(&[&["--subagent=helper"], arguments].concat());
    let shown = helper(&["preview", "Hi"]).ok();
    assert!(shown.contains("Help with bikes.") && !shown.contains("Main agent"), "{shown}");
    project.run(&["--subagent=helper/inner", "preview", "Hi"]).ok();
    for name in ["hlper", "..", ""] {
        project
            .run(&["--subagent", name, "preview", "Hi"])
            .fails_with("one of these subagents: helper");
    }

    helper(&["test"]).fails_with("has the line `subagent = \"helper\"`");
    helper(&["send", "--session=s", "Hi"]).ok();
    assert_eq!(project.run(&["sessions", "--json"]).json(), serde_json::json!([]));
    helper(&["test", "--record=s", "helper"]).ok();
    project.run(&["test", "--update"]).ok();
    let snapshot =
        |name| fs::read_to_string(project.path(&format!("prompt-tests/{name}.snap"))).unwrap();
    assert!(snapshot("helper").contains("[system] instructions.ts\n    Help with bikes."));
    assert!(snapshot("main").contains("[system] instructions.md\n    Main agent."));
    assert!(helper(&["test"]).ok().contains("1 passed"));

    project.run(&["build", "--out=old.json"]).ok();
    helper(&["diff", "old.json"]).fails_with("is not a manifest of the subagent `helper`");
    helper(&["build", "--out=old.json"]).ok();
    edit(&project, "agent/subagents/helper/instructions.ts", "Help", "Assist");
    edit(&project, "agent/instructions.md", "kind", "brief");
    assert_eq!(changes(&project, &["--subagent=helper"]), ["system instructions.ts"]);
    assert!(helper(&["diff", "--latest=1"]).ok().contains("+ Assist with bikes."));
}

fn is_channel_follows_the_file_name(engine: &str) {
    let channel = "import { defineChannel } from 'eve/channels'; export default defineChannel({});";
    let instruction = format!(
        "import {{ isChannel }} from 'eve/channels';
        import slack from './channels/slack.ts'; import sms from './channels/sms.ts';\n{}",
        dynamic("user", "`${isChannel(ctx.channel, slack)} ${isChannel(ctx.channel, sms)}`")
    );
    let step = |kind, text| {
        format!("[[step]]\nsend = 'Hi'\nchannel = {{ kind = '{kind}' }}\ncontains = ['{text}']\n")
    };
    let scenario = step("http", "false false")
        + &step("channel:slack", "true false")
        + &step("channel:sms", "false true");
    let project = Project::new(&[
        ("agent/instructions.ts", &instruction),
        ("agent/channels/slack.ts", channel),
        ("agent/channels/sms.ts", "export { default } from '../lib/sms.ts';"),
        ("agent/lib/sms.ts", channel),
        ("prompt-tests/channels.toml", &scenario),
    ])
    .with("PATH", std::env::var("PATH").unwrap())
    .with("EVE_INSTR_ENGINE", engine);
    project.run(&["test", "--update"]).ok();
    assert!(project.run(&["preview", "--channel=channel:sms", "Hi"]).ok().contains("false true"));
}

#[test]
fn is_channel_works_in_a_scenario_and_a_preview() {
    is_channel_follows_the_file_name("builtin");
}

#[test]
#[ignore = "needs Node"]
fn is_channel_works_on_node() {
    is_channel_follows_the_file_name("node");
}

#[test]
fn inspect_names_the_rules_and_a_form_that_eve_refuses_runs_with_a_warning() {
    let events = "import { defineDynamic } from 'eve/instructions';
        export default defineDynamic({ events: { 'turn.started': () => ({ content: 'Today.' }) } });";
    let project = Project::new(&[("package.json", PACKAGE), ("agent/instructions.ts", events)]);
    let preview = project.run(&["preview", "Hi"]);
    assert!(preview.stderr.contains("`defineDynamic({ events })`"), "{}", preview.stderr);
    assert!(preview.ok().contains("Today."));
    let inspected = project.run(&["inspect"]).ok();
    assert!(inspected.contains("Follows eve ^1.9.0. Rules: renewUserInstructions"), "{inspected}");
    assert!(inspected.contains("To change for eve") && !inspected.contains("Not loaded"));

    project.write("package.json", r#"{ "dependencies": { "eve": "latest" } }"#);
    assert!(project.run(&["inspect"]).ok().contains("version cannot be told"));
    assert_eq!(project.run(&["preview", "Hi"]).stderr, "");
}

#[test]
fn a_mistyped_subagent_is_named_and_a_removed_one_keeps_its_sessions() {
    let project = project().with("EVE_INSTR_MODEL", "echo");
    for command in [&["sessions"][..], &["cost"], &["prune", "--caller=p", "--yes"]] {
        project
            .run(&[&["--subagent=hepler"], command].concat())
            .fails_with("these subagents: helper");
    }
    project.run(&["--subagent=helper", "send", "--session=kept", "Hi"]).ok();
    fs::remove_dir_all(project.path("agent/subagents/helper")).unwrap();
    assert!(project.run(&["--subagent=helper", "sessions"]).ok().contains("kept"));
}
