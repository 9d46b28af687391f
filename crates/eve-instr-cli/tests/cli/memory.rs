//! The `memory` commands, on what a model saved.

use eve_instr_mock::{MockModel, Reply};

use crate::support::Project;

const SLOT: &str = r#"import { defineMemory } from "eve/memory";
    import { fileMemory } from "eve/memory/file";
    import { byPrincipal } from "eve/memory/scope";
    export default defineMemory({ scope: byPrincipal, provider: fileMemory() });"#;

#[test]
fn memories_are_listed_shown_and_deleted_within_their_tenant() {
    let mock = MockModel::builder().start().unwrap();
    let files =
        [("instructions.md", "Help."), ("memory/profile.ts", SLOT), ("memory/work.ts", SLOT)];
    let project = Project::new(&files).with_mock(&mock);
    for (caller, slot) in [("ann", "profile"), ("ann", "work"), ("bob", "profile")] {
        let note = format!(r#"{{"text":"{slot} of {caller}\u001b[2J"}}"#);
        mock.script([Reply::call(format!("{slot}__save_memory"), note), Reply::text("ok")]);
        project.run(&["send", "--caller", caller, "Remember it."]).ok();
    }
    let scopes = |tenant: &[&str]| {
        let listed = project.run(&[tenant, &["memory", "list", "--json"]].concat()).json();
        listed.as_array().unwrap().iter().map(|memory| memory["scope"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(scopes(&[]), ["profile/ann", "profile/bob", "work/ann"]);
    assert_eq!(scopes(&["--tenant", "other"]), [""; 0]);

    let shown = project.run(&["memory", "show", "bob"]).ok();
    assert!(shown.starts_with("0: profile of bob") && !shown.contains('\u{1b}'), "{shown:?}");
    for (arguments, refusal) in [
        (&["memory", "delete", "ann"][..], "name one of profile/ann, work/ann"),
        (&["--tenant", "other", "memory", "delete", "profile/ann"], "there is no memory"),
    ] {
        let run = project.run(arguments);
        assert!(run.status == Some(1) && run.stderr.contains(refusal), "{run}");
    }
    project.run(&["memory", "delete", "profile/ann"]).ok();
    assert_eq!(scopes(&[]), ["profile/bob", "work/ann"]);
    let preview = project.run(&["preview", "--caller", "ann", "Hello"]).ok();
    assert!(preview.contains("work of ann") && !preview.contains("profile of"), "{preview}");
}

#[test]
fn an_erasure_fails_while_a_shared_memory_holds_what_the_caller_wrote() {
    let mock = MockModel::builder().start().unwrap();
    let files = [("instructions.md", "Help."), ("memory.ts", SLOT)];
    let project = Project::new(&files).with_mock(&mock);
    for scope in ["scope: byPrincipal", "scope: '7'"] {
        project.write("memory.ts", SLOT.replace("scope: byPrincipal", scope));
        mock.script([Reply::call("memory__save_memory", r#"{"text":"tea"}"#), Reply::text("ok")]);
        project.run(&["send", "--caller=7", "Remember it."]).ok();
    }
    // Both have the short name `memory/7`.
    let plan = project.run(&["prune", "--caller=7", "--json"]).json();
    let shared = r#"["memory",["7"]]"#;
    assert!(plan["kept_memories"][0] == shared && plan["memories"][0] != shared, "{plan}");

    let erasure = project.run(&["prune", "--caller=7", "--yes", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&erasure.stdout).unwrap();
    assert_eq!(report["kept_memories"][0], shared);
    erasure.fails_with("--keep-shared");
    project.run(&["prune", "--caller=7", "--yes", "--keep-shared"]).ok();
    assert_eq!(project.run(&["memory", "show", "memory/7"]).ok(), "0: tea\n");
    project.run(&["memory", "delete", shared]).ok();
    project.run(&["prune", "--caller=7", "--yes"]).ok();
}

#[test]
fn an_agent_is_known_by_its_package_name_wherever_it_is_and_in_its_manifest() {
    let mock = MockModel::builder().start().unwrap();
    let project = Project::new(&[]).with_mock(&mock);
    let store = project.path("shared.db").to_str().unwrap().to_owned();
    let project = project.with("EVE_INSTR_STORE", store);
    let write = |folder: &str, name: &str, more: &str| {
        let slot = SLOT.replace("scope: by", &format!("{more} scope: by"));
        project.write(&format!("{folder}/package.json"), format!(r#"{{"name":"{name}"}}"#));
        project.write(&format!("{folder}/agent/instructions.md"), "Help.");
        let import = r#"import { defaultNamespace } from "eve/memory";"#;
        project.write(&format!("{folder}/agent/memory.ts"), format!("{import}{slot}"));
    };
    let preview =
        |options: &[&str]| project.run(&[options, &["preview", "--caller=ann", "Hi"]].concat());
    write("clinic", "clinic", "");
    mock.script([Reply::call("memory__save_memory", r#"{"text":"pills"}"#), Reply::text("ok")]);
    project.run(&["-C", "clinic", "send", "--caller=ann", "Remember it."]).ok();

    write("moved", "clinic", "");
    assert!(preview(&["-C", "moved"]).ok().contains("pills"));
    project.run(&["-C", "moved", "build", "--out", "m.json"]).ok();
    assert!(preview(&["--manifest", "moved/m.json"]).ok().contains("pills"));
    for default in ["", "namespace: defaultNamespace,"] {
        write("shop", "shop", default);
        project
            .run(&["-C", "shop", "send", "--caller=ann", "Hi"])
            .fails_with("belongs to the agent `clinic`");
    }
    project.write("clinic/agent/subagents/nurse/instructions.md", "Assist.");
    project.write("clinic/agent/subagents/nurse/memory.ts", SLOT);
    preview(&["-C", "clinic", "--subagent", "nurse"]).fails_with("belongs to the agent `clinic`");
    for (namespace, shares) in [("namespace: 'memory',", true), ("namespace: 'shop',", false)] {
        write("shop", "shop", namespace);
        assert_eq!(preview(&["-C", "shop"]).ok().contains("pills"), shares);
    }
}

#[cfg(unix)]
#[test]
fn a_clear_lets_a_memory_capture_the_turn_that_a_crash_cut_off() {
    let slot = "import fs from 'node:fs';
        export default { scope: 'all', provider: { recall: { 'turn.started': () => null }, capture: {
            async 'turn.completed'() {
                fs.appendFileSync('captures', '.');
                if (fs.readFileSync('captures').length <= 2) await new Promise((done) => setTimeout(done, 6e4));
            } } } }";
    let project = Project::new(&[("instructions.md", "Help."), ("memory.ts", slot)]);
    let captures = || std::fs::read(project.path("captures")).unwrap_or_default().len();
    for (earlier, id) in ["s", "t"].into_iter().enumerate() {
        let mut turn =
            project.command(&["--model=echo", "send", "--session", id, "Hi"]).spawn().unwrap();
        while captures() == earlier {
            assert!(turn.try_wait().unwrap().is_none(), "the turn ended with no capture");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        turn.kill().and_then(|()| turn.wait()).unwrap();
    }
    project.run(&["clear", "s"]).ok();
    assert_eq!(captures(), 3);

    project.write("package.json", r#"{ "name": "another" }"#);
    let cleared = project.run(&["clear", "t"]);
    assert!(cleared.stderr.contains("belongs to") && captures() == 3, "{cleared}");
}
