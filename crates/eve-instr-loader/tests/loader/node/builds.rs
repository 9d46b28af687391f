//! Builds on Node: their cache and their manifests.

use std::{fs, time::Duration};

use eve_instr_loader::{EngineKind, Limits, Loader};

use super::{ON_NODE, WHICH, project};
use crate::{
    chat::Chat,
    support::{Files, Project, Verdicts, outline},
};

#[test]
#[ignore = "needs Node"]
fn the_loader_overrides_the_project_and_the_cache_tells_them_apart() {
    let project = Project::new(&[WHICH]);
    let engine =
        |loader: Loader| outline(loader.load()).concat().replace("instructions.ts System: ", "");
    assert_eq!(engine(project.loader()), "builtin");
    assert_eq!(engine(project.loader().engine(EngineKind::Node)), "node");
    project.write(ON_NODE.0, ON_NODE.1);
    assert_eq!(engine(project.loader()), "node");
    assert_eq!(engine(project.loader().engine(EngineKind::Builtin)), "builtin");
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_manifest_knows_its_engine_and_needs_its_packages() {
    let project = project("return (await import('p')).name");
    project.write("node_modules/p/index.js", "exports.name = require('node:zlib') && 'p';");
    project.write("agent.json", project.loader().load().unwrap().manifest().to_bytes());
    fs::remove_dir_all(project.path("agent")).unwrap();
    project.write("package.json", "{}");
    let agent = |loader: Loader| loader.load_manifest(project.path("agent.json")).unwrap().agent();
    let chat = || Chat::with(agent(project.loader()).unwrap(), |runtime| runtime);
    assert_eq!(chat().system("s", "Hi.").await, "p");

    let refusal = agent(project.loader().engine(EngineKind::Builtin)).err().unwrap().to_string();
    assert!(refusal.contains("was built for Node; use `--engine node`"), "{refusal}");
    fs::remove_dir_all(project.path("node_modules")).unwrap();
    let failure = chat().system("s", "Hi.").await;
    assert!(failure.ends_with("install the packages, as with `npm install`"), "{failure}");
}

#[test]
#[ignore = "needs Node"]
fn the_cache_misses_no_edit_to_what_node_reads() {
    const ESM: (&str, &str) =
        ("node_modules/p/package.json", r#"{ "type": "module", "main": "index.js" }"#);
    let (index, word) = ("node_modules/p/index.js", "node_modules/p/word.js");
    let (old, new) = ("module.exports = 'old';", "module.exports = 'new';");
    let cases: [(&str, Files<'_>, (&str, &str)); 8] = [
        (
            "a package's inner ES module",
            &[ESM, (index, "export { default } from './word.js';"), (word, "export default 'old';")],
            (word, "export default 'new';"),
        ),
        ("its CommonJS", &[(index, "module.exports = require('./word');"), (word, old)], (word, new)),
        (
            "a dependency that comes nearer",
            &[(index, "module.exports = require('q');"), ("node_modules/q/index.js", old)],
            ("node_modules/p/node_modules/q/index.js", new),
        ),
        (
            "a dependency's entry",
            &[
                (index, "module.exports = require('q');"),
                ("node_modules/q/index.js", old),
                ("node_modules/q/other.js", new),
            ],
            ("node_modules/q/package.json", r#"{ "main": "other.js" }"#),
        ),
        (
            "a file that is streamed",
            &[
                ESM,
                (
                    index,
                    "import { createReadStream } from 'fs'; import { text } from 'stream/consumers';
                     export default await text(createReadStream('word'));",
                ),
                ("word", "old"),
            ],
            ("word", "new"),
        ),
        (
            "a file that another program reads",
            &[(index, "module.exports = `${require('child_process').execSync('cat word')}`;"), ("word", "old")],
            ("word", "new"),
        ),
        ("a variable", &[(index, "module.exports = process.env.WORD;"), (".env", "WORD=old")], (".env", "WORD=new")),
        (
            "a variable that is tested with `hasOwn`",
            &[(index, "module.exports = Object.hasOwn(process.env, 'WORD') ? 'new' : 'old';"), (".env", "")],
            (".env", "WORD=set"),
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, files, (path, edited)) in cases {
        let source =
            ("agent/instructions.ts", "import word from 'p'; export default { content: word };");
        let project = Project::new(&[&[ON_NODE, source], files].concat());
        let before = project.outline().remove(0);
        project.write(path, edited);
        let expected = ["instructions.ts System: old", "instructions.ts System: new"];
        verdicts.compare(case, [before, project.outline().remove(0)], expected);
    }
}

#[test]
#[ignore = "needs Node"]
fn a_build_is_reused() {
    let source = "import 'p'; export default { content: String(Math.random()) };";
    let package = ("node_modules/p/index.js", "require('node:stream');");
    let project = Project::new(&[ON_NODE, ("agent/instructions.ts", source), package]);
    assert_eq!(project.outline(), project.outline());
}

#[test]
#[ignore = "needs Node"]
fn a_build_follows_the_home_folder() {
    let source = "import { homedir } from 'os'; export default { content: homedir() };";
    let project = Project::new(&[ON_NODE, ("agent/instructions.ts", source)]);
    for home in ["/old", "/new"] {
        let variables = [("PATH", std::env::var("PATH").unwrap()), ("HOME", home.into())];
        let built = outline(project.loader().environment(variables).load());
        assert_eq!(built[0], format!("instructions.ts System: {home}"));
    }
}

#[test]
#[ignore = "needs Node"]
fn a_build_that_imports_sqlite_is_not_reused() {
    // Node has the module from version 22.
    let source = "await import('node:sqlite').catch(() => {});
        export default { content: String(Math.random()) };";
    let project = Project::new(&[ON_NODE, ("agent/instructions.ts", source)]);
    assert_ne!(project.outline(), project.outline());
}

#[tokio::test]
#[ignore = "needs Node"]
async fn a_manifest_built_with_pnpm_runs_after_any_install() {
    let install = |project: &Project, folder: &str, main: &str| {
        let package = format!(r#"{{ "type": "module", "main": "{main}" }}"#);
        project.write(&format!("{folder}/esm/package.json"), package);
        project.write(&format!("{folder}/esm/{main}"), "export default 'esm';");
        project.write(&format!("{folder}/cjs/deep.js"), "exports.word = 'cjs';");
    };
    let with_pnpm = |project: &Project, version: &str| {
        let folder = format!(".pnpm/all@{version}/node_modules");
        install(project, &format!("node_modules/{folder}"), "index.js");
        for name in ["esm", "cjs"] {
            project.link(&format!("node_modules/{name}"), &format!("{folder}/{name}"));
        }
    };
    let source = project("return [(await import('esm')).default, require('cjs/deep').word]");
    with_pnpm(&source, "1.0.0");
    let manifest =
        String::from_utf8(source.loader().load().unwrap().manifest().to_bytes()).unwrap();
    assert!(!manifest.contains(".pnpm"), "{manifest}");
    assert_eq!(Chat::new(&source.loader()).system("s", "Hi.").await, "esm,cjs");

    // Format 2 has the physical paths.
    let physical = manifest.replace("node_modules/", "node_modules/.pnpm/all@1.0.0/node_modules/");
    let (flat, newer) = (Project::new(&[]), Project::new(&[]));
    install(&flat, "node_modules", "moved.js");
    with_pnpm(&newer, "1.1.0");
    for server in [flat, newer] {
        for manifest in [&manifest, &physical] {
            server.write("agent.json", manifest);
            let build = server.loader().load_manifest(server.path("agent.json")).unwrap();
            let chat = Chat::with(build.agent().unwrap(), |runtime| runtime);
            assert_eq!(chat.system("s", "Hi.").await, "esm,cjs");
        }
    }
}

#[test]
#[ignore = "needs Node"]
fn a_cached_failure_does_not_outlive_a_build_that_succeeds() {
    let source = "const isUp = require('child_process').execSync('ls').includes('up');
        if (!isUp) await new Promise(() => {});
        export default { content: 'Up.' };";
    let project = Project::new(&[ON_NODE, ("agent/instructions.ts", source)]);
    let limits = Limits { module_deadline: Duration::from_secs(4), ..Limits::default() };
    let loader = project.loader().limits(limits);
    assert!(loader.load().is_err());
    project.write("up", "");
    assert!(loader.load().is_err());
    loader.build().unwrap();
    assert_eq!(outline(loader.load())[0], "instructions.ts System: Up.");
}
