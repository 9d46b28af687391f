//! A manifest is all that an agent needs, and the same wherever it was built.

use std::error::Error;

use eve_instr_loader::manifest::{FORMAT, Manifest};

use crate::{
    chat::{Chat, dynamic},
    support::Project,
};

fn project() -> Project {
    let resolver = dynamic("() => ({ content: `${word} ${json} ${raw} ${process.env.PLACE}` })");
    let imports =
        "import word from 'p'; import json from '../a.json'; import raw from '../b.txt?raw';";
    Project::new(&[
        (".env", "PLACE=workshop\nKEY=sk-private"),
        ("agent/agent.ts", "export default { model: 'openai/a', description: process.env.KEY }"),
        ("agent/instructions.ts", "export default { content: 'Static.' } // Only at build time."),
        ("agent/instructions/dynamic.ts", &format!("{imports}{resolver}")),
        ("agent/a.json", "\"json\""),
        ("agent/b.txt", "raw"),
        ("agent/skills/s/SKILL.md", "---\ndescription: S.\n---\nBody."),
        ("agent/skills/s/notes.md", "Notes."),
        (
            "agent/tools/t.ts",
            "export default { description: 'T.', async execute() {
               await import('p/absent').catch(() => {});
               return (await import('../lib/late.ts')).default;
             } }",
        ),
        ("agent/lib/late.ts", "export default 'Late.'"),
        ("node_modules/p/package.json", r#"{"exports": "./index.js"}"#),
        ("node_modules/p/index.js", "module.exports = 'package'"),
    ])
}

fn bytes(project: &Project) -> Vec<u8> {
    project.loader().build().unwrap().manifest().to_bytes()
}

#[tokio::test]
async fn a_manifest_runs_without_its_sources_in_the_environment_that_it_finds() {
    let server = Project::new(&[(".env", "PLACE=server")]);
    server.write("agent.json", bytes(&project()));
    let build = server.loader().load_manifest(server.path("agent.json")).unwrap();
    let chat = Chat::with(build.agent().unwrap(), |runtime| runtime);
    assert_eq!(chat.system("s", "Hi.").await, "Static.\n\npackage json raw server");
    assert_eq!(chat.call("s", "t", "{}").await, "Late.");
    assert_eq!(
        chat.call("s", "eve__skill", r#"{"name": "s", "path": "notes.md"}"#).await,
        "Notes."
    );
}

#[test]
fn the_same_sources_give_the_same_bytes_anywhere() {
    let (here, there) = (project(), project());
    assert_eq!(String::from_utf8(bytes(&here)), String::from_utf8(bytes(&there)));
    let built = Manifest::from_bytes(&bytes(&here)).unwrap();
    assert_eq!(here.loader().load().unwrap().manifest().digest(), built.digest());
}

#[test]
fn only_code_that_sessions_run_is_kept_and_no_key() {
    let build = project().loader().build().unwrap();
    let expected = [
        "agent/a.json",
        "agent/b.txt?raw",
        "agent/instructions/dynamic.ts",
        "agent/lib/late.ts",
        "agent/tools/t.ts",
        "node_modules/p/index.js",
    ];
    assert_eq!(build.manifest().modules.keys().collect::<Vec<_>>(), expected);
    assert!(!String::from_utf8(build.manifest().to_bytes()).unwrap().contains("sk-private"));
}

#[test]
fn a_deployment_and_a_tools_version_follow_the_code() {
    let project = project();
    let versions = || {
        let agent = project.loader().build().unwrap().agent().unwrap();
        (agent.deployment(), agent.tools()[0].spec().version.clone())
    };
    let first = versions();
    assert_eq!(versions(), first);

    project.write("agent/b.txt", "edited");
    let second = versions();
    assert!(second.0 != first.0 && second.1 == first.1);

    project.write("agent/lib/late.ts", "export default 'Later.'");
    let third = versions();
    assert!(third.0 != second.0 && third.1 != second.1);
}

#[test]
fn a_file_that_is_no_manifest_of_this_version_is_refused() {
    let project = project();
    let whole = String::from_utf8(bytes(&project)).unwrap();
    let newer = whole.replacen(&format!("\"format\":{FORMAT}"), "\"format\":99", 1);
    let cases = [
        (
            "newer",
            &*newer,
            "this manifest has format 99, and this version of eve-instr reads up to",
        ),
        ("cut short", &whole[..whole.len() / 2], "this is not a whole eve-instr manifest"),
        ("other JSON", "{}", "this is not a whole eve-instr manifest"),
    ];
    for (case, content, start) in cases {
        project.write("agent.json", content);
        let error = project.loader().load_manifest(project.path("agent.json")).unwrap_err();
        let cause = error.source().unwrap().to_string();
        assert!(cause.starts_with(start), "{case}: {cause}");
    }
}

#[test]
fn a_manifest_that_a_shell_saved_as_utf_16_is_the_same() {
    let project = Project::new(&[("instructions.md", "Größe")]);
    let bytes = project.loader().load().unwrap().manifest().to_bytes();
    let text = format!("\u{feff}{}\r\n", str::from_utf8(&bytes).unwrap());
    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Manifest::from_bytes(&wide).unwrap().to_bytes(), bytes);
}
