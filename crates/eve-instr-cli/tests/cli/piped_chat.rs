//! `chat` and `send -` on a pipe.

use std::io::{BufRead, BufReader, Write};

use eve_instr_mock::{MockModel, Reply, Request};

use crate::support::{Project, Run, SEED, dynamic};

#[test]
fn each_line_is_a_turn_however_the_file_was_saved() {
    const LINES: &str = "\u{feff}café\r\n\r\n/clear\r\nlast";
    let utf16: Vec<_> = LINES.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let answer = |request: &Request| Reply::text(format!("re {}", request.last_text()));
    let mock = MockModel::builder().replies(answer).start().unwrap();
    let project = Project::new(&[SEED]).with_mock(&mock);
    for input in [b"caf\xc3\xa9\n/clear\nlast\n", LINES.as_bytes(), &utf16] {
        assert_eq!(project.run_with_input(&["chat"], input).ok(), "re café\nre /clear\nre last\n");
    }
    for input in [&b"caf\xe9"[..], b"H\0i\0\n\0", b"\0H\0i\0\n"] {
        project.run_with_input(&["send", "-"], input).fails_with("save it as UTF-8");
        project.run_with_input(&["chat"], input).fails_with("save it as UTF-8");
    }
}

#[test]
fn the_first_failure_ends_the_chat() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::text("first"), Reply::status(400)]);
    let run = Project::new(&[SEED]).with_mock(&mock).run_with_input(&["chat"], b"1\n2\n3\n");
    assert_eq!((&*run.stdout, mock.calls()), ("first\n", 2));
    run.fails_with("stopped at line 2");
}

#[test]
fn edits_are_picked_up_and_a_broken_one_is_passed_over() {
    let system_text = |request: &Request| Reply::text(&request.messages()[0].text);
    let mock = MockModel::builder().replies(system_text).start().unwrap();
    let project = Project::new(&[("instructions.md", "one")]).with_mock(&mock);
    let mut chat = project.command(&["chat"]).spawn().unwrap();
    let mut replies = BufReader::new(chat.stdout.take().unwrap()).lines();
    let mut system_text_after = |path: &str, text: &str| {
        project.write(path, text);
        writeln!(chat.stdin.as_ref().unwrap(), "Hello").unwrap();
        replies.next().unwrap().unwrap()
    };
    assert_eq!(system_text_after("notes.txt", ""), "one");
    assert_eq!(system_text_after("instructions.md", "two"), "two");
    assert_eq!(system_text_after("instructions/more.ts", "export default (;"), "two");
    std::fs::remove_file(project.path("instructions/more.ts")).unwrap();
    assert_eq!(system_text_after("instructions.md", "three"), "three");
    let run = Run::new("chat".into(), chat.wait_with_output().unwrap());
    assert!(run.status == Some(0) && run.stderr.contains("instructions/more.ts:1"), "{run}");
}

#[test]
fn new_variables_and_a_new_broken_tool_are_picked_up() {
    let key_and_text = |request: &Request| {
        Reply::text(format!("{} {}", request.headers["authorization"], request.messages()[0].text))
    };
    let mock = MockModel::builder().replies(key_and_text).start().unwrap();
    let project = Project::new(&[
        ("agent/instructions.ts", &dynamic("system", "process.env.SHOP")),
        (".env", "OPENAI_API_KEY=one\nSHOP=north"),
    ])
    .with_mock(&mock);
    let mut chat = project.command(&["chat"]).spawn().unwrap();
    let mut replies = BufReader::new(chat.stdout.take().unwrap()).lines();
    let mut reply = || {
        writeln!(chat.stdin.as_ref().unwrap(), "Hello").unwrap();
        replies.next().unwrap().unwrap()
    };
    assert_eq!(reply(), "Bearer one north");
    project.write(".env", "OPENAI_API_KEY=two\nSHOP=south");
    assert_eq!(reply(), "Bearer two south");
    project.write("agent/tools/new.ts", "export default (;");
    assert_eq!(reply(), "Bearer two south");
    let run = Run::new("chat".into(), chat.wait_with_output().unwrap());
    assert!(run.status == Some(0) && run.stderr.contains("tools/new.ts:1"), "{run}");
}

#[test]
fn the_lines_before_one_that_is_no_text_are_sent() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    let run =
        project.run_with_input(&["--model=echo", "chat", "--session=s"], b"one\ncaf\xe9\nthree\n");
    assert!(run.status == Some(1) && run.stderr.contains("line 2"), "{run}");
    assert_eq!(project.messages("s").len(), 2);
}
