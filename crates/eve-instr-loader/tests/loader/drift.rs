//! A definition that is not the same where it runs as in the build.

use std::sync::{Arc, Mutex};

use eve_instr_model::Caller;
use eve_instr_runtime::{Answer, Step};
use serde_json::Value;

use crate::{
    chat::{Chat, tool_result},
    support::{Project, Verdicts},
};

const PRELUDE: &str = "import { defineDynamic, disableTool } from 'eve/tools';
    const live = require('node:fs').existsSync('live');
    const tool = { description: 'T.', execute: () => 'ran' };
    const ask = () => true, refuse = () => ({ status: 'rejected', reason: 'not you' });
    const validating = (schema) => ({ '~standard': {
      validate: (value) => ({ value }), jsonSchema: { input: () => schema } } });";

type Warnings = Arc<Mutex<Vec<String>>>;

/// Builds the file `path`, and runs its manifest in `format` where `live` has become true.
fn deploy(path: &str, definition: &str, format: u64) -> (Project, Chat, Warnings) {
    let source = format!("{PRELUDE} export default {definition};");
    let project = Project::new(&[("instructions.md", ""), (path, &source)]);
    let bytes = project.loader().load().unwrap().manifest().to_bytes();
    let mut manifest: Value = serde_json::from_slice(&bytes).unwrap();
    manifest["format"] = format.into();
    if format == 1 {
        manifest["agent"]["tools"][0]["body"].as_object_mut().unwrap().remove("has_response");
    }
    project.write("agent.json", manifest.to_string());
    project.write("live", "");

    let warnings = Warnings::default();
    let heard = warnings.clone();
    let loader = project.loader().on_warning(move |warning| {
        let what = warning.message.split(" is not the same").next().unwrap();
        heard.lock().unwrap().push(what.into());
    });
    let agent = loader.load_manifest(project.path("agent.json")).unwrap().agent().unwrap();
    (project, Chat::with(agent, |runtime| runtime), warnings)
}

async fn answer(chat: &Chat, answer: Answer) -> Result<Step, String> {
    let session = chat.0.session("s".parse().unwrap());
    session.begin_resumed(vec![answer]).await.map_err(|error| format!("{error:?}"))
}

fn approval() -> Answer {
    Answer::Approve { call: "call-1".into(), by: Caller::new("bo") }
}

#[tokio::test]
async fn a_tool_that_differs_parks_is_refused_or_warns() {
    let (schema, kind) = ("the input schema", "the kind of definition");
    let text = "the text of the input schema";
    let cases = [
        ("approval: live ? ask : undefined", "parked", "the approval policy"),
        ("needsApproval: live ? ask : undefined", "parked", "the approval policy"),
        ("approval: live ? undefined : ask", "parked", "the approval policy"),
        ("approval: live ? ask : () => false", "parked", ""),
        ("inputSchema: { maxProperties: live ? 1 : 2 }", "refused", schema),
        ("inputSchema: { properties: live ? { title: {} } : {} }", "refused", schema),
        ("inputSchema: { properties: { a: { default: live } } }", "refused", schema),
        ("inputSchema: { properties: { a: { enum: [{ title: live }] } } }", "refused", schema),
        ("inputSchema: live ? {} : validating({})", "refused", schema),
        ("inputSchema: validating({ maxProperties: live ? 1 : 2 })", "refused", schema),
        ("inputSchema: validating({ properties: { a: { default: live } } })", "ran", text),
        ("inputSchema: { properties: { a: { description: `${live}` } } }", "ran", text),
        ("inputSchema: validating(live ? { get a() { throw 1 } } : {})", "ran", ""),
        ("description: `${live}`", "ran", "the description"),
    ];
    let cases =
        cases.map(|(field, result, what)| (format!("{{ ...tool, {field} }}"), result, what));
    let others = ["live ? defineDynamic(() => tool) : tool", "live ? disableTool() : tool"];
    let others = others.map(|definition| (definition.to_owned(), "refused", kind));
    let mut verdicts = Verdicts::default();
    for (definition, expected, what) in cases.into_iter().chain(others) {
        // Format 1 says less about approval, and no less about anything else.
        for format in if definition.contains("approval") { 1..=2 } else { 2..=2 } {
            let (_project, chat, warnings) = deploy("tools/t.ts", &definition, format);
            let result = chat.call("s", "t", "{}").await;
            let result =
                if result.ends_with("its calls are refused") { "refused" } else { &result };
            let warnings = warnings.lock().unwrap().join(", ");
            verdicts.compare(&definition, (result, &*warnings), (expected, what));
        }
    }
}

#[tokio::test]
async fn the_response_policy_of_production_applies_and_that_of_the_build_is_not_lost() {
    let with =
        |response| format!("{{ ...tool, approval: {{ request: ask, response: {response} }} }}");
    let (_project, chat, _) = deploy("tools/t.ts", &with("live ? refuse : undefined"), 2);
    assert_eq!(chat.call("s", "t", "{}").await, "parked");
    assert!(answer(&chat, approval()).await.err().unwrap().contains("not you"));

    let (_project, chat, _) = deploy("tools/t.ts", &with("live ? undefined : refuse"), 2);
    assert!(chat.call("s", "t", "{}").await.ends_with("its calls are refused"));

    let (_project, chat, _) =
        deploy("tools/t.ts", "{ ...tool, approval: live ? ask : undefined }", 2);
    assert_eq!(chat.call("s", "t", "{}").await, "parked");
    assert_eq!(tool_result(answer(&chat, approval()).await.unwrap()).await, "ran");
}

/// The build cache does not watch the clock.
#[tokio::test]
async fn a_warm_cache_skips_no_approval() {
    let tool = "export default { description: 'T.', execute: () => 'ran',
        approval: Date.now() < 1000 ? () => true : undefined }";
    let project = Project::new(&[("instructions.md", ""), ("tools/t.ts", tool)]);
    project.loader().load().unwrap();
    let pins = eve_instr_loader::Pins::new(0, || 0);
    let agent = project.loader().load().unwrap().agent_pinned(pins).unwrap();
    assert_eq!(Chat::with(agent, |runtime| runtime).call("s", "t", "{}").await, "parked");
}

#[tokio::test]
async fn a_tool_that_fails_to_load_can_be_denied_and_cannot_be_approved() {
    let down = "live ? await Promise.reject(new Error('down')) :";
    let (_project, chat, warnings) = deploy("tools/t.ts", &format!("{down} tool"), 2);
    assert_eq!(chat.call("s", "t", "{}").await, "error: This call did not run: down");
    assert_eq!(*warnings.lock().unwrap(), ["down"]);

    let (_project, chat, _) =
        deploy("tools/t.ts", &format!("{down} {{ ...tool, approval: ask }}"), 2);
    assert_eq!(chat.call("s", "t", "{}").await, "parked");
    assert!(answer(&chat, approval()).await.err().unwrap().contains("down"));
    let denial = Answer::Deny { call: "call-1".into(), by: Caller::new("bo"), note: String::new() };
    assert!(answer(&chat, denial).await.is_ok());
}

#[tokio::test]
async fn a_skill_handler_that_the_build_did_not_see_applies() {
    let handlers = "defineDynamic({ events: { 'session.started': () => null,
        'turn.started': live ? () => ({ description: 'S.', content: 'Body.' }) : undefined } })";
    let (_project, chat, warnings) = deploy("skills/s.ts", handlers, 2);
    assert_eq!(chat.call("s", "eve__skill", r#"{"name":"s"}"#).await, "Body.");
    assert!(warnings.lock().unwrap().is_empty());
}

#[tokio::test]
async fn any_other_definition_that_differs_warns_once() {
    let handlers = "defineDynamic({ events: {
        'session.started': () => null, 'turn.started': live ? () => null : undefined } })";
    let memory =
        "{ scope: 'all', description: `${live}`, provider: { recall: { 'turn.started'() {} } } }";
    let settings = "{ reasoning: live ? 'low' : 'high', model: defineDynamic(() => 'echo') }";
    let cases = [
        ("instructions/a.ts", handlers, 1),
        ("tools/t.ts", handlers, 1),
        ("memory/m.ts", memory, 1),
        ("agent.ts", settings, 1),
        ("instructions/a.ts", &handlers.replace("live", "true"), 0),
        ("memory/m.ts", &memory.replace("live", "true"), 0),
        ("agent.ts", &settings.replace("live", "true"), 0),
    ];
    for (path, definition, count) in cases {
        let (_project, chat, warnings) = deploy(path, definition, 2);
        for session in ["a", "b"] {
            // The runtime has no client for a model that `agent.ts` chooses.
            assert!(chat.begin(session, "Hi.").await.is_ok() || path == "agent.ts");
        }
        assert_eq!(*warnings.lock().unwrap(), vec!["the definition"; count], "{path}");
    }
    for path in ["instructions/a.ts", "skills/s.ts", "tools/t.ts"] {
        let (_project, chat, _) = deploy(path, "live ? tool : defineDynamic(() => null)", 2);
        let failure = chat.system("s", "Hi.").await;
        assert!(failure.contains("is not the same kind of definition here"), "{failure}");
    }
}
