//! Which other sessions can be reached from a session.

use eve_instr_model::{Agent, Instruction, transcript_of};
use eve_instr_runtime::{Delivery, Error, Runtime};

use crate::support::{Model, history, in_memory};

/// Its agent repeats the last two messages of the session that an input `read ID` names.
fn runtime() -> Runtime {
    let agent = Agent::builder().dynamic("reader", async |ctx| {
        let Some(id) = ctx.input().strip_prefix("read ") else { return Ok(None) };
        let transcript = transcript_of(&ctx.events_of(&id.parse()?).await?, 2);
        let texts: Vec<_> = transcript.iter().map(|said| &*said.text).collect();
        Ok(Some(Instruction::user(texts.join(" / "))))
    });
    in_memory(agent).model(Model::saying("ok")).build()
}

fn after(predecessor: &str, text: &str) -> Delivery {
    Delivery::new(text).predecessor(predecessor.parse().unwrap())
}

#[tokio::test]
async fn a_session_reads_its_predecessors_and_no_others() {
    let runtime = runtime();
    let session = |id: &str| runtime.session(id.parse().unwrap());
    for (id, text) in [("first", "old"), ("first", "recent"), ("stranger", "secret")] {
        session(id).send(text).await.unwrap();
    }
    session("second").send(after("first", "hello")).await.unwrap();
    session("third").send(after("second", "read first")).await.unwrap();
    assert_eq!(history(&session("third")).await[0], "user: recent / ok");

    assert!(matches!(session("third").send("read stranger").await, Err(Error::Resolver { .. })));
    let late = session("third").send(after("stranger", "read stranger")).await;
    assert!(matches!(late, Err(Error::AlreadyStarted(_))));
}

#[tokio::test]
async fn nothing_done_through_a_tenant_reaches_another() {
    let runtime = runtime();
    let [north, south] = ["north", "south"].map(|id| runtime.tenant(id.parse().unwrap()));
    let id = || "theirs".parse().unwrap();
    north.session(id()).send("secret").await.unwrap();

    for intruder in [south.session(id()), runtime.session(id())] {
        let refusals = [
            intruder.view().await.err(),
            intruder.explain().await.err(),
            intruder.fork("copy".parse().unwrap(), None).await.err(),
            intruder.clear().await.err(),
            intruder.delete().await.err(),
        ];
        assert!(refusals.iter().all(|error| matches!(error, Some(Error::NotFound(_)))));
    }
    let successor = south.session("next".parse().unwrap()).send(after("theirs", "read theirs"));
    assert!(matches!(successor.await, Err(Error::NotFound(_))));
    assert_eq!(south.sessions().await.unwrap(), []);
    assert_eq!(history(&north.session(id())).await, ["user: secret", "assistant: ok"]);
}
