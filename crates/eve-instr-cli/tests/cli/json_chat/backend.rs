//! Requests with ids, as a backend sends them.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout},
    sync::Barrier,
    thread,
    time::Duration,
};

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use super::events;
use crate::support::{Project, Run, dynamic};

/// A chat whose input stays open.
struct Chat {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Chat {
    fn open(project: &Project, options: &[&str]) -> Self {
        let mut child = project.command(&[&["chat", "--json"], options].concat()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn send(&self, request: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
    }

    /// The next event that ends a request.
    fn end(&mut self) -> Value {
        let lines = self.lines.by_ref();
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).find(is_last).unwrap()
    }

    fn finish(self) -> Run {
        Run::new("eve-instr chat --json".into(), self.child.wait_with_output().unwrap())
    }
}

fn is_last(event: &Value) -> bool {
    ["reply", "parked", "preview", "done", "error"].iter().any(|kind| event["type"] == *kind)
}

fn ends(project: &Project, options: &[&str], requests: &[Value]) -> Vec<Value> {
    let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
    let run = project.run_with_input(&[&["chat", "--json"], options].concat(), input.as_bytes());
    events(&run.ok()).into_iter().filter(is_last).collect()
}

fn column(events: &[Value], field: &str) -> Value {
    events.iter().map(|event| event[field].clone()).collect()
}

pub(super) fn wait_for_calls(mock: &MockModel, calls: usize) {
    for _ in 0..12_000 {
        if mock.calls() >= calls {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("the model had {} calls of {calls}", mock.calls());
}

fn plain(mock: &MockModel) -> Project {
    Project::new(&[("agent/instructions.md", "Help.")]).with_mock(mock)
}

fn hanging_once() -> MockModel {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::hang()]);
    mock
}

#[test]
fn sessions_run_side_by_side_and_finish_after_input_ends() {
    let together = Barrier::new(3);
    let mock = MockModel::builder().replies(move |request| {
        together.wait();
        Reply::text(request.last_text())
    });
    let mock = mock.start().unwrap();
    let requests =
        ["a", "b", "c"].map(|it| json!({ "id": it, "tenant": it, "session": "s", "text": it }));
    let ends = ends(&plain(&mock), &["--model-timeout=60"], &requests);
    assert_eq!(ends.len(), 3);
    assert_eq!(column(&ends, "text"), column(&ends, "id"));
    assert_eq!(column(&ends, "tenant"), column(&ends, "id"));
}

#[test]
fn every_kind_of_request_keeps_its_place_in_a_session() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::call("refund_order", r#"{"orderId":"A-1041"}"#)]);
    let requests = [
        json!({ "id": 0, "text": "Refund it." }),
        json!({ "id": 1, "approve": true }),
        json!({ "preview": "Next" }),
        json!({ "id": 3, "compact": true }),
        json!({ "id": 4, "clear": true }),
        json!({ "id": 5, "preview": true, "text": "Next" }),
    ];
    let ends = ends(&Project::support_agent().with_mock(&mock), &["--caller=c-17"], &requests);
    assert_eq!(column(&ends, "id"), json!([0, 1, null, 3, 4, 5]));
    assert_eq!(
        column(&ends, "type"),
        json!(["parked", "reply", "preview", "done", "done", "preview"])
    );
    assert_eq!(
        [2, 5].map(|at| ends[at]["parts"].to_string().contains("Refund it.")),
        [true, false]
    );
}

#[test]
fn a_cancelled_request_ends_at_once_and_nothing_overtakes() {
    let mock = hanging_once();
    let project = plain(&mock);
    let mut chat = Chat::open(&project, &["--session=s", "--concurrency=1"]);
    for id in ["first", "second", "third"] {
        chat.send(json!({ "id": id, "text": id }));
    }
    wait_for_calls(&mock, 1);
    chat.send(json!({ "id": "other", "session": "other", "text": "Hi" }));
    chat.send(json!({ "id": "first", "text": "again" }));
    let duplicate = chat.end();
    assert_eq!((&duplicate["id"], &duplicate["line"]), (&Value::Null, &json!(5)));

    for id in ["unknown", "second"] {
        chat.send(json!({ "cancel": id }));
    }
    let end = chat.end();
    assert_eq!((&end["id"], &end["cancelled"], mock.calls()), (&json!("second"), &json!(true), 1));
    chat.send(json!({ "cancel": "first" }));
    let ends = [chat.end(), chat.end(), chat.end()];
    assert_eq!(column(&ends, "type"), json!(["error", "reply", "reply"]));
    chat.send(json!({ "id": "first", "text": "free again" }));
    assert_eq!(chat.end()["type"], "reply");
    chat.finish().ok();
    assert_eq!(
        project.messages("s"),
        ["user: third", "assistant: ok", "user: free again", "assistant: ok"]
    );
}

#[test]
fn a_sessions_turn_is_cancelled_even_with_no_place_free() {
    let mock = hanging_once();
    let project = plain(&mock);
    let mut chat = Chat::open(&project, &["--concurrency=1"]);
    chat.send(json!({ "id": 1, "text": "Hi" }));
    wait_for_calls(&mock, 1);
    chat.send(json!({ "id": 2, "cancel": true }));
    assert_eq!(column(&[chat.end(), chat.end()], "cancelled"), json!([true, true]));
    chat.finish().ok();
}

#[test]
fn a_tenant_gets_nothing_of_the_commands_own() {
    let who =
        dynamic("system", "`[${ctx.session.tenant} ${ctx.session.auth.current?.principalId}]`");
    let project =
        Project::new(&[("agent/instructions/who.ts", &who)]).with("EVE_INSTR_MODEL", "echo");
    let requests = [
        json!({ "text": "private" }),
        json!({ "tenant": "north", "session": "s", "preview": "Hi" }),
    ];
    let seen = ends(&project, &["--session=s", "--caller=admin"], &requests)[1].to_string();
    assert!(seen.contains("[north undefined]") && !seen.contains("private"), "{seen}");

    let requests = [json!("south"), json!("north"), json!(null), json!("")];
    let requests = requests.map(|tenant| json!({ "tenant": tenant, "text": "Hi" }));
    let types = |options| column(&ends(&project, options, &requests), "type");
    assert_eq!(types(&["--tenant=south"]), json!(["reply", "error", "error", "error"]));
    assert_eq!(types(&["--continue"]), json!(["error", "error", "reply", "error"]));
}

#[test]
fn a_request_brings_its_channel_files_schema_and_secrets() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::text("{}")]);
    let project = plain(&mock);
    project.write(
        "agent/instructions/a.ts",
        dynamic("system", "`[${ctx.channel.kind} ${ctx.secrets.token.length}]`"),
    );
    project.write("a.txt", "from a path");
    let request = json!({
        "text": "Hi", "channel": "web", "secrets": { "token": "made-up-token" },
        "files": ["a.txt", { "name": "b.txt", "base64": "aW5saW5l" }],
        "schema": { "type": "object" },
    });
    let mistyped = json!({ "id": "m", "text": "Hi", "secrets": "made-up-token" });
    let misspelt = json!({ "id": "n", "txet": "Hi" });
    assert_eq!(ends(&project, &[], &[request])[0]["type"], "reply");
    let sent = mock.requests()[0].json.to_string();
    for part in ["[web 13]", "from a path", "inline", "json_schema"] {
        assert!(sent.contains(part), "no {part} in {sent}");
    }
    for request in [mistyped, misspelt] {
        let end = &ends(&project, &[], std::slice::from_ref(&request))[0];
        assert_eq!((&end["id"], &end["type"]), (&request["id"], &json!("error")));
        assert!(!end.to_string().contains("made-up"), "{end}");
    }
}

#[test]
fn the_causes_of_a_fault_go_to_standard_error_alone() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::call("pay", "{}")]);
    let project = plain(&mock);
    let tool = "export default { description: 'Pays.', inputSchema: { type: 'object' },
        execute() { throw new Error('No.', { cause: new Error('db-7 is down') }); } };";
    project.write("agent/tools/pay.ts", tool);
    let run = project
        .run_with_input(&["chat", "--json"], br#"{"id":1,"tenant":"t","session":"s","text":"Hi"}"#);
    assert!(run.stderr.contains("session t/s") && run.stderr.contains("db-7"), "{run}");
    assert!(!run.ok().contains("db-7"));
}

#[test]
fn an_edit_applies_to_later_requests_while_earlier_ones_run() {
    let mock = hanging_once();
    let project = plain(&mock);
    let mut chat = Chat::open(&project, &[]);
    chat.send(json!({ "id": 1, "text": "Hi" }));
    wait_for_calls(&mock, 1);
    project.write("agent/instructions.md", "Help more.");
    chat.send(json!({ "id": 2, "preview": "Hi" }));
    chat.send(json!({ "cancel": 1 }));
    let ends = [chat.end(), chat.end()];
    assert_eq!(column(&ends, "id"), json!([1, 2]));
    assert_eq!(ends[1]["parts"][0]["content"], "Help more.");
    chat.finish().ok();
}

#[cfg(unix)]
#[test]
fn a_reader_that_has_stopped_holds_back_new_turns_but_not_the_shutdown() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[("instructions.md", &"Help. ".repeat(50_000))]).with_mock(&mock);
    let arguments = ["chat", "--json", "--concurrency=1", "--shutdown-timeout=0.1"];
    let mut chat = project.command(&arguments).spawn().unwrap();
    let mut input = chat.stdin.take().unwrap();
    // The preview is larger than a pipe holds, and only its first byte is read.
    writeln!(input, "{}", json!({ "id": 1, "session": "a", "preview": "Hi" })).unwrap();
    std::io::Read::read_exact(chat.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    writeln!(input, "{}", json!({ "id": 2, "session": "b", "text": "Hi" })).unwrap();
    // The wait only gives a wrong turn the time to start.
    thread::sleep(Duration::from_millis(500));
    crate::shutdown::terminate(chat.id());
    assert_eq!((chat.wait().unwrap().code(), mock.calls()), (Some(1), 0));
}

#[test]
fn a_tenants_parked_call_runs_after_a_deploy_with_the_secret_of_its_approval() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::call("pay", "{}")]);
    let project = plain(&mock);
    let deploy = |result: &str| {
        let tool = "description: 'Pays.', inputSchema: { type: 'object' }, approval: () => true";
        let tool = format!("export default {{ {tool}, execute: (_, ctx) => {result} }};");
        project.write("agent/tools/pay.ts", tool);
        project.run(&["build", "--out=agent.json"]).ok();
    };
    let options = ["--manifest=agent.json", "--session=s"];
    deploy("'old'");
    ends(&project, &options, &[json!({ "id": 0, "tenant": "t", "text": "Pay." })]);
    deploy("`new ${ctx.secrets.token.length}`");
    let requests = [
        json!({ "approve": true, "accept_changed": true }),
        json!({ "tenant": "t", "approve": true }),
        json!({ "tenant": "t", "approve": true, "accept_changed": true, "secrets": { "token": "abcd" } }),
    ];
    let ends = ends(&project, &options, &requests);
    assert_eq!(column(&ends, "type"), json!(["error", "error", "reply"]));
    assert_eq!(mock.requests().last().unwrap().last_text(), "new 4");
}

#[cfg(unix)]
#[test]
fn sigint_cancels_every_request_and_sigterm_lets_waiting_ones_finish() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::hang(), Reply::text("ok").delayed(Duration::from_secs(2))]);
    let project = plain(&mock);
    let mut chat = Chat::open(&project, &[]);
    for (signal, calls, end) in [("-INT", 1, "error"), ("-TERM", 2, "reply")] {
        for id in [1, 2] {
            chat.send(json!({ "id": id, "text": "Hi" }));
        }
        // The answer to this line shows that both requests have been taken.
        chat.send(json!({}));
        assert_eq!(chat.end()["id"], Value::Null);
        wait_for_calls(&mock, calls);
        project.shell(&format!("kill {signal} {}", chat.child.id())).ok();
        assert_eq!(column(&[chat.end(), chat.end()], "type"), json!([end, end]));
    }
    chat.finish().ok();
}
