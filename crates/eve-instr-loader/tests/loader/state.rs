//! `defineState`.

use crate::{
    chat::{Chat, calling, dynamic, tool_result},
    support::{Project, Verdicts},
};

/// An agent whose system text is the state `list`, and whose tool `t` has `body`.
fn with_tool(body: &str) -> Project {
    let import = "import { list, maybe } from '../lib.ts';";
    Project::new(&[
        (
            "lib.ts",
            "import { defineState } from 'eve/context';
             export const list = defineState('list', () => []);
             export const maybe = defineState('maybe', () => undefined);",
        ),
        (
            "instructions/a.ts",
            &(import.to_owned() + &dynamic("() => ({ content: `[${list.get()}]` })")),
        ),
        (
            "tools/t.ts",
            &format!(
                "{import} const pause = (ms) => new Promise((done) => setTimeout(done, ms));
                 export default {{ description: 'T.', async execute({{ n }}) {{ {body} }} }}"
            ),
        ),
    ])
}

#[tokio::test]
async fn each_way_of_changing_a_value_is_kept_for_that_session_alone() {
    let cases = [
        "list.update((old) => [...old, n])",
        "await pause(1); list.update((old) => [...old, n])",
        "await new Promise((done) => setTimeout(() => done(list.update(() => [n]))))",
        "list.get().push(n)",
        "list.get().push(n); throw new Error('late')",
        "list.update(() => [n]); list.update(() => [new Date()])",
        "maybe.get(); list.update(() => [maybe.get() === undefined ? n : 'null'])",
    ];
    let mut verdicts = Verdicts::default();
    for body in cases {
        let project = with_tool(body);
        let chat = Chat::new(&project.loader());
        chat.call("s", "t", r#"{"n":1}"#).await;
        let seen = [chat.system("s", "Hi.").await, chat.system("other", "Hi.").await];
        verdicts.compare(body, seen, ["[1]", "[]"]);
    }
}

#[tokio::test]
async fn sessions_that_share_modules_share_no_part_of_a_first_value() {
    let tool = "import { defineState } from 'eve/context';
        const EMPTY = { items: [] };
        const cart = defineState('cart', () => ({ ...EMPTY }));
        export default { description: 'T.', execute: () => cart.get().items.push('bell') }";
    let project = Project::new(&[("instructions.md", "Help."), ("tools/t.ts", tool)]);
    let chat = Chat::new(&project.loader().reuse_engines(true));
    assert_eq!([chat.call("a", "t", "{}").await, chat.call("b", "t", "{}").await], ["1", "1"]);
}

#[tokio::test]
async fn tools_that_run_side_by_side_change_one_object() {
    let project = with_tool("const mine = list.get(); await pause(n); mine.push(n)");
    let chat = Chat::new(&project.loader());
    let step = chat.begin("s", "Go.").await.unwrap();
    tool_result(calling(step, &[("t", r#"{"n":20}"#), ("t", r#"{"n":20}"#)]).await).await;
    assert_eq!(chat.system("s", "Hi.").await, "[20,20]");
}

#[tokio::test]
async fn a_value_must_be_json_and_needs_a_session() {
    let project = with_tool("list.update(() => new Set())");
    let result = Chat::new(&project.loader()).call("s", "t", "{}").await;
    assert!(result.starts_with("error: state `list` holds an instance of Set"), "{result}");

    project.write("instructions/b.ts", "import { list } from '../lib.ts';\nlist.get()");
    let refusal = "error: instructions/b.ts:2: state `list` is used outside a session; \
                   use it in a tool or `defineDynamic`";
    assert_eq!(project.outline(), [refusal]);
}

#[tokio::test]
async fn a_skills_handler_keeps_a_change_in_place() {
    let project = with_tool("");
    let handler = "{ events: { 'turn.started': () => void list.get().push(1) } }";
    project
        .write("skills/s.ts", format!("import {{ list }} from '../lib.ts'; {}", dynamic(handler)));
    let chat = Chat::new(&project.loader());
    for text in ["One.", "Two."] {
        chat.system("s", text).await;
    }
    assert!(chat.system("s", "Three.").await.starts_with("[1,1"));
}
