//! Stores in format 1.

use std::fs;

use eve_instr_mock::MockModel;
use serde_json::Value;

use super::Release;
use crate::support::{Project, repository};

const RELEASE: Release = Release("format_1");

fn on_sqlite() -> Project {
    RELEASE.on_sqlite(RELEASE.agent())
}

#[test]
fn its_sessions_replay() {
    RELEASE.assert_replays(RELEASE.on_sqlite(RELEASE.agent()));
}

#[test]
fn sqlite_opens_whole() {
    opens_whole(on_sqlite());
    opens_whole(found_and_moved(on_sqlite()));
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn postgres_opens_whole() {
    RELEASE.on_postgres(RELEASE.agent(), opens_whole);
    RELEASE.on_postgres(RELEASE.agent(), |project| opens_whole(found_and_moved(project)));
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
    RELEASE.assert_requests_rebuild(&project);

    project.run(&["resume", "parked", "--approve"]).ok();
    assert!(project.messages("parked").contains(&"tool: Paid 5 cents.".into()));
    let repeated =
        project.run(&["send", "--session=long", "--caller=c-17", "--delivery-id=1", "One."]);
    assert_eq!(repeated.ok(), "Tightened.\n");
    project.run(&["send", "--session=long", "Six."]).ok();
    assert!(project.messages("long").ends_with(
        &["user: Five.", "assistant: Fifth.", "user: Six.", "assistant: ok"].map(String::from)
    ));
    RELEASE.assert_requests_rebuild(&project);

    let earlier = || project.run(&["preview", "--session=next", "--body", "Hi."]).ok();
    assert!(earlier().contains("Said earlier: Five. Fifth. Six. ok"));
    project.run(&["delete", "long"]).ok();
    project.run(&["send", "--session=long", "Private."]).ok();
    assert!(!earlier().contains("Private."));
}

#[test]
fn a_bill_says_which_calls_have_no_count_and_counts_what_precedes_damage() {
    let bill = on_sqlite().run(&["cost", "--json"]).json();
    assert_eq!(
        [&bill["total"]["calls"], &bill["total"]["input"], &bill["uncounted"]],
        [12, 150, 11]
    );

    let project = RELEASE.agent();
    project.run_with_input(&["import", "-"], &RELEASE.read("damaged.jsonl")).ok();
    let run = project.run(&["cost"]);
    assert!(run.stdout.contains("That is 4 calls in 1 session. Calls are missing"), "{run}");
    run.fails_with("session long is not counted in full");
}

#[test]
fn damage_shows_in_the_digest_of_the_next_call() {
    let project = on_sqlite().with("EVE_INSTR_MODEL", "echo");
    let damage = "UPDATE commits SET entries = CAST(replace(CAST(entries AS TEXT), 'Third.', 'Thirt.') AS BLOB)";
    rusqlite::Connection::open(project.path("sessions.db")).unwrap().execute(damage, []).unwrap();
    project.run(&["send", "--session=long", "Six."]).fails_with("turn 2 is the last whole one");
    project.run(&["fork", "long", "saved", "--turn=2"]).ok();
    assert_eq!(project.messages("saved").last().unwrap(), "assistant: Second.");
    project.run(&["export", "long"]).fails_with("turn 2 is the last whole one");
    project.run(&["export", "--all"]).fails_with("left out as damaged: 1 session (long)");
}

/// Commit 9bf48e9 exported the session that the test above damages, and did not notice.
#[test]
fn a_damaged_session_is_still_damaged_after_an_import() {
    let project = RELEASE.agent().with("EVE_INSTR_MODEL", "echo");
    let import = project.run_with_input(&["import", "-"], &RELEASE.read("damaged.jsonl"));
    assert!(import.status == Some(0) && import.stderr.contains("still damaged"), "{import}");
    project.run(&["send", "--session=long", "Six."]).fails_with("turn 2 is the last whole one");
    project.run(&["fork", "long", "saved", "--turn=2"]).ok();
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
