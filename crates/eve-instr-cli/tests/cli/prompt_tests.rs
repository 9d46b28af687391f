//! `test`, on folders.

use std::{fs, io::ErrorKind, net::TcpListener};

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, SEED, dynamic, snapshot};

const HELLO: (&str, &str) = ("prompt-tests/hello.toml", "[[step]]\nsend = 'Hello'");

pub(crate) fn edit(project: &Project, path: &str, old: &str, new: &str) {
    let text = fs::read_to_string(project.path(path)).unwrap();
    assert!(text.contains(old), "{text}");
    project.write(path, text.replace(old, new));
}

#[test]
fn the_scenarios_that_are_shipped_pass() {
    let project = Project::new(&[]);
    project.run(&["init"]).ok();
    assert_eq!(project.run(&["test"]).ok(), "ok    hello\n\n1 passed, 0 failed\n");
    let project = Project::support_agent();
    project.copy("examples/support/prompt-tests", "prompt-tests");
    assert_eq!(project.run(&["test"]).ok(), "ok    refund\n\n1 passed, 0 failed\n");
}

#[cfg(unix)]
#[test]
fn a_linked_folder_of_scenarios_is_played_once() {
    let project =
        Project::new(&[("agent/instructions.md", "Help."), HELLO, ("shared/more.toml", HELLO.1)]);
    for (target, link) in [("../shared", "prompt-tests/shared"), ("../prompt-tests", "shared/back")]
    {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    project.write("prompt-tests/real/own.toml", HELLO.1);
    std::os::unix::fs::symlink("real", project.path("prompt-tests/alias")).unwrap();
    project.run(&["test", "--update"]).ok();
    assert_eq!(
        project.run(&["test"]).ok(),
        "ok    hello\nok    real/own\nok    shared/more\n\n3 passed, 0 failed\n"
    );
}

#[test]
fn an_edit_fails_each_scenario_and_is_shown_once() {
    let project = Project::support_agent();
    project.copy("examples/support/prompt-tests", "prompt-tests");
    project.write(HELLO.0, HELLO.1);
    let mut shown = project.transcript(&["test", "test hello --update", "test nothing"]);
    edit(&project, "agent/instructions.md", "a few plain sentences", "one sentence");
    edit(&project, "agent/instructions/returns.ts", "60", "45");
    shown += &project.transcript(&["test", "test --update", "test hello --json"]);
    snapshot!(shown);
}

#[test]
fn a_folder_that_does_not_build_is_reported_once() {
    let broken = ("agent/tools/pay.ts", "export default {");
    let project = Project::new(&[HELLO, ("prompt-tests/b.toml", HELLO.1), broken]);
    project.write("agent/instructions.md", "Be brief.");
    let run = project.run(&["test", "--update"]);
    assert_eq!((run.stdout.as_str(), run.stderr.matches("pay.ts").count()), ("", 1), "{run}");
    run.fails_with("agent/tools/pay.ts:1");

    project.write("missing-fields.json", "{}");
    let run = project.run(&["--manifest=missing-fields.json", "test"]);
    assert_eq!((run.stdout.as_str(), run.stderr.matches("cannot use").count()), ("", 1), "{run}");

    // Beside a scenario's own mistake, each problem names its file.
    project.write("prompt-tests/b.toml", "\n[[step]");
    let run = project.run(&["test", "--json"]);
    let verdicts: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    for (index, file, line) in [(0, "b.toml", 2), (1, "agent/tools/pay.ts", 1)] {
        let problem = &verdicts[index]["problems"][0];
        assert!(problem["file"].as_str().unwrap().ends_with(file), "{run}");
        assert_eq!(problem["line"], line, "{run}");
    }
}

#[test]
fn the_clock_and_ids_are_the_same_in_each_run_and_each_place() {
    let noise = "`${ctx.now} ${new Date()} ${Math.random()} ${crypto.randomUUID()} ${ctx.turn.id}`";
    let project = Project::new(&[HELLO, ("agent/instructions.ts", &dynamic("user", noise))]);
    project.run(&["test", "--update"]).ok();
    let project = project.with("TZ", "Asia/Tokyo").with("EVE_INSTR_MODEL", "openai/other");
    assert!(!project.path(".eve-instr/sessions.db").exists());
    fs::remove_dir_all(project.path(".eve-instr")).unwrap();
    project.run(&["test"]).ok();
}

#[test]
fn a_request_that_is_not_pinned_fails_even_if_its_error_is_caught() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/plan", server.local_addr().unwrap());
    let fetched = format!("await fetch('{url}?key=secret').then((it) => it.text(), () => 'none')");
    let resolver = dynamic("user", &fetched).replace("(ctx) =>", "async () =>");
    let fixed = SEED.1.replace("\"seed\"", &fetched);
    for module in [resolver, fixed] {
        let project = Project::new(&[HELLO, ("agent/instructions.ts", &module)]);
        let refused = project.run(&["test", "--update"]);
        let message = format!("GET {url} is not pinned");
        assert!(refused.status == Some(1) && refused.stdout.contains(&message), "{refused}");
        assert!(!refused.to_string().contains("secret"));

        for plan in ["gold", "basic"] {
            let pin = format!("fetch = [{{ url = '{url}', body = '{plan}' }}]");
            project.write(
                &format!("prompt-tests/plan-{plan}.toml"),
                format!("{pin}\n{}\ncontains = ['{plan}']", HELLO.1),
            );
        }
        assert!(project.run(&["test", "plan", "--update"]).ok().ends_with("2 passed, 0 failed\n"));
    }
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_memory_provider_recalls_what_is_pinned_and_captures_only_if_live() {
    let provider = r#"import { writeFile } from "node:fs/promises";
        import { defineMemory, defineMemoryProvider } from "eve/memory";
        import { byPrincipal } from "eve/memory/scope";
        const recalled = async () => (await fetch("http://127.0.0.1:PORT/notes")).text();
        export default defineMemory({ scope: byPrincipal, provider: defineMemoryProvider({
          recall: { "turn.started": async () => ({ messages: [{ content: await recalled() }] }) },
          capture: { "turn.completed": () => writeFile("captured.txt", "A made-up turn.") },
        }) });"#;
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let provider = &provider.replace("PORT", &server.local_addr().unwrap().port().to_string());
    let step = format!("{}\ncaller = {{ id = 'ann' }}\ncontains = ['Likes tea.']", HELLO.1);
    let project = Project::new(&[
        ("agent/instructions.md", "Be brief."),
        ("agent/memory/notes.ts", provider),
        (HELLO.0, &step),
    ]);
    assert!(project.run(&["test"]).stdout.contains("/notes is not pinned"));
    for live in [false, true] {
        let pin = "fetch = [{ url = '*/notes', body = 'Likes tea.' }]";
        project.write(HELLO.0, format!("live = {live}\n{pin}\n{step}"));
        project.run(&["test", "--update"]).ok();
        assert_eq!(project.path("captured.txt").exists(), live);
    }
}

#[test]
fn a_recorded_session_plays_as_it_went() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::support_agent().with_mock(&mock);
    let send =
        |text: &str| project.run(&["send", "--session=s", "--caller=c-17", "--attr=a=b", text]);
    let order = r#"{"orderId":"A-1041"}"#;
    mock.script([
        Reply::call("look_up_order", r#"{"orderId":"A-1041","note":null}"#),
        Reply::call("look_up_order", r#"{"orderId":"none"}"#),
        Reply::call("eve__skill", r#"{"name":"warranty-claim"}"#),
        Reply::text("Two\nlines with ''' and \"\"\" and \\ and \u{1b}[0m."),
        Reply::call("refund_order", order),
        Reply::text("Refunded."),
        Reply::status(400),
        Reply::text("In short."),
    ]);
    send("Where is it?").ok();
    assert_eq!(send("Refund it.").status, Some(3));
    project.run(&["resume", "s", "--approve", "--caller=staff"]).ok();
    assert_eq!(send("This one fails.").status, Some(1));
    project.run(&["compact", "s"]).ok();
    send("Thanks.").ok();

    let commands =
        ["test --record s past", "test --record s past", "test --record s ../up", "test --update"];
    let shown = project.transcript(&commands);
    let read = |path| fs::read_to_string(project.path(path)).unwrap();
    let scenario = read("prompt-tests/past.toml");
    let untimed: Vec<_> = scenario.lines().filter(|line| !line.starts_with("now = 2")).collect();
    snapshot!(format!("{shown}\n{}", untimed.join("\n")));

    assert_calls_were_played(&project, &read("prompt-tests/past.snap"), &["4", "6", "9"]);
}

#[test]
fn a_recording_has_the_state_memories_and_window_and_a_diff_blames_no_edit_for_them() {
    let cart = "import { defineState } from 'eve/context';
        export const cart = defineState('cart', () => []);";
    let add = "import { defineTool } from 'eve/tools';
        import { cart } from '../lib/cart.ts';
        export default defineTool({ description: 'Adds.', inputSchema: { type: 'object' },
          execute() { cart.update((items) => [...items, { z: null, a: 'bell' }]); return 'added'; } });";
    let shown = dynamic("user", "`Cart: ${JSON.stringify(cart.get())}`");
    let memory = "import { defineMemory } from 'eve/memory';
        import { fileMemory } from 'eve/memory/file';
        import { byPrincipal } from 'eve/memory/scope';
        export default defineMemory({ scope: byPrincipal, provider: fileMemory() });";
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[
        ("agent/lib/cart.ts", cart),
        ("agent/tools/add.ts", add),
        ("agent/instructions.ts", &format!("import {{ cart }} from './lib/cart.ts';\n{shown}")),
        ("agent/memory/notes.ts", memory),
    ]);
    let project = project.with_mock(&mock);
    let send = |session: &str, tool: &str, input: &str| {
        mock.script([Reply::call(tool, input)]);
        project
            .run(&["--context-window=9000", "send", "--session", session, "--caller=ann", "Go"])
            .ok();
    };
    send("earlier", "notes__save_memory", r#"{"text":"Likes tea."}"#);
    send("s", "add", "{}");
    send("s", "notes__save_memory", r#"{"text":"Rides daily."}"#);
    assert_eq!(
        project.run(&["diff", "--session=s"]).ok(),
        "No text changes.\nThe cached prefix survives.\n"
    );
    send("s", "add", "{}");

    assert_eq!(project.run(&["test", "--record", "s", "old.bak/past"]).status, Some(2));
    project.run(&["test", "--record", "s", "past"]).ok();
    project.run(&["test", "--update"]).ok();
    let read = |path| fs::read_to_string(project.path(path)).unwrap();
    let (scenario, played) = (read("prompt-tests/past.toml"), read("prompt-tests/past.snap"));
    assert!(scenario.contains("model = \"openai/test\"\n"), "{scenario}");
    assert_eq!(scenario.matches("context_window = 9000").count(), 1, "{scenario}");
    assert!(played.contains("bell") && played.contains("Likes tea."), "{played}");
    assert_calls_were_played(&project, &played, &["1", "2", "6"]);
}

#[track_caller]
fn assert_calls_were_played(project: &Project, played: &str, calls: &[&str]) {
    for call in calls {
        let report = project.run(&["explain", "s", "--json", "--call", call]).json();
        for part in report["parts"].as_array().unwrap() {
            let text = eve_instr_model::escape_for_terminal(part["content"].as_str().unwrap());
            assert!(text.lines().all(|line| played.contains(line)), "{text} is not in {played}");
        }
    }
}

#[test]
fn a_recording_keeps_its_tenant() {
    let brand = dynamic("system", "`Brand ${ctx.session.tenant ?? 'default'}.`");
    let project = Project::new(&[("agent/instructions.ts", &brand)]);
    project.run(&["--model=echo", "--tenant=north", "send", "--session=s", "Hi"]).ok();
    project.run(&["--tenant=north", "test", "--record=s", "north"]).ok();
    project.run(&["test", "--update"]).ok();
    let snapshot = fs::read_to_string(project.path("prompt-tests/north.snap")).unwrap();
    assert!(
        snapshot.contains("[system] instructions.ts (function)\n    Brand north."),
        "{snapshot}"
    );
}

#[test]
fn a_cancelled_wait_and_a_tools_full_output_are_recorded() {
    let tool = |fields| format!("export default {{ description: 'Acts.', {fields} }};");
    let seen = dynamic(
        "system",
        "`Saw ${JSON.stringify(ctx.view)}`.includes('\"output\":\"42\"') ? 'A string.' : 'None.'",
    );
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[
        ("agent/instructions.ts", &seen),
        ("agent/tools/pay.ts", &tool("approval: () => true, execute: () => 1")),
        ("agent/tools/count.ts", &tool("execute: () => '42'")),
    ])
    .with_mock(&mock);
    mock.script([Reply::call("pay", "{}"), Reply::call("count", "{}")]);
    assert_eq!(project.run(&["send", "--session=s", "Pay."]).status, Some(3));
    project.run_with_input(&["chat", "--json", "--session=s"], b"{\"cancel\":true}\n").ok();
    project.run(&["send", "--session=s", "Count."]).ok();

    project.run(&["test", "--record", "s", "past"]).ok();
    project.run(&["test", "--update"]).ok();
    let played = fs::read_to_string(project.path("prompt-tests/past.snap")).unwrap();
    assert!(played.contains(": cancel") && played.contains("A string."), "{played}");
    assert_calls_were_played(&project, &played, &["3"]);
}

#[test]
fn a_parked_session_is_recorded_and_played_as_parked() {
    let mock = MockModel::builder().start().unwrap();
    let calls = || {
        Reply::call("refund_order", r#"{"orderId":"A-1041"}"#)
            .and_call("refund_order", r#"{"orderId":"A-1102"}"#)
    };
    mock.script([calls(), calls()]);
    let project = Project::support_agent().with_mock(&mock);
    let send = ["send", "--session=s", "--caller=c-17", "--json", "Refund"];
    assert_eq!(project.run(&send).status, Some(3));
    project.run(&["clear", "s"]).ok();
    let parked: serde_json::Value = serde_json::from_str(&project.run(&send).stdout).unwrap();
    let first = parked["parked"][0]["call"]["id"].as_str().unwrap();
    assert_eq!(project.run(&["resume", "s", "--approve", "--call", first]).status, Some(3));

    project.run(&["test", "--record=s", "parked"]).ok();
    project.run(&["test", "--update"]).ok();
    let snapshot = fs::read_to_string(project.path("prompt-tests/parked.snap")).unwrap();
    let steps: Vec<_> = snapshot.lines().filter_map(|line| line.strip_prefix("## Step ")).collect();
    assert_eq!(steps, ["1, call 1", "1: parked", "2: clear", "3, call 1", "3: parked"]);

    edit(&project, "agent/tools/refund_order.ts", "approval: always(),", "");
    assert_eq!(project.run(&["test", "--update"]).status, Some(1));
}

#[test]
fn a_failure_names_one_change_and_offers_no_update_that_cannot_pass() {
    let project = Project::new(&[("agent/instructions.md", "Be brief.")]);
    let steps = "[[step]]\nsend = 'One'\n[[step]]\nsend = 'Two'";
    project.write("prompt-tests/free.toml", steps);
    project.write("prompt-tests/gated.toml", format!("keep_prefix = true\n{steps}"));
    project.run(&["test", "--update"]).ok();
    project.write("agent/instructions/clock.ts", dynamic("system", "ctx.turn.input[0].text"));
    let run = project.run(&["test"]);
    assert!(run.stdout.contains("clock.ts (function): changed in step 2"), "{run}");
    assert!(!run.stderr.contains("--update"), "{run}");
    project.run(&["test", "free"]).fails_with("--update");
}

#[test]
fn a_recorded_scenario_pages_the_same_result() {
    use eve_instr_mock::{MockModel, Reply};

    let mock = MockModel::builder().start().unwrap();
    let tool = "export default { description: 'Long.', execute: () => 'x'.repeat(300000) + 'END' }";
    let project =
        Project::new(&[("instructions.md", "Help."), ("tools/long.ts", tool)]).with_mock(&mock);
    mock.script([Reply::call("long", "{}"), Reply::text("Long.")]);
    project.run_line("send --session s Read").ok();
    let history = project.run_line("history s --json").ok();
    let id = history.split("\"id\": \"").nth(1).and_then(|rest| rest.split('"').next()).unwrap();
    assert_ne!(id, "call_1");
    let page = format!(r#"{{"call":"{id}","offset":299990}}"#);
    mock.script([Reply::call("eve__result", page), Reply::text("Done.")]);
    project.run_line("send --session s More").ok();
    project.run_line("test --record s paging").ok();
    project.run_line("test --update").ok();
    let snapshot = project.shell("cat prompt-tests/*").ok();
    assert!(snapshot.contains("call_1") && !snapshot.contains("no longer holds"));
}
