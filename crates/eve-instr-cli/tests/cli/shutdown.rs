//! SIGTERM, as a rolling deploy sends it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command},
    thread,
    time::Duration,
};

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, Run};

/// Runs until the file `go` exists.
const GATED_TOOL: &str = "import { existsSync, writeFileSync } from 'node:fs';
    export default { description: 'Pays.', inputSchema: { type: 'object' },
      approval: process.env.ASK ? () => 'user-approval' : undefined,
      async execute() {
        writeFileSync('began', '');
        while (!existsSync('go')) await new Promise((done) => setTimeout(done, 20));
        return 'paid';
      } };";

fn project(mock: &MockModel) -> Project {
    mock.script([Reply::call("pay", "{}")]);
    Project::new(&[("agent/instructions.md", "Help."), ("agent/tools/pay.ts", GATED_TOOL)])
        .with_mock(mock)
}

pub(crate) fn terminate(process: impl ToString) {
    assert!(Command::new("kill").args(["-TERM", &process.to_string()]).status().unwrap().success());
}

/// Starts the command, and sends SIGTERM once the tool runs. Standard input stays open.
fn terminated_in_tool(project: &Project, arguments: &[&str], input: &str) -> Child {
    let mut child = project.command(arguments).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
    while !project.path("began").exists() {
        assert!(child.try_wait().unwrap().is_none(), "{}", finish(child));
        thread::sleep(Duration::from_millis(10));
    }
    terminate(child.id());
    child
}

fn finish(mut child: Child) -> Run {
    let _open_input = child.stdin.take();
    Run::new("eve-instr".into(), child.wait_with_output().unwrap())
}

#[test]
fn a_running_turn_finishes_under_every_command() {
    for (arguments, input) in [
        (&["send", "--session=s", "Pay."][..], ""),
        (&["resume", "s", "--approve"], ""),
        (&["chat", "--session=s"], "Pay.\n"),
        (&["chat", "--session=s", "--json"], "{\"text\": \"Pay.\"}\n"),
    ] {
        let mock = MockModel::builder().start().unwrap();
        let mut project = project(&mock);
        if arguments[0] == "resume" {
            project = project.with("ASK", "yes");
            assert_eq!(project.run(&["send", "--session=s", "Pay."]).status, Some(3));
        }
        let child = terminated_in_tool(&project, arguments, input);
        project.write("go", "");
        finish(child).ok();
        assert_eq!(project.messages("s")[2..], ["tool: paid", "assistant: ok"], "{arguments:?}");
    }
}

#[test]
fn no_further_request_starts_and_the_first_of_them_is_named() {
    let mock = MockModel::builder().start().unwrap();
    let project = project(&mock);
    let input = "{\"text\": \"Pay.\"}\n{\"text\": \"Later.\"}\n";
    let child = terminated_in_tool(&project, &["chat", "--json", "--session=s"], input);
    project.write("go", "");
    let run = finish(child);
    assert!(run.stdout.contains(r#""type":"reply""#) && mock.calls() == 2, "{run}");
    run.fails_with("line 2 and those after it were not sent");
}

#[test]
fn a_turn_that_outlasts_the_timeout_is_cancelled() {
    for (command, input) in [(["send", "Pay."], ""), (["chat", "--json"], "{\"text\": \"Pay.\"}\n")]
    {
        let mock = MockModel::builder().start().unwrap();
        let project = project(&mock).with("EVE_INSTR_SHUTDOWN_TIMEOUT", "0.1");
        finish(terminated_in_tool(&project, &command, input)).fails_with("after SIGTERM");
        let transcript = project.run(&["history", "--all"]).ok();
        assert!(transcript.contains("the turn was cancelled"), "{transcript}");
    }
}

#[test]
fn an_idle_chat_ends_at_once() {
    let project = Project::new(&[("instructions.md", "Help.")]);
    let arguments = ["--model=echo", "--shutdown-timeout=1000", "chat"];
    let mut chat = project.command(&arguments).spawn().unwrap();
    writeln!(chat.stdin.as_ref().unwrap(), "Hi").unwrap();
    BufReader::new(chat.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    terminate(chat.id());
    finish(chat).ok();
}
