//! Reading, finding, moving and removing sessions.

use std::fs;

use eve_instr_mock::{MockModel, Reply};

use crate::support::{Project, SEED, postgres, snapshot};

#[test]
fn sessions_are_read_found_and_pruned() {
    let mock = MockModel::builder().start().unwrap();
    mock.script([
        Reply::text("Hello, Ann.\x1b[31m"),
        Reply::call("refund_order", r#"{"orderId":"A-1041"}"#),
        Reply::text("Refunded."),
        Reply::text("A refund."),
        Reply::call("refund_order", r#"{"orderId":"A-1041"}"#),
    ]);
    let project = Project::support_agent().with_mock(&mock);
    project.transcript(&[
        "send --session=a --caller=c-17 Spoke",
        "send --session=a --caller=c-17 Refund",
        "resume a --approve --caller=boss --attr=role=lead",
        "compact a",
        "clear a",
        "send --session=b --caller=c-17 Again",
        "--tenant=north send --session=n Hi",
    ]);
    assert!(project.run(&["history", "a", "--all", "--json"]).ok().contains(r#""role": "lead""#));
    snapshot!(project.transcript(&[
        "history a --all",
        "history a --turn=1",
        "history a --turn=3",
        "sessions",
        "sessions --all-tenants --limit=2",
        "sessions --status=parked --json",
        "sessions --search=SPOKE --caller=c-17",
        "sessions --older-than=1d",
        "sessions --older-than=30",
        "prune",
        "prune --caller=",
        "--store=typo.db prune --caller=c-17 --yes",
        "--store=typo.db export --all",
        "sessions --decided-by=boss",
        "prune --caller=boss --yes",
        "prune --caller=c-17",
        "prune --older-than=1d --yes",
        "prune --caller=c-17 --yes",
        "sessions --all-tenants",
    ]));
}

#[test]
fn an_export_is_imported_however_it_was_saved() {
    let project = Project::new(&[SEED]).with("EVE_INSTR_MODEL", "echo");
    project.run(&["send", "--session=b", "café"]).ok();
    project.run(&["send", "--session=a", "Hi"]).ok();
    let lines = project.run(&["export", "--all"]).ok();
    let windows = format!("\u{feff}{}", lines.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (tenant, bytes) in
        [("plain", lines.clone().into()), ("bom", windows.into_bytes()), ("wide", utf16)]
    {
        project.write("saved.jsonl", bytes);
        project.run(&["--tenant", tenant, "import", "saved.jsonl"]).ok();
        assert_eq!(project.run(&["--tenant", tenant, "export", "--all"]).ok(), lines);
    }
    project.run(&["import", "saved.jsonl"]).fails_with("session `b` exists already");
    project.run(&["import", "instructions/seed.ts"]).fails_with("line 1 is not a line that");
    project.run(&["import", "-"]).fails_with("it is empty");
    project.run(&["export", "a", "missing"]).fails_with("there is no session `missing`");
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn a_session_moves_to_postgres_and_back() {
    let mock = MockModel::builder().start().unwrap();
    let local = Project::support_agent().with_mock(&mock);
    let remote = Project::support_agent().with_mock(&mock).with_postgres(&postgres());
    let send = ["send", "--session=s", "--caller=c-17", "--delivery-id=1", "Hello"];
    local.run(&send).ok();
    local.run(&["clear", "s"]).ok();
    let lines = local.run(&["export", "s"]).ok();
    remote.run_with_input(&["import", "-"], lines.as_bytes()).ok();

    let body = ["explain", "s", "--call=1", "--body"];
    assert_eq!(remote.run(&body).ok(), local.run(&body).ok());
    remote.run(&send).ok();
    assert_eq!((mock.calls(), remote.run(&["export", "s"]).ok()), (1, lines));
    assert_eq!(
        remote.run(&["prune", "--caller=c-17", "--yes", "--json"]).json()["sessions"][0],
        "s"
    );
}

#[test]
fn prune_leaves_no_text_or_id_in_any_file() {
    let project = Project::new(&[SEED]).with("EVE_INSTR_MODEL", "echo");
    project.run(&["send", "--session=kept", "Hello"]).ok();
    project
        .run(&["--tenant=secret-1", "send", "--session=secret-2", "--caller=secret-3", "secret-4"])
        .ok();
    project.run(&["--tenant=secret-1", "prune", "--caller=secret-3", "--yes"]).ok();
    for file in fs::read_dir(project.path(".eve-instr")).unwrap() {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains("secret-")
        );
    }
    assert_eq!(project.messages("kept").len(), 3);
}

#[test]
fn an_erasure_or_a_backup_fails_outside_a_project() {
    let nowhere = Project::new(&[("notes.txt", "")]);
    for command in [&["prune", "--caller=ann", "--yes"][..], &["export", "--all"]] {
        nowhere.run(command).fails_with("there is no agent and no store here");
    }
}
