//! Values that tools and resolvers keep in a session, and what they may read of it.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentBuilder, Caller, Context, FnTool, Instruction, Skill, StateKey, Usage,
    limits::STATE_VALUE_BYTES,
};
use eve_instr_runtime::{Answer, Error, Outcome, Reply, Runtime, Step};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

use crate::support::*;

static TALLY: StateKey<u32> = StateKey::new("tally", || 0);

fn bump(ctx: &eve_instr_model::Context) -> u32 {
    let add_one = |tally: &mut u32| {
        *tally += 1;
        *tally
    };
    TALLY.update(ctx, add_one).unwrap()
}

fn counting() -> AgentBuilder {
    Agent::builder()
        .tool(FnTool::new(spec("bump"), async |_: Value, ctx| Ok(bump(&ctx))))
        .tool(FnTool::new(spec("jam"), async |_: Value, ctx| {
            Err::<(), _>(bump(&ctx).to_string().into())
        }))
        .dynamic("tally", async |ctx| Ok(Some(Instruction::system(TALLY.get(&ctx)?.to_string()))))
}

async fn tally(session: &eve_instr_runtime::Session) -> String {
    session.preview("?").await.unwrap().prompt.system.as_str().into()
}

#[tokio::test]
async fn updates_outlive_a_throw_a_clear_a_deployment_and_a_fork_and_stay_in_their_session() {
    let runtime = in_memory(counting()).model(Model::obedient()).build();
    let session = runtime.session("s".parse().unwrap());
    session.send("use bump jam bump").await.unwrap();
    assert_eq!(history(&session).await[2..5], ["tool: 1", "tool: 2", "tool: 3"]);
    session.clear().await.unwrap();
    runtime.deploy(counting().version("2").build().unwrap());
    session.send("use bump").await.unwrap();
    assert_eq!(tally(&session).await, "4");
    assert_eq!(tally(&session.fork("f".parse().unwrap(), Some(1)).await.unwrap()).await, "3");
    assert_eq!(tally(&runtime.session("other".parse().unwrap())).await, "0");
}

#[tokio::test]
async fn a_failed_evaluation_and_a_preview_keep_no_update() {
    let agent = Agent::builder()
        .on_turn_start("count", async |ctx| Ok(Some(Instruction::system(bump(&ctx).to_string()))))
        .dynamic("guard", async |ctx| match ctx.input() {
            "fail" => Err(bump(&ctx).to_string().into()),
            _ => Ok(None),
        });
    let session = session(in_memory(agent).model(Model::saying("ok")));
    session.send("one").await.unwrap();
    session.send("fail").await.unwrap_err();
    assert_eq!([tally(&session).await, tally(&session).await], ["2", "2"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_is_stored_with_each_value_behind_it_and_a_killed_tool_with_none_of_its_own() {
    static OWN: StateKey<bool> = StateKey::new("own", || false);
    let hang = FnTool::new(spec("hang"), async |_: Value, ctx| {
        bump(&ctx);
        OWN.set(&ctx, &true)?;
        std::future::pending::<Result<(), _>>().await
    });
    let read = FnTool::new(spec("read"), async |_: Value, ctx| Ok(TALLY.get(&ctx)?));
    let own = async |ctx| Ok(Some(Instruction::system(OWN.get(&ctx)?.to_string())));
    let agent = counting().tool(hang).tool(read).dynamic("own", own).build().unwrap();
    let store = Arc::new(MemoryStore::default());
    let open = || session(Runtime::builder(agent.clone(), store.clone()).model(Model::obedient()));

    let call = model_step(open().begin("use hang read").await.unwrap());
    let reply = obey(call.prompt());
    let Step::Tools(tools) = call.reply(reply).await.unwrap() else { panic!("no tools") };
    tokio::time::timeout(std::time::Duration::from_secs(1), tools.run()).await.unwrap_err();

    open().resume(Vec::new()).await.unwrap();
    assert_eq!(history(&open()).await[3], "tool: 1");
    assert_eq!(tally(&open()).await, "1\n\nfalse");
}

#[tokio::test]
async fn a_value_over_the_limit_or_of_another_type_is_refused_by_name() {
    static TEXT: StateKey<String> = StateKey::new("tally", String::new);
    let large = FnTool::new(spec("large"), async |_: Value, ctx| {
        Ok(TEXT.set(&ctx, &"x".repeat(STATE_VALUE_BYTES))?)
    });
    let other = FnTool::new(spec("other"), async |_: Value, ctx| Ok(TEXT.get(&ctx)?));
    let session = session(in_memory(counting().tool(large).tool(other)).model(Model::obedient()));
    session.send("use large other").await.unwrap();
    let history = history(&session).await;
    assert!(history[2].contains("`tally` would take 1048578 bytes"), "{history:?}");
    assert!(history[3].contains("`tally` was saved with another type"), "{history:?}");
    assert_eq!(tally(&session).await, "0");
}

#[tokio::test]
async fn the_view_has_the_full_output_of_this_turn_and_the_one_before() {
    let brief = FnTool::new(spec("brief"), async |_: Value, ctx| {
        let full = json!({ "skill": ctx.skill("forms").map(|skill| &*skill.content) });
        Ok(eve_instr_model::ToolOutput::ok("in short").with_full_output(full))
    });
    let agent = Agent::builder()
        .tool(brief)
        .dynamic_skills("skills", async |_| Ok(vec![Skill::new("forms", "Forms.", "Fill it in.")]))
        .dynamic("calls", async |ctx| {
            let outputs: Vec<_> = ctx.view().calls().map(|call| call.output()).collect();
            Ok(Some(Instruction::system(serde_json::to_string(&outputs)?)))
        });
    let session = session(in_memory(agent).model(Model::obedient()));
    session.send("use brief missing").await.unwrap();
    assert!(history(&session).await.contains(&"tool: in short".into()));
    session.clear().await.unwrap();
    assert_eq!(tally(&session).await, r#"[{"skill":"Fill it in."},null]"#);
    session.send("two").await.unwrap();
    assert_eq!(tally(&session).await, "[]");
}

#[tokio::test]
async fn past_its_limit_a_session_waits_for_a_person() {
    let usage = Some(Usage { input: 60, ..Usage::default() });
    let model = Model::new(move |prompt| Ok(Reply { usage, ..obey(prompt) }));
    let agent =
        counting().usage_limit(async |ctx| Ok(ctx.view().usage_since_approval.input >= 100));
    let session = session(in_memory(agent).model(model.clone()));
    session.send("use bump").await.unwrap();
    let by = Caller::new("owner");

    assert!(matches!(session.send("refused").await.unwrap(), Outcome::Parked(_)));
    let denial =
        Answer::Deny { call: waiting_call(&session).await, by: by.clone(), note: String::new() };
    assert!(matches!(session.resume(vec![denial]).await, Err(Error::Cancelled)));
    assert_eq!(model.prompts().len(), 2);

    assert!(matches!(session.send("use bump").await.unwrap(), Outcome::Parked(_)));
    let approval = Answer::Approve { call: waiting_call(&session).await, by };
    assert_eq!(session.resume(vec![approval.clone()]).await.unwrap().text(), Some("ok"));
    assert_eq!(model.latest()[4..], ["user: use bump", "calls: bump", "tool: 2"]);

    assert!(matches!(session.send("again").await.unwrap(), Outcome::Parked(_)));
    assert!(matches!(session.resume(vec![approval]).await, Err(Error::NotWaiting(_))));
}

#[tokio::test]
async fn a_fork_has_none_of_what_the_open_turns_handlers_set() {
    static TURNS: StateKey<u32> = StateKey::new("turns", || 0);
    let count = async |ctx: Context| {
        TURNS.update(&ctx, |turns| *turns += 1)?;
        Ok(Some(Instruction::system(format!("turn {}", TURNS.get(&ctx)?))))
    };
    let session = session(
        in_memory(Agent::builder().on_turn_start("count", count)).model(Model::saying("ok")),
    );
    session.send("one").await.unwrap();
    drop(session.begin("two").await.unwrap());
    let fork = session.fork("fork".parse().unwrap(), None).await.unwrap();
    assert_eq!(fork.preview("two").await.unwrap().prompt.system.as_str(), "turn 2");
}
