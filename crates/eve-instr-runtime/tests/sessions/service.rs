//! What a service needs around its turns: errors to match on, and a way to stop.

use std::time::Duration;

use eve_instr_model::{Agent, Approval, Caller, Instruction, transcript_of};
use eve_instr_runtime::{
    Answer, Delivery, Error, FailureKind, ModelError, Reply, SessionView, TurnEvent,
};
use futures_util::FutureExt;

use crate::support::{Model, events, history, in_memory, model_step, session, tool, waiting_call};

#[tokio::test(start_paused = true)]
async fn a_late_resolver_and_a_model_that_panics_fail_the_turn_by_kind() {
    let agent = Agent::builder().dynamic("brief", async |ctx| {
        if ctx.input() == "slow" {
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
        Ok(None)
    });
    let session = session(in_memory(agent).model(Model::new(|_| panic!("a bug in the client"))));
    assert!(matches!(session.send("slow").await, Err(Error::ResolverTimedOut { .. })));
    let failed = session.send("quick").await;
    assert!(matches!(failed, Err(Error::Model(ModelError { kind: FailureKind::Panicked, .. }))));
    session.with_model(Model::saying("ok")).send("next").await.unwrap();
}

#[tokio::test]
async fn a_shutdown_refuses_new_turns_and_waits_for_those_that_were_sent() {
    let runtime = in_memory(Agent::builder()).model(Model::saying("ok")).build();
    let session = runtime.session("s".parse().unwrap());
    let running = model_step(session.begin("running").await.unwrap());
    drop(session.send("queued"));

    let mut drained = Box::pin(runtime.shutdown());
    assert!(matches!(session.send("late").await, Err(Error::ShuttingDown)));
    assert!((&mut drained).now_or_never().is_none());
    drop(running.reply(Reply::text("ok")).await.unwrap());
    drained.await;
    assert_eq!(
        history(&session).await,
        ["user: running", "assistant: ok", "user: queued", "assistant: ok"]
    );
}

#[tokio::test]
async fn views_events_and_answers_survive_json() {
    fn through_json<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
    }

    let agent = Agent::builder().tool(tool("a")).tool(tool("pay").approval(|_, _| Approval::Ask));
    let session = session(in_memory(agent).model(Model::obedient()));
    let events: Vec<TurnEvent> = events(&mut session.send("use a pay")).await;
    let view: SessionView = session.view().await.unwrap();
    let answer = Answer::Approve { call: waiting_call(&session).await, by: Caller::new("boss") };
    let values = (events, view, answer, session.explain().await.unwrap());
    assert_eq!(through_json(&values), values);
}

#[tokio::test]
async fn a_session_that_takes_a_deleted_predecessors_id_is_not_the_predecessor() {
    let agent = Agent::builder().dynamic("earlier", async |ctx| {
        let Some(id) = ctx.predecessor() else { return Ok(None) };
        let said = transcript_of(&ctx.events_of(id).await?, 10);
        Ok(Some(Instruction::system(said.iter().map(|said| &*said.text).collect::<String>())))
    });
    let model = Model::saying(".");
    let runtime = in_memory(agent).model(model.clone()).build();
    let [old, new] = ["old", "new"].map(|id| runtime.session(id.parse().unwrap()));
    let system = || model.prompts().last().unwrap().system.as_str().to_owned();
    old.send("mine").await.unwrap();
    new.send(Delivery::new("hello").predecessor(old.id().clone())).await.unwrap();
    assert_eq!(system(), "mine.");

    old.delete().await.unwrap();
    old.send("another caller's").await.unwrap();
    new.send("again").await.unwrap();
    assert_eq!(system(), "");
}
