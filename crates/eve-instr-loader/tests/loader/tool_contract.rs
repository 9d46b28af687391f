//! A module's tool, called as a runtime calls it.

use std::{collections::BTreeSet, error::Error, sync::Arc};

use eve_instr_model::{
    AgentTool, Attachment, BoxError, Caller, CancellationToken, Context, Decision, History,
    Message, Origin, Part, Permission, SessionEvent, SessionId, Timestamp, Tool, ToolCall, View,
    async_trait,
    host::{CallFacts, Evaluation, SessionReader, StepFacts, TurnFacts},
};

use crate::support::Project;

struct NoSessions;

#[async_trait]
impl SessionReader for NoSessions {
    async fn events(&self, _: &SessionId) -> Result<Vec<SessionEvent>, BoxError> {
        Err("there are none".into())
    }

    async fn fill_in(&self, view: View) -> Result<View, BoxError> {
        Ok(view)
    }
}

/// The tool with these fields, which start on line 2.
fn tool(fields: &str) -> Arc<dyn Tool> {
    let source = format!(
        "import {{ toolOutput, toolOutputPart }} from 'eve/tools';\n\
         export default {{ description: 'T.', execute: () => 'ran', {fields} }}"
    );
    let project = Project::new(&[("instructions.md", ""), ("tools/t.ts", &source)]);
    let agent = project.loader().load().unwrap().agent().unwrap();
    let [AgentTool::Local(tool)] = agent.tools() else { panic!("there is not one tool") };
    tool.clone()
}

fn call() -> ToolCall {
    ToolCall { id: "call-1".into(), name: "t".into(), arguments: r#"{"n":1}"#.into() }
}

/// That of a call by `ann` of the tenant `north`.
fn context(approver: Option<&str>) -> Context {
    context_with(approver, History::default())
}

fn context_with(approver: Option<&str>, history: History) -> Context {
    let turn = TurnFacts {
        tenant: Some("north".parse().unwrap()),
        session: "s".parse().unwrap(),
        initiator: None,
        predecessor: None,
        turn: serde_json::from_str("\"turn-1\"").unwrap(),
        input: "Go.".into(),
        caller: Some(Arc::new(Caller::new("ann"))),
        channel: Default::default(),
        secrets: Default::default(),
        throwaway: None,
        slot: Arc::default(),
        sessions: Arc::new(NoSessions),
        cancellation: CancellationToken::new(),
    };
    let call = CallFacts {
        id: "call-1".into(),
        reply: 1,
        approver: approver.map(Caller::new),
        approved_tools: Arc::new(BTreeSet::from(["pay".into()])),
        cancellation: CancellationToken::new(),
    };
    let step = StepFacts { messages: history, ..StepFacts::default() };
    let mut evaluation =
        Evaluation::new(Arc::new(turn), "t".into(), Timestamp::default(), step, Arc::default());
    evaluation.call = Some(call);
    evaluation.into()
}

#[tokio::test]
async fn a_tool_sees_its_tenant_and_who_approved() {
    let tool = tool(
        "execute: (_, { session, approval, approvedTools }) => [session.tenant, \
         session.auth.current.principalId, approval?.responder.principalId, approvedTools.has('pay')]",
    );
    assert_eq!(
        tool.call(&call(), context(Some("bo"))).await.unwrap().text.to_string(),
        r#"["north","ann","bo",true]"#
    );
    assert_eq!(
        tool.call(&call(), context(None)).await.unwrap().text.to_string(),
        r#"["north","ann",null,true]"#
    );
}

#[tokio::test]
async fn only_a_clear_yes_from_the_response_policy_settles_a_request() {
    let answer = async |policy: &str, approved| {
        let tool = tool(&format!("approval: {{ request: () => true, response: {policy} }}"));
        tool.response(&call(), &Decision::new(approved, Caller::new("bo")), context(None)).await
    };
    let echo = "({ request, response, session }) => ({ status: 'rejected', reason: [session.id, \
        request.principal.principalId, request.toolInput.n, response.principal.principalId, response.decision].join() })";
    assert_eq!(answer(echo, false).await.unwrap(), Permission::Rejected("s,ann,1,bo,deny".into()));
    assert_eq!(
        answer("async () => ({ status: 'allowed' })", true).await.unwrap(),
        Permission::Allowed
    );
    assert_eq!(answer("undefined", true).await.unwrap(), Permission::Allowed);
    assert!(matches!(answer("() => true", true).await, Ok(Permission::Rejected(_))));
    assert!(answer("() => { throw 1 }", true).await.is_err());
}

#[tokio::test]
async fn an_error_has_its_message_on_top_and_its_place_and_causes_beneath() {
    let tool = tool(
        "execute() { throw new Error('no', { cause: new Error('db', { cause: 'secret' }) }) }",
    );
    let error = tool.call(&call(), context(None)).await.unwrap_err();
    let chain = std::iter::successors(Some(&*error as &dyn Error), |&error| error.source());
    let chain: Vec<_> = chain.map(ToString::to_string).collect();
    assert_eq!(chain, ["no", "tools/t.ts:2: failed here", "db", "secret"]);
}

#[tokio::test]
async fn a_cancelled_tool_runs_its_listener_and_its_finally() {
    let tool = tool(
        "async execute(_, { abortSignal: signal }) { const steps = []; \
         signal.addEventListener('abort', () => steps.push('listener')); \
         try { await require('node:timers/promises').setTimeout(60_000, 0, { signal }) } \
         finally { return [...steps, 'finally'] } }",
    );
    let context = context(None);
    context.cancellation().cancel();
    assert_eq!(
        tool.call(&call(), context).await.unwrap().text.to_string(),
        r#"["listener","finally"]"#
    );
}

#[tokio::test]
async fn a_file_in_the_output_is_attached_or_else_named() {
    let tool = tool(
        "toModelOutput: () => toolOutput.content([toolOutputPart.text('See.'), \
         toolOutputPart.file('/9j/4A==', { mediaType: 'image/jpeg', filename: 'a.jpg' }), \
         toolOutputPart.file('!', { mediaType: 'image/png' })])",
    );
    let output = tool.call(&call(), context(None)).await.unwrap();
    let text = &*output.text;
    assert_eq!(text, "See.\n[A file was left out: `file-2` is not base64.]");
    let [image] = &output.attachments[..] else { panic!("there is not one attachment") };
    assert_eq!((image.name(), image.base64()), ("a.jpg", "/9j/4A=="));
}

#[tokio::test]
async fn a_file_given_as_bytes_is_an_error() {
    for data in ["new Uint8Array(1)", "new ArrayBuffer(1)", "{ data: new ArrayBuffer(1) }"] {
        let parts = format!("[{{ type: 'file', data: {data} }}]");
        let tool = tool(&format!("toModelOutput: () => toolOutput.content({parts})"));
        let error = tool.call(&call(), context(None)).await.unwrap_err().to_string();
        assert!(error.contains("gives a file as bytes"), "{data}: {error}");
    }
}

#[tokio::test]
async fn a_message_with_a_file_is_a_list_of_parts() {
    let mut message = Message::new(Origin::ImportedInput, "Look.");
    message.parts.push(Part::Attachment(Attachment::new("a.jpg", b"\xff\xd8\xff\xe0").unwrap()));
    let tool = tool("execute: (_, ctx) => ctx.messages[0].content");
    let seen = tool
        .call(&call(), context_with(None, History::from_iter([message])))
        .await
        .unwrap()
        .text
        .to_string();
    let expected = serde_json::json!([
        { "type": "text", "text": "Look." },
        { "type": "file", "mediaType": "image/jpeg", "filename": "a.jpg", "data": "/9j/4A==" },
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&seen).unwrap(), expected);
}
