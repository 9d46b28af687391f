//! Nothing that goes wrong in a command passes in silence.

use std::io::Write;

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use crate::support::{Project, Run, dynamic};

fn with_tool(fields: &str, mock: &MockModel) -> Project {
    let tool = format!(
        "export default {{ description: 'Pays.', inputSchema: {{ type: 'object' }}, {fields} }};"
    );
    Project::new(&[("instructions.md", "Be brief."), ("tools/pay.ts", &tool)]).with_mock(mock)
}

fn with_stdout_closed(project: &Project, arguments: &[&str], input: &str) -> Run {
    let (_, closed) = std::io::pipe().unwrap();
    let mut child = project.command(arguments).stdout(closed).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    Run::new(arguments.join(" "), child.wait_with_output().unwrap())
}

#[test]
fn continuing_keeps_the_caller_and_naming_the_session_says_that_it_had_one() {
    let shop = dynamic("system", "`for ${ctx.session.auth.current?.attributes.shop}`");
    let project = Project::new(&[("instructions.ts", &shop)]).with("EVE_INSTR_MODEL", "echo");
    project.run(&["send", "--session=s", "--caller=u", "--attr=shop=north", "one"]).ok();
    assert!(project.run(&["send", "--continue", "two"]).ok().contains("for north"));
    assert!(
        project.run(&["preview", "--continue", "--caller=v", "?"]).ok().contains("for undefined")
    );
    let run = project.run(&["send", "--session=s", "three"]);
    assert!(
        run.stderr.contains("last turn was from u") && run.stdout.contains("for undefined"),
        "{run}"
    );
}

#[test]
fn a_failed_tool_is_named_on_standard_error() {
    let mock = MockModel::builder().start().unwrap();
    let project = with_tool("execute() { throw new Error('no ledger'); }", &mock);
    mock.script([Reply::call("pay", "{}").and_call("pay", "[]")]);
    let run = project.run(&["send", "Pay."]);
    let warnings: Vec<_> =
        run.stderr.lines().filter(|line| line.starts_with("warning: tool `pay`")).collect();
    assert!(
        matches!(warnings[..], [first, second] if first.contains("invalid input") && second.contains("no ledger")),
        "{run}"
    );
    assert_eq!(run.ok(), "ok\n");
}

#[test]
fn json_is_given_for_failures_and_parked_sessions() {
    let mock = MockModel::builder().start().unwrap();
    let project = with_tool("approval: () => true, execute: () => 'paid'", &mock);
    let report = |arguments: &[&str], status| {
        let run = project.run(&[arguments, &["--json"]].concat());
        assert_eq!(run.status, Some(status), "{run}");
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    mock.script([Reply::call("pay", "{}"), Reply::status(401)]);
    for text in ["Pay.", "Hello?"] {
        assert_eq!(report(&["send", "--session=s", text], 3)["parked"][0]["call"]["name"], "pay");
    }
    let failed = report(&["resume", "s", "--approve"], 1);
    assert_eq!((&failed["session"], &failed["error"]["status"]), (&json!("s"), &json!(401)));
    assert_eq!(report(&["resume", "s"], 0)["reply"]["text"], "ok");
    assert_eq!(report(&["history", "none"], 1)["error"]["message"], "there is no session `none`");
    project.write("instructions/broken.ts", "export default (;");
    assert_eq!(report(&["build"], 1)["error"]["problems"][0]["file"], "instructions/broken.ts");
}

#[test]
fn a_denial_can_carry_a_note() {
    let mock = MockModel::builder().start().unwrap();
    let project = with_tool("approval: () => true, execute: () => 'paid'", &mock);
    mock.script([Reply::call("pay", "{}")]);
    project.run(&["send", "--session=s", "Pay."]);
    project.run(&["resume", "s", "--deny", "--note=Only half."]).ok();
    assert!(project.messages("s")[2].ends_with("wrote: \"Only half.\""));
}

#[test]
fn with_standard_output_closed_the_status_still_tells_of_the_work() {
    let mock = MockModel::builder().start().unwrap();
    let project = with_tool("approval: () => true, execute: () => 'paid'", &mock);
    with_stdout_closed(&project, &["chat", "--session=s"], "1\n2\n3\n")
        .fails_with("line 2 and those after");
    assert_eq!(with_stdout_closed(&project, &["history", "s"], "").status, Some(0));
    mock.script([Reply::call("pay", "{}")]);
    assert_eq!(with_stdout_closed(&project, &["send", "--json", "Pay."], "").status, Some(3));
}

#[test]
fn a_text_file_joins_the_input_however_it_was_saved() {
    let project = Project::new(&[("instructions.md", "Be brief.")]).with("EVE_INSTR_MODEL", "echo");
    let utf16: Vec<_> = "\u{feff}café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (session, content) in [("plain", "café".as_bytes()), ("windows", &utf16)] {
        project.write("notes.txt", content);
        project.run(&["send", "--session", session, "--file=notes.txt", "Read it."]).ok();
        assert_eq!(
            project.messages(session)[0],
            "user: Read it.\n\n<file name=\"notes.txt\">\ncafé\n</file>"
        );
    }
    project.write("notes.zip", b"PK\x03\x04\0\0");
    project.run(&["send", "--file=notes.zip", "Read it."]).fails_with("notes.zip is not PNG");
}

#[test]
fn a_manifest_replaces_only_a_manifest() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    project.run(&["--model=echo", "send", "--session=s", "Hi"]).ok();
    for file in [".eve-instr/sessions.db", "instructions.md"] {
        project.run(&["build", "--out", file]).fails_with("is not a manifest");
    }
    assert_eq!(project.messages("s").len(), 2);
    for _ in 0..2 {
        project.run(&["build", "--out", "agent.json"]).ok();
    }
}

#[test]
fn an_option_that_is_only_in_an_env_file_is_not_passed_over() {
    let project = Project::new(&[("instructions.md", "Help."), (".env", "EVE_INSTR_TENANT=acme")]);
    project.run(&["--model=echo", "send", "Hi"]).fails_with("export it, or pass --tenant");
    project.run(&["--model=echo", "--tenant=acme", "send", "Hi"]).ok();
}

#[test]
fn a_call_of_an_edited_tool_waits_until_the_change_is_accepted() {
    let mock = MockModel::builder().start().unwrap();
    let project = with_tool("approval: () => true, execute: () => 'old'", &mock);
    for session in ["a", "b"] {
        mock.script([Reply::call("pay", "{}")]);
        project.run(&["--tenant=north", "send", "--session", session, "Pay."]);
    }
    let project = project.with("EVE_INSTR_TENANT", "north");
    project.write("tools/pay.ts", "export default { oops");
    project.run(&["resume", "a", "--approve", "--accept-changed"]).fails_with("failed to load");

    let edited =
        "export default { description: 'Pays.', approval: () => true, execute: () => 'new' };";
    project.write("tools/pay.ts", edited);
    project.run(&["resume", "a", "--approve"]).fails_with("--accept-changed");
    project.run(&["resume", "a", "--approve", "--accept-changed"]).ok();
    let request = br#"{"session":"b","approve":true,"accept_changed":true}"#;
    project.run_with_input(&["chat", "--json"], request).ok();
    for session in ["a", "b"] {
        assert!(project.messages(session).contains(&"tool: new".to_owned()), "{session}");
    }
}

#[test]
fn an_erasure_names_the_successors_of_other_callers_and_fails() {
    let project = Project::new(&[("instructions.md", "Help.")]).with("EVE_INSTR_MODEL", "echo");
    for options in [
        "--session=first --caller=ana",
        "--session=own --caller=ana --predecessor=first",
        "--session=next --caller=ben --predecessor=first",
        "--session=last --caller=cy --predecessor=next",
        "--session=apart --caller=ben",
    ] {
        project.run_line(&format!("send Hi {options}")).ok();
    }
    let planned = project.run(&["prune", "--caller=ana", "--json"]).json();
    assert_eq!(planned["successors"], json!(["next", "last"]));
    project.run(&["prune", "--caller=ana", "--yes"]).fails_with("stay: 2 sessions (next, last)");
    assert_eq!(project.run(&["sessions", "--json"]).json().as_array().unwrap().len(), 3);
}
