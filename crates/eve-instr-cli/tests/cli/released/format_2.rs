//! Stores, an export and a manifest in format 2, which commit 9bf48e9 wrote for the tenant `north`.

use eve_instr_mock::MockModel;
use serde_json::{Value, json};

use super::Release;
use crate::support::Project;

const RELEASE: Release = Release("format_2");

fn from_sources() -> Project {
    let project = RELEASE.agent();
    project.write("package.json", RELEASE.read("package.json"));
    project.with("EVE_INSTR_TENANT", "north")
}

fn from_manifest() -> Project {
    let project = Project::new(&[]).with("EVE_INSTR_MANIFEST", "manifest.json");
    project.write("manifest.json", RELEASE.read("manifest.json"));
    project.with("EVE_INSTR_TENANT", "north")
}

fn importing(export: &[u8]) -> Project {
    let project = from_sources().with("EVE_INSTR_STORE", "imported.db");
    project.run_with_input(&["import", "-"], export).ok();
    project
}

#[test]
fn sqlite_opens_whole() {
    opens_whole(RELEASE.on_sqlite(from_sources()));
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn postgres_opens_whole() {
    RELEASE.on_postgres(from_sources(), opens_whole);
}

#[test]
fn its_sessions_replay() {
    RELEASE.assert_replays(RELEASE.on_sqlite(from_sources()));
}

#[test]
fn its_manifest_runs_its_sessions() {
    opens_whole(RELEASE.on_sqlite(from_manifest()));
}

#[test]
fn its_manifest_has_no_name_and_leaves_the_memories_for_the_next_build_to_claim() {
    let project = RELEASE.on_sqlite(from_sources()).with("EVE_INSTR_MODEL", "echo");
    project.write("old.json", RELEASE.read("manifest.json"));
    project.run(&["--manifest=old.json", "send", "--caller=c-17", "Hi."]).ok();
    project.run(&["send", "--session=new", "--caller=c-17", "Hi."]).ok();
    assert!(project.messages("new").concat().contains("Rides a tandem."));
}

#[test]
fn its_export_opens_whole_and_so_does_a_new_export_of_its_store() {
    opens_whole(importing(&RELEASE.read("export.jsonl")));
    let export = RELEASE.on_sqlite(from_sources()).run(&["export", "--all"]).ok();
    assert!(export.contains("\\u2028") && !export.contains('\u{2028}'), "Node splits lines there");
    opens_whole(importing(export.as_bytes()));
}

#[test]
fn pruning_a_caller_takes_only_their_own_memory_and_names_one_with_unrecorded_writers() {
    let project = RELEASE.on_sqlite(from_sources());
    let pruned =
        project.run(&["prune", "--caller=c-17", "--yes", "--keep-shared", "--json"]).json();
    assert_eq!(pruned["memories"], json!(["profile/c-17"]));
    assert_eq!(pruned["kept_memories"], json!(["team/team:c-17"]));
    assert!(project.run(&["memory", "show", "team:c-17"]).ok().contains("Closed on Mondays."));
}

#[test]
fn a_bill_counts_the_calls_that_its_fork_copied_once() {
    let bill = RELEASE.on_sqlite(from_sources()).run(&["cost", "--json", "--by=caller"]).json();
    assert_eq!(
        [&bill["total"]["calls"], &bill["total"]["input"], &bill["copied"]],
        [13, 10_300, 4]
    );
    assert_eq!(bill["rows"][0]["key"], "c-17");
}

fn opens_whole(project: Project) {
    let mock = MockModel::builder().start().unwrap();
    let project = project.with_mock(&mock);
    let column = |arguments: &[&str], field: &str| -> Value {
        let rows = project.run(arguments).json();
        rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
    };
    let found = |option| column(&["sessions", "--json", option], "session");
    assert_eq!(found("--status=parked"), json!(["dynamic", "parked"]));
    assert_eq!(found("--caller=c-17"), json!(["copy", "long"]));
    let memories = column(&["memory", "list", "--json"], "scope");
    assert_eq!(memories, json!(["profile/c-17", "team/team:c-17"]));
    RELEASE.assert_requests_rebuild(&project);

    for (session, result) in
        [("parked", "tool: Paid 5 cents."), ("dynamic", "tool: Refunded 7 cents to c-42.")]
    {
        project.run(&["resume", session, "--approve"]).ok();
        let messages = project.messages(session);
        assert!(messages.contains(&result.into()), "{messages:?}");
    }
    let repeated =
        project.run(&["send", "--session=long", "--caller=c-17", "--delivery-id=1", "One."]);
    assert_eq!(repeated.ok(), "Tightened.\n");
    project.run(&["send", "--session=long", "--caller=c-17", "Six."]).ok();
    assert!(project.messages("long").concat().contains("have a bell in the cart"), "the summary");
    RELEASE.assert_requests_rebuild(&project);

    project.run(&["send", "--session=new", "--caller=c-17", "Hi."]).ok();
    let recalled = project.messages("new").concat();
    for note in ["Rides a tandem.", "Closed on Mondays.", "Open late on Fridays."] {
        assert!(recalled.contains(note), "no {note:?} in {recalled}");
    }
    let successor = project.run(&["preview", "--session=next", "--body", "Hi."]).ok();
    assert!(successor.contains("Five. Fifth. Six. ok"), "{successor}");
}
