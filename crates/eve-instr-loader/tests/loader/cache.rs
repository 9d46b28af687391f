//! A load never misses an edit, and evaluates nothing if there was none.

use std::{
    fs::{self, File},
    thread,
    time::Duration,
};

use eve_instr_loader::{FetchResponse, Pins};

use crate::support::{Files, Project, Verdicts, outline};

/// Counts builds in the file `runs`. What a module writes is no input of its build.
const COUNTER: (&str, &str) = (
    "agent/instructions/z.ts",
    "import fs from 'node:fs'; fs.appendFileSync('runs', '.'); export default { content: '' }",
);

fn builds(project: &Project) -> usize {
    fs::read(project.path("runs")).unwrap().len()
}

/// A project whose one instruction is `a`, as `prelude` defines it.
fn giving(prelude: &str, files: Files<'_>) -> Project {
    let source = format!("import fs from 'node:fs'; {prelude}; export default {{ content: a }}");
    let project = Project::new(files);
    project.write("agent/instructions.ts", source);
    project.write(COUNTER.0, COUNTER.1);
    project
}

/// Writes a file, and gives it back its time of modification if it had one.
fn write_unnoticed(project: &Project, path: &str, content: &str) {
    let modified = fs::metadata(project.path(path)).and_then(|metadata| metadata.modified());
    project.write(path, content);
    if let Ok(modified) = modified {
        File::options()
            .write(true)
            .open(project.path(path))
            .unwrap()
            .set_modified(modified)
            .unwrap();
    }
}

const OLD: &str = "export default 'old'";
const NEW: &str = "export default 'new'";

/// A name, code that defines `a`, the files that make it `old`, and the one that makes it `new`.
const EDITS: &[(&str, &str, Files<'_>, (&str, &str))] = &[
    ("an import", "import a from './a.ts'", &[("agent/a.ts", OLD)], ("agent/a.ts", NEW)),
    ("JSON", "import a from '../a.json'", &[("a.json", "\"old\"")], ("a.json", "\"new\"")),
    ("?raw", "import a from '../a.md?raw'", &[("a.md", "old")], ("a.md", "new")),
    ("a file that now wins", "import a from '../a'", &[("a.js", OLD)], ("a.ts", NEW)),
    (
        "a file that is read",
        "const a = fs.readFileSync('a', 'utf8')",
        &[("a", "old")],
        ("a", "new"),
    ),
    (
        "a file that is read in the background",
        "const a = await fs.promises.readFile('a', 'utf8')",
        &[("a", "old")],
        ("a", "new"),
    ),
    ("a file that was missing", "const a = fs.existsSync('x/a') ? 'new' : 'old'", &[], ("x/a", "")),
    ("a listing", "const [a] = fs.readdirSync('x')", &[("x/old", "")], ("x/new", "")),
    (".env", "const a = process.env.CACHED", &[(".env", "CACHED=old")], (".env", "CACHED=new")),
    (
        "a stronger .env",
        "const a = process.env.CACHED",
        &[(".env", "CACHED=old")],
        (".env.local", "CACHED=new"),
    ),
    (
        "the base of a tsconfig",
        "import a from '@a'",
        &[
            ("tsconfig.json", r#"{"extends": "./base.json"}"#),
            ("base.json", r#"{"compilerOptions": {"paths": {"@a": ["./o.ts"]}}}"#),
            ("o.ts", OLD),
            ("n.ts", NEW),
        ],
        ("base.json", r#"{"compilerOptions": {"paths": {"@a": ["./n.ts"]}}}"#),
    ),
    (
        "a new tsconfig",
        "import a from 'p'",
        &[("node_modules/p/index.js", OLD), ("n.ts", NEW)],
        ("tsconfig.json", r#"{"compilerOptions": {"paths": {"p": ["./n.ts"]}}}"#),
    ),
    (
        "a package's code",
        "import a from 'p'",
        &[("node_modules/p/index.js", OLD)],
        ("node_modules/p/index.js", NEW),
    ),
    (
        "a package's entry point",
        "import a from 'p'",
        &[
            ("node_modules/p/package.json", r#"{"main": "o.js"}"#),
            ("node_modules/p/o.js", OLD),
            ("node_modules/p/n.js", NEW),
        ],
        ("node_modules/p/package.json", r#"{"main": "n.js"}"#),
    ),
    (
        "a package that is now installed",
        "const a = await import('p').then((p) => p.default, () => 'old')",
        &[],
        ("node_modules/p/index.js", NEW),
    ),
];

#[test]
fn an_edit_of_the_same_size_and_time_is_seen() {
    let projects = || EDITS.iter().map(|(_, prelude, files, _)| giving(prelude, files));
    let aged: Vec<_> = projects().collect();
    // Only files that are this old are trusted by their stamps, so both ways get a turn.
    thread::sleep(Duration::from_millis(100));
    let mut verdicts = Verdicts::default();
    for (project, (case, .., (path, content))) in
        aged.into_iter().chain(projects()).zip(EDITS.iter().cycle())
    {
        let first = project.loader().load().unwrap();
        let warm = (project.outline().join("\n"), first.is_current(), builds(&project));
        verdicts.compare(case, warm, ("instructions.ts System: old".into(), true, 1));

        write_unnoticed(&project, path, content);
        let edited = (project.outline().join("\n"), first.is_current(), builds(&project));
        verdicts.compare(case, edited, ("instructions.ts System: new".into(), false, 2));
    }
}

#[test]
fn definitions_come_and_go() {
    let project = Project::new(&[("instructions.md", "Flat.")]);
    assert_eq!(project.outline(), ["instructions.md System: Flat."]);
    project.write("agent/instructions/a.md", "A.");
    assert_eq!(project.outline(), ["instructions/a.md System: A."]);
    fs::rename(project.path("agent/instructions/a.md"), project.path("agent/instructions/b.md"))
        .unwrap();
    assert_eq!(project.outline(), ["instructions/b.md System: A."]);
    fs::remove_file(project.path("agent/instructions/b.md")).unwrap();
    project.write("agent/skills/c/SKILL.md", "---\ndescription: C.\n---\n");
    assert_eq!(project.outline(), ["skill c: C."]);
    project.write("agent/skills/c/deep/d.md", "D.");
    assert_eq!(project.outline(), ["skill c: C. +deep/d.md"]);
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_elsewhere_is_an_edit() {
    let project = giving("import a from '../lib/a.ts'", &[("one/a.ts", OLD), ("two/a.ts", NEW)]);
    project.link("lib", "one");
    assert_eq!(project.outline(), ["instructions.ts System: old"]);
    fs::remove_file(project.path("lib")).unwrap();
    project.link("lib", "two");
    assert_eq!(project.outline(), ["instructions.ts System: new"]);
}

#[test]
fn a_new_policy_of_the_main_agent_is_an_edit_of_its_subagent() {
    let project = Project::new(&[
        ("agent/instructions.md", "Main."),
        ("agent/skills/a.md", "A."),
        ("agent/subagents/aide/instructions.md", "Aide."),
    ]);
    let load = || project.loader().subagent("aide").load().unwrap();
    let build = load();
    project.write("agent/skills/b.md", "B.");
    assert!(build.is_current() && build.manifest().approval.is_empty());
    project.write("agent/agent.ts", "export default { approval: () => true }");
    assert!(!build.is_current());
    assert_eq!(load().manifest().approval.len(), 1);
}

#[cfg(unix)]
#[test]
fn a_missing_file_that_appears_behind_its_link_is_an_edit() {
    let project = giving("const a = process.env.LATE ?? 'old'", &[("far/other", "")]);
    project.link(".env", "far/variables");
    let build = project.loader().load().unwrap();
    assert!(build.is_current());
    project.write("far/variables", "LATE=new");
    assert!(!build.is_current());
    assert_eq!(project.outline(), ["instructions.ts System: new"]);
}

#[test]
fn only_the_variables_that_were_read_count() {
    let project = giving("const a = process.env.PLAN ?? 'unset'", &[]);
    let steps: [(&str, Files<'_>, &str, usize); 5] = [
        ("unset", &[], "unset", 1),
        ("set", &[("PLAN", "gold")], "gold", 2),
        ("another is set", &[("PLAN", "gold"), ("OTHER", "1")], "gold", 2),
        ("changed", &[("PLAN", "iron")], "iron", 3),
        ("unset again", &[], "unset", 4),
    ];
    for (case, variables, text, count) in steps {
        let outline = outline(project.loader().environment(variables.iter().copied()).load());
        assert_eq!(outline, [format!("instructions.ts System: {text}")], "{case}");
        assert_eq!(builds(&project), count, "{case}");
    }
}

#[test]
fn a_new_variable_counts_if_all_were_listed() {
    let project = giving("const a = Object.keys(process.env).join()", &[]);
    for names in [&["A"][..], &["A", "B"]] {
        let loader = project.loader().environment(names.iter().map(|name| (*name, "")));
        assert_eq!(
            outline(loader.load()),
            [format!("instructions.ts System: {}", names.join(","))]
        );
    }
}

#[test]
fn a_warm_start_evaluates_nothing_and_a_build_always_does() {
    let project = giving("const a = 'A.'", &[]);
    project.loader().load().unwrap();
    project.write("README.md", "Not part of the agent.");
    project.loader().load().unwrap().agent().unwrap();
    assert_eq!(builds(&project), 1);
    project.loader().build().unwrap();
    assert_eq!(builds(&project), 2);
}

#[test]
fn loads_that_start_together_share_one_build() {
    let project = giving("const a = 'A.'", &[]);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(project.outline(), ["instructions.ts System: A."]));
        }
    });
    assert_eq!(builds(&project), 1);
}

#[test]
fn a_broken_edit_is_never_hidden_by_the_last_good_build() {
    let project = giving("import a from './a.ts'", &[("agent/a.ts", OLD)]);
    project.loader().load().unwrap();
    project.write("agent/a.ts", "throw new Error('no'); export default 1");
    for _ in 0..2 {
        assert_eq!(project.outline(), ["error: agent/a.ts:1: no (for agent/instructions.ts)"]);
    }
}

#[test]
fn a_cache_that_cannot_be_used_only_costs_a_build() {
    for (case, path) in [("damaged", ".eve-instr/build.json"), ("not a folder", ".eve-instr")] {
        let project = giving("const a = 'A.'", &[(path, "{\"key\":")]);
        assert_eq!(project.outline(), ["instructions.ts System: A."], "{case}");
    }
}

#[test]
fn the_cache_is_private_and_holds_no_variable() {
    let project = giving("const a = typeof process.env.KEY", &[(".env", "KEY=from-the-file")]);
    project.loader().environment([("KEY", "from-the-program")]).load().unwrap();
    assert!(
        !fs::read_to_string(project.path(".eve-instr/build.json")).unwrap().contains("from-the")
    );
    assert_eq!(fs::read_to_string(project.path(".eve-instr/.gitignore")).unwrap(), "*\n");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;

        let mode = fs::metadata(project.path(".eve-instr")).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
    }
}

#[tokio::test]
async fn bytecode_that_is_stale_or_damaged_is_passed_over() {
    let saying = |text| crate::chat::dynamic(&format!("() => ({{ content: '{text}' }})"));
    let project = Project::new(&[("instructions.ts", &saying("Old."))]);
    let loader = || project.loader().engine(eve_instr_loader::EngineKind::Builtin);
    let system = async || crate::chat::Chat::new(&loader()).system("s", "Hi.").await;
    let stored = || fs::read(project.path(".eve-instr/build.bytecode")).unwrap();
    assert_eq!([system().await, system().await], ["Old."; 2]);
    let stale = stored();

    project.write("instructions.ts", saying("New."));
    assert_eq!([system().await, system().await], ["New."; 2]);
    let mut damaged = stored();
    let text = damaged.windows(4).enumerate().filter(|(_, bytes)| bytes == b"New.");
    let places: Vec<_> = text.map(|(place, _)| place).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|place| damaged[place] = b'F');
    for bytecode in [stale, damaged, Vec::new()] {
        project.write(".eve-instr/build.bytecode", bytecode);
        assert_eq!(system().await, "New.");
    }
}

#[test]
fn a_build_names_the_variables_in_its_manifest_and_never_their_values() {
    let dynamic = crate::chat::dynamic("() => null");
    let tool = "export default { description: plan, execute: () => process.env.IN_A_CALL }";
    let project = Project::new(&[
        (".env", "PLAN=made-up-secret"),
        ("node_modules/p/index.js", ""),
        ("agent/lib/plan.ts", "export const plan = process.env.PLAN;"),
        ("agent/instructions/a.ts", &format!("import 'p'; process.env.AT_RUN_TIME; {dynamic}")),
        (
            "agent/instructions/b.ts",
            "import 'p'; export default { content: `${process.env.HOTLINE}` }",
        ),
        ("agent/instructions/c.ts", &format!("import '../lib/plan.ts'; {dynamic}")),
        ("agent/tools/t.ts", &format!("import {{ plan }} from '../lib/plan.ts'; {tool}")),
        ("agent/tools/u.ts", &format!("const plan = process.env.PLAN; {tool}")),
    ]);
    let expected = [
        "agent/instructions/b.ts: read the variable HOTLINE while building, which is not set",
        "agent/tools/t.ts: and 1 other file read the variable PLAN while building",
    ];
    for build in [project.loader().build().unwrap(), project.loader().load().unwrap()] {
        let warnings = build.frozen_variables();
        let shown = warnings.iter().map(|it| format!("{}: {}", it.file, it.message));
        assert_eq!(shown.collect::<Vec<_>>(), expected);
        assert!(!format!("{warnings:?}").contains("made-up-secret"));
    }
}

fn pinned(project: &Project, pins: Pins) -> String {
    outline(project.loader().pinned(pins).load()).remove(0)
}

#[test]
fn a_pinned_build_is_reused_beside_the_real_one_and_misses_no_edit() {
    for (name, prelude, files, (path, edited)) in EDITS {
        let project = giving(prelude, files);
        for _ in 0..2 {
            project.outline();
            assert_eq!(
                pinned(&project, Pins::new(1, || 0)),
                "instructions.ts System: old",
                "{name}"
            );
        }
        assert_eq!(builds(&project), 2, "{name}");
        write_unnoticed(&project, path, edited);
        assert_eq!(pinned(&project, Pins::new(1, || 0)), "instructions.ts System: new", "{name}");
    }
}

#[test]
fn a_pinned_build_is_not_reused_for_another_time_seed_or_response() {
    let project = giving("const a = `${Date.now()} ${Math.random()}`", &[]);
    let texts =
        [(1, 0), (1, 5), (2, 5)].map(|(seed, now)| pinned(&project, Pins::new(seed, move || now)));
    assert!(texts[0] != texts[1] && texts[1] != texts[2], "{texts:?}");
    for _ in 0..2 {
        pinned(&project, Pins::new(2, || 5).live(true));
    }
    assert_eq!(builds(&project), 5);

    let project = giving("const a = await (await fetch('https://plans.test/')).text()", &[]);
    for body in ["gold", "silver"] {
        let pins = Pins::new(1, || 0).fetch(move |_| Some(FetchResponse::new(200, body)));
        assert_eq!(pinned(&project, pins), format!("instructions.ts System: {body}"));
    }
}

#[test]
fn a_build_that_parsed_a_local_time_is_not_reused_in_another_zone() {
    let project = giving("const a = `${Date.parse('1970-01-02T00:00') / 36e5}`", &[]);
    for (zone, hours) in [("UTC", 24), ("Asia/Tokyo", 15)] {
        let path = std::env::var("PATH").map(|path| ("PATH", path));
        let loader = project.loader().environment(path.into_iter().chain([("TZ", zone.into())]));
        assert_eq!(outline(loader.load())[0], format!("instructions.ts System: {hours}"));
    }
}

#[cfg(unix)]
#[test]
fn a_change_of_permissions_is_an_edit() {
    use std::os::unix::fs::PermissionsExt;

    let prelude =
        "let a = 'yes'; try { fs.accessSync('run', fs.constants.X_OK) } catch { a = 'no' }";
    let project = giving(prelude, &[("run", "")]);
    for (mode, runs) in [(0o755, "yes"), (0o644, "no")] {
        fs::set_permissions(project.path("run"), fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(project.outline()[0], format!("instructions.ts System: {runs}"));
    }
}
