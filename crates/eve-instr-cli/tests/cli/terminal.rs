//! `chat` on a pseudo-terminal.

use eve_instr_mock::{MockModel, Reply};
use rexpect::session::{PtySession, spawn_command};

use crate::support::{BINARY, Project};

fn type_line(chat: &mut PtySession, prompt: &str, line: &str) {
    chat.exp_string(prompt).unwrap();
    chat.send_line(line).unwrap();
}

#[test]
fn chat_cancels_asks_for_approval_and_runs_commands() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([
        Reply::hang(),
        Reply::call("refund_order", r#"{"orderId":"A-1041"}"#),
        Reply::text("Refunded.\x1b[31m"),
    ]);
    let project = Project::support_agent().with_mock(&mock).with("TERM", "xterm");
    let mut command = project.program(BINARY);
    command.args(["chat", "--session", "s", "--caller", "c-17"]);
    let chat = &mut spawn_command(command, Some(60_000)).unwrap();

    type_line(chat, "> ", "Never mind");
    while mock.calls() == 0 {
        chat.exp_string("Ctrl-C cancels").unwrap();
    }
    chat.send_control('c').unwrap();
    chat.exp_string("cancelled").unwrap();

    type_line(chat, "> ", "Refund it");
    type_line(chat, "Run it? [y/n]", "y");
    chat.exp_string("Refunded.\\u001b[31m").unwrap();

    type_line(chat, "> ", "/explain");
    chat.exp_string("Prefix kept").unwrap();
    type_line(chat, "> ", "/quit");
    chat.exp_eof().unwrap();

    let expected = ["user: Refund it", "assistant: ", r#"tool: {"refundedCents":3490}"#];
    assert_eq!(project.messages("s")[2..5], expected);
}

#[test]
fn chat_recaps_takes_several_lines_and_a_reason_and_starts_anew() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([
        Reply::text("Earlier reply."),
        Reply::call("refund_order", r#"{"orderId":"A-1041"}"#),
    ]);
    let project = Project::support_agent().with_mock(&mock).with("TERM", "xterm");
    project.run(&["send", "--session=s", "--caller=c-17", "Earlier input."]).ok();
    let mut command = project.program(BINARY);
    command.args(["chat", "--continue"]);
    let chat = &mut spawn_command(command, Some(60_000)).unwrap();
    chat.exp_string("Earlier input.").unwrap();
    chat.exp_string("Earlier reply.").unwrap();

    type_line(chat, "> ", "Refund\\");
    type_line(chat, "\x1b[?2004h", "it");
    type_line(chat, "Run it? [y/n]", "n, it was worn");
    chat.exp_string("ok").unwrap();
    type_line(chat, "> ", "/ne\t");
    chat.exp_string("session ").unwrap();
    type_line(chat, "> ", "Afresh");
    chat.exp_string("ok").unwrap();
    type_line(chat, "> ", "/quit");
    chat.exp_eof().unwrap();

    let earlier = project.messages("s").join("|");
    assert!(earlier.contains("user: Refund\nit|") && earlier.contains("it was worn"), "{earlier}");
    let latest = &project.run(&["sessions", "--json"]).json()[0];
    assert!(latest["title"] == "Afresh" && latest["caller"] == "c-17" && latest["session"] != "s");
}

#[test]
fn sigterm_at_the_prompt_leaves_the_terminal_as_it_was() {
    let project = Project::new(&[("instructions.md", "Help.")]).with("TERM", "xterm");
    let chat = format!("echo $$ >pid; exec {BINARY} --model=echo chat");
    let script = format!(r#"m=$(stty -g); sh -c '{chat}' && [ "$m" = "$(stty -g)" ] && echo same"#);
    let mut command = project.program("sh");
    command.env("PATH", "/usr/bin:/bin").args(["-c", &script]);
    let shell = &mut spawn_command(command, Some(60_000)).unwrap();
    shell.exp_string("> ").unwrap();
    crate::shutdown::terminate(std::fs::read_to_string(project.path("pid")).unwrap().trim());
    shell.exp_string("same").unwrap();
}
