//! `--store`, and what reaches the disk.

use std::fs;

use eve_instr_mock::MockModel;

use crate::support::{Project, SEED, dynamic, postgres};

#[test]
fn any_text_stays_text_on_sqlite() {
    any_text_stays_text(Project::new(&[]));
}

#[test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
fn any_text_stays_text_on_postgres() {
    let url = postgres();
    any_text_stays_text(Project::new(&[]).with_postgres(&url));
}

fn any_text_stays_text(project: Project) {
    let mock = MockModel::builder().start().unwrap();
    let project = project.with_mock(&mock);
    project.write("instructions.ts", dynamic("user", "ctx.session.auth.current.attributes.note"));
    for odd in ["../../up", "'; drop table sessions; --", "\"\\u0000%_\\", "-é\u{1f6b2}\nx"] {
        let (session, note) = (format!("--session={odd}"), format!("--attr=note={odd}"));
        let text = format!("nul\0{odd}");
        project
            .run_with_input(&["send", &session, "--caller=me", &note, "-"], text.as_bytes())
            .ok();
        let expected = [format!("user: {odd}"), format!("user: {text}"), "assistant: ok".into()];
        assert_eq!(project.messages(odd), expected);
        assert_eq!(project.run(&["sessions", "--json"]).json()[0]["session"], odd);
        project.run(&["delete", "--", odd]).ok();
    }
}

#[test]
fn tenants_do_not_see_each_other() {
    let project = Project::new(&[SEED]).with("EVE_INSTR_MODEL", "echo");
    project.run(&["--tenant", "north", "send", "--session", "s", "Hello"]).ok();
    project.run(&["--tenant", "north", "history", "s"]).ok();
    project.run(&["--tenant", "south", "history", "s"]).fails_with("there is no session");
    assert_eq!(project.run(&["sessions", "--json"]).ok(), "[]\n");
}

#[test]
fn delete_leaves_no_text_in_any_file() {
    const SECRET: &str = "a-secret-of-the-customer";
    let project = Project::new(&[SEED]).with("EVE_INSTR_MODEL", "echo");
    let is_stored = || {
        let files = fs::read_dir(project.path(".eve-instr")).unwrap();
        let mut contents = files.map(|file| fs::read(file.unwrap().path()).unwrap());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
    };
    project.run(&["send", "--session", "kept", "Hello"]).ok();
    project.run(&["send", "--session", "gone", &SECRET.repeat(500)]).ok();
    assert!(is_stored());
    project.run(&["delete", "gone"]).ok();
    assert!(!is_stored());
    assert_eq!(project.messages("kept").len(), 3);
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    let project = Project::new(&[SEED, ("notes.txt", "Not a database.")]);
    project.run(&["--store", "notes.txt", "--model", "echo", "send", "Hi"]).fails_with("notes.txt");
    assert_eq!(fs::read_to_string(project.path("notes.txt")).unwrap(), "Not a database.");
}

#[test]
fn a_password_reaches_no_message() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for store in [
        format!("postgres://me:hunter2@{closed}/db"),
        format!("POSTGRES://me:hunter2@{closed}/db"),
        format!("postgres://{closed}/db?password=hunter2&sslmode=odd"),
        "postgres://me:hunter2@[broken/db".into(),
        "postgres:/me:hunter2@localhost/db".into(),
        "host=localhost user=me password=hunter2".into(),
    ] {
        let project = Project::new(&[SEED]).with("EVE_INSTR_STORE", &store);
        let run = project.run(&["--model", "echo", "send", "Hello"]);
        assert_ne!(run.status, Some(0), "{store}");
        assert!(!(run.stderr + &project.run(&["--help"]).ok()).contains("hunter2"), "{store}");
    }
}
