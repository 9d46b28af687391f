//! Two runtimes on one store: cancelling, recovering, following and billing across them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use eve_instr_model::{
    Agent, Approval, Caller, FnTool, MessageRole, ToolOutput, Usage, Utterance, journal::Ending,
};
use eve_instr_runtime::{
    CallOptions, ChargeCursor, Delivery, Error, Outcome, Reply, Runtime, Session, SessionStatus,
    Step, TranscriptCursor, TranscriptEvent,
};
use eve_instr_store::MemoryStore;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{Model, calls, history, model_step, obey, once, spec, tool};

/// Two replicas of an agent whose model calls `slow` and then `refund` for the input `Go`.
struct Service {
    replicas: [Runtime; 2],
    refunds: Arc<AtomicUsize>,
}

impl Service {
    fn new() -> Self {
        let refunds = Arc::new(AtomicUsize::new(0));
        let count = refunds.clone();
        let slow = FnTool::new(spec("slow"), async |_: Value, _| {
            sleep(Duration::from_secs(200)).await;
            Ok(ToolOutput::ok("done").with_full_output(json!("for code only")))
        });
        let refund =
            FnTool::new(spec("refund"), async move |_: Value, _| Ok(count.fetch_add(1, Relaxed)));
        let ask = tool("ask").approval(|_, _| Approval::Ask);
        let agent = Agent::builder().tool(slow).tool(refund).tool(ask).build().unwrap();
        let model = Model::new(|prompt| {
            let last = prompt.messages.last().unwrap();
            let reply = match last.origin.to_string().as_str() {
                "tool slow" => calls(&[("refund", "{}")]),
                _ if last.text() == "Go" => calls(&[("slow", "{}")]),
                _ => obey(prompt),
            };
            Ok(Reply { usage: Some(Usage { input: 1000, ..Usage::default() }), ..reply })
        });
        let store = Arc::new(MemoryStore::default());
        let start = |_| Runtime::builder(agent.clone(), store.clone()).model(model.clone()).build();
        Self { replicas: [0, 1].map(start), refunds }
    }

    fn session(&self, id: &str) -> [Session; 2] {
        let of = |runtime: &Runtime| {
            runtime.tenant("north".parse().unwrap()).session(id.parse().unwrap())
        };
        self.replicas.each_ref().map(of)
    }
}

async fn a_moment() {
    sleep(Duration::from_secs(2)).await;
}

#[tokio::test(start_paused = true)]
async fn a_turn_is_cancelled_from_either_replica_and_recovery_never_reopens_it() {
    for canceller in 0..2 {
        let service = Service::new();
        let session = service.session("s");
        let turn = session[0].send("Go");
        a_moment().await;
        let other = service.replicas[1].clone();
        let recovery = tokio::spawn(async move { other.recover().await });
        a_moment().await;
        assert!(session[canceller].cancel().await.unwrap());
        assert!(matches!(turn.await, Err(Error::Cancelled)));
        assert!(recovery.await.unwrap().unwrap().is_empty());
        assert_eq!(session[1].view().await.unwrap().status, SessionStatus::Idle);
        assert_eq!(service.refunds.load(Relaxed), 0);
        assert!(!session[1].cancel().await.unwrap(), "nothing is left to cancel");
        assert_eq!(session[1].send("Hi").await.unwrap().text(), Some("ok"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_reaches_a_turn_that_is_queued_parked_or_between_steps() {
    let service = Service::new();
    let [here, there] = service.session("s");
    let queued = here.send("Go");
    assert!(here.cancel().await.unwrap() && matches!(queued.await, Err(Error::Cancelled)));

    assert!(matches!(here.send("use ask").await, Ok(Outcome::Parked(_))));
    assert!(there.cancel().await.unwrap());
    assert!(history(&here).await.last().unwrap().contains("did not run"));

    // Nothing watches a step, so the turn meets the request at its next commit.
    let step = model_step(here.begin("Hi").await.unwrap());
    let cancelling = tokio::spawn(async move { there.cancel().await });
    a_moment().await;
    assert!(matches!(step.reply(calls(&[("refund", "{}")])).await, Err(Error::Cancelled)));
    assert!(cancelling.await.unwrap().unwrap());
    assert_eq!(service.refunds.load(Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn recovery_takes_up_a_turn_once_its_worker_has_died() {
    let service = Service::new();
    let ([dead, _], [dying, _], [parked, _]) =
        (service.session("dead"), service.session("dying"), service.session("parked"));
    drop(dead.begin("Hi").await.unwrap());
    let held: Step = dying.begin("Hi").await.unwrap();
    parked.send("use ask").await.unwrap();
    let other = service.replicas[1].clone();
    let recovery = tokio::spawn(async move { other.recover().await });
    sleep(Duration::from_secs(1000)).await;
    drop(held);
    let recovered = recovery.await.unwrap().unwrap();
    let mut ids: Vec<_> = recovered.iter().map(|turn| turn.session.as_str()).collect();
    ids.sort_unstable();
    assert_eq!(ids, ["dead", "dying"]);
    assert!(recovered.iter().all(|turn| turn.outcome.as_ref().unwrap().text() == Some("ok")));
    assert_eq!(parked.view().await.unwrap().status, SessionStatus::Parked);
}

#[tokio::test(start_paused = true)]
async fn recovery_takes_up_a_turn_that_died_while_one_call_ran_and_another_waited() {
    let service = Service::new();
    let [dead, other] = service.session("s");
    let call = model_step(dead.begin("use slow ask").await.unwrap());
    let reply = obey(call.prompt());
    let Ok(Step::Tools(running)) = call.reply(reply).await else { panic!("no tool was called") };
    drop(running);
    let view = other.view().await.unwrap();
    assert_eq!((view.status, view.waiting.len()), (SessionStatus::Parked, 1));

    let recovered = service.replicas[1].recover().await.unwrap();
    assert_eq!(recovered.len(), 1);
    assert_eq!(recovered[0].outcome.as_ref().unwrap(), &Outcome::Parked(view.waiting));
    assert!(service.replicas[1].recover().await.unwrap().is_empty(), "the turn now only waits");
}

#[tokio::test(start_paused = true)]
async fn recovery_leaves_a_turn_with_credentials_for_its_sender_to_deliver_again() {
    let own_key = CallOptions::default().header("authorization", "Bearer made-up");
    let go = || Delivery::new("Go").id("d".parse().unwrap());
    for delivery in [go().secret("token", "made-up-token"), go().options(own_key)] {
        let service = Service::new();
        let [dead, other] = service.session("s");
        drop(dead.begin(delivery.clone()).await.unwrap());
        let recovered = service.replicas[1].recover().await.unwrap();
        assert!(matches!(recovered[0].outcome, Err(Error::CredentialsMissing(_))));
        assert_eq!(other.explain().await.unwrap().len(), 1, "no call was made");
        assert_eq!(other.view().await.unwrap().status, SessionStatus::Interrupted);
        assert_eq!(other.send(delivery).await.unwrap().text(), Some("ok"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_behind_a_slow_tool_on_any_replica() {
    let service = Service::new();
    let [here, there] = service.session("s");
    let first = here.send("Go");
    a_moment().await;
    let (local, remote) = (here.send("Go"), there.send("Hi"));
    for turn in [first, local, remote] {
        assert_eq!(turn.await.unwrap().text(), Some("ok"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_each_event_once_across_a_reconnect() {
    let service = Service::new();
    let [here, there] = service.session("s");
    let follower = there.follow(TranscriptCursor::default());
    let turn = here.send("Go");
    let mut seen: Vec<_> = follower.take(4).try_collect().await.unwrap();
    let mut again = there.follow(seen[3].cursor);
    while seen.last().unwrap().event != TranscriptEvent::TurnEnded(Ending::Completed) {
        seen.push(again.next().await.unwrap().unwrap());
    }
    turn.await.unwrap();
    let whole = here.transcript(TranscriptCursor::default(), 100).await.unwrap().items;
    let cursors = |items: &[eve_instr_runtime::TranscriptItem]| {
        Vec::from_iter(items.iter().map(|it| it.cursor))
    };
    assert_eq!(cursors(&seen), cursors(&whole));
    let shows_all = |items| serde_json::to_string(items).unwrap().contains("for code only");
    assert!(shows_all(&whole) && !shows_all(&seen));
    let mut keyless = serde_json::json!(seen[3].cursor);
    keyless.as_object_mut().unwrap().remove("key").unwrap();
    let rest = here.transcript(serde_json::from_value(keyless).unwrap(), 100).await.unwrap();
    assert_eq!(rest.items, whole[4..]);

    here.delete().await.unwrap();
    assert!(matches!(again.next().await, Some(Err(Error::NotFound(_)))));
    here.send("Hi").await.unwrap();
    for stale in cursors(&whole) {
        assert!(matches!(there.follow(stale).next().await, Some(Err(Error::NotFound(_)))));
    }
}

#[tokio::test(start_paused = true)]
async fn each_call_is_charged_once_whoever_made_it() {
    let service = Service::new();
    let [here, there] = service.session("s");
    let (mut cursor, mut charges) = (ChargeCursor::default(), Vec::new());
    let usage = Some(Usage { input: 1000, ..Usage::default() });
    let step = model_step(here.begin(once("Go")).await.unwrap());
    drop(step.reply(Reply { usage, ..calls(&[("slow", "{}")]) }).await.unwrap());
    charges.extend(there.charges(&mut cursor).await.unwrap());
    let (_, metered) = there.send(once("Go")).metered().await;
    there.compact().await.unwrap();
    charges.extend(there.charges(&mut cursor).await.unwrap());
    assert_eq!(there.charges(&mut cursor).await.unwrap(), []);
    assert_eq!(there.charges(&mut ChargeCursor::default()).await.unwrap(), charges);
    let summaries: Vec<_> = charges.iter().map(|charge| charge.is_summary).collect();
    assert_eq!((metered.input, &summaries[..]), (2000, &[false, false, false, true][..]));

    let fork = here.fork("fork".parse().unwrap(), None).await.unwrap();
    fork.send("Hi").await.unwrap();
    assert_eq!(fork.charges(&mut ChargeCursor::default()).await.unwrap().len(), 1);
    here.delete().await.unwrap();
    here.send("Hi").await.unwrap();
    assert_eq!(here.charges(&mut cursor).await.unwrap().len(), 1, "the id is another session's");
}

#[tokio::test]
async fn a_redelivery_may_bring_other_attributes_and_no_other_principal() {
    let [session, _] = Service::new().session("s");
    let from = |id, credits: u32| once("Hi").caller(Caller::new(id).with("credits", credits));
    session.send(from("ana", 10)).await.unwrap();
    assert!(
        matches!(session.send(from("ana", 9)).await, Ok(Outcome::Replied(reply)) if reply.repeated)
    );
    assert!(matches!(session.send(from("bo", 10)).await, Err(Error::DeliveryMismatch(_))));
}

#[tokio::test]
async fn a_fork_before_the_first_turn_keeps_only_the_past_that_the_session_began_with() {
    let service = Service::new();
    let ([earlier, _], [session, _]) = (service.session("earlier"), service.session("s"));
    earlier.send("Hi").await.unwrap();
    let past = Utterance { role: MessageRole::User, text: "Before.".into() };
    let first = Delivery::new("Helo").predecessor(earlier.id().clone()).imported([past]);
    session.send(first).await.unwrap();
    let fork = session.fork("edited".parse().unwrap(), Some(0)).await.unwrap();
    fork.send("Hello").await.unwrap();
    assert_eq!(history(&fork).await, ["user: Before.", "user: Hello", "assistant: ok"]);
    assert_eq!(fork.view().await.unwrap().predecessor.as_ref(), Some(earlier.id()));
}
