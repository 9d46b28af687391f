//! Who may approve a call, and what happens after that.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use eve_instr_model::{Agent, Approval, Caller, FnTool, Permission};
use eve_instr_runtime::{Answer, Delivery, Error, FailureKind, ModelError, Outcome, Session};
use parking_lot::Mutex;
use serde_json::Value;

use crate::support::{Model, calls, history, in_memory, obey, session, spec, tool, waiting_call};

async fn approve(session: &Session, by: &str) -> Result<Outcome, Error> {
    session
        .resume(vec![Answer::Approve { call: waiting_call(session).await, by: Caller::new(by) }])
        .await
}

#[tokio::test]
async fn the_policy_has_the_last_word_and_its_failure_is_reported() {
    for (fails, result) in [(false, "revoked"), (true, "its approval policy failed")] {
        let (asked, faults) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
        let pay = tool("pay").async_approval(async move |_, _| match asked.swap(true, Relaxed) {
            _ if fails => Err("the ledger is down".into()),
            false => Ok(Approval::Ask),
            true => Ok(Approval::Denied("revoked".into())),
        });
        let log = faults.clone();
        let runtime = in_memory(Agent::builder().tool(pay)).model(Model::obedient());
        let session =
            session(runtime.on_tool_fault(move |fault| log.lock().push(fault.to_string())));
        session.send("use pay").await.unwrap();
        approve(&session, "boss").await.unwrap();

        assert_eq!(history(&session).await[2], format!("tool: This call did not run: {result}"));
        let fault = "the approval policy of tool `pay` failed: the ledger is down";
        assert_eq!(*faults.lock(), [fault; 2][..if fails { 2 } else { 0 }]);
    }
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
async fn an_approval_given_while_the_tool_is_gone_does_not_last() {
    let agent = Agent::builder().tool(tool("pay").approval(|_, _| Approval::AskOnce));
    let runtime = in_memory(agent).model(Model::obedient()).build();
    let (session, with_tool) = (runtime.session("s".parse().unwrap()), runtime.agent());
    session.send("use pay").await.unwrap();
    runtime.deploy(Agent::default());
    approve(&session, "intern").await.unwrap();
    runtime.deploy(with_tool);
    assert!(matches!(session.send("use pay").await, Ok(Outcome::Parked(_))));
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
