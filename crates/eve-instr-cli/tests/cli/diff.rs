//! `diff`, against a manifest and against stored sessions.

use std::fs;

use eve_instr_mock::{MockModel, Reply};

use crate::{
    prompt_tests::edit,
    support::{Project, SEED, dynamic, snapshot},
};

/// Three sessions on the example agent, of which one is parked, and then an edit of each kind.
fn edited() -> Project {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::support_agent().with_mock(&mock);
    project.write("agent/instructions/tone.md", "Be warm.");
    project.write(&format!("agent/{}", SEED.0), SEED.1);
    project.run(&["build", "--out", "old.json"]).ok();
    project.run(&["send", "--session=member", "--caller=c-17", "Hello"]).ok();
    project.run(&["send", "--session=guest", "Hello"]).ok();
    mock.script([Reply::call("refund_order", r#"{"orderId":"A-1102"}"#)]);
    assert_eq!(
        project.run(&["send", "--session=parked", "--caller=c-23", "Refund"]).status,
        Some(3)
    );
    let unchanged = project.transcript(&["diff old.json", "diff --latest 9"]);
    assert!(
        unchanged.contains("Nothing changes.") && unchanged.contains("prefix survives"),
        "{unchanged}"
    );

    edit(&project, "agent/instructions.md", "a few plain sentences", "one sentence");
    edit(&project, &format!("agent/{}", SEED.0), "\"seed\"", "\"new seed\"");
    edit(&project, "agent/instructions/customer.ts", "is not signed in", "is a guest");
    edit(&project, "agent/tools/refund_order.ts", ".cents }", ".cents - 100 }");
    project.write(
        "agent/skills/fitting.md",
        "---\ndescription: Choose a frame size.\n---\nMeasure first.",
    );
    fs::remove_file(project.path("agent/instructions/tone.md")).unwrap();
    project
}

#[test]
fn what_an_edit_changes() {
    let project = edited();
    let stored = || project.transcript(&["explain member --json", "history parked --json"]);
    let before = stored();
    snapshot!(project.transcript(&["diff old.json", "diff --session parked", "diff --latest 9"]));
    assert_eq!(stored(), before);
}

#[test]
fn an_edit_to_code_is_not_said_to_keep_the_cache() {
    let project = Project::new(&[("instructions.ts", &dynamic("system", "'Old.'"))]);
    project.run(&["build", "--out", "old.json"]).ok();
    edit(&project, "instructions.ts", "Old.", "New.");
    let shown = project.run(&["diff", "old.json"]).ok();
    assert!(shown.contains("may break the cached prefix") && !shown.contains("stay"), "{shown}");
}

#[test]
fn resolvers_run_only_for_the_sessions_asked_for_and_one_failure_hides_no_other() {
    let project = edited();
    project.write(
        "agent/instructions/who.ts",
        dynamic("user", "ctx.session.auth.current.principalId"),
    );
    assert!(project.run(&["diff", "--session=member"]).ok().contains("+ c-17"));
    project.run(&["diff", "old.json"]).ok();
    let run = project.run(&["diff", "--latest=3", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(report["sessions"], serde_json::json!(["parked", "member"]));
    assert_eq!(report["failures"][0]["session"], "guest");
    run.fails_with("who.ts");
}

#[test]
fn text_that_a_session_keeps_from_its_start_is_named() {
    let returns = "import { defineDynamic } from 'eve/instructions';
        export default defineDynamic({ events: { 'session.started': () => ({ content: '60 days.' }) } })";
    let project = Project::new(&[("instructions/returns.ts", returns)]);
    project.run(&["--model=echo", "send", "--session=s", "Hi"]).ok();
    edit(&project, "instructions/returns.ts", "60", "14");
    let diff = project.run(&["diff", "--session=s"]).ok();
    assert!(diff.contains("What instructions/returns.ts gave at the start stays"), "{diff}");
}

#[test]
fn an_unedited_start_handler_is_not_named_even_if_its_text_varies() {
    let handler = "import { defineDynamic } from 'eve/instructions';
        export default defineDynamic({ events: { 'session.started': () => ({ content: `${Math.random()}` }) } })";
    let project = Project::new(&[("instructions.md", "One."), ("instructions/lucky.ts", handler)]);
    project.run(&["build", "--out=old.json"]).ok();
    project.run(&["--model=echo", "send", "--session=s", "Hi"]).ok();
    project.write("instructions.md", "Two.");
    let shown = project.transcript(&["diff --session=s", "diff old.json"]);
    assert!(
        shown.contains("+ Two.") && !shown.contains("lucky") && !shown.contains("memo"),
        "{shown}"
    );
}

#[test]
fn a_removed_approval_is_named_and_a_tool_with_none_parks_nothing() {
    for replacement in ["", "approval: never(),"] {
        let project = Project::support_agent();
        project.run(&["build", "--out=old.json"]).ok();
        project.run(&["--model=echo", "send", "Hi"]).ok();
        edit(&project, "agent/tools/refund_order.ts", "approval: always(),", replacement);
        edit(&project, "agent/tools/refund_order.ts", "{ always }", "{ never }");
        assert!(
            project.run(&["diff", "old.json"]).ok().contains("[approval] refund_order: removed")
        );
        let shown = project.run(&["diff", "--latest=1"]).ok();
        assert!(
            shown.contains("tool refund_order") && shown.contains("runs without approval"),
            "{shown}"
        );

        project.run(&["build", "--out=old.json"]).ok();
        edit(&project, "agent/tools/refund_order.ts", ".cents }", ".cents - 1 }");
        let shown = project.run(&["diff", "old.json", "--fail-on=parked"]).ok();
        assert!(shown.contains(".cents - 1") && !shown.contains("parked"), "{shown}");
    }
}

#[test]
fn an_edit_to_a_subagent_is_listed_once_in_any_letter_case() {
    let path = "agent/Subagents/aide/instructions.md";
    let project = Project::new(&[("agent/instructions.md", "Help."), (path, "Assist.")]);
    project.run(&["--subagent=aide", "build", "--out=old.json"]).ok();
    project.write(path, "Advise.");
    let shown = project.run(&["--subagent=aide", "diff", "old.json"]).ok();
    assert!(shown.contains("Advise.") && !shown.contains("[file]"), "{shown}");
}

#[test]
fn code_is_shown_without_what_the_compiler_adds() {
    let code = "for await (const a of [await __dirname, __filename, require]); module.exports = { kind: 'eve:dynamic' };";
    let project = Project::new(&[("instructions.md", "Help.")]);
    project.run(&["build", "--out=old.json"]).ok();
    project.write("lib/all.ts", format!("import 'node:path'; {code}"));
    project
        .write("instructions/a.ts", format!("import '../lib/all.ts';\n{}", dynamic("user", "'a'")));
    let shown = project.run(&["diff", "old.json"]).ok();
    let code = shown.split_once("[code] lib/all.ts: added").unwrap().1;
    for added in ["__carry", "import.meta", "var module", "export default"] {
        assert!(code.contains("for await") && !code.contains(added), "{code}");
    }
}

#[test]
fn a_diff_never_reads_a_later_session_with_the_predecessors_id() {
    let handler = |label: &str| {
        format!(
            "import {{ transcriptOf }} from 'eve/client';
             import {{ defineDynamic }} from 'eve/instructions';
             import {{ sessions }} from 'eve/server';
             export default defineDynamic({{ events: {{ 'session.started': async (_, ctx) => {{
               const id = ctx.session.predecessor?.sessionId;
               const read = id && Array.fromAsync(sessions.attach(id).stream()).catch(() => []);
               return {{ content: `{label} ${{JSON.stringify(transcriptOf(await read ?? []))}}` }};
             }} }} }});"
        )
    };
    let project = Project::new(&[("agent/instructions.ts", &handler("Old"))]);
    let project = project.with("EVE_INSTR_MODEL", "echo");
    for line in ["send --session=old Hi", "send --session=new --predecessor=old Hi", "delete old"] {
        project.run_line(line).ok();
    }
    project.write("agent/instructions.ts", handler("New"));
    let check = || {
        let shown = project.run_line("diff --session=new").ok();
        assert!(shown.contains("New") && !shown.contains("Private"), "{shown}");
    };
    check();
    project.run_line("send --session=old --caller=bob Private").ok();
    check();
}

#[test]
fn a_clear_does_not_make_a_diff_forget_the_channel() {
    let resolver = "import { defineDynamic } from 'eve/instructions';
        export default defineDynamic({ events: { 'turn.started': (_, ctx) => ({ content: `On ${ctx.channel.kind}` }) } });";
    let project =
        Project::new(&[("agent/instructions.ts", resolver)]).with("EVE_INSTR_MODEL", "echo");
    for line in ["send --session=s Hi", "send --session=s --channel=slack Hi", "clear s"] {
        project.run_line(line).ok();
    }
    project.run_line("diff --session=s --fail-on=any").ok();
}

#[test]
fn a_gate_cannot_pass_with_no_session() {
    let project =
        Project::new(&[("agent/instructions.md", "Help.")]).with("EVE_INSTR_MODEL", "echo");
    let gate = "diff --status=parked --all-tenants --fail-on=parked";
    project.run_line(gate).fails_with("there is no session");
    project.run_line("send --session=s Hi").ok();
    project.run_line(gate).ok();
    project.run_line("delete s").ok();
    project.run_line(gate).fails_with("there is no session");
}

#[test]
fn a_sessions_diff_names_an_edit_to_reasoning() {
    let (mock, settings) = (MockModel::builder().start().unwrap(), |it| {
        format!("export default {{ reasoning: '{it}' }};")
    });
    let files = [("agent/instructions.md", "Help."), ("agent/agent.ts", &settings("low"))];
    let project = Project::new(&files).with_mock(&mock);
    project.run_line("send --session=s Hi").ok();
    project.write("agent/agent.ts", settings("high"));
    let shown = project.run_line("diff --session=s").ok();
    assert!(shown.contains("[setting] reasoning: changed\n  - low\n  + high"), "{shown}");
}

#[test]
fn under_eve_1_an_edit_of_user_text_reaches_live_sessions_and_a_removal_does_not() {
    let user = |text| format!("export default {{ role: 'user', content: '{text}' }}");
    let project = Project::new(&[
        ("package.json", r#"{ "dependencies": { "eve": "1.9.0" } }"#),
        ("agent/instructions/edited.ts", &user("Old.")),
        ("agent/instructions/gone.ts", &user("Gone.")),
    ]);
    project.run_line("build --out old.json").ok();
    project.run_line("--model echo send Hi").ok();
    project.write("agent/instructions/edited.ts", user("New."));
    std::fs::remove_file(project.path("agent/instructions/gone.ts")).unwrap();
    for line in ["diff old.json", "diff --latest 1"] {
        let report = project.run_line(line).ok();
        for change in ["[user] instructions/edited.ts", "[seed] instructions/gone.ts"] {
            assert!(report.contains(change) && !report.contains("[file]"), "{report}");
        }
    }
}

#[test]
fn a_manifest_of_a_subagent_is_not_compared_with_the_main_agent() {
    let project = Project::new(&[
        ("agent/instructions.md", "Lead."),
        ("agent/subagents/sub/instructions.md", "Help."),
    ]);
    project.run_line("--subagent sub build --out sub.json").ok();
    project.run_line("diff sub.json --fail-on parked").fails_with("add --subagent sub");
}
