//! `replay`, and above all where it sends the text of stored sessions.

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use crate::support::{Project, Run, dynamic, snapshot};

const RETURNS: &str = "agent/instructions/returns.md";
const REFUND: &str = "import { appendFileSync } from 'node:fs';
    export default { description: 'Refunds.',
      inputSchema: { type: 'object', properties: { reason: { type: 'string', default: 'any' } } },
      execute() { appendFileSync('refunds', 'x'); return 'done'; } };";

/// A model that refunds only while it is told that it may.
fn shopkeeper() -> MockModel {
    let reply =
        |request: &eve_instr_mock::Request| match request.json.to_string().contains("may refund") {
            true if request.messages().iter().any(|it| it.role == "tool") => {
                Reply::text("Refunded.")
            }
            true => Reply::call("refund", "{}"),
            false => Reply::text("Sorry, \u{1b}[31mno."),
        };
    MockModel::builder().replies(reply).start().unwrap()
}

/// A project whose session `a` got a refund.
fn shop(mock: &MockModel) -> Project {
    let clock = dynamic("user", "`Now: ${Math.random()}`");
    let files = [
        (RETURNS, "You may refund."),
        ("agent/instructions/clock.ts", &clock),
        ("agent/tools/refund.ts", REFUND),
    ];
    let project = Project::new(&files).with_mock(mock);
    project.run(&["send", "--session=a", "Refund me."]).ok();
    project
}

fn replay(project: &Project, options: &str) -> Run {
    project.run_line(&format!("replay {options}"))
}

fn effects(report: &Value) -> Vec<&str> {
    report["calls"].as_array().unwrap().iter().map(|it| it["effect"].as_str().unwrap()).collect()
}

#[test]
fn an_edit_changes_an_action_and_nothing_runs_or_is_stored() {
    let mock = shopkeeper();
    let project = shop(&mock);
    let stored = project.run(&["export", "a"]).ok();
    project.write(RETURNS, "No refunds.");
    project.write("prices.toml", "['openai/test']\ninput = 2000.0\noutput = 0.0");
    let dry = project.transcript(&[
        "replay --latest=5",
        "replay --session=a --fail-on=action",
        "replay --session=a --without=x",
    ]);
    assert_eq!(mock.calls(), 2, "nothing is sent without --yes");
    let asked = project.transcript(&[
        "replay --session=a --yes --fail-on=action",
        "replay --session=a --turn=1 --samples=2 --yes",
    ]);
    let tokens = |text: String| {
        text.lines()
            .map(|it| if it.starts_with("openai/test") { "ROW" } else { it })
            .collect::<Vec<_>>()
            .join("\n")
    };
    snapshot!(tokens(dry + "\n" + &asked));

    let row = &replay(&project, "--session=a --prices=prices.toml --json").json()["plan"][0];
    assert_eq!((&row["calls"], &row["host"]), (&json!(2), &json!(mock.address().to_string())));
    assert!((row["usd"].as_f64().unwrap() - row["input"].as_f64().unwrap() * 0.002).abs() < 1e-9);
    assert_eq!(project.run(&["export", "a"]).ok(), stored);
    assert_eq!(std::fs::read(project.path("refunds")).unwrap(), b"x");
}

#[test]
fn only_what_an_edit_touched_changes() {
    let mock = shopkeeper();
    let project = shop(&mock);
    project.write("agent/tools/refund.ts", REFUND.replace("'x'", "'y'"));
    assert_eq!(replay(&project, "--session=a --yes --json").json()["skipped"]["unchanged"], 2);

    project.write(RETURNS, "You may refund today.");
    assert_eq!(
        effects(&replay(&project, "--session=a --yes --json --fail-on=any").json()),
        ["same", "same"]
    );
    let mut bodies =
        Vec::from_iter(mock.requests().iter().map(|it| it.json.to_string().replace(" today", "")));
    bodies.sort();
    bodies.dedup();
    assert_eq!((mock.calls(), bodies.len()), (4, 2));

    project.write("agent/instructions/clock.ts", dynamic("user", "`Turn of ${ctx.session.id}`"));
    let report = replay(&project, "--session=a --json").json();
    assert!(
        report["edits"].as_array().unwrap().iter().any(|it| it["after"] == "Turn of a"),
        "{report}"
    );
    assert_eq!(report["caveats"], json!([]));
}

#[test]
fn only_a_typed_model_redirects_a_call() {
    let mock = shopkeeper();
    let project = shop(&mock).with("EVE_INSTR_MODEL", "openai/other");
    project.write(RETURNS, "No refunds.");
    project.write("agent/agent.ts", "export default { model: 'openai/third' };");
    let models = |from: usize| {
        Vec::from_iter(mock.requests()[from..].iter().map(|it| it.json["model"].clone()))
    };
    assert!(replay(&project, "--session=a --yes").ok().contains("keeps its first model"));
    assert_eq!(models(2), ["test", "test"]);

    project.write(RETURNS, "You may refund.");
    project.run(&["--model=openai/typed", "replay", "--session=a", "--yes"]).ok();
    assert_eq!(models(4), ["typed", "typed"]);
    replay(&project, "--session=a --yes --model=openai/test").ok();
    assert_eq!(mock.calls(), 6, "the model and the prompt are the same");
    replay(&project, "--session=a --yes --model=openai/typed --samples=2").ok();
    assert_eq!(
        models(6).iter().filter(|model| *model == "test").count(),
        4,
        "the stored prompt stays on its model"
    );
}

#[test]
fn a_call_to_an_own_server_never_goes_to_a_hosted_api() {
    let project = shop(&shopkeeper()).with("EVE_INSTR_BASE_URL", "");
    project.write(RETURNS, "No refunds.");
    // No key is set and there is no --yes, so a fault here could still send nothing.
    for options in [
        "--session=a",
        "--session=a --model=openai/test",
        "--session=a --model=anthropic/claude-sonnet-5",
    ] {
        let run = replay(&project, options);
        assert!(!run.stdout.contains("api."), "{run}");
        run.fails_with("server of your own");
    }
    replay(&project, "--session=a --yes").fails_with("server of your own");
    assert_eq!(
        effects(&replay(&project, "--session=a --model=echo --yes --json").json()),
        ["action", "words"]
    );
}

#[test]
fn tenants_stay_apart_and_a_forks_copies_are_asked_once() {
    let mock = shopkeeper();
    let project = shop(&mock);
    project.run(&["--tenant=north", "send", "--session=a", "From the north."]).ok();
    project.run(&["fork", "a", "b"]).ok();
    project.run(&["build", "--out=old.json"]).ok();
    project.write(RETURNS, "No refunds.");
    let calls = |options: &str| {
        let report = replay(&project, &format!("--json {options}")).json();
        let calls = report["calls"].as_array().unwrap().iter();
        Vec::from_iter(calls.map(|it| {
            format!("{}/{}", it["tenant"].as_str().unwrap_or(""), it["session"].as_str().unwrap())
        }))
    };
    assert_eq!(calls("--latest=9"), ["/a", "/a"]);
    assert_eq!(calls("--session=b"), ["/b", "/b"]);
    assert_eq!(calls("--tenant=north --latest=9"), ["north/a", "north/a"]);
    assert_eq!(calls("--all-tenants"), ["/a", "/a", "north/a", "north/a"]);
    assert_eq!(calls("--all-tenants --manifest=old.json"), [""; 0]);
    replay(&project, "--session=missing").fails_with("missing");
    assert_eq!(replay(&project, "--yes").status, Some(2), "sessions must be chosen");
}

#[test]
fn a_parked_call_is_replayed_and_thinking_is_not_sent_after_another_prompt() {
    let mock = shopkeeper();
    let asking = REFUND.replace("execute()", "approval: () => 'user-approval', execute()");
    let project = Project::new(&[(RETURNS, "You may refund."), ("agent/tools/refund.ts", &asking)])
        .with_mock(&mock)
        .with("EVE_INSTR_MODEL", "anthropic/claude-sonnet-5");
    mock.script([
        Reply::thinking("Greet.").and_text("Hello."),
        Reply::thinking("Pay.").and_call("refund", "{}"),
    ]);
    project.run(&["send", "--session=a", "Hello."]).ok();
    assert_eq!(project.run(&["send", "--session=a", "Refund me."]).status, Some(3));
    project.write(RETURNS, "No refunds.");
    assert_eq!(
        effects(&replay(&project, "--status=parked --yes --json").json()),
        ["words", "action"]
    );
    assert_eq!(mock.refusals(), [""; 0]);
    assert!(
        mock.requests()[2..].iter().all(|request| !request.json.to_string().contains("Greet."))
    );
}

#[test]
fn a_failed_request_fails_the_command_and_keeps_the_other_answers() {
    let mock = shopkeeper();
    let project = shop(&mock);
    project.write(RETURNS, "No refunds.");
    mock.script([Reply::status(400)]);
    let run = replay(&project, "--session=a --yes");
    assert!(run.stdout.contains("Sorry") && run.stdout.contains("Not answered: 1"), "{run}");
    run.fails_with("1 request failed");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_answers_so_far() {
    let mock = shopkeeper();
    let project = shop(&mock);
    project.write(RETURNS, "No refunds.");
    // Eight requests run at once, so the ninth starts only when the first answer is in.
    (0..4).for_each(|_| drop(project.run(&["send", "--session=a", "--", "Again."])));
    (0..3).for_each(|_| drop(project.run(&["send", "--session=b", "--", "Again."])));
    project.write(RETURNS, "None at all.");
    let sent = mock.calls();
    mock.script([Reply::text("Kept.")].into_iter().chain((0..8).map(|_| Reply::hang())));
    let child = project.command(&["replay", "--latest=2", "--yes"]).spawn().unwrap();
    while mock.calls() < sent + 9 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    let run = Run::new("replay".into(), child.wait_with_output().unwrap());
    assert!(run.stdout.contains("Kept.") && run.stdout.contains("Not answered: 8"), "{run}");
    run.fails_with("interrupted");
}

#[test]
fn a_gate_fails_if_no_session_or_turn_matches() {
    let project = shop(&shopkeeper());
    replay(&project, "--search=tpyo --yes").ok();
    replay(&project, "--search=tpyo --yes --fail-on=any").fails_with("no session was replayed");
    replay(&project, "--session=a --turn=1 --yes --fail-on=any").ok();
    replay(&project, "--session=a --turn=99 --yes --fail-on=any").fails_with("check --turn");
}

#[test]
fn an_edited_resolver_sees_state_that_was_stored_as_edits() {
    let notes = "import { defineState } from 'eve/context';
        export const notes = defineState('notes', () => []);";
    let note = "import { notes } from '../lib/notes.ts';
        export default { description: 'Notes.', inputSchema: { type: 'object' },
          execute() { notes.update((all) => [...all, 'x'.repeat(500)]); return 'noted'; } };";
    let resolver = |word| {
        let content = format!("`{word}: ${{notes.get().length}}`");
        format!("import {{ notes }} from '../lib/notes.ts';\n{}", dynamic("system", &content))
    };
    let mock = MockModel::builder().start().unwrap();
    mock.script(vec![Reply::call("note", "{}"); 5]);
    let files = [("agent/lib/notes.ts", notes), ("agent/tools/note.ts", note)];
    let project = Project::new(&files).with_mock(&mock);
    project.write("agent/instructions/count.ts", resolver("Notes"));
    project.run(&["send", "--session=a", "Take notes."]).ok();
    assert!(project.run(&["export", "a"]).ok().contains("state_edited"));

    project.write("agent/instructions/count.ts", resolver("Count"));
    let report = replay(&project, "--session=a --json").json();
    let texts = report["edits"].as_array().unwrap().iter().map(|edit| edit["after"].clone());
    assert_eq!(Vec::from_iter(texts), [0, 1, 2, 3, 4, 5].map(|count| format!("Count: {count}")));
}
