//! Choosing an engine, the limits on engines, and the life of Node's process.

use std::{
    env,
    io::{BufRead, BufReader},
    net::TcpListener,
    time::Duration,
};

use eve_instr_mock::MockModel;
use serde_json::json;

use crate::support::{Project, dynamic};

fn project(content: &str) -> Project {
    Project::new(&[("instructions.ts", &dynamic("system", content))])
        .with("PATH", env::var("PATH").unwrap())
}

#[test]
#[ignore = "needs Node"]
fn a_refusal_names_the_option_that_lifts_it() {
    let project = project("`${require('zlib').gunzipSync(require('zlib').gzipSync('Unpacked.'))}`");
    let refused = project.run(&["--model=echo", "preview", "Hi."]);
    assert!(refused.stderr.contains("try `--engine node`"), "{refused}");
    let run = project.run(&["--model=echo", "--engine=node", "preview", "Hi."]);
    assert!(run.stdout.contains("Unpacked."), "{run}");
}

/// Node and its child each hold a connection to the test, which closes when they end.
#[test]
#[ignore = "needs Node"]
fn node_and_its_children_end_with_a_killed_parent_even_in_a_loop() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("require('net').connect({}, '127.0.0.1')", listener.local_addr().unwrap().port());
    let project = project(&format!(
        "(require('child_process').spawn(process.execPath, ['-e', `{connect}`]),
          {connect}.write('\\n', () => {{ for (;;); }}), 'Hi.')"
    ));
    let mut parent = project.command(&["--model=echo", "--engine=node", "chat"]).spawn().unwrap();
    std::io::Write::write_all(parent.stdin.as_mut().unwrap(), b"Hi.\n").unwrap();
    let connections: Vec<_> = listener.incoming().take(2).map(Result::unwrap).collect();
    parent.kill().unwrap();
    parent.wait().unwrap();
    for connection in connections {
        connection.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        assert!(BufReader::new(connection).lines().all(|line| line.is_ok()), "it is still running");
    }
}

/// A build watches Node's own calls too, and a short one ends while Node is still starting.
#[test]
#[ignore = "needs Node"]
fn node_ends_after_a_short_build() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let module = format!(
        "await new Promise((done) => require('net').connect({}, '127.0.0.1', done));
         export default {{ content: 'Hi.' }}",
        listener.local_addr().unwrap().port()
    );
    let projects: Vec<_> = (0..8).map(|_| project("''")).collect();
    std::thread::scope(|scope| {
        for project in &projects {
            project.write("agent/instructions.ts", &module);
            scope.spawn(|| project.run(&["--engine=node", "build"]).ok());
        }
    });
    for connection in listener.incoming().take(projects.len()).map(Result::unwrap) {
        connection.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        assert!(BufReader::new(connection).lines().all(|line| line.is_ok()), "it is still running");
    }
}

/// Sends one turn to each of `sessions` in one process, and returns the system text of each call.
fn told(
    module: &str,
    option: &str,
    sessions: &[&str],
    side_by_side: bool,
) -> (Project, Vec<String>) {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[("instructions.ts", module)]).with_mock(&mock);
    let line = |session| {
        json!({ "id": side_by_side.then_some(session), "session": session, "text": "Hi" })
            .to_string()
            + "\n"
    };
    let lines: String = sessions.iter().map(line).collect();
    project.run_with_input(&["chat", "--json", option], lines.as_bytes()).ok();
    (project, mock.requests().iter().map(|request| request.messages().remove(0).text).collect())
}

#[test]
fn module_variables_last_while_a_session_and_its_engine_are_kept() {
    let module = format!("let runs = 0;\n{}", dynamic("system", "`${++runs}`"));
    for (option, last) in [
        ("--idle-engines=2", "2"),
        ("--idle-engines=1", "1"),
        ("--live-sessions=2", "2"),
        ("--live-sessions=1", "1"),
    ] {
        assert_eq!(told(&module, option, &["a", "b", "a"], false).1, ["1", "1", last], "{option}");
    }
}

#[test]
fn sessions_take_turns_at_the_only_engine() {
    let module = "import { appendFileSync } from 'node:fs';
        import { defineDynamic, defineInstructions } from 'eve/instructions';
        export default defineDynamic(async () => {
          appendFileSync('log', '(');
          await new Promise((resolve) => setTimeout(resolve, 300));
          appendFileSync('log', ')');
          return defineInstructions({ content: 'Hi.' });
        });";
    let (project, _) = told(module, "--max-engines=1", &["a", "b", "c"], true);
    assert_eq!(std::fs::read_to_string(project.path("log")).unwrap(), "()()()");
}
