//! Nothing that an author wrote is dropped in silence.

use std::sync::Arc;

use eve_instr_loader::{Loader, Note};
use parking_lot::Mutex;

use crate::{
    chat::{Chat, dynamic},
    support::{Project, outline},
};

fn with(file: &str, content: &str) -> Project {
    Project::new(&[("instructions.md", ""), (file, content)])
}

fn tool(fields: &str) -> String {
    format!("export default {{ description: 'T.', execute() {{}}, {fields} }}")
}

fn listening(project: &Project) -> (Loader, Arc<Mutex<Vec<String>>>) {
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = warnings.clone();
    (project.loader().on_warning(move |warning| heard.lock().push(warning.to_string())), warnings)
}

#[test]
fn a_field_that_no_eve_has_fails_the_load_with_the_nearest_name() {
    let agent = |fields| format!("export default {{ {fields} }}");
    let cases = [
        ("tools/t.ts", tool("aproval: () => true"), "approval"),
        ("tools/t.ts", tool("approval: { request() {}, respnse() {} }"), "response"),
        ("skills/s.ts", agent("description: 'S.', content: 'S.', file: {}"), "files"),
        ("agent.ts", agent("modelContextWindowToken: 9"), "modelContextWindowTokens"),
        ("agent.ts", agent("compaction: { treshold: 0.5 }"), "threshold"),
        ("agent.ts", agent("modelOptions: { provideroptions: {} }"), "providerOptions"),
    ];
    for (file, content, meant) in cases {
        let project = with(file, &content);
        // The second load finds the first in the cache.
        for _ in 0..2 {
            let error = project.loader().load().unwrap_err().to_string();
            assert!(error.starts_with(file) && error.contains(&format!("to `{meant}`")), "{error}");
        }
    }
}

#[test]
fn what_is_not_supported_is_only_a_note() {
    let cases = [
        "import { execSync } from 'node:child_process'; execSync('date')",
        "import { sleep } from 'eve/tools/sleep'; export default sleep()",
        "import { bash } from 'eve/tools/bash'; export default { ...bash, description: 'A.' }",
        "import bash from 'eve/tools/bash'; export default { ...bash, description: 'A.' }",
        "import { Worker } from 'node:worker_threads'; \
         try { new Worker('') } catch (cause) { throw new Error('no worker', { cause }) }",
        "export { default } from 'eve/tools/bash'",
    ];
    for content in cases {
        let build = with("tools/t.ts", content).loader().load().unwrap();
        assert!(matches!(build.notes(), [Note::Failed(_), ..]), "{content}");
        assert!(build.manifest().tools.is_empty());
    }
}

#[test]
fn a_field_that_would_matter_under_eve_is_noted() {
    let cases = [
        ("tools/t.ts", tool("auth: {}, execution: false, label: {}"), "auth"),
        (
            "agent.ts",
            "export default { limits: { maxTokenCostUsdPerSession: 1 } }".into(),
            "limits.maxTokenCostUsdPerSession",
        ),
        (
            "memory.ts",
            "export default { scope: 'a', visibility: 'session', provider: { recall: \
             { 'turn.started'() {}, 'compaction.completed'() {} } } }"
                .into(),
            "visibility",
        ),
    ];
    for (file, content, field) in cases {
        let build = with(file, &content).loader().load().unwrap();
        let [Note::Unsupported(note)] = build.notes() else { panic!("{:?}", build.notes()) };
        assert_eq!(note.message, format!("sets `{field}`, which eve-instr does not use"));
    }
}

#[test]
fn a_manifest_remembers_broken_settings_and_not_the_error() {
    let project = with("agent.ts", "throw new Error('sk-private')");
    let build = project.loader().allow_broken(true).load().unwrap();
    assert!(build.settings_mistake().unwrap().message.contains("sk-private"));
    build.manifest().write_to(project.path("m.json")).unwrap();
    let shipped = project.loader().load_manifest(project.path("m.json")).unwrap();
    assert_eq!(shipped.settings_mistake().unwrap().file, "agent.ts");
    assert!(!String::from_utf8(shipped.manifest().to_bytes()).unwrap().contains("sk-private"));

    let tools_only = with("tools/t.ts", "{{").loader().allow_broken(true).load().unwrap();
    assert_eq!((tools_only.mistakes().count(), tools_only.settings_mistake()), (1, None));
}

const CAUGHT: &str = "try { new (require('node:worker_threads').Worker)('') } catch {}";
const REFUSAL: &str =
    "node:worker_threads.Worker is not supported by eve-instr; try `--engine node`";

#[tokio::test]
async fn a_refusal_that_running_code_catches_is_reported_once() {
    let project = with("instructions/a.ts", &dynamic(&format!("() => {{ {CAUGHT} }}")));
    project.write("tools/t.ts", tool("execute(_, ctx) { try { ctx.getToken() } catch {} }"));
    let (loader, warnings) = listening(&project);
    let chat = Chat::new(&loader);
    chat.call("one", "t", "{}").await;
    chat.call("two", "t", "{}").await;
    let token = "tools/t.ts:1: `ctx.getToken` is not available in eve-instr".into();
    assert_eq!(*warnings.lock(), [format!("instructions/a.ts:2: {REFUSAL}"), token]);
}

#[tokio::test]
async fn a_refusal_that_was_reported_as_a_note_or_a_failure_is_not_repeated() {
    let resolver = dynamic("() => require('node:child_process').execSync('date')");
    let project = with("instructions/a.ts", &format!("{CAUGHT}\n{resolver}"));
    let (loader, warnings) = listening(&project);
    assert_eq!(outline(loader.load())[1..], [format!("failed: instructions/a.ts:1: {REFUSAL}")]);
    assert!(Chat::new(&loader).system("s", "Hi.").await.contains("execSync is not supported"));
    assert_eq!(*warnings.lock(), [""; 0]);
}

#[test]
fn a_stalled_build_is_named_and_passed() {
    let project = with("instructions/a.md", "A.");
    let (loader, warnings) = listening(&project);
    let lock =
        std::fs::File::create(loader.create_state_folder().unwrap().join("build.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(outline(loader.load()), ["instructions/a.md System: A."]);
    assert!(matches!(&warnings.lock()[..], [only] if only.contains("held by another build")));
}

#[test]
fn a_damaged_cache_is_built_again() {
    let project = with("instructions/a.md", "Never refund.");
    let whole = project.outline();
    let cache = std::fs::read_to_string(project.path(".eve-instr/build.json")).unwrap();
    assert!(cache.contains("Never"));
    project.write(".eve-instr/build.json", cache.replace("Never", "Do so"));
    assert_eq!(project.outline(), whole);
}
