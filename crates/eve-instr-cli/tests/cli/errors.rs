//! What each command prints when it cannot work.

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, dynamic, snapshot};

#[test]
fn wrong_usage() {
    snapshot!(Project::new(&[("instructions.md", "Be brief.")]).transcript(&[
        "histroy",
        "send Hello",
        "--model echo send ",
        "--model echo send --attr plan=gold Hello",
        "--model echo send --delivery-id 1 Hello",
        "--store mysql://me:secret@127.0.0.1/db sessions",
    ]));
}

#[test]
fn nothing_to_work_on() {
    snapshot!(Project::new(&[]).transcript(&[
        "inspect",
        "-C nowhere inspect",
        "--manifest absent.json inspect",
        "history",
        "clear absent",
        "delete absent",
        "--store mistyped.db sessions",
    ]));
}

#[test]
fn a_build_reports_every_problem() {
    let project = Project::new(&[
        ("agent/instructions/a.md", "---\nrole: user\n---\nHello"),
        ("agent/instructions/b.ts", "type T = string;\n\nexport default (;"),
        (
            "agent/instructions/c.ts",
            "import { defineInstructions } from 'eve/instructions';\n\
             export default defineInstructions({ markdown: 'Hello' });",
        ),
    ]);
    snapshot!(project.transcript(&["build"]));
}

#[test]
fn a_failed_turn() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::status(401), Reply::text("Half a reply").cut_after(2)]);
    let project = Project::new(&[(
        "instructions.ts",
        &dynamic("user", "ctx.session.auth.current.principalId"),
    )]);
    let without_key = project.transcript(&["--model anthropic/claude-sonnet-5 send Hello"]);
    let with_mock = project.with_mock(&mock).transcript(&[
        "send --session s Hello",
        "send --session s --caller me Hello",
        "send --session s --caller me Hello",
        "send --session s --caller me --delivery-id 1 Hello",
        "send --session s --caller me --delivery-id 1 Goodbye",
        "explain",
    ]);
    snapshot!([without_key, with_mock].join("\n"));
}

#[test]
fn stored_sessions_open_while_the_agent_is_broken() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[("instructions.md", "Be brief.")]).with_mock(&mock);
    project.run(&["send", "--session", "s", "Hello"]).ok();
    project.write("instructions/broken.ts", "export default (;");
    project.run(&["send", "--session", "s", "Again"]).fails_with("instructions/broken.ts:1");
    assert_eq!(project.messages("s"), ["user: Hello", "assistant: ok"]);
}

#[test]
fn a_variable_that_is_set_to_nothing_counts_as_unset() {
    let names =
        ["EVE_INSTR_STORE", "EVE_INSTR_TENANT", "EVE_INSTR_MANIFEST", "EVE_INSTR_MAX_STEPS"];
    let project = Project::new(&[("instructions.md", "Be brief.")]);
    let project = names.into_iter().fold(project, |project, name| project.with(name, ""));
    project.run(&["--model", "echo", "send", "Hello"]).ok();
    assert!(project.path(".eve-instr/sessions.db").is_file());
}

#[test]
fn a_failure_that_nobody_awaits_is_shown() {
    let text = "(Promise.reject(new Error('lost')), Promise.reject(new Error('caught')).catch(() => {}), 'Help.')";
    let project = Project::new(&[("instructions.ts", &crate::support::dynamic("system", text))]);
    let run = project.run(&["--model=echo", "send", "Hi"]);
    assert!(
        run.stderr.contains("Unhandled rejection: lost") && !run.stderr.contains("caught"),
        "{run}"
    );
}

#[test]
fn a_json_chat_that_cannot_start_says_why_in_an_event() {
    let run = Project::new(&[]).run(&["-C", "missing", "chat", "--json"]);
    let event: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(event["type"] == "error" && run.stdout.contains("cannot enter missing"), "{run}");
}

#[test]
fn json_tells_a_turn_that_parks_from_a_message_that_was_not_sent() {
    let mock = MockModel::builder().start().unwrap();
    let tool = "export default { description: 'Pays.', approval: () => true, execute() {} }";
    let project =
        Project::new(&[("instructions.md", "Help."), ("tools/pay.ts", tool)]).with_mock(&mock);
    mock.script([Reply::call("pay", "{}")]);
    for is_refused in [false, true] {
        let run = project.run_line("send --session s --json Pay");
        let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        assert!(
            report["parked"].is_array() && report.get("error").is_some() == is_refused,
            "{run}"
        );
    }
}
