//! Tools: their results, schemas and approval policies.

use eve_instr_model::{Caller, FnTool, ToolSpec};
use eve_instr_runtime::Answer;
use serde_json::{Value, json};

use crate::{
    chat::{Chat, tool_result},
    support::{Project, Verdicts, check_outlines},
};

/// A project with the tool `t`, whose fields are on line 2.
fn project(fields: &str) -> Project {
    let tool = format!(
        "import {{ defineTool, toolOutput }} from 'eve/tools'; \
         import {{ always, never, once }} from 'eve/tools/approval';\n\
         export default defineTool({{ description: 'T.', execute: () => 'ran', {fields} }})"
    );
    Project::new(&[("instructions.md", ""), ("tools/t.ts", &tool)])
}

#[test]
fn a_path_leaves_out_what_was_loaded_from_it() {
    let project = project("inputSchema: { type: 'object' }");
    let tool = std::fs::read(project.path("tools/t.ts")).unwrap();
    project.write("tools/t/refund.ts", tool);
    project.write("skills/t/SKILL.md", "---\ndescription: T.\n---\n");
    let agent = project.loader().load().unwrap().agent().unwrap();
    for (path, tools, skills) in [
        ("tools/t/refund.ts", &["t"][..], 1),
        ("tools/t.ts", &["t-refund"], 1),
        ("skills/t/SKILL.md", &["t", "t-refund"], 0),
    ] {
        let rest = agent.to_builder().without(path).build().unwrap();
        assert_eq!(Vec::from_iter(rest.tools().iter().map(|it| &*it.spec().name)), tools);
        assert_eq!(rest.skills().len(), skills, "{path}");
    }
    assert!(agent.to_builder().without("tools/t/absent.ts").build().is_err());
}

/// Each case has a name, the tool's fields, the model's arguments and what it is told.
async fn check(cases: &[(&str, &str, &str, &str)]) {
    let mut verdicts = Verdicts::default();
    for (case, fields, arguments, expected) in cases {
        let project = project(fields);
        verdicts.compare(
            case,
            Chat::new(&project.loader()).call("s", "t", arguments).await,
            *expected,
        );
    }
}

#[tokio::test]
async fn a_result_is_text_or_json() {
    check(&[
        ("text", "execute: () => ' \"a\" '", "{}", " \"a\" "),
        ("an object", "execute: async (input) => ({ input })", r#"{"a": 1}"#, r#"{"input":{"a":1}}"#),
        ("nothing", "execute() {}", "", "null"),
        ("a generator's last value", "async *execute() { yield 1; yield 2 }", "{}", "2"),
        ("for the model", "toModelOutput: (out) => toolOutput.text(`${out}!`)", "{}", "ran!"),
        (
            "the context",
            "execute: (_, ctx) => [ctx.session.id, ctx.callId, ctx.toolName, ctx.abortSignal.aborted]",
            "{}",
            r#"["s","call-1","t",false]"#,
        ),
        ("a throw", "execute() { throw new Error('no') }", "{}", "error: no"),
    ])
    .await;
}

const PLAIN: &str =
    "inputSchema: { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] }";
/// What zod and its kind provide. It doubles `n`.
const STANDARD: &str = "execute: (input) => input, inputSchema: { '~standard': { \
    validate: async ({ n }) => n ? { value: n * 2 } : { issues: [{ message: 'Required', path: ['a', { key: 'n' }] }] }, \
    jsonSchema: { input: () => ({ $schema: 'draft-07', type: 'object' }) } } }";

#[tokio::test]
async fn input_is_checked_before_a_tool_runs() {
    let deep = "[".repeat(100_000);
    check(&[
        ("it fits", PLAIN, r#"{"n": 1}"#, "ran"),
        ("a field is missing", PLAIN, "{}", "error: This call did not run: invalid input: \"n\" is a required property"),
        (
            "a wrong type",
            PLAIN,
            r#"{"n": "1"}"#,
            "error: This call did not run: invalid input: at /n: value is not of type \"integer\"",
        ),
        (
            "not JSON",
            PLAIN,
            "{",
            "error: This call did not run: invalid input: EOF while parsing an object at line 1 column 1",
        ),
        (
            "too deep",
            PLAIN,
            &deep,
            "error: This call did not run: invalid input: recursion limit exceeded at line 1 column 128",
        ),
        ("a schema's output is the input", STANDARD, r#"{"n": 2}"#, "4"),
        ("a schema's issues", STANDARD, "{}", "error: invalid input: a.n: Required"),
    ])
    .await;
}

#[test]
fn the_model_is_offered_json_schema() {
    let cases = [
        (PLAIN, r#"{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}"#),
        (STANDARD, r#"{"type":"object"}"#),
        ("", r#"{"type":"object","properties":{}}"#),
    ];
    for (fields, schema) in cases {
        let inspection = project(fields).loader().load().unwrap().inspect();
        assert_eq!(inspection.tools[0].input_schema.as_str(), schema);
    }
}

#[test]
fn never_is_inspected_as_no_policy() {
    let policies = [
        "",
        "approval: never()",
        "approval: false",
        "approval: { request: never() }",
        "approval: always()",
    ];
    let shown =
        policies.map(|it| project(it).loader().load().unwrap().inspect().tools[0].has_approval);
    assert_eq!(shown, [false, false, false, false, true]);
}

#[tokio::test]
async fn a_call_runs_only_on_a_clear_yes() {
    let by_amount = "approval: ({ toolInput }) => toolInput.n > 10";
    let with_bad_input = format!("approval: always(), {PLAIN}");
    check(&[
        ("always", "approval: always()", "{}", "parked"),
        ("never", "approval: never()", "{}", "ran"),
        ("false", "approval: false", "{}", "ran"),
        ("the earlier name", "needsApproval: always()", "{}", "parked"),
        ("null by that name", "needsApproval: null", "{}", "ran"),
        (
            "null fields",
            "approval: { request: never(), response: null }, toModelOutput: null, endsTurn: null",
            "{}",
            "ran",
        ),
        ("a method", "approval() { return this.description === undefined }", "{}", "ran"),
        ("a small amount", by_amount, r#"{"n": 1}"#, "ran"),
        ("a large amount", by_amount, r#"{"n": 11}"#, "parked"),
        ("under `request`", "approval: { request: async () => 'approved' }", "{}", "ran"),
        (
            "denied",
            "approval: () => ({ type: 'denied', reason: 'closed' })",
            "{}",
            "error: This call did not run: closed",
        ),
        ("a policy that throws", "approval() { throw new Error() }", "{}", "parked"),
        ("an answer that means nothing", "approval: () => 'yes'", "{}", "parked"),
        ("a policy that was not called", "approval: never", "{}", "parked"),
        ("no policy at all", "approval: 'never'", "{}", "parked"),
        (
            "nobody is asked about bad input",
            &with_bad_input,
            "{}",
            "error: This call did not run: invalid input: \"n\" is a required property",
        ),
    ])
    .await;
}

#[tokio::test]
async fn once_asks_once_in_each_session() {
    let project = project("approval: once()");
    let chat = Chat::new(&project.loader());
    assert_eq!(chat.call("s", "t", "{}").await, "parked");
    let approve = Answer::Approve { call: "call-1".into(), by: Caller::new("boss") };
    let resumed = chat.0.session("s".parse().unwrap()).begin_resumed(vec![approve]).await;
    assert_eq!(tool_result(resumed.unwrap()).await, "ran");
    assert_eq!(chat.call("s", "t", "{}").await, "ran");
    assert_eq!(chat.call("other", "t", "{}").await, "parked");
}

#[test]
fn a_tool_that_cannot_work_is_reported_and_not_offered() {
    let cases = [
        (
            "execute: undefined",
            ":2: is not offered: gives `execute` as undefined; make it a function",
        ),
        ("description: 1", ":2: is not offered: gives `description` as a number; make it a string"),
        (
            "inputSchema: { '~standard': { vendor: 'old' } }",
            ":2: is not offered: has a schema from old that cannot give its JSON Schema; \
             use zod 4, or plain JSON Schema",
        ),
        ("inputSchema: { type: 'text' }", ": is not offered: `inputSchema` is not a JSON Schema: "),
        (
            "inputSchema: { $ref: 'other.json' }",
            ": is not offered: `inputSchema` is not a JSON Schema: ",
        ),
    ];
    for (fields, start) in cases {
        let outline = project(fields).outline();
        let start = format!("failed: tools/t.ts{start}");
        assert!(
            matches!(&outline[..], [note] if note.starts_with(&start)),
            "{fields}: {outline:?}"
        );
    }
}

#[test]
fn a_tool_is_named_by_its_path() {
    const TOOL: &str = "export default { description: 'T.', execute() {} }";
    const ROOT: (&str, &str) = ("instructions.md", "");
    let disabled = "import { disableTool } from 'eve/tools'; export default disableTool()";
    check_outlines(&[
        (
            "in a folder",
            &[ROOT, ("tools/crm/find.ts", TOOL), ("tools/a.js", TOOL)],
            &["tool a", "tool crm-find"],
        ),
        ("one of eve's, turned off", &[ROOT, ("tools/bash.ts", disabled)], &[]),
        (
            "two of one name",
            &[ROOT, ("tools/a/b.ts", TOOL), ("tools/a-b.ts", TOOL), ("tools/c.ts", TOOL)],
            &[
                "tool c",
                "failed: tools/a/b.ts: and tools/a-b.ts both define `a-b`; rename or remove one of them",
            ],
        ),
        (
            "a name that models refuse",
            &[ROOT, ("tools/a b.ts", TOOL)],
            &["failed: tools/a b.ts: is not offered: `a b` cannot name a tool: use 1 to 64 ASCII \
               letters, digits, `_` and `-`, starting with a letter or a digit, and not with `eve__`"],
        ),
    ]);
}

#[tokio::test]
async fn a_tool_whose_result_cannot_be_shown_is_said_to_have_run() {
    for fields in
        ["execute: () => ({ id: 10n })", "execute: () => 1, toModelOutput: (it) => it.a.b"]
    {
        let tool = format!("export default {{ description: 'T.', {fields} }}");
        let project = Project::new(&[("instructions.md", "Help."), ("tools/t.ts", &tool)]);
        let result = Chat::new(&project.loader()).call("s", "t", "{}").await;
        assert!(result.contains("The tool ran, but its result cannot"), "{result}");
    }
}

#[tokio::test]
async fn a_number_that_javascript_would_round_is_refused_before_any_approval() {
    let tool = "{ description: 'T.', approval: ({ toolInput }) => toolInput.id > 9, execute: ({ id }) => id }";
    let project = Project::new(&[
        ("instructions.md", ""),
        ("tools/fixed.ts", &format!("export default {tool}")),
        ("tools/made.ts", &crate::chat::dynamic(&format!("() => ({tool})"))),
    ]);
    let spec = ToolSpec::new("rust", "T.", json!({ "properties": { "more": { "default": 1 } } }));
    let in_rust = FnTool::new(spec, async |input: Value, _| Ok(input["id"].clone()));
    let agent = project.loader().load().unwrap().agent().unwrap().to_builder().tool(in_rust);
    let chat = Chat::with(agent.build().unwrap(), |runtime| runtime);
    assert_eq!(
        chat.call("s", "rust", r#"{"id": 1234567890123456789}"#).await,
        "1234567890123456789"
    );
    for name in ["fixed", "made"] {
        let result = chat.call(name, name, r#"{"id": 1234567890123456789}"#).await;
        assert!(
            result.contains("round the number 1234567890123456789; pass it as a string"),
            "{result}"
        );
        assert_eq!(
            chat.call(name, name, r#"{"id": "-1234567890123456789"}"#).await,
            "-1234567890123456789"
        );
        assert_eq!(chat.call(name, name, r#"{"id": 9007199254740991}"#).await, "parked");
    }
}
