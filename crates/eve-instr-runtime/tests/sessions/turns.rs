//! What happens in the middle of a turn: restarts, deployments, parking and announcements.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use eve_instr_model::{
    Agent, Approval, Caller, FnTool, Instruction, Origin, ParkedAgent, Settings, ToolOutput,
    ToolSpec,
};
use eve_instr_runtime::{Answer, Error, Outcome, Reply, Runtime, Step};
use eve_instr_store::MemoryStore;
use futures_util::future::{Either, pending, select};

use crate::support::{
    Model, history, in_memory, lines, model_step, obey, once, session, spec, tool,
};

#[tokio::test(start_paused = true)]
async fn new_context_follows_both_results_once_across_a_restart() {
    let (changed, store) = (Arc::new(AtomicBool::new(false)), Arc::new(MemoryStore::default()));
    let model = Model::obedient();
    let start = || {
        let changed = changed.clone();
        let agent =
            Agent::builder().tool(tool("a")).tool(tool("b")).dynamic("stock", async move |_| {
                Ok(Some(Instruction::user(if changed.load(Relaxed) {
                    "sold out"
                } else {
                    "in stock"
                })))
            });
        session(Runtime::builder(agent.build().unwrap(), store.clone()).model(model.clone()))
    };
    let call = model_step(start().begin(once("use a b")).await.unwrap());
    let reply = obey(call.prompt());
    let Ok(Step::Tools(tools)) = call.reply(reply).await else { panic!("no tool was called") };
    let running = tools.run_with(async |call| {
        if call.name == "b" {
            pending::<()>().await;
        }
        changed.store(true, Relaxed);
        ToolOutput::ok("a done")
    });
    // Paused time moves only once the first result is stored and nothing else can run.
    let idle = tokio::time::sleep(std::time::Duration::from_secs(1));
    assert!(matches!(select(Box::pin(running), Box::pin(idle)).await, Either::Right(_)));

    start().send(once("use a b")).await.unwrap();
    start().send("next").await.unwrap();
    let sent = model.latest();
    assert_eq!(sent[..4], ["user: in stock", "user: use a b", "calls: a b", "tool: a done"]);
    assert!(sent[4].starts_with("tool: This call was interrupted, and its outcome is unknown."));
    assert_eq!(sent[5..], ["user: sold out", "assistant: ok", "user: next"]);
}

#[tokio::test]
async fn a_running_turn_finishes_on_the_deployment_that_it_began_with() {
    let agent = |text| Agent::builder().instruction("policy", Instruction::system(text));
    let runtime = in_memory(agent("old").tool(tool("a"))).build();
    let session = runtime.session("s".parse().unwrap());
    let call = model_step(session.begin("use a").await.unwrap());
    runtime.deploy(agent("new").build().unwrap());

    let reply = obey(call.prompt());
    let Ok(Step::Tools(tools)) = call.reply(reply).await else { panic!("no tool was called") };
    let call = model_step(tools.run().await.unwrap());
    assert_eq!((call.prompt().system.as_str(), &*lines(call.prompt())[2]), ("old", "tool: a done"));
    drop(call.reply(Reply::text("ok")).await.unwrap());
    assert_eq!(model_step(session.begin("next").await.unwrap()).prompt().system.as_str(), "new");
}

#[tokio::test]
async fn a_delivery_whose_turn_was_closed_is_superseded_even_in_a_fork_that_ends_there() {
    let session = session(in_memory(Agent::builder().tool(tool("a"))).model(Model::obedient()));
    let call = model_step(session.begin(once("use a")).await.unwrap());
    let reply = obey(call.prompt());
    drop(call.reply(reply).await.unwrap());
    session.send("next").await.unwrap();
    let fork = session.fork("f".parse().unwrap(), Some(1)).await.unwrap();
    for session in [session, fork] {
        assert!(matches!(session.send(once("use a")).await, Err(Error::DeliverySuperseded(_))));
    }
}

#[tokio::test]
async fn a_person_can_reply_in_the_place_of_the_model() {
    let session = session(in_memory(Agent::builder()));
    let call = model_step(session.begin("Help").await.unwrap());
    let step = call.reply_as(&Caller::new("ann"), "On my way").await.unwrap();
    let Step::Done(outcome) = step else { panic!("the turn goes on") };
    assert_eq!(outcome.text(), Some("On my way"));
    let prompt = session.view().await.unwrap().prompt;
    assert_eq!(lines(&prompt), ["user: Help", "assistant: On my way"]);
    let person = Origin::Person { principal_id: "ann".into() };
    assert_eq!(prompt.messages.last().unwrap().origin, person);
}

#[tokio::test]
async fn a_parked_call_runs_only_if_it_is_approved() {
    let agent = |version: &str| {
        let spec = ToolSpec { version: version.into(), ..spec("pay") };
        let pay = FnTool::new(spec, async |_: serde_json::Value, _| Ok("paid"));
        Agent::builder().tool(pay.approval(|_, _| Approval::Ask))
    };
    for (approved, version, result) in [
        (true, "1", "tool: paid"),
        (false, "2", "tool: This call was denied by the person who was asked, and did not run."),
    ] {
        let runtime = in_memory(agent("1")).model(Model::obedient()).build();
        let session = runtime.session("s".parse().unwrap());
        let Ok(Outcome::Parked(waiting)) = session.send("use pay").await else { panic!("it ran") };
        assert!(matches!(session.send("hello?").await, Err(Error::Parked { .. })));

        runtime.deploy(agent(version).build().unwrap());
        let (call, by) = (waiting[0].call.id.clone(), Caller::new("manager"));
        let answer = if approved {
            Answer::Approve { call, by }
        } else {
            Answer::Deny { call, by, note: String::new() }
        };
        session.resume(vec![answer.clone()]).await.unwrap();
        assert_eq!(history(&session).await[2..], [result, "assistant: ok"]);
        assert!(matches!(session.resume(vec![answer]).await, Err(Error::NothingToResume(_))));
    }
}

#[tokio::test]
async fn an_external_tool_parks_the_turn_until_its_result_comes() {
    let agent = Agent::builder().external_tool(spec("far")).tool(tool("near"));
    let session = session(in_memory(agent).model(Model::obedient()));
    let Ok(Outcome::Parked(waiting)) = session.send("use far near").await else { panic!("it ran") };
    let call = waiting[0].call.id.clone();
    let wrong = Answer::Approve { call: call.clone(), by: Caller::new("manager") };
    assert!(matches!(session.resume(vec![wrong]).await, Err(Error::NotWaiting(_))));
    session.resume(vec![Answer::Result { call, output: ToolOutput::ok("") }]).await.unwrap();
    assert_eq!(history(&session).await[2..], ["tool: ", "tool: near done", "assistant: ok"]);
}

#[tokio::test]
async fn parked_agents_are_announced_when_the_list_changes() {
    let agent = Agent::builder().parked_agents(async |ctx| {
        let parked = |name: &str| ParkedAgent { name: name.into(), description: "waits".into() };
        Ok(ctx.input().split(' ').skip(1).map(parked).collect())
    });
    let session = session(in_memory(agent).model(Model::saying("ok")));
    for input in ["parked:", "parked: a b", "parked: b a", "parked:"] {
        session.send(input).await.unwrap();
    }
    let mut told = history(&session).await;
    told.retain(|line| line.contains("agents"));
    let both = "user: These agents are parked now.\n- a: waits\n- b: waits";
    assert_eq!(told, [both, "user: No agents are parked now."]);
}

#[tokio::test]
async fn a_dropped_turn_finishes_and_a_cancelled_one_is_withdrawn() {
    let session = session(in_memory(Agent::builder()).model(Model::saying("ok")));
    drop(session.send("dropped"));
    let cancelled = session.send("cancelled");
    cancelled.cancellation().cancel();
    assert!(matches!(cancelled.await, Err(Error::Cancelled)));
    session.send("last").await.unwrap();
    let expected = ["user: dropped", "assistant: ok", "user: last", "assistant: ok"];
    assert_eq!(history(&session).await, expected);
}

#[tokio::test]
async fn a_deployment_brings_the_model_that_it_names() {
    let on = |model: &str| {
        Agent::builder().settings(Settings { model: Some(model.into()), ..Settings::default() })
    };
    let runtime = in_memory(on("old/a")).build();
    runtime.deploy(on("new/b").build().unwrap());
    let step = runtime.session("s".parse().unwrap()).begin("Hi").await.unwrap();
    assert_eq!(model_step(step).model().id, "new/b");
}

#[tokio::test]
async fn a_cancel_stops_the_calls_that_the_program_runs() {
    let session = session(in_memory(Agent::builder().tool(tool("a"))).model(Model::obedient()));
    let call = model_step(session.begin("use a").await.unwrap());
    let reply = obey(call.prompt());
    let Ok(Step::Tools(tools)) = call.reply(reply).await else { panic!("no tool was called") };
    let (ran, cancelled) =
        tokio::join!(tools.run_with(async |_| pending().await), session.cancel());
    assert!(matches!(ran, Err(Error::Cancelled)) && cancelled.unwrap());
}
