//! What `ctx` holds in the function form and in the event form.

use eve_instr_model::{Caller, Channel, ModelProfile, Timestamp};
use eve_instr_runtime::Delivery;
use serde_json::{Value, json};

use crate::{
    chat::{Chat, dynamic, finish},
    support::Project,
};

const SEED: (&str, &str) = ("instructions.ts", "export default { content: 'Seed.', role: 'user' }");

fn chat(source: &str) -> (Project, Chat) {
    let tool = "export default { description: 'T.', execute: () => 'Result.' }";
    let project =
        Project::new(&[SEED, ("instructions/a.ts", &dynamic(source)), ("tools/t.ts", tool)]);
    let chat = Chat::with(project.loader().load().unwrap().agent().unwrap(), |runtime| {
        runtime.clock(|| Timestamp(86_400_000)).model(ModelProfile::new("openai/a"))
    });
    (project, chat)
}

async fn shown(chat: &Chat, session: &str, input: impl Into<Delivery>) -> Value {
    let text = chat.system(session, input).await;
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("{text}"))
}

#[tokio::test]
async fn both_forms_see_the_same_facts() {
    let facts = "({ content: JSON.stringify({ ...ctx, messages: undefined, view: undefined, \
                 turn: { ...ctx.turn, id: typeof ctx.turn.id }, isDate: ctx.now instanceof Date }) })";
    let forms = [
        format!("(ctx) => {facts}"),
        format!("{{ events: {{ 'turn.started': (_, ctx) => {facts} }} }}"),
    ];
    for form in forms {
        let (_project, chat) = chat(&form);
        let mut expected = json!({
            "session": { "id": "old", "auth": { "current": null, "initiator": null } },
            "channel": { "metadata": {} },
            "conversation": {
                "audience": "unknown",
                "channel": { "kind": "unknown" },
                "environment": "production",
                "principalType": "anonymous",
            },
            "turn": { "id": "string", "status": "running", "input": [{ "kind": "text", "text": "Hi." }] },
            "now": "1970-01-02T00:00:00.000Z",
            "isDate": true,
            "model": { "id": "openai/a" },
        });
        assert_eq!(shown(&chat, "old", "Hi.").await, expected, "{form}");

        let (first, second) = (Caller::new("c-1"), Caller::new("c-2").with("seats", 3));
        let start = Delivery::new("Hi.").caller(first.clone()).predecessor("old".parse().unwrap());
        chat.system("new", start).await;
        let mut channel = Channel::default();
        (channel.kind, channel.metadata) = (Some("sms".into()), [("to".into(), json!(7))].into());
        let caller = |id, attributes| {
            json!({
                "principalId": id,
                "principalType": first.principal_type,
                "authenticator": first.authenticator,
                "attributes": attributes,
            })
        };
        expected["session"] = json!({
            "id": "new",
            "auth": { "current": caller("c-2", json!({ "seats": 3 })), "initiator": caller("c-1", json!({})) },
            "predecessor": { "sessionId": "old" },
        });
        expected["channel"] = json!({ "kind": "sms", "metadata": { "to": 7 } });
        expected["conversation"]["channel"]["kind"] = json!("sms");
        expected["conversation"]["principalType"] = json!(first.principal_type);
        let next = Delivery::new("Hi.").caller(second).channel(channel);
        assert_eq!(shown(&chat, "new", next).await, expected, "{form}");
    }
}

#[tokio::test]
async fn handlers_get_an_event_and_the_history_without_the_input() {
    let handler = "(event, ctx) => ({ role: 'user', content: \
                   `${event.type} after ${ctx.messages.map((message) => message.content[0])}` })";
    let (_project, chat) = chat(&format!(
        "{{ events: {{ 'turn.started': {handler}, 'session.started': {handler} }} }}"
    ));
    chat.system("s", "Hi.").await;
    let prompt = finish(chat.begin("s", "More.").await.unwrap()).await;
    let expected = [
        "Seed.",
        "session.started after S",
        "turn.started after S,s",
        "Hi.",
        "Done.",
        "turn.started after S,s,t,H,D",
        "More.",
    ];
    assert_eq!(prompt.messages.iter().map(|message| message.text()).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_function_can_ask_for_the_history_with_the_input() {
    let (_project, chat) =
        chat("async (ctx) => ({ content: JSON.stringify(await ctx.messages()) })");
    chat.call("s", "t", r#"{"n": 1}"#).await;
    let call = json!({ "type": "tool-call", "toolCallId": "call-1", "toolName": "t", "input": { "n": 1 } });
    let output = json!({ "type": "text", "value": "Result." });
    let result =
        json!({ "type": "tool-result", "toolCallId": "call-1", "toolName": "t", "output": output });
    let expected = json!([
        { "role": "user", "content": "Seed." },
        { "role": "user", "content": "Go." },
        { "role": "assistant", "content": [call] },
        { "role": "tool", "content": [result] },
        { "role": "assistant", "content": "Done." },
        { "role": "user", "content": "More." },
    ]);
    assert_eq!(shown(&chat, "s", "More.").await, expected);
}

#[tokio::test]
async fn results_are_read_the_same_way_in_both_forms() {
    let cases = [
        ("null", "() => null", ""),
        ("nothing", "() => {}", ""),
        ("blank", "() => ({ content: ' \\n' })", ""),
        ("trimmed", "async () => ({ content: ' A. ' })", "A."),
        ("half of a pair", "() => ({ content: '😀'.slice(0, 1) })", "\u{fffd}"),
        ("a handler's nothing", "{ events: { 'session.started'() {} } }", ""),
        (
            "a handler's markdown",
            "{ events: { 'turn.started': () => ({ markdown: 'A.' }) } }",
            "A.",
        ),
    ];
    for (case, source, expected) in cases {
        let (_project, chat) = chat(source);
        assert_eq!(chat.system("s", "Hi.").await, expected, "{case}");
    }
}

#[tokio::test]
async fn users_text_arrives_as_it_was_sent() {
    let (_project, chat) = chat("(ctx) => ({ content: ctx.turn.input[0].text })");
    let text = "\"`${1}`\\ud800 \0\u{2028}😀\r\n.";
    assert_eq!(chat.system("s", text).await, text);
}

#[tokio::test]
async fn what_one_resolver_does_to_its_context_stays_with_it() {
    let project = Project::new(&[
        (
            "instructions/a.ts",
            &dynamic("(ctx) => { ctx.session.id = 'changed'; ctx.now.setTime(0) }"),
        ),
        (
            "instructions/b.ts",
            &dynamic("(ctx) => ({ content: `${ctx.session.id} ${ctx.now > 0}` })"),
        ),
    ]);
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, "s true");
}

#[tokio::test]
async fn a_context_can_be_spread_listed_and_frozen() {
    let source = dynamic(
        "(ctx) => ({ content: [Object.keys(ctx), 'now' in ctx, { ...ctx }.session.id, \
         Object.freeze(ctx).turn.status, ctx.toString()].join(' ') })",
    );
    let project = Project::new(&[("instructions.ts", &source)]);
    let expected = "session,channel,conversation,turn,now,model,messages,view,memo true s running [object Object]";
    assert_eq!(Chat::new(&project.loader()).system("s", "Hi.").await, expected);
}

#[tokio::test]
async fn a_secret_can_be_read_and_is_not_listed() {
    let source =
        dynamic("(ctx) => ({ content: `${ctx.secrets.pin * 2} ${'secrets' in { ...ctx }}` })");
    let project = Project::new(&[("instructions.ts", &source)]);
    let agent = project.loader().load().unwrap().agent().unwrap();
    let store = std::sync::Arc::new(eve_instr_store::MemoryStore::default());
    let session =
        eve_instr_runtime::Runtime::builder(agent, store).build().session("s".parse().unwrap());
    let preview = session.preview(Delivery::new("Hi.").secret("pin", "1234")).await.unwrap();
    assert_eq!(preview.prompt.system.as_str(), "2468 false");
}
