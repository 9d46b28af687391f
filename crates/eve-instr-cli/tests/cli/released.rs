//! Stores that release 0.1.0 wrote, in format 1.
//!
//! `released/` holds the agent, the same three sessions in SQLite and in PostgreSQL, and each request
//! as its server received it. None of them is ever written again.

use std::{collections::BTreeMap, fs, path::PathBuf};

use eve_instr_mock::MockModel;
use serde_json::Value;

use crate::support::{Project, postgres, repository};

const FOLDER: &str = "crates/eve-instr-cli/tests/cli/released";

fn fixture(name: &str) -> PathBuf {
    repository().join(FOLDER).join(name)
}

fn agent() -> Project {
    let project = Project::new(&[]);
    project.copy(&format!("{FOLDER}/agent"), "agent");
    project
}

fn on_sqlite() -> Project {
    let project = agent().with("EVE_INSTR_STORE", "sessions.db");
    project.write("sessions.db", fs::read(fixture("sessions.db")).unwrap());
    project
}

#[test]
fn sqlite_opens_whole() {
    opens_whole(on_sqlite());
    opens_whole(found_and_moved(on_sqlite()));
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn postgres_opens_whole() {
    on_postgres(opens_whole);
    on_postgres(|project| opens_whole(found_and_moved(project)));
}

fn on_postgres(test: impl FnOnce(Project)) {
    let (server, schema) = (postgres(), format!("test_{:x}", fastrand::u64(..)));
    let run = |sql: String| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let (client, driver) =
                    tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
                tokio::spawn(driver);
                client.batch_execute(&sql).await.unwrap();
            },
        );
    };
    let dump = fs::read_to_string(fixture("postgres.sql")).unwrap();
    run(format!("CREATE SCHEMA {schema}; SET search_path = {schema}; {dump}"));
    let joint = if server.contains('?') { '&' } else { '?' };
    test(
        agent().with("EVE_INSTR_STORE", format!("{server}{joint}options=-csearch_path%3D{schema}")),
    );
    run(format!("DROP SCHEMA {schema} CASCADE"));
}

/// Finds the sessions, and then puts imported copies in their place.
fn found_and_moved(project: Project) -> Project {
    // The first time from their journals, and then from the catalog.
    for _time in 0..2 {
        let found = |option: &str| -> Vec<String> {
            let sessions = project.run(&["sessions", "--json", option]).json();
            let line = |it: &Value| format!("{} {} {}", it["session"], it["turns"], it["title"]);
            sessions.as_array().unwrap().iter().map(line).collect()
        };
        assert_eq!(found("--status=parked"), [r#""parked" 1 "Pay.""#]);
        assert_eq!(found("--caller=c-17"), [r#""long" 6 "One.""#]);
        assert_eq!(found("--search=tightened"), [r#""long" 6 "One.""#]);
    }
    assert!(project.run(&["history", "long", "--turn=1"]).ok().contains("Tightened."));
    let lines = project.run(&["export", "--all"]).ok();
    project.run(&["prune", "--older-than=0s", "--yes"]).ok();
    project.run_with_input(&["import", "-"], lines.as_bytes()).ok();
    project
}

fn opens_whole(project: Project) {
    let mock = MockModel::builder().start().unwrap();
    let project = project.with_mock(&mock);
    let requests = fs::read(fixture("requests.json")).unwrap();
    let requests: BTreeMap<String, Vec<String>> = serde_json::from_slice(&requests).unwrap();
    let rebuilds = || {
        for (session, bodies) in &requests {
            for (number, body) in (1..).zip(bodies) {
                let rebuilt =
                    project.run(&["explain", session, "--body", &format!("--call={number}")]);
                assert_eq!(rebuilt.ok(), *body, "call {number} of {session}");
            }
        }
    };
    rebuilds();

    project.run(&["resume", "parked", "--approve"]).ok();
    assert!(project.messages("parked").contains(&"tool: Paid 5 cents.".into()));
    let repeated =
        project.run(&["send", "--session=long", "--caller=c-17", "--delivery-id=1", "One."]);
    assert_eq!(repeated.ok(), "Tightened.\n");
    project.run(&["send", "--session=long", "Six."]).ok();
    assert!(project.messages("long").ends_with(
        &["user: Five.", "assistant: Fifth.", "user: Six.", "assistant: ok"].map(String::from)
    ));
    rebuilds();

    let earlier = || project.run(&["preview", "--session=next", "--body", "Hi."]).ok();
    assert!(earlier().contains("Said earlier: Five. Fifth. Six. ok"));
    project.run(&["delete", "long"]).ok();
    project.run(&["send", "--session=long", "Private."]).ok();
    assert!(!earlier().contains("Private."));
}

#[test]
fn damage_shows_in_the_digest_of_the_next_call() {
    let project = on_sqlite().with("EVE_INSTR_MODEL", "echo");
    let damage = "UPDATE commits SET entries = CAST(replace(CAST(entries AS TEXT), 'Third.', 'Thirt.') AS BLOB)";
    rusqlite::Connection::open(project.path("sessions.db")).unwrap().execute(damage, []).unwrap();
    project.run(&["send", "--session=long", "Six."]).fails_with("turn 2 is the last whole one");
    project.run(&["fork", "long", "saved", "--turn=2"]).ok();
    assert_eq!(project.messages("saved").last().unwrap(), "assistant: Second.");
}

#[test]
fn a_tenant_that_format_1_kept_as_a_digest_is_listed_and_then_learned() {
    let project = Project::new(&[]).with("EVE_INSTR_STORE", "s.db");
    let old = repository().join("crates/eve-instr-runtime/tests/sessions/formats/1.db");
    project.write("s.db", fs::read(old).unwrap());
    let parked = || project.run(&["sessions", "--all-tenants", "--status=parked", "--json"]).json();
    let unnamed = parked();
    assert!(
        unnamed[0]["session"] == "first" && unnamed[0]["tenant_digest"].is_string(),
        "{unnamed}"
    );
    let would_go = project.run(&["--tenant=north", "prune", "--caller=c-17", "--json"]).json();
    assert_eq!(would_go["sessions"], serde_json::json!(["first"]));
    assert_eq!(parked()[0]["tenant"], "north");
}
