//! Who may approve a call, and what happens after that.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, AgentBuilder, Approval, BoxError, Caller, Context, FnTool, Permission, Tool, ToolCall,
    ToolOutput, ToolSpec, async_trait,
};
use eve_instr_runtime::{
    Answer, Delivery, Error, FailureKind, ModelError, Outcome, Runtime, Session, WaitingFor,
    providers::Scripted,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Model, calls, history, in_memory, obey, session, spec, tool, waiting_call};

async fn approve(session: &Session, by: &str) -> Result<Outcome, Error> {
    session
        .resume(vec![Answer::Approve { call: waiting_call(session).await, by: Caller::new(by) }])
        .await
}

async fn deny(session: &Session) -> Result<Outcome, Error> {
    let (call, by) = (waiting_call(session).await, Caller::new("boss"));
    session.resume(vec![Answer::Deny { call, by, note: String::new() }]).await
}

/// A tool `pay` that always asks, and whose result is its `version`.
fn pay(version: &'static str, schema: Value) -> AgentBuilder {
    let spec = ToolSpec { version: version.into(), ..ToolSpec::new("pay", "Pays.", schema) };
    let tool = FnTool::new(spec, async move |_: Value, _| Ok(version));
    Agent::builder().tool(tool.approval(|_, _| Approval::Ask))
}

/// A session that is parked on version `old` of `pay`, in a runtime that has since deployed `agent`.
async fn parked_before(agent: AgentBuilder) -> (Runtime, Session) {
    let runtime = in_memory(pay("old", json!({}))).model(Model::obedient()).build();
    let session = runtime.tenant("north".parse().unwrap()).session("s".parse().unwrap());
    session.send("use pay").await.unwrap();
    runtime.deploy(agent.build().unwrap());
    (runtime, session)
}

#[tokio::test]
async fn a_call_of_a_changed_tool_waits_for_a_rollback_a_denial_or_an_acceptance() {
    for way_out in ["old", "new", "denied"] {
        let (runtime, session) = parked_before(pay("new", json!({}))).await;
        let before = session.view().await.unwrap();
        assert!(matches!(approve(&session, "boss").await, Err(Error::ToolChanged { .. })));
        assert_eq!(session.view().await.unwrap(), before);
        match way_out {
            "old" => {
                runtime.deploy(pay("old", json!({})).build().unwrap());
                approve(&session, "boss").await.unwrap()
            }
            "new" => approve(&session.accept_changed(), "boss").await.unwrap(),
            _ => deny(&session).await.unwrap(),
        };
        assert!(history(&session).await[2].contains(way_out));
    }
}

#[tokio::test]
async fn a_schema_that_is_written_another_way_is_no_change_to_a_versioned_tool() {
    let (_, session) = parked_before(pay("old", json!({ "additionalProperties": false }))).await;
    approve(&session, "boss").await.unwrap();
    assert_eq!(history(&session).await[2], "tool: old");
}

#[tokio::test]
async fn an_approval_that_cannot_be_carried_out_is_refused_even_if_changes_are_accepted() {
    let broken = tool("pay").async_approval(async |_, _| Err("the module did not load".into()));
    let stricter = pay("new", json!({ "required": ["iban"] }));
    for agent in [Agent::builder(), Agent::builder().tool(broken), stricter] {
        let (_, session) = parked_before(agent).await;
        let refused = approve(&session.accept_changed(), "intern").await;
        assert!(matches!(refused, Err(Error::ToolUnavailable { .. })), "{refused:?}");
        deny(&session).await.unwrap();
        assert!(history(&session).await[2].contains("denied"));
    }
}

#[tokio::test]
async fn a_call_can_be_denied_while_its_resolver_fails() {
    let is_closed = Arc::new(AtomicBool::new(false));
    let closed = is_closed.clone();
    let agent = Agent::builder().dynamic_tools("account", async move |ctx| {
        if closed.load(Relaxed) && ctx.caller().is_some() {
            return Err("no such account".into());
        }
        Ok(vec![tool("pay").approval(|_, _| Approval::Ask).shared()])
    });
    let session = session(in_memory(agent).model(Model::obedient()));
    session.send(Delivery::new("use pay").caller(Caller::new("ann"))).await.unwrap();
    is_closed.store(true, Relaxed);
    assert!(matches!(approve(&session, "boss").await, Err(Error::Resolver { .. })));
    // The denial is stored, and the call that would follow it cannot be prepared.
    assert!(matches!(deny(&session).await, Err(Error::Resolver { .. })));
    assert!(history(&session).await[2].contains("denied"));
    assert_eq!(session.send("Hi").await.unwrap().text(), Some("ok"));
}

#[tokio::test]
async fn the_policy_has_the_last_word_and_its_failure_is_reported() {
    let (runs, faults) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let pay = tool("pay").async_approval(async move |_, _| match runs.fetch_add(1, Relaxed) {
        0 | 1 => Err("the ledger is down".into()),
        _ => Ok(Approval::Denied("revoked".into())),
    });
    let log = faults.clone();
    let runtime = in_memory(Agent::builder().tool(pay)).model(Model::obedient());
    let session = session(runtime.on_tool_fault(move |fault| log.lock().push(fault.to_string())));
    session.send("use pay").await.unwrap();
    assert!(matches!(approve(&session, "boss").await, Err(Error::ToolUnavailable { .. })));
    approve(&session, "boss").await.unwrap();

    assert_eq!(history(&session).await[2], "tool: This call did not run: revoked");
    assert_eq!(*faults.lock(), ["the approval policy of tool `pay` failed: the ledger is down"; 2]);
}

#[tokio::test]
async fn a_response_policy_decides_who_may_answer() {
    let pay = FnTool::new(spec("pay"), async |_: Value, ctx| {
        let who = |caller: Option<&Caller>| caller.map(|caller| caller.principal_id.clone());
        Ok((who(ctx.caller()), who(ctx.approver()), ctx.approved_tools().collect::<String>()))
    });
    let pay =
        pay.approval(|_, _| Approval::AskOnce).response(async |_, decision, _| {
            match decision.by.principal_id.as_str() {
                "boss" => Ok(Permission::Allowed),
                "intern" => Ok(Permission::Rejected("ask the boss".into())),
                _ => Err("no such person".into()),
            }
        });
    let session = session(in_memory(Agent::builder().tool(pay)).model(Model::obedient()));
    let request = || Delivery::new("use pay").caller(Caller::new("buyer"));
    session.send(request()).await.unwrap();

    let denial = Answer::Deny {
        call: waiting_call(&session).await,
        by: Caller::new("intern"),
        note: String::new(),
    };
    for refused in [approve(&session, "intern").await, session.resume(vec![denial]).await] {
        assert!(
            matches!(refused, Err(Error::AnswerRejected { reason, .. }) if reason == "ask the boss")
        );
    }
    assert!(matches!(approve(&session, "nobody").await, Err(Error::Resolver { .. })));
    approve(&session, "boss").await.unwrap();
    session.send(request()).await.unwrap();

    let history = history(&session).await;
    assert_eq!(history[2], r#"tool: ["buyer","boss","pay"]"#);
    assert_eq!(history[6], r#"tool: ["buyer",null,"pay"]"#, "nobody was asked the second time");
}

#[tokio::test]
async fn a_denial_beside_an_approval_has_the_next_call_asked_about() {
    let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::AskOnce));
    let model = Model::new(|_| Ok(calls(&[("pay", "{}"); 2])));
    let session = session(in_memory(agent).model(model));
    let Ok(Outcome::Parked(waiting)) = session.send("Go").await else { panic!("none waits") };
    let ([first, second], by) =
        ([0, 1].map(|index| waiting[index].call.id.clone()), Caller::new("boss"));
    let answers = vec![
        Answer::Approve { call: first, by: by.clone() },
        Answer::Deny { call: second, by, note: String::new() },
    ];
    assert!(matches!(session.resume(answers).await, Ok(Outcome::Parked(_))));
}

#[tokio::test]
async fn a_denial_quotes_its_note() {
    let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::Ask));
    let session = session(in_memory(agent).model(Model::obedient()));
    session.send("use pay").await.unwrap();
    let (call, by) = (waiting_call(&session).await, Caller::new("boss"));
    session.resume(vec![Answer::Deny { call, by, note: "Only \"half\".".into() }]).await.unwrap();
    assert!(history(&session).await[2].ends_with(r#"wrote: "Only \"half\".""#));
}

#[tokio::test]
async fn resume_carries_on_a_turn_whose_model_failed_after_an_approved_tool() {
    let model = Arc::new(AtomicBool::new(true));
    let is_up = model.clone();
    let script = Model::new(move |prompt| match is_up.load(Relaxed) {
        true => Ok(obey(prompt)),
        false => Err(ModelError::new(FailureKind::Other, "down")),
    });
    let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::Ask));
    let session = session(in_memory(agent).model(script));
    session.send("use pay").await.unwrap();
    model.store(false, Relaxed);
    assert!(matches!(approve(&session, "boss").await, Err(Error::Model(_))));
    assert!(session.view().await.unwrap().is_stranded);

    model.store(true, Relaxed);
    session.resume(Vec::new()).await.unwrap();
    assert_eq!(
        history(&session).await,
        ["user: use pay", "calls: pay", "tool: pay done", "assistant: ok"]
    );
    assert!(matches!(session.resume(Vec::new()).await, Err(Error::NothingToResume(_))));
}

#[tokio::test]
async fn the_policy_of_an_agent_holds_back_an_external_tool() {
    let agent = Agent::builder().external_tool(spec("pay")).approval(Approval::Ask);
    let session = session(in_memory(agent).model(Model::obedient()));
    let waits_for = |outcome| match outcome {
        Ok(Outcome::Parked(calls)) => calls[0].waiting_for,
        other => panic!("{other:?}"),
    };
    assert_eq!(waits_for(session.send("use pay").await), WaitingFor::Approval);
    assert_eq!(waits_for(approve(&session, "boss").await), WaitingFor::Result);
}

#[tokio::test]
async fn a_calls_input_is_parsed_once_for_all_of_the_agents_policies() {
    struct Parsing(ToolSpec, Arc<AtomicUsize>);

    #[async_trait]
    impl Tool for Parsing {
        fn spec(&self) -> &ToolSpec {
            &self.0
        }

        async fn parsed(
            &self,
            call: &ToolCall,
            _: Context,
        ) -> Result<Result<ToolCall, String>, BoxError> {
            self.1.fetch_add(1, Relaxed);
            Ok(Ok(call.clone()))
        }

        async fn call(&self, _: &ToolCall, _: Context) -> Result<ToolOutput, BoxError> {
            Ok(ToolOutput::ok("paid"))
        }
    }

    let parses = Arc::new(AtomicUsize::new(0));
    let agent = Agent::builder().tool(Parsing(spec("pay"), parses.clone()));
    let agent = agent.approval(Approval::NotNeeded).approval(Approval::Ask);
    let outcome = session(in_memory(agent).model(Model::obedient())).send("use pay").await;
    assert!(matches!(outcome, Ok(Outcome::Parked(_))), "{outcome:?}");
    assert_eq!(parses.load(Relaxed), 1);
}

#[tokio::test]
async fn a_fork_leaves_out_all_of_a_turn_that_failed_and_is_open_again() {
    let agent =
        Agent::builder().tool(tool("look")).tool(tool("pay").approval(|_, _| Approval::Ask));
    let refusal = ModelError::new(FailureKind::Rejected, "no");
    let model = Scripted::new()
        .text("ok")
        .reply(calls(&[("look", "{}")]))
        .fail(refusal)
        .reply(calls(&[("pay", "{}")]));
    let session = session(in_memory(agent).model(Arc::new(model)));
    session.send("One").await.unwrap();
    session.send("Two").await.unwrap_err();
    session.resume(Vec::new()).await.unwrap();
    waiting_call(&session).await;
    let fork = session.fork("fork".parse().unwrap(), None).await.unwrap();
    assert_eq!(history(&fork).await, ["user: One", "assistant: ok"]);
}
