//! Many processes at once.

use std::time::Duration;

use eve_instr_mock::{MockModel, Reply, Request};

use crate::support::{Project, Run, SEED, postgres};

fn mock() -> MockModel {
    let answer = |request: &Request| {
        Reply::text(format!("re {}", request.last_text())).delayed(Duration::from_millis(10))
    };
    MockModel::builder().replies(answer).start().unwrap()
}

/// Starts `count` senders together. Each sends its number, and must get its own reply.
fn race(project: &Project, count: usize, session: impl Fn(usize) -> String) {
    let start = |number: usize| {
        let arguments = ["send", "--session", &session(number), &number.to_string()];
        project.command(&arguments).spawn().unwrap()
    };
    let senders: Vec<_> = (0..count).map(start).collect();
    for (number, sender) in senders.into_iter().enumerate() {
        let run = Run::new(format!("sender {number}"), sender.wait_with_output().unwrap());
        assert_eq!(run.ok(), format!("re {number}\n"));
    }
}

#[test]
fn sixteen_processes_open_one_new_project() {
    let mock = mock();
    let project = Project::new(&[SEED]).with_mock(&mock);
    race(&project, 16, |number| number.to_string());
    assert_eq!(project.run(&["sessions", "--json"]).json().as_array().unwrap().len(), 16);
}

#[test]
fn eight_racers_on_sqlite_give_eight_whole_turns() {
    eight_racers(Project::new(&[SEED]));
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn eight_racers_on_postgres_give_eight_whole_turns() {
    let url = postgres();
    eight_racers(Project::new(&[SEED]).with_postgres(&url));
}

fn eight_racers(project: Project) {
    let mock = mock();
    let project = project.with_mock(&mock);
    race(&project, 8, |_| "shared".into());
    let messages = project.messages("shared");
    assert_eq!(messages[0], "user: seed");
    let mut turns: Vec<_> = messages[1..].chunks(2).map(|turn| turn.join(", ")).collect();
    turns.sort();
    let expected: Vec<_> = (0..8).map(|n| format!("user: {n}, assistant: re {n}")).collect();
    assert_eq!((turns, mock.calls()), (expected, 8));
    project.run(&["delete", "shared"]).ok();
}
