//! Memory slots that are modules.

use eve_instr_model::Caller;
use eve_instr_runtime::Delivery;

use crate::{
    chat::{Chat, calling, tool_result},
    support::Project,
};

fn with_slot(fields: &str) -> Project {
    let source = format!(
        "import {{ MemoryDocumentConflictError, fileMemory, inMemory }} from 'eve/memory/file'; \
         import {{ vercelBlob }} from 'eve/memory/file/vercel'; \
         import {{ byPrincipal }} from 'eve/memory/scope'; export default {{ {fields} }}"
    );
    Project::new(&[("instructions.md", ""), ("memory/notes.ts", &source)])
}

fn from(caller: &str) -> Delivery {
    Delivery::new("Hi.").caller(Caller::new(caller))
}

/// The text of the first message of a new session's first prompt.
async fn opening(chat: &Chat, session: &str, caller: &str) -> String {
    chat.prompt(session, from(caller)).await.messages.iter().next().unwrap().text().into()
}

#[tokio::test]
async fn what_is_saved_reaches_that_callers_other_sessions() {
    const CONFLICTS_ONCE: &str = "{
        fs: require('node:fs'),
        read({ key }) {
          return this.fs.existsSync(key) ? { content: this.fs.readFileSync(key, 'utf8'), version: 'v' } : null;
        },
        write({ key, content }) {
          if (this.tried ^= 1) throw new MemoryDocumentConflictError(key);
          this.fs.writeFileSync(key, content);
        },
    }";
    for backend in ["undefined", "inMemory()", CONFLICTS_ONCE] {
        let project = with_slot(&format!(
            "scope: byPrincipal, provider: fileMemory({{ backend: {backend} }})"
        ));
        let loader = project.loader();
        let chat = Chat::new(&loader);
        let step = chat.begin("a", from("ann")).await.unwrap();
        let saving = calling(step, &[("notes__save_memory", r#"{"text":"Likes tea."}"#)]).await;
        assert_eq!(tool_result(saving).await, "null", "{backend}");
        chat.0.deploy(loader.load().unwrap().agent().unwrap());
        assert!(opening(&chat, "b", "ann").await.contains("Likes tea."), "{backend}");
        assert_eq!(opening(&chat, "c", "bob").await, "Hi.", "{backend}");
    }
}

#[tokio::test]
async fn a_provider_is_told_its_scope_and_its_turn() {
    let project = with_slot(
        "scope: (ctx) => ['shop', ctx.session.auth.current.principalId],
         namespace: ({ slot, node, appRoot }) => `${slot}-${node}-${appRoot === process.cwd()}`,
         provider: { recall: { 'turn.started': ({ memory: { scope }, turn }) => ({ messages: [
           { content: [scope.namespace, scope.value, turn.sequence, turn.input[0].content].join() },
         ] }) } }",
    );
    let told = opening(&Chat::new(&project.loader()), "s", "ann").await;
    assert_eq!(told, "notes-__root__-true,shop,ann,0,Hi.");
}

#[tokio::test]
async fn by_principal_gives_one_scope_whether_it_is_named_or_called() {
    let provider = "provider: { recall: { 'turn.started': ({ memory }) =>
        ({ messages: [{ content: memory.scope.value }] }) } }";
    let mut anonymous = Caller::new("ann");
    anonymous.principal_type = "anonymous".into();
    for scope in ["byPrincipal", "(ctx) => byPrincipal(ctx)"] {
        let project = with_slot(&format!("scope: {scope}, {provider}"));
        let chat = Chat::new(&project.loader());
        let mut openings = Vec::new();
        for caller in [Caller::new("ann"), Caller::new("b\"ö"), Caller::new(" "), anonymous.clone()]
        {
            let prompt =
                chat.prompt(&openings.len().to_string(), Delivery::new("Hi.").caller(caller)).await;
            openings.push(prompt.messages.iter().next().unwrap().text().to_string());
        }
        let expected =
            [r#"["user","app",null,"ann"]"#, r#"["user","app",null,"b\"ö"]"#, "Hi.", "Hi."];
        assert_eq!(openings, expected, "{scope}");
    }
}

#[tokio::test]
async fn a_scope_with_a_missing_part_fails_the_turn() {
    for scope in ["() => undefined", "() => ['shop', undefined]"] {
        let project = with_slot(&format!("scope: {scope}, provider: fileMemory()"));
        let failure = Chat::new(&project.loader()).system("s", "Hi.").await;
        assert!(failure.contains("gives a scope with undefined"), "{failure}");
    }
}

#[tokio::test]
async fn a_tool_file_of_its_name_replaces_its_tools() {
    let project = with_slot("scope: 'all', provider: fileMemory()");
    project.write(
        "tools/notes.ts",
        "import { disableTool } from 'eve/tools'; export default disableTool()",
    );
    let prompt = Chat::new(&project.loader()).prompt("s", "Hi.").await;
    assert!(prompt.tools.specs().iter().all(|tool| tool.name.starts_with("eve__")));
}

#[test]
fn a_mistake_stops_a_build_and_what_is_not_supported_does_not() {
    let cases = [
        ("provider: fileMemory()", "no `scope`", false),
        (
            "scope: 'a', provider: { recall: { 'turn.start'() {} } }",
            "rename it to `turn.started`",
            false,
        ),
        ("scope: 'a', provider: fileMemory({ backend: vercelBlob() })", "`vercelBlob` of", true),
    ];
    for (fields, expected, builds) in cases {
        let project = with_slot(fields);
        let outline = project.outline();
        assert!(matches!(&outline[..], [only] if only.contains(expected)), "{outline:?}");
        assert_eq!(project.loader().load().is_ok(), builds, "{fields}");
    }
}

#[test]
fn a_slot_whose_tools_can_have_no_legal_name_does_not_build() {
    let (files, recalls) = ("fileMemory()", "{ recall: { 'turn.started'() {} } }");
    let own_tools = "{ recall: { 'turn.started'() {} }, tools: () => null }";
    let cases = [
        ("eve".into(), files, false),
        ("eve".into(), own_tools, false),
        ("eve".into(), recalls, true),
        ("a".repeat(49), files, true),
        ("a".repeat(50), files, false),
        ("a".repeat(61), own_tools, true),
        ("a".repeat(62), own_tools, false),
    ];
    for (name, provider, builds) in cases {
        let slot = format!(
            "import {{ fileMemory }} from 'eve/memory/file';
             export default {{ scope: 'all', provider: {provider} }}"
        );
        let project =
            Project::new(&[("instructions.md", ""), (&format!("memory/{name}.ts"), &slot)]);
        match project.loader().load() {
            Ok(_) => assert!(builds, "{name}"),
            Err(error) => {
                assert!(!builds && error.to_string().contains("rename the slot"), "{error}")
            }
        }
    }
    let project = Project::new(&[("instructions.md", ""), ("memory/_notes.ts", "")]);
    let refusal = project.outline().join("\n");
    assert!(refusal.contains("starting with a letter or a digit"), "{refusal}");
}
