//! Skills, static and dynamic, and the bounds of what a model can read through them.

use eve_instr_loader::{Limits, limits::SKILL_FILES};
use eve_instr_model::Caller;
use eve_instr_runtime::Answer;
use serde_json::json;

use crate::{
    chat::{Chat, dynamic, tool_result},
    support::{Project, Verdicts},
};

const ROOT: (&str, &str) = ("instructions.md", "");
const MAIN: (&str, &str) = ("skills/a/SKILL.md", "---\ndescription: A.\n---\n\nBody.\n");

async fn load(chat: &Chat, name: &str, path: Option<&str>) -> String {
    chat.call("s", "eve__skill", &json!({ "name": name, "path": path }).to_string()).await
}

#[tokio::test]
async fn each_form_gives_its_body_without_a_header() {
    let skill = "({ description: 'A.', content: 'Body.' })";
    let cases = [
        ("markdown", "skills/a.md", "---\ndescription: A.\n---\n\nBody.".into()),
        ("a folder", MAIN.0, "---\ndescription: A.\n---\nBody.".into()),
        ("a module", "skills/a.ts", format!("export default {skill}")),
        (
            "a module that read a file",
            "skills/a.ts",
            r"export default { description: 'A.', content: '\ufeff---\r\na: 1\r\n---\r\nBody.' }"
                .into(),
        ),
        ("a function", "skills/a.ts", dynamic(&format!("() => {skill}"))),
        ("a map", "skills/many.ts", dynamic(&format!("() => ({{ a: {skill}, b: {skill} }})"))),
        (
            "a handler",
            "skills/a.ts",
            dynamic(
                "{ events: { 'session.started': () => ({ description: 'A.', markdown: 'Body.' }) } }",
            ),
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, path, source) in cases {
        let project = Project::new(&[ROOT, (path, &source)]);
        verdicts.compare(case, load(&Chat::new(&project.loader()), "a", None).await, "Body.");
    }
}

#[tokio::test]
async fn each_dynamic_form_runs_as_often_as_it_should() {
    // A turn here has two model calls, and shows the skill that the first was offered.
    let counted = "({ description: 'A.', content: `${++runs}` })";
    let with_memo = "async (_, ctx) => ({ description: 'A.', content: await ctx.memo('k', () => `${++runs}`) })";
    let cases = [
        ("a function", format!("() => {counted}"), ["1", "3"]),
        (
            "turn.started",
            format!("{{ events: {{ 'turn.started': () => {counted} }} }}"),
            ["1", "2"],
        ),
        (
            "session.started",
            format!("{{ events: {{ 'session.started': () => {counted} }} }}"),
            ["1", "1"],
        ),
        (
            "each handler has memos of its own",
            format!(
                "{{ events: {{ 'session.started': {with_memo}, 'turn.started': {with_memo} }} }}"
            ),
            ["2", "2"],
        ),
    ];
    let mut verdicts = Verdicts::default();
    for (case, source, expected) in cases {
        let source = format!("let runs = 0; {}", dynamic(&source));
        let project = Project::new(&[ROOT, ("skills/a.ts", &source)]);
        let chat = Chat::new(&project.loader());
        verdicts.compare(
            case,
            [load(&chat, "a", None).await, load(&chat, "a", None).await],
            expected,
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_outside_a_skill_can_be_read() {
    let project = Project::new(&[
        ROOT,
        MAIN,
        ("skills/a/docs/notes.md", "Notes."),
        ("skills/a/.env", "Private."),
        ("skills/b.md", "Private."),
        ("private/file.md", "Private."),
    ]);
    project.write("skills/a/logo.png", b"\x89PNG\0");
    project.link("skills/a/inside.md", "docs/notes.md");
    project.link("skills/a/outside.md", "../../private/file.md");
    project.link("skills/a/folder", "../../private");
    let left_out = |name| {
        format!(
            "failed: skills/a/{name}: is left out: it is a link, and not to a file inside its \
             skill; copy the file in instead"
        )
    };
    assert_eq!(project.outline()[2..4], [left_out("folder"), left_out("outside.md")]);

    let chat = Chat::new(&project.loader());
    assert_eq!(load(&chat, "a", Some("docs/notes.md")).await, "Notes.");
    assert_eq!(load(&chat, "a", Some("inside.md")).await, "Notes.");
    assert_eq!(
        load(&chat, "a", Some("logo.png")).await,
        "error: `logo.png` cannot be read as text."
    );
    let absolute = project.path("private/file.md").display().to_string();
    for path in [".env", "../b.md", "docs/../../b.md", "outside.md", "folder/file.md", &absolute] {
        let refusal =
            format!("error: `a` has no `{path}`. Files: docs/notes.md, inside.md, logo.png");
        assert_eq!(load(&chat, "a", Some(path)).await, refusal);
    }
}

#[tokio::test]
async fn a_modules_files_lie_inside_its_skill() {
    let with_file = |path: &str| {
        let files = format!("{{ {}: new TextEncoder().encode('Notes.') }}", json!(path));
        let source = format!("export default {{ description: 'A.', content: '', files: {files} }}");
        Project::new(&[ROOT, ("skills/a.ts", &source)])
    };
    let project = with_file("docs/notes.md");
    assert_eq!(load(&Chat::new(&project.loader()), "a", Some("docs/notes.md")).await, "Notes.");
    for path in ["../a.md", "/a.md", "C:a.md", "docs\\a.md", "skill.md", ""] {
        let refusal = format!(
            "error: skills/a.ts:1: gives a skill a file at {}; \
             use a path inside the skill, such as `references/notes.md`",
            json!(path)
        );
        assert_eq!(with_file(path).outline(), [refusal]);
    }

    let source = dynamic("() => ({ description: 'A.', content: '', files: { 'SKILL.md': '' } })");
    let project = Project::new(&[ROOT, ("skills/a.ts", &source)]);
    let failure = Chat::new(&project.loader()).system("s", "Hi.").await;
    assert!(failure.contains("gives a skill a file at \"SKILL.md\""), "{failure}");
}

#[tokio::test]
async fn a_dynamic_skill_with_a_bad_name_fails_the_turn() {
    let source = dynamic("() => ({ 'a b': { description: 'A.', content: '' } })");
    let project = Project::new(&[ROOT, ("skills/a.ts", &source)]);
    let failure = Chat::new(&project.loader()).system("s", "Hi.").await;
    assert!(failure.starts_with("skills/a.ts failed: `a b` cannot name a skill"), "{failure}");
}

#[tokio::test]
async fn a_handler_that_gave_a_bad_skill_runs_again() {
    let cases = [
        ("{ ...skill, files: { '../a.md': '' } }", "gives a skill a file at \"../a.md\""),
        ("{ 'a b': skill }", "`a b` cannot name a skill"),
    ];
    for (bad, expected) in cases {
        let handler =
            format!("{{ events: {{ 'session.started': () => isMended() ? skill : {bad} }} }}");
        let prelude = "const isMended = () => require('node:fs').existsSync('mended');
            const skill = { description: 'A.', content: 'Body.' };";
        let source = format!("{prelude} {}", dynamic(&handler));
        let project = Project::new(&[ROOT, ("skills/a.ts", &source)]);
        let chat = Chat::new(&project.loader());
        let failure = chat.system("s", "Hi.").await;
        assert!(failure.contains(expected), "{failure}");
        project.write("mended", "");
        assert_eq!(load(&chat, "a", None).await, "Body.", "{bad}");
    }
}

#[test]
fn a_folder_must_be_one_skill_of_bounded_size() {
    let project = Project::new(&[ROOT, ("skills/a/notes.md", "")]);
    let refusal = "failed: skills/a: has 0 files named `SKILL.md`, and a skill has one; \
                   give it exactly one, or move the folder out of `skills/`";
    assert_eq!(project.outline(), [refusal]);

    (0..SKILL_FILES).for_each(|number| project.write(&format!("skills/a/{number}"), ""));
    let refusal = "error: skills/a: is over the limit of 4096 files for one skill; \
                   move out what the model need not read";
    assert_eq!(project.outline(), [refusal]);
}

#[tokio::test]
async fn a_handlers_memo_outlasts_an_instance_that_only_found_its_result() {
    let handler = "{ events: { 'turn.started': async (_, ctx) => { \
        await ctx.memo('once', () => require('node:fs').appendFileSync('runs', '.')) } } }";
    let tool = "export default { description: 'T.', approval: () => true, execute: () => 'ran' }";
    let skill = dynamic(handler);
    let project = Project::new(&[ROOT, ("skills/a.ts", &skill), ("tools/t.ts", tool)]);
    // With no idle instance, a parked turn resumes in a new one, as it does in a new process.
    let chat = Chat::new(&project.loader().limits(Limits { idle_engines: 0, ..Limits::default() }));
    assert_eq!(chat.call("s", "t", "{}").await, "parked");
    let approve = Answer::Approve { call: "call-1".into(), by: Caller::new("boss") };
    let resumed = chat.0.session("s".parse().unwrap()).begin_resumed(vec![approve]).await;
    assert_eq!(tool_result(resumed.unwrap()).await, "ran");
    chat.system("s", "Again.").await;
    assert_eq!(std::fs::read_to_string(project.path("runs")).unwrap(), ".");
}

#[test]
fn a_folder_named_for_a_language_is_not_litter() {
    let project = Project::new(&[
        ("instructions.md", ""),
        ("skills/code/SKILL.md", "---\ndescription: Code.\n---\nBody."),
        ("skills/code/c#/a.md", "A."),
    ]);
    let manifest = project.loader().load().unwrap().manifest().to_bytes();
    assert!(String::from_utf8(manifest).unwrap().contains("c#/a.md"));
}
