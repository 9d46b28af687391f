//! What `build`, `inspect` and `init` do with an author's files, and with what an earlier release made.

use std::fs;

use eve_instr_mock::MockModel;

use crate::support::Project;

const MISSPELT: &str = "export default { description: 'T.', aproval: () => true, execute() {} }";

/// An agent, with the manifest that commit a599d52 built of it and a store in which that commit
/// parked a call of `pay`.
fn released() -> Project {
    let project = Project::new(&[]);
    project.copy("crates/eve-instr-cli/tests/fixtures/released-build", ".");
    project.with("EVE_INSTR_STORE", "./sessions.db")
}

#[test]
fn a_call_parked_in_format_1_runs_while_its_source_is_unchanged() {
    let told = |project: Project, options: &[&str]| {
        project
            .run(&[options, &["--model", "echo", "resume", "parked", "--approve"]].concat())
            .ok();
        project.messages("parked").into_iter().find(|line| line.starts_with("tool: ")).unwrap()
    };
    assert_eq!(told(released(), &[]), "tool: Paid 12.5 EUR.");
    assert_eq!(told(released(), &["--manifest", "manifest.json"]), "tool: Paid 12.5 EUR.");

    let edited = released();
    edited.write("agent/lib/money.ts", "export const format = async () => 'all of it';");
    edited.run(&["--model", "echo", "resume", "parked", "--approve"]).fails_with("has changed");
}

#[test]
fn a_manifest_of_format_1_stays_the_same_deployment() {
    let report = released().run(&["--manifest", "manifest.json", "inspect", "--json"]).json();
    assert!(report["deployment"].as_str().unwrap().starts_with("ce0c3089babc"), "{report}");
    assert_eq!(report["settings"]["context_window"], 64_000);
}

#[test]
fn a_broken_tool_fails_the_build_unless_allowed_and_then_its_manifest_warns() {
    let project = Project::new(&[("instructions.md", "A."), ("tools/pay.ts", MISSPELT)]);
    project.run(&["build", "--out", "m.json"]).fails_with("rename it to `approval`");
    assert!(!project.path("m.json").exists());

    project.run(&["build", "--allow-broken", "--out", "m.json"]).ok();
    for source in [&[][..], &["--manifest", "m.json"]] {
        for command in [&["send", "Hi."][..], &["preview", "Hi."], &["inspect"]] {
            let run = project.run(&[&["--model", "echo"], source, command].concat());
            let warnings = format!("{}{}", run.stdout, run.stderr).matches("tools/pay.ts").count();
            assert_eq!((run.status, warnings), (Some(0), 1), "{run}");
        }
    }
    project.write("prompt-tests/a.toml", "[[step]]\nsend = 'Hi'");
    project.run(&["--manifest", "m.json", "test", "--update"]).fails_with("tools/pay.ts");
}

#[test]
fn build_warns_once_of_each_thing_that_is_not_used() {
    let project = Project::new(&[
        ("instructions.md", "A."),
        ("agent.ts", "export default { limits: { sessionTimeoutMs: 9 }, build: {} }"),
        ("hooks/redact.ts", ""),
    ]);
    let run = project.run(&["build"]);
    let expected = "warning: hooks: is for a part of eve that eve-instr lacks\n\
        warning: agent.ts: sets `limits.sessionTimeoutMs`, which eve-instr does not use\n";
    assert_eq!((run.status, &*run.stderr), (Some(0), expected));
    assert!(project.run(&["inspect"]).ok().contains("limits.sessionTimeoutMs"));
}

#[cfg(unix)]
#[test]
fn out_replaces_its_file_and_never_writes_into_it() {
    let old = r#"{"format":1,"agent":{}}"#;
    let project = Project::new(&[("agent/instructions.md", "A."), ("real.json", old)]);
    fs::hard_link(project.path("real.json"), project.path("reader.json")).unwrap();
    std::os::unix::fs::symlink("real.json", project.path("m.json")).unwrap();
    project.run(&["build", "--out", "m.json"]).ok();
    assert_eq!(fs::read_to_string(project.path("reader.json")).unwrap(), old);
    project.run(&["--manifest", "real.json", "inspect"]).ok();
}

#[test]
fn the_agent_that_init_writes_restores_its_context() {
    let project = Project::new(&[]);
    project.run(&["init"]).ok();
    assert_eq!(project.run(&["inspect", "--json"]).json()["settings"]["restore_context"], true);

    let with_package = Project::new(&[("package.json", "{}")]);
    assert!(with_package.run(&["init"]).stderr.contains("restoreContext"));
}

#[test]
fn the_agent_that_init_writes_knows_its_caller_after_a_compaction() {
    let project = Project::new(&[]).with("EVE_INSTR_MODEL", "echo");
    project.run(&["init"]).ok();
    let send = || project.run(&["send", "--session", "s", "--caller", "ann", "Hi."]).ok();
    send();
    send();
    project.run(&["compact", "s"]).ok();
    let told = || project.messages("s").contains(&"user: You are talking to ann.".into());
    assert!(!told());
    send();
    assert!(told());
}

#[test]
fn a_mistake_in_the_settings_stops_calls_to_a_real_model() {
    let project =
        Project::new(&[("instructions.md", "A."), ("agent.ts", "export default { modle: 1 }")]);
    let mock = MockModel::builder().start().unwrap();
    let project = project.with_mock(&mock);
    project.run(&["send", "Hi."]).fails_with("no model is called while agent.ts has a mistake");
    assert_eq!(mock.calls(), 0);
    project.run(&["--model", "echo", "send", "Hi."]).ok();
}

#[test]
fn production_has_env_files_of_its_own() {
    let files = [
        ("instructions.ts", "export default { content: `In ${process.env.SHOP}.` }"),
        (".env.development", "SHOP=dev"),
        (".env.production", "SHOP=prod"),
    ];
    let project = Project::new(&files);
    assert!(project.run(&["preview", "Hi"]).ok().contains("In dev."));
    assert!(
        project.with("NODE_ENV", "production").run(&["preview", "Hi"]).ok().contains("In prod.")
    );
}
