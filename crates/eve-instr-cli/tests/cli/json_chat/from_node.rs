//! The npm package and the example server, on this binary.

use std::{
    env,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::{Arc, OnceLock},
};

use eve_instr_mock::{MockModel, Reply};
use serde_json::{Value, json};

use super::backend::wait_for_calls;
use crate::{
    shutdown::terminate,
    support::{BINARY, Project, Run, dynamic},
};

/// Node, in a project that has the package installed.
fn node(project: &Project) -> Command {
    project.copy("npm/eve-instr", "node_modules/eve-instr");
    let mut node = project.program("node");
    node.env("PATH", env::var_os("PATH").unwrap()).env("EVE_INSTR_BINARY", BINARY);
    node.stdin(Stdio::piped()).stdout(Stdio::piped());
    node
}

/// The example server, and its port.
fn start_example(project: &Project) -> (Child, u16) {
    project.copy("examples/node-server", ".");
    let mut server = node(project).arg("server.js").env("PORT", "0").spawn().unwrap();
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (server, serde_json::from_str::<Value>(&address).unwrap()["port"].as_u64().unwrap() as u16)
}

fn post(port: u16, tenant: &str, user: u32) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let headers = format!("x-tenant: {tenant}\r\nx-user: u{user}\r\ncontent-length: 2");
    write!(stream, "POST / HTTP/1.0\r\n{headers}\r\n\r\nHi").unwrap();
    stream
}

#[test]
#[ignore = "needs Node"]
fn the_client_passes_its_own_tests() {
    let mock = MockModel::builder().replies(|request| match request.last_text().as_str() {
        "Refund it." => Reply::call("refund_order", r#"{"orderId":"A-1041"}"#),
        "Hang." => Reply::text("Let me see").hang_after(2),
        _ => Reply::text("All done."),
    });
    let mock = mock.start().unwrap();
    let project = Project::support_agent().with_mock(&mock);
    project.write("agent/instructions/pid.ts", dynamic("system", "`pid ${process.pid}`"));
    project.copy("npm/tests", "tests");
    let output = node(&project).arg("tests/client.mjs").output().unwrap();
    Run::new("node tests/client.mjs".into(), output).ok();
}

#[test]
#[ignore = "needs Node"]
fn the_launcher_passes_on_sigterm_and_the_exit_status() {
    let mock = MockModel::builder().replies(|_| Reply::hang()).start().unwrap();
    let project = Project::new(&[("instructions.md", "Help.")]).with_mock(&mock);
    let launcher = ["node_modules/eve-instr/src/launcher.js", "--shutdown-timeout=0.1"];
    let send = node(&project).args(launcher).args(["send", "Hi"]).stderr(Stdio::piped()).spawn();
    let send = send.unwrap();
    wait_for_calls(&mock, 1);
    terminate(send.id());
    Run::new("eve-instr send".into(), send.wait_with_output().unwrap()).fails_with("after SIGTERM");
}

#[test]
#[ignore = "needs Node"]
fn the_example_serves_200_users_of_two_tenants_and_finishes_on_sigterm() {
    let released = Arc::new(OnceLock::new());
    let (gate, (arrival, arrivals)) = (released.clone(), std::sync::mpsc::channel());
    let mock = MockModel::builder().replies(move |request| {
        arrival.send(()).unwrap();
        gate.wait();
        Reply::text(request.messages()[0].text.clone())
    });
    let mock = mock.start().unwrap();
    let who = dynamic("system", "`${ctx.session.tenant} ${ctx.session.auth.current.principalId}`");
    let project = Project::new(&[("agent/instructions/who.ts", &who)]).with_mock(&mock);
    let (mut server, port) = start_example(&project);

    let users = ["north", "south"].into_iter().flat_map(|it| (0..100).map(move |user| (it, user)));
    let ask = |(tenant, user)| (format!("{tenant} u{user}"), post(port, tenant, user));
    let asked: Vec<_> = users.map(ask).collect();
    for _ in &asked {
        arrivals.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    }
    terminate(server.id());
    while TcpStream::connect(("127.0.0.1", port)).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    released.set(()).unwrap();

    for (user, mut stream) in asked {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let last: Value = serde_json::from_str(response.lines().last().unwrap()).unwrap();
        assert_eq!((&last["type"], &last["text"]), (&json!("reply"), &json!(user)));
    }
    assert!(server.wait().unwrap().success());
}

#[test]
#[ignore = "needs Node"]
fn the_example_shows_a_user_no_result_of_a_tool() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([Reply::call("eve__skill", r#"{"name":"sell"}"#).and_call("fail", "{}")]);
    let project = Project::new(&[
        ("agent/instructions.md", "Help."),
        ("agent/skills/sell.md", "---\ndescription: Sells.\n---\nA private rule."),
        (
            "agent/tools/fail.ts",
            "export default { description: 'F.', execute() { throw 'private'; } };",
        ),
    ]);
    let project = project.with_mock(&mock);
    let (mut server, port) = start_example(&project);
    let response = std::io::read_to_string(post(port, "north", 1)).unwrap();
    terminate(server.id());
    server.wait().unwrap();
    assert!(mock.requests()[1].last_text().contains("private"));
    assert!(response.contains(r#""reply""#) && !response.contains("private"), "{response}");
}
