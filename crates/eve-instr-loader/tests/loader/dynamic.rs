//! Dynamic tools and models, the options of a tool, and limits on usage.

use eve_instr_loader::Limits;
use eve_instr_model::{Caller, Usage};
use eve_instr_runtime::{Delivery, Outcome, Reply, Step};

use crate::{
    chat::{Chat, calling, dynamic},
    support::{Project, Verdicts},
};

const ROOT: (&str, &str) = ("instructions.md", "");
const TOOL: &str = "const tool = (said) => ({ description: 'T.', execute: () => said });";

fn with_tools(source: &str) -> Project {
    Project::new(&[ROOT, ("tools/t.ts", &format!("let runs = 0; {TOOL} {}", dynamic(source)))])
}

#[tokio::test]
async fn each_form_makes_its_tools_as_often_as_it_should() {
    // A turn here has two model calls, and runs the tool that the first was offered.
    let cases = [
        ("() => tool(++runs)", ["1", "3"]),
        ("() => ({ t: tool(++runs), execute: tool(0) })", ["1", "3"]),
        ("{ events: { 'step.started': () => tool(++runs) } }", ["1", "3"]),
        ("{ events: { 'turn.started': () => tool(++runs) } }", ["1", "2"]),
        ("{ events: { 'session.started': () => tool(++runs) } }", ["1", "1"]),
    ];
    let mut verdicts = Verdicts::default();
    for (source, expected) in cases {
        let project = with_tools(source);
        let chat = Chat::new(&project.loader());
        let results = [chat.call("s", "t", "{}").await, chat.call("s", "t", "{}").await];
        verdicts.compare(source, results, expected);
    }
}

#[tokio::test]
async fn a_sessions_tool_outlasts_newer_offers_and_its_instance() {
    let project = with_tools(
        "{ events: { 'session.started': (_, ctx) => tool(ctx.session.auth.current.principalId) } }",
    );
    project.write("tools/u.ts", format!("{TOOL} {}", dynamic("() => tool('')")));
    for idle_engines in [0, 1] {
        let chat =
            Chat::new(&project.loader().limits(Limits { idle_engines, ..Limits::default() }));
        chat.prompt("s", Delivery::new("Hi.").caller(Caller::new("ann"))).await;
        for _ in 0..if idle_engines == 0 { 1 } else { 20 } {
            assert_eq!(chat.call("s", "t", "{}").await, "ann");
        }
    }
}

#[tokio::test]
async fn a_package_may_name_what_its_tool_closes_over() {
    let source = dynamic(
        "() => ({
           description: 'T.',
           inputSchema: defineDurableSchema({ closure: { type: 'object' }, schema: (all) => all }),
           execute: defineDurableCallback({ closure: { a: 1 }, callback: ({ a }, { b }) => a + b }),
         })",
    );
    let import = "import { defineDurableCallback, defineDurableSchema } from 'eve/tools';";
    let project = Project::new(&[ROOT, ("tools/t.ts", &format!("{import} {source}"))]);
    assert_eq!(Chat::new(&project.loader()).call("s", "t", r#"{"b":2}"#).await, "3");
}

#[tokio::test]
async fn a_wrong_result_fails_the_turn_but_a_built_in_tool_is_left_out() {
    for (source, expected) in
        [("() => 'a'", "gives a string, not a tool"), ("() => ({ a: {} })", "`execute`")]
    {
        let failure = Chat::new(&with_tools(source).loader()).system("s", "Hi.").await;
        assert!(
            failure.starts_with("tools/t.ts failed") && failure.contains(expected),
            "{failure}"
        );
    }
    let source = dynamic("() => ({ bash, t: tool('') })");
    let source = format!("import {{ bash }} from 'eve/tools/bash'; {TOOL} {source}");
    let project = Project::new(&[ROOT, ("tools/t.ts", &source)]);
    let prompt = Chat::new(&project.loader()).prompt("s", "Hi.").await;
    assert_eq!(
        Vec::from_iter(prompt.tools.specs().iter().map(|tool| &*tool.name)),
        ["t", "eve__result"]
    );
}

#[tokio::test]
async fn a_function_sees_the_whole_output_and_decides_whether_the_turn_ends() {
    for (function, ends) in [("async (out) => out.done", true), ("() => { throw 1 }", false)] {
        let tool = format!(
            "export default {{ description: 'T.', execute: () => ({{ done: true }}), \
             toModelOutput: () => ({{ type: 'text', value: 'ok' }}), endsTurn: {function} }}"
        );
        let project = Project::new(&[ROOT, ("tools/t.ts", &tool)]);
        let step = Chat::new(&project.loader()).begin("s", "Go.").await.unwrap();
        let Step::Tools(tools) = calling(step, &[("t", "{}")]).await else { panic!() };
        assert_eq!(matches!(tools.run().await.unwrap(), Step::Done(_)), ends, "{function}");
    }
}

#[tokio::test]
async fn the_view_has_what_a_tool_returned() {
    let viewer = "import { calls, callState } from 'eve/events';".to_owned()
        + &dynamic(
            "(ctx) => ({ content: JSON.stringify(calls(ctx.view, { name: 't' })\
             .map((c) => callState(ctx.view, c.callId) === 'completed' ? c.output : c.error)) })",
        );
    let cases = [
        ("execute: () => '1'", r#"["1"]"#),
        ("execute: () => 1", "[1]"),
        (
            "execute: () => ({ a: 1 }), toModelOutput: () => ({ type: 'json', value: 2 })",
            r#"[{"a":1}]"#,
        ),
        ("execute() { throw new Error('no') }", r#"[{"message":"no"}]"#),
    ];
    let mut verdicts = Verdicts::default();
    for (fields, expected) in cases {
        let tool = format!("export default {{ description: 'T.', {fields} }}");
        let project = Project::new(&[("instructions.ts", &viewer), ("tools/t.ts", &tool)]);
        let chat = Chat::new(&project.loader());
        chat.call("s", "t", "{}").await;
        verdicts.compare(fields, chat.system("s", "Hi.").await, expected);
    }
}

#[tokio::test]
async fn a_deferred_tool_reads_a_skills_files_and_nothing_else() {
    let tool = "export default { description: 'T.', deferred: true, \
                async execute({ path }, ctx) { const file = ctx.getSkill('a').file(path); \
                return `${await file.text()} ${(await file.bytes()).length}` } }";
    let project = Project::new(&[
        ROOT,
        ("skills/a/SKILL.md", "---\ndescription: A.\n---\nBody."),
        ("skills/a/words.txt", "Words."),
        ("tools/t.ts", tool),
    ]);
    let chat = Chat::new(&project.loader());
    assert!(chat.prompt("s", "Hi.").await.tools.specs().iter().all(|tool| tool.name != "t"));
    let read = async |path| {
        let arguments = serde_json::json!({ "name": "t", "input": { "path": path } });
        chat.call("s", "eve__tool", &arguments.to_string()).await
    };
    assert_eq!(read("words.txt").await, "Words. 6");
    let refusal = "error: `a` has no `../../instructions.md`. Files: words.txt";
    assert_eq!(read("../../instructions.md").await, refusal);
}

#[tokio::test]
async fn each_form_chooses_the_model() {
    let cases = [
        ("() => 'a/b'", "a/b"),
        ("() => ({ model: anthropic('b'), reasoning: 'low' })", "anthropic/b"),
        ("{ events: { 'session.started': () => 'a/b', 'step.started': () => 'a/c' } }", "a/c"),
        ("{ fallback: 'a/b', events: { 'turn.started': () => null } }", "a/b"),
        ("() => ({ modelId: 'b', doStream() {} })", "no id can stand for it"),
    ];
    for (source, expected) in cases {
        let agent = format!(
            "import {{ defineDynamic }} from 'eve'; import {{ anthropic }} from 'eve/models/anthropic';
             export default {{ model: defineDynamic({source}) }}"
        );
        let viewer = dynamic("(ctx) => ({ content: ctx.model.id })");
        let project = Project::new(&[("instructions.ts", &viewer), ("agent.ts", &agent)]);
        let said = Chat::new(&project.loader()).system("s", "Hi.").await;
        assert!(said.contains(expected), "{source}: {said}");
    }
}

#[tokio::test]
async fn a_turn_waits_once_a_limit_is_reached() {
    let cases = [
        ("maxOutputTokensPerSession: 10", true),
        ("maxOutputTokensPerSession: 11, maxInputTokensPerSession: false", false),
        ("sessionUsage: ({ window }) => window.inputTokens >= 100", true),
        ("sessionUsage: ({ total }) => total.inputTokens > 100", false),
    ];
    for (limits, waits) in cases {
        let agent = format!("export default {{ limits: {{ {limits} }} }}");
        let project = Project::new(&[ROOT, ("agent.ts", &agent)]);
        let chat = Chat::new(&project.loader());
        let Step::Model(step) = chat.begin("s", "One.").await.unwrap() else { panic!() };
        let usage = Usage { input: 100, output: 10, ..Usage::default() };
        let _done =
            step.reply(Reply { usage: usage.into(), ..Reply::text("Done.") }).await.unwrap();
        let step = chat.begin("s", "Two.").await.unwrap();
        assert_eq!(matches!(step, Step::Done(Outcome::Parked(_))), waits, "{limits}");
    }
}

#[tokio::test]
async fn a_zod_schema_with_no_converter_of_its_own_is_offered() {
    let tool = "import { schema } from '../lib/schema';
        export default (await import('eve/tools')).defineDynamic(
          () => ({ description: 'T.', inputSchema: schema, execute: () => 'ran' }));";
    let schema = "export const object = () =>
        ({ _zod: {}, '~standard': { vendor: 'zod', validate: (value) => ({ value }) } });";
    let project = Project::new(&[
        ROOT,
        ("tools/t.ts", tool),
        ("lib/schema.ts", "import { object } from 'zod/mini'; export const schema = object();"),
        (
            "node_modules/zod/package.json",
            r#"{"type": "module", "exports": {"./mini": "./mini.js", "./v4/core": "./core.js"}}"#,
        ),
        ("node_modules/zod/mini.js", schema),
        ("node_modules/zod/core.js", "export const toJSONSchema = () => ({ type: 'object' });"),
    ]);
    assert_eq!(Chat::new(&project.loader()).call("s", "t", "{}").await, "ran");
}
