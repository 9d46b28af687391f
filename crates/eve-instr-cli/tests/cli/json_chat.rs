//! `chat --json`.

mod backend;
#[cfg(unix)]
mod from_node;

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use crate::support::Project;

fn events(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_line_ends_in_a_reply_a_parking_or_an_error() {
    let mock = MockModel::builder().start().unwrap();
    let refund = || Reply::call("refund_order", r#"{"orderId":"A-1041"}"#);
    mock.script([
        refund(),
        Reply::text("Not\nthen."),
        refund(),
        Reply::text("Done."),
        Reply::status(400),
    ]);
    let project = Project::support_agent().with_mock(&mock);
    let other = json!({ "text": "Hi", "session": "t", "caller": "c-9", "attributes": { "n": 1 }, "delivery_id": "1" });
    let requests = [
        (json!({ "text": "two\nlines" }), "parked"),
        (json!({ "text": "Hello?" }), "error"),
        (json!({ "approve": false, "note": "Too late.", "caller": "boss" }), "reply"),
        (json!({ "approve": true }), "error"),
        (json!({ "text": "Again" }), "parked"),
        (json!({ "approve": true }), "reply"),
        (json!({ "text": "Fails" }), "error"),
        (json!({ "txet": "Hi" }), "error"),
        (json!({ "text": "Hi", "resume": true }), "error"),
        (json!("Hi"), "error"),
        (other.clone(), "reply"),
        (other, "reply"),
    ];
    let input: String = requests.iter().map(|(request, _)| format!("{request}\n")).collect();
    let chat = ["chat", "--json", "--session=s", "--caller=c-17"];
    let events = events(&project.run_with_input(&chat, input.as_bytes()).ok());

    let of_type = |types: &[&str]| -> Vec<_> {
        events.iter().filter(|event| types.iter().any(|kind| event["type"] == *kind)).collect()
    };
    let ends = of_type(&["reply", "parked", "error"]);
    let types: Vec<_> = ends.iter().map(|end| end["type"].as_str().unwrap()).collect();
    assert_eq!(types, requests.map(|(_, end)| end));
    assert_eq!(ends[0]["calls"][0]["call"]["name"], "refund_order");
    assert_eq!((&ends[2]["text"], &ends[2]["session"]), (&json!("Not\nthen."), &json!("s")));
    assert!(ends[2]["usage"]["input"].as_u64() > Some(0) && ends[6]["status"] == 400);
    assert_eq!((&ends[11]["repeated"], &ends[11]["session"]), (&json!(true), &json!("t")));

    let streamed: String =
        of_type(&["text"]).iter().map(|it| it["text"].as_str().unwrap()).collect();
    assert_eq!(streamed, "Not\nthen.Done.ok");
    assert_eq!(of_type(&["tool_result"]).last().unwrap()["text"], r#"{"refundedCents":3490}"#);
    let transcript = project.run(&["history", "s", "--all"]).ok();
    assert!(
        transcript.contains("denied by boss") && transcript.contains("Too late."),
        "{transcript}"
    );
}

#[test]
fn a_failure_to_start_is_one_event() {
    let run = Project::new(&[("instructions.ts", "export default (;")]).run(&["chat", "--json"]);
    let events = events(&run.stdout);
    assert_eq!((run.status, events.len(), &events[0]["type"]), (Some(1), 1, &json!("error")));
}

#[test]
fn a_field_that_a_request_would_ignore_is_refused() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    for (line, field) in [
        (r#"{"approve":true,"delivery_id":"d"}"#, "`delivery_id` need"),
        (r#"{"cancel":true,"call":"c"}"#, "`call` needs"),
        (r#"{"text":"Hi","note":"n"}"#, "`note` needs"),
        (r#"{"clear":true,"is_error":true}"#, "`is_error` needs"),
    ] {
        let run = project.run_with_input(&["--model=echo", "chat", "--json"], line.as_bytes());
        assert!(events(&run.ok())[0]["message"].as_str().unwrap().contains(field), "{line}");
    }
}

#[test]
fn a_null_caller_is_nobody_and_a_blank_one_is_refused() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    let input = b"{\"text\":\"Hi\",\"caller\":\"\\ufeff\"}\n{\"text\":\"Hi\",\"caller\":null}";
    let chat = ["--model=echo", "chat", "--json", "--caller=admin"];
    let events = events(&project.run_with_input(&chat, input).ok());
    assert!(events[0]["message"].as_str().unwrap().contains("cannot be blank"));
    assert_eq!(events.last().unwrap()["type"], "reply");
    assert_eq!(project.run(&["sessions", "--json", "--caller=admin"]).json(), json!([]));
    assert_eq!(project.run(&["--model=echo", "send", "--caller=", "Hi"]).status, Some(2));
}

#[cfg(unix)]
#[test]
fn a_huge_or_badly_encoded_line_gets_one_error_in_bounded_memory() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    let input = r#"head -c 300000000 /dev/zero; printf '\ncaf\351\n{"text": "Hi"}\n'"#;
    let chat = format!("ulimit -d 200000 && ({input}) | eve-instr --model=echo chat --json");
    let events = events(&project.shell(&chat).ok());
    let message = |index: usize| events[index]["message"].as_str().unwrap();
    assert!(message(0).contains("line 1 was not sent: the input is over the limit"));
    assert!(message(1).contains("line 2 was not sent") && message(1).contains("UTF-8"));
    assert_eq!(
        (&events[2]["type"], &events.last().unwrap()["type"]),
        (&json!("text"), &json!("reply"))
    );
}

#[test]
fn no_event_holds_a_raw_line_separator() {
    const TEXT: &str = "a\u{2028}b\u{2029}c";
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::text(TEXT)]);
    let project = Project::new(&[("instructions.md", "Help.")]).with_mock(&mock);
    let stdout = project.run_with_input(&["chat", "--json"], br#"{"text": "Hi"}"#).ok();
    assert!(!stdout.contains(['\u{2028}', '\u{2029}']), "{stdout}");
    assert_eq!(events(&stdout).pop().unwrap()["text"], TEXT);
}
