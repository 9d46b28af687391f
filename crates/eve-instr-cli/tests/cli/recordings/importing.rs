//! Importing a recording, and what the other commands then say of its sessions.

use std::fs;

use serde_json::{Value, json};

use super::{Lines, TIME, conversation, import, imported, project, said, user};
use crate::support::Project;

fn calls(project: &Project, session: &str) -> Vec<Value> {
    project.run(&["explain", session, "--json"]).json().as_array().unwrap().clone()
}

/// Each part of a call, as `source: content`.
fn parts(project: &Project, session: &str, call: &str) -> Vec<String> {
    let report = project.run(&["explain", session, "--call", call, "--json"]).json();
    let text = |part: &Value, field: &str| part[field].as_str().unwrap().to_owned();
    let parts = report["parts"].as_array().unwrap().iter();
    parts.map(|part| format!("{}: {}", text(part, "source"), text(part, "content"))).collect()
}

/// All that the reports say of both sessions.
fn reports(project: &Project) -> String {
    project.transcript(&["explain a --json", "history a --all", "history a", "explain b --json"])
}

#[test]
fn each_part_has_its_source() {
    let project = imported(conversation().text());
    let expected = [
        "eve's heading of instructions.md: Heading\n",
        "instructions.md: Be kind.\n\nBe brief.",
        "eve: Made-up preamble.",
        "eve's list of skills: Skills:\n- repair: Mends a wheel.",
        "instructions/clock.ts: Today is Tuesday",
        "unknown: Stray text.",
        "instructions/seed.ts: seed",
        "input of turn 1: Where is 7?",
        "model: ",
        r#"tool find: {"status":"shipped"}"#,
        "model: Shipped",
        "eve: No tasks.",
        "input of turn 2: And 8?",
    ];
    assert_eq!(parts(&project, "a", "3"), expected);
    assert_eq!(parts(&project, "a", "5"), ["eve: Sum up.", "summary: All of it"]);
    assert_eq!(parts(&project, "b", "1")[1..3], ["instructions.md: Help out.", "eve: Made up."]);
    assert_eq!(
        calls(&project, "b")[0]["recorded"],
        json!({ "eve": "1.9.0", "subagent": "helper" })
    );

    // Text of a file that has been edited since is not taken for eve's.
    let edited = self::project();
    edited.write("agent/instructions.md", "Be rude.");
    import(&edited, conversation().text()).ok();
    assert_eq!(
        parts(&edited, "a", "1")[0],
        "unknown: Heading\nBe kind.\n\nBe brief.\n\nMade-up preamble."
    );
}

#[test]
fn text_that_a_resolver_imports_through_another_file_is_the_resolvers() {
    let project = project();
    let resolver = crate::support::dynamic("system", "today(ctx.session.id)");
    project.write(
        "agent/instructions/clock.ts",
        format!("import {{ today }} from '../lib/index';\n{resolver}"),
    );
    project.write("agent/lib/index.ts", "export * from './days';");
    project.write("agent/lib/days.ts", "export const today = (day) => `Today is ${day}`;");
    import(&project, conversation().text()).ok();
    assert_eq!(parts(&project, "a", "3")[4], "instructions/clock.ts: Today is Tuesday");
}

#[test]
fn calls_keep_their_model_usage_time_and_cache_breaks() {
    let project = imported(conversation().text());
    let calls = calls(&project, "a");
    let causes = |call: &Value| {
        let causes = call["breaks"].as_array().unwrap().iter().map(|it| &it["cause"]);
        json!([
            call["turn"],
            Vec::from_iter(causes.map(|it| it.get("source").unwrap_or(&it["kind"])))
        ])
    };
    assert_eq!(
        Value::from_iter(calls.iter().map(causes)),
        json!([
            [1, []],
            [1, []],
            [2, ["instructions/clock.ts"]],
            [2, []],
            [2, []],
            [3, ["compaction"]],
            [4, ["clear"]]
        ])
    );
    assert_eq!((&calls[0]["model"], &calls[0]["at"]), (&json!("openai/test"), &json!(TIME)));
    assert_eq!(calls[0]["usage"], json!({ "input": 90, "output": 2, "cache_read": 7 }));
    assert_eq!(
        (&calls[2]["failure"], &calls[4]["is_summary"]),
        (&json!("overloaded"), &json!(true))
    );
    assert_eq!(project.messages("a"), ["user: seed", "user: Hello", "assistant: Hi"]);
    assert!(project.run(&["history", "a", "--all"]).ok().contains(r#"{"status":"shipped"}"#));
    assert!(project.run(&["explain", "a", "--html", "-"]).ok().contains("Stray text."));
    for (option, text) in [("--told", "no tasks"), ("--search", "where is 7")] {
        let found = project.run(&["sessions", option, text, "--json"]).json();
        assert_eq!((&found[0]["session"], &found[1]), (&json!("a"), &Value::Null), "{option}");
    }
}

#[test]
fn files_and_failed_tools_are_kept_and_other_parts_leave_their_name() {
    let file = |name, data| json!({ "type": "file", "filename": name, "data": data });
    let content = json!([file("a.jpg", "/9j/4A=="), file("b.wav", "AAAA")]);
    let result = |output| json!({ "type": "tool-result", "toolCallId": "c", "toolName": "find", "output": output });
    let outputs = [
        json!({ "type": "error-text", "value": "down" }),
        json!({ "type": "execution-denied", "reason": "no" }),
        json!({ "type": "content", "value": [{ "type": "text", "text": "fine" }] }),
    ];
    let messages = json!([{ "role": "user", "content": content }, { "role": "tool", "content": outputs.map(result) }]);
    let mut lines = Lines::default();
    lines.call("a", "a1", json!({ "turn": "t1", "system": "", "messages": messages }));
    let call = imported(lines.text()).run(&["explain", "a", "--call", "1", "--json"]).json();
    let parts = call["parts"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(parts.map(|part| json!([part["content"], part["is_error"]]))),
        json!([
            ["[b.wav that was not imported]", null],
            ["down", true],
            ["no", true],
            ["fine", null]
        ])
    );
    assert_eq!(
        call["parts"][0]["attachments"],
        json!([{ "name": "a.jpg", "media_type": "image/jpeg" }])
    );
}

#[test]
fn a_recorded_session_cannot_be_continued_in_any_way() {
    let project = imported(conversation().0[..4].join("\n"));
    assert_eq!(project.run(&["sessions", "--json"]).json()[0]["status"], "idle");
    import(&project, conversation().text()).ok();
    project.run(&["fork", "a", "copy", "--turn", "1"]).ok();
    project.write("moved.jsonl", project.run(&["export", "a"]).ok());
    project.run(&["--tenant", "other", "import", "moved.jsonl"]).ok();
    let before = reports(&project);
    for command in [
        "send --session a Hi",
        "send --session copy Hi",
        "--tenant other send --session a Hi",
        "preview --session a Hi",
        "resume a",
        "clear a",
        "compact a",
    ] {
        project
            .run_line(&format!("--model echo {command}"))
            .fails_with("was recorded on eve, so it can be read but not continued");
    }
    assert_eq!(reports(&project), before);
}

#[test]
fn a_copy_cut_anywhere_and_then_the_whole_give_the_same_sessions() {
    let lines = conversation();
    let (whole, project) = (lines.text(), project());
    let mut length = 0;
    for (line, number) in lines.0.iter().zip(1..) {
        let run = import(&project, &whole[..length + line.len() / 2]);
        assert!(run.stderr.contains(&format!("left out 1 line ({number})")), "{run}");
        length += line.len() + 1;
    }
    import(&project, &whole).ok();
    let expected = reports(&imported(&whole));
    assert_eq!(reports(&project), expected);
    for again in [whole.clone(), lines.0[..4].join("\n"), whole.repeat(2)] {
        assert_eq!(import(&project, again).stderr, "The recording has nothing new.\n");
    }
    assert_eq!(reports(&project), expected);
}

#[test]
fn a_recording_reads_the_same_however_it_was_saved() {
    let whole = conversation().text();
    let windows = format!("\u{feff}{}\r\n", whole.replace('\n', "\r\n"));
    let utf_16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = reports(&imported(&whole));
    assert_eq!(reports(&imported(&windows)), expected);
    assert_eq!(reports(&imported(utf_16)), expected);
    let piped = project();
    piped.run_with_input(&["import", "-"], whole.as_bytes()).ok();
    assert_eq!(reports(&piped), expected);
    import(&piped, whole.replace(r#""recording":1"#, r#""recording":2"#))
        .fails_with("upgrade eve-instr");
}

#[test]
fn a_bill_names_the_file_that_broke_the_cache_and_says_what_eve_does_not_tell() {
    let project = imported(conversation().text());
    project.write("prices.toml", "['openai/test']\ninput = 1e6\ncache_read = 0\noutput = 0");
    let bill = project.run(&["cost", "--json", "--by=deployment", "--prices=prices.toml"]).json();
    assert_eq!([&bill["total"]["calls"], &bill["recorded"], &bill["uncounted"]], [8, 8, 1]);
    assert_eq!(
        (&bill["total"]["usd"], &bill["rows"][0]["key"]),
        (&json!(7.0 * 83.0), &Value::Null)
    );
    assert!(
        bill["notes"].to_string().contains("the deployment and any service tier are not known")
    );
    let causes = project.run(&["cost", "--by=cause"]).ok();
    assert!(causes.contains("instructions/clock.ts"), "{causes}");
}

#[test]
fn a_lost_line_costs_only_the_calls_that_build_on_it() {
    let mut lines = conversation();
    lines.0[3].truncate(40);
    let messages = json!([user("user", "Old"), said("Older reply"), user("user", "Back")]);
    lines.call("a", "a8", json!({ "turn": "t5", "messages": messages })).reply("a", "a8", "Good");
    let project = project();
    let run = import(&project, lines.text());
    assert!(run.stderr.contains("left out 10 lines (4, 6, 9, 10, 11, …)"), "{run}");
    assert_eq!(calls(&project, "a").len(), 3);
    assert_eq!(
        parts(&project, "a", "3")[6..],
        ["imported: Old", "model: Older reply", "input of turn 2: Back"]
    );
}

#[test]
fn a_repeated_key_is_one_call_unless_the_model_answered_otherwise() {
    let mut lines = Lines::default();
    for (attempt, reply) in [None, Some("One"), Some("One"), Some("Two")].into_iter().enumerate() {
        let call =
            json!({ "id": attempt.to_string(), "turn": "t1", "messages": [user("user", "Hi")] });
        lines.call("a", "key", call);
        if let Some(reply) = reply {
            lines.reply("a", "key", reply);
        }
    }
    let project = imported(lines.text());
    let replies =
        calls(&project, "a").into_iter().map(|call| call["reply"]["parts"][0]["text"].clone());
    assert_eq!(Value::from_iter(replies), json!(["One", "Two"]));
    assert_eq!(project.messages("a"), ["user: Hi", "assistant: Two"]);
}

#[test]
fn calls_older_than_the_stored_session_are_left_out_and_counted() {
    let mut lines = Lines::default();
    for turn in ["t1", "t2"] {
        lines.call("a", turn, json!({ "turn": turn, "messages": [user("user", turn)] }));
    }
    let project = imported(&lines.0[1]);
    assert!(import(&project, lines.text()).stderr.contains("left out 1 call older"));
    assert_eq!(calls(&project, "a").len(), 1);
}

#[test]
fn an_import_overwrites_nothing_and_stays_in_its_tenant() {
    let project = project();
    project.run(&["--model", "echo", "send", "--session", "b", "Mine"]).ok();
    import(&project, conversation().text()).fails_with("`b` exists already");
    project.run(&["--tenant", "acme", "import", "recording.jsonl"]).ok();
    project.run(&["--tenant", "acme", "history", "a"]).ok();
    project.run(&["history", "a"]).fails_with("there is no session `a`");
}

#[test]
fn pruning_a_caller_says_what_it_could_not_search() {
    let project = imported(conversation().text());
    project.run(&["--model", "echo", "send", "--session", "own", "--caller", "ann", "Hi"]).ok();
    project.run(&["prune", "--caller=ben", "--yes"]).fails_with("words may remain");
    project.run(&["prune", "--caller=ben", "--search=Where", "--yes"]).ok();
    let run = project.run(&["prune", "--caller=ann", "--yes", "--keep-shared", "--json"]);
    assert!(run.stderr.contains("could not search 2 sessions (a, b)"), "{run}");
    let report = run.json();
    assert_eq!((&report["sessions"], &report["unsearched"]), (&json!(["own"]), &json!(["a", "b"])));
    // A session's age is that of its last call, and not of its import.
    let old = project.run(&["prune", "--older-than", "30d", "--yes", "--json"]).json();
    assert_eq!(old["sessions"], json!(["a", "b"]));
}

#[test]
fn diff_names_the_recorded_sessions_that_it_leaves_out() {
    let project = imported(conversation().text());
    project.run(&["diff", "--latest", "5"]).fails_with("not compared");
    project.run(&["--model", "echo", "send", "--session", "own", "Hi"]).ok();
    let run = project.run(&["diff", "--latest", "5", "--json"]);
    assert!(run.stderr.contains("not compared") && run.stderr.contains("(a, b)"), "{run}");
    assert_eq!(run.json()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn init_writes_only_the_recorder() {
    let empty = Project::new(&[]);
    empty.run(&["init", "--recorder"]).ok();
    assert_eq!(fs::read_dir(empty.path("")).unwrap().count(), 1);
    assert!(empty.path("agent/instrumentation/eve-instr.ts").is_file());

    // A new `agent/` would hide the files of a flat project.
    let flat = Project::new(&[("instructions.md", "Be kind.")]);
    let before = flat.run(&["preview", "Hi"]).ok();
    flat.run(&["init", "--recorder"]).ok();
    assert!(flat.path("instrumentation/eve-instr.ts").is_file());
    assert_eq!(flat.run(&["preview", "Hi"]).ok(), before);

    let capital = Project::new(&[("Agent/instructions.md", "Be kind.")]);
    capital.run(&["init", "--recorder"]).ok();
    assert!(capital.path("Agent/instrumentation/eve-instr.ts").is_file());
}

#[test]
fn saved_sizes_hold_no_text_and_count_in_previews_and_scenarios() {
    let project = project();
    project.write("prompt-tests/a.toml", "max_tokens = 450\n[[step]]\nsend = 'Hi'");
    project.run(&["test", "--update"]).ok();
    let preview = |arguments: &[&str]| {
        project.run(&[arguments, &["preview", "--session", "s", "Hi", "--json"]].concat()).json()
    };
    let alone = preview(&[])["tokens"].as_u64().unwrap();

    project.write("recording.jsonl", conversation().text());
    project.run(&["import", "recording.jsonl", "--save-sizes"]).ok();
    let saved: Value =
        serde_json::from_slice(&fs::read(project.path("eve-sizes.json")).unwrap()).unwrap();
    let tools = json!({ "bash": 127, "crm__search": 130, "helper": 127 });
    assert_eq!(saved["agent"], json!({ "eve": "1.9.0", "text": 11, "tools": tools }));

    let added = 11 + 127 + 130 + 127;
    assert_eq!(preview(&[])["tokens"], alone + added);
    let chat =
        project.run_with_input(&["--model=echo", "chat", "--json"], b"{\"preview\":\"Hi\"}\n").ok();
    assert!(chat.contains(&format!(r#""added_by_eve":{added}"#)), "{chat}");
    let for_helper = preview(&["--subagent", "helper"])["added_by_eve"].as_u64().unwrap();
    assert!(for_helper > added, "`find` is not the subagent's own tool");
    assert!(project.run(&["preview", "Hi"]).ok().contains("tool bash (on eve)"));
    let failed = project.run(&["test"]);
    assert!(failed.status == Some(1) && failed.to_string().contains("(on eve)"), "{failed}");

    project.write("eve-sizes.json", "{");
    project.run(&["preview", "Hi"]).fails_with("eve-sizes.json is not as");
}

#[test]
fn choosing_by_caller_and_removing_say_what_a_recording_means_for_them() {
    let project = imported(conversation().text());
    for command in ["sessions", "cost", "replay", "export"] {
        let run = project.run(&[command, "--caller=ann"]);
        assert!(run.stderr.contains("could not search 2 sessions"), "{run}");
    }
    project.run(&["--model=echo", "send", "--session=own", "Hi"]).ok();
    let removals = [
        "prune --caller=ann",
        "prune --latest=1",
        "delete own",
        "delete a",
        "prune --session=b --yes",
    ];
    let hints = removals.map(|it| project.transcript(&[it]).contains("from its recording too"));
    assert_eq!(hints, [false, false, false, true, true]);
}

#[test]
fn an_import_names_the_files_that_are_not_as_deployed() {
    let warnings = |project| import(&project, conversation().text()).stderr;
    assert!(!warnings(project()).contains("warning"));
    let edited = project();
    edited.write("agent/instructions.md", "Be curt.");
    edited.write("agent/subagents/helper/instructions.md", "Hinder.");
    let said = warnings(edited);
    assert!(said.contains("text of instructions.md, subagents/helper/instructions.md,"), "{said}");
}

#[test]
fn a_build_does_not_warn_about_the_recorder() {
    let project = project();
    project.run(&["init", "--recorder"]).ok();
    let warns = || project.run(&["build"]).stderr.contains("agent/instrumentation");
    assert!(!warns());
    project.write("agent/instrumentation/otel.ts", "");
    assert!(warns());
}

#[test]
fn a_nested_subagent_is_known_by_its_last_name_whichever_agent_imports() {
    for options in [&[][..], &["--subagent=outer/helper"]] {
        let project = project();
        std::fs::remove_dir_all(project.path("agent/subagents/helper")).unwrap();
        project.write("agent/subagents/outer/subagents/helper/instructions.md", "Help out.");
        project.write("recording.jsonl", conversation().text());
        let project = project.with("EVE_INSTR_STORE", "shared.db");
        project.run(&[options, &["import", "recording.jsonl"]].concat()).ok();
        assert_eq!(parts(&project, "a", "1")[1], "instructions.md: Be kind.\n\nBe brief.");
        assert_eq!(parts(&project, "b", "1")[1], "instructions.md: Help out.");
        project.write("agent/subagents/outer/subagents/helper/instructions.md", "Stay out.");
        let replay = ["--subagent=outer/helper", "replay", "--session=b", "--model=echo", "--json"];
        let report = project.run(&replay).json();
        let edits = report["edits"].as_array().unwrap();
        assert!(edits.iter().any(|edit| edit["after"] == "Stay out."), "{edits:?}");
    }
}

#[test]
fn a_scenario_from_a_subagents_recorded_session_is_for_that_subagent() {
    let project = imported(conversation().text());
    project.run(&["test", "--record", "b", "one"]).ok();
    assert!(project.shell("cat prompt-tests/one.toml").ok().starts_with("subagent = \"helper\""));
}
