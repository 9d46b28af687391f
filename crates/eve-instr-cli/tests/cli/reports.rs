//! What each command prints when it works.

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, dynamic, snapshot};

const LOOK_UP: &str = r#"{"orderId":"A-1041"}"#;

fn mock(replies: impl IntoIterator<Item = Reply>) -> MockModel {
    let mock = MockModel::builder().start().unwrap();
    mock.script(replies);
    mock
}

#[test]
fn a_turn_is_read_after_a_clear_and_a_fork_counts_its_own_calls() {
    let project = Project::new(&[("agent/instructions.md", "Be brief.")]);
    let mock = MockModel::builder().start().unwrap();
    let project = project.with_mock(&mock);
    for command in ["send --session a One", "send --session a Two", "clear a", "fork a b"] {
        project.run_line(command).ok();
    }
    project.run(&["send", "--session", "b", "Three"]).ok();
    project.write("agent/instructions/new.md", "Be kind.");
    std::fs::remove_file(project.path("agent/instructions.md")).unwrap();
    let commands =
        ["explain a --turn 2", "explain a --turn 3", "explain b", "preview --session b Four"];
    snapshot!(project.transcript(&commands));
}

#[test]
fn a_page_replaces_only_another_page() {
    let project = Project::new(&[("instructions.md", "Be brief.")]);
    project.run(&["--model=echo", "send", "Hello"]).ok();
    for _ in 0..2 {
        project.run(&["explain", "--html", "page.html"]).ok();
    }
    project.run(&["explain", "--html", "instructions.md"]).fails_with("is not a page");
    assert_eq!(std::fs::read(project.path("instructions.md")).unwrap(), b"Be brief.");
}

#[test]
fn init_then_a_turn() {
    snapshot!(Project::new(&[]).transcript(&[
        "init first",
        "init first",
        "-C first build",
        "-C first --model echo send --caller me Hello",
    ]));
}

#[test]
fn init_adds_nothing_to_an_agent() {
    for file in ["instructions.md", "system.md", "Agent/System.ts", "agent/instructions/a.md"] {
        let project = Project::new(&[(file, "")]);
        project.run(&["init"]).ok();
        assert!(project.path("eve.d.ts").exists(), "{file}");
        assert!(!project.path("agent/instructions/caller.ts").exists(), "{file}");
    }
}

#[test]
fn init_writes_types_only_where_eve_is_not_installed() {
    // Version 0.5.4 is the unrelated package that once had the name.
    for (version, writes_types) in [("1.0.0", false), ("0.5.4", true)] {
        for folder in [".", "packages/new"] {
            let package = format!(r#"{{ "version": "{version}" }}"#);
            let project = Project::new(&[("node_modules/eve/package.json", &package)]);
            project.run(&["init", folder]).ok();
            let types = project.path(folder).join("eve.d.ts");
            assert_eq!(types.exists(), writes_types, "{version} in {folder}");
        }
    }
}

#[test]
fn help() {
    snapshot!(Project::new(&[]).transcript(&["-h", "send -h"]));
}

#[test]
fn completions_name_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = Project::new(&[]).run(&["completions", shell]).ok();
        assert!(script.contains("explain") && script.contains("delivery-id"), "{shell}");
    }
}

#[test]
fn inspect() {
    let project = Project::support_agent();
    project.write("agent/channels/slack.ts", "");
    project.write("agent/tools/broken.ts", "import 'pg';\nexport default {};");
    project.write(
        "agent/instructions/year.ts",
        "import { defineInstructions } from 'eve/instructions';\n\
         export default defineInstructions({ role: 'user', content: `${Date.now() > 0}` });",
    );
    snapshot!(project.transcript(&["inspect", "inspect --json"]));
}

#[test]
fn a_session_with_a_tool() {
    let mock = mock([Reply::call("look_up_order", LOOK_UP), Reply::text("It was delivered.")]);
    snapshot!(Project::support_agent().with_mock(&mock).transcript(&[
        "sessions",
        "send --session s --caller c-17 Where?",
        "history",
        "preview --continue --caller c-23 Mine?",
        "sessions",
    ]));
}

#[test]
fn json_reports() {
    let mock = mock([]);
    let project = Project::new(&[("instructions.md", "Be brief.")]).with_mock(&mock);
    snapshot!(project.transcript(&[
        "send --session s --delivery-id 1 --json Hello",
        "send --session s --delivery-id 1 --json Hello",
        "history --json",
        "preview --session s --json Next",
        "explain --json",
        "sessions --json",
    ]));
    assert_eq!(mock.calls(), 1);
}

#[test]
fn approval() {
    let refund = || Reply::call("refund_order", LOOK_UP);
    let mock = mock([refund(), Reply::text("Refunded."), refund(), Reply::text("Not again.")]);
    let project = Project::support_agent().with_mock(&mock);
    let transcript = project.transcript(&[
        "send --session s --caller c-17 Refund!",
        "send --session s --caller c-17 Hello?",
        "resume s",
        "resume s --approve",
        "resume s --approve",
        "send --session s --caller c-17 --json Again!",
        "resume s --deny",
    ]);
    snapshot!(format!("{transcript}\n{}", project.messages("s")[2..].join("\n")));
}

#[test]
fn approval_of_one_call_among_several() {
    let both =
        Reply::call("refund_order", LOOK_UP).and_call("refund_order", r#"{"orderId":"A-1077"}"#);
    let mock = mock([both, Reply::text("One refunded.")]);
    let project = Project::support_agent().with_mock(&mock);
    let transcript = project.transcript(&[
        "send --session s --caller c-17 Refund!",
        "resume s --deny --call other",
        "resume s --deny --call call_0_1",
        "resume s --approve",
    ]);
    snapshot!(format!("{transcript}\n{}", project.messages("s")[2..].join("\n")));
}

#[test]
fn explain_names_what_broke_the_cache() {
    let mock = mock([]);
    let project = Project::new(&[
        ("instructions.md", &"Answer in a few plain sentences. ".repeat(6)),
        ("instructions/queue.ts", &dynamic("system", "`Queue: ${ctx.turn.input[0].text[0]}.`")),
    ])
    .with_mock(&mock);
    let send = |text: &str| project.run(&["send", "--session", "s", &text.repeat(200)]).ok();
    for text in ["a", "a", "b"] {
        send(text);
    }
    project.write("instructions.md", "Answer at length.");
    send("b");
    let compacted = project.transcript(&["compact s"]);
    send("b");
    let cleared = project.transcript(&["clear s"]);
    send("b");
    let explained = project.transcript(&["explain", "explain --call 1", "explain --call 99"]);
    snapshot!([compacted, cleared, explained].join("\n"));
}

#[test]
fn preview_says_when_a_turn_would_compact_and_stores_nothing() {
    let mock = mock([]);
    let project = Project::new(&[("instructions.md", "Be brief.")]).with_mock(&mock);
    project.run(&["preview", "Hello"]).ok();
    assert!(!project.path(".eve-instr/sessions.db").exists());
    for _ in 0..4 {
        project.run(&["send", "--session", "s", &"word ".repeat(200)]).ok();
    }
    let before = project.messages("s");
    let report = project.run(&["preview", "--session=s", "--context-window=1000", "Hello"]).ok();
    assert!(report.contains("The turn would compact first"), "{report}");
    assert_eq!((project.messages("s"), mock.calls()), (before, 4));
}

#[test]
fn fork_and_delete() {
    let mock = mock([]);
    let project = Project::new(&[("instructions.md", "Be brief.")]).with_mock(&mock);
    snapshot!(project.transcript(&[
        "send --session s one",
        "send --session s two",
        "fork s copy --turn 1",
        "fork s copy",
        "fork s other --turn 3",
        "delete s",
        "history s",
        "history copy",
    ]));
}

#[test]
fn a_manifest_runs_without_its_sources() {
    let built = Project::support_agent();
    let elsewhere = Project::new(&[]);
    built.run(&["build", "--out", elsewhere.path("agent.json").to_str().unwrap()]).ok();
    assert_eq!(
        elsewhere.run(&["--manifest", "agent.json", "preview", "--caller", "c-17", "Hi"]).ok(),
        built.run(&["preview", "--caller", "c-17", "Hi"]).ok(),
    );
}

#[test]
fn reports_never_pass_on_control_characters() {
    const CONTROL: &str = "\x1b]0;title\x07\u{9b}2J";
    let mock = mock([Reply::text(CONTROL), Reply::raw(400, CONTROL)]);
    let project = Project::new(&[("instructions.md", CONTROL)]).with_mock(&mock);
    project.run(&["send", "--session", CONTROL, CONTROL]).ok();
    let failed = project.run(&["send", "--continue", "again"]);
    let reports = ["history", "history --json", "sessions", "explain", "preview --continue x"];
    let shown = failed.stderr + &project.transcript(&reports);
    assert!(shown.contains("\\u001b]0;title"), "{shown}");
    assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown}");
}

#[test]
fn a_turn_is_named_by_the_id_of_its_reply() {
    let project = Project::new(&[("instructions.md", "Help.")]).with("EVE_INSTR_MODEL", "echo");
    let replies = ["One", "Two", "Three"]
        .map(|text| project.run(&["send", "--session=s", "--json", text]).json());
    let id = replies[1]["reply"]["turn"].as_str().unwrap();
    for command in ["explain", "history"] {
        let shown = |turn| project.run(&[command, "s", "--turn", turn]).ok();
        assert_eq!(shown(id), shown("2"));
    }
    let replayed = |turn| project.run(&["replay", "--session=s", "--json", "--turn", turn]).json();
    assert_eq!(replayed(id), replayed("2"));
    assert!(project.run(&["fork", "s", "t", "--turn", id]).stderr.contains("after turn 2"));
    project.run(&["explain", "s", "--turn=turn_0"]).fails_with("has no turn `turn_0`");
}

#[test]
fn a_file_that_breaks_every_call_gets_a_few_examples() {
    let project = Project::new(&[("instructions.ts", &dynamic("system", "`${Math.random()}`"))]);
    project.run_with_input(&["--model=echo", "chat"], "Hi\n".repeat(12).as_bytes()).ok();
    let shown = project.run(&["explain"]).ok();
    assert_eq!(shown.lines().filter(|line| line.starts_with("  call ")).count(), 3, "{shown}");
    assert!(shown.contains("and 8 more calls, up to call 12"), "{shown}");
}

#[test]
fn a_channel_a_kind_of_caller_and_a_list_reach_resolvers() {
    let facts = "JSON.stringify([ctx.channel.kind, ctx.session.auth.current])";
    let project = Project::new(&[("instructions.ts", &dynamic("system", facts))]);
    let options = "--channel=sms --caller=bot --caller-type=service --authenticator=oidc \
        --attr=role=a --attr=plan=gold --attr=role=b --attr=role=c";
    let caller = serde_json::json!({ "principalId": "bot", "principalType": "service", "authenticator": "oidc",
        "attributes": { "plan": "gold", "role": ["a", "b", "c"] } });
    project.transcript(&[&format!("--model=echo send {options} Hi")]);
    for command in [format!("preview --json Hi {options}"), "history --json".into()] {
        let told = project.run_line(&command).json()["parts"][0]["content"].take();
        let told: serde_json::Value = serde_json::from_str(told.as_str().unwrap()).unwrap();
        assert_eq!(told, serde_json::json!(["sms", caller]));
    }
}
