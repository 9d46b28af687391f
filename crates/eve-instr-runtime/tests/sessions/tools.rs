//! What a tool is given, and what comes of its failures.

use std::{sync::Arc, time::Duration};

use eve_instr_model::{Agent, Approval, BoxError, Context, FnTool, Part, ToolCall, ToolSpec};
use eve_instr_runtime::{Reply, TurnEvent, Warning};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Model, calling, calls, events, history, in_memory, session, spec, tool};

#[tokio::test]
async fn input_is_checked_and_completed_before_the_policy_sees_it() {
    let properties = json!({ "cents": { "minimum": 1 }, "dry": { "default": true } });
    let spec = ToolSpec::new("pay", "", json!({ "type": "object", "properties": properties }));
    for (arguments, seen, result) in [
        (
            r#"{"cents":5}"#,
            vec![json!({ "cents": 5, "dry": true })],
            r#"tool: {"cents":5,"dry":true}"#,
        ),
        (r#"{"cents":-900000}"#, vec![], "tool: This call did not run: invalid input: at /cents"),
        ("{cents", vec![], "tool: This call did not run: invalid input: key must be a string"),
    ] {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let pay = FnTool::new(spec.clone(), async |input: Value, _| Ok(input)).async_approval(
            async move |input, _| {
                log.lock().push(input);
                Ok(Approval::NotNeeded)
            },
        );
        let session =
            session(in_memory(Agent::builder().tool(pay)).model(calling("pay", arguments)));
        session.send("Pay.").await.unwrap();
        assert_eq!(*asked.lock(), seen);
        assert!(history(&session).await[2].starts_with(result), "{:?}", history(&session).await);
    }
}

#[tokio::test]
async fn an_idempotency_key_belongs_to_one_call_even_if_its_id_comes_again() {
    async fn key(ctx: &Context) -> Result<String, BoxError> {
        ctx.memo("charge", async |memo| Ok(memo.idempotency_key)).await
    }

    let keys = Arc::new(Mutex::new(Vec::new()));
    let [by_policy, by_tool] = [keys.clone(), keys.clone()];
    let pay = FnTool::new(spec("pay"), async move |_: Value, ctx| {
        let key = key(&ctx).await?;
        by_tool.lock().push(key);
        Ok(ctx.call_id().map(String::from))
    });
    let pay = pay.async_approval(async move |_, ctx| {
        let key = key(&ctx).await?;
        by_policy.lock().push(key);
        Ok(Approval::NotNeeded)
    });
    let call = |id: &str| {
        Part::ToolCall(ToolCall { id: id.into(), name: "pay".into(), arguments: "{}".into() })
    };
    let model = Model::new(move |prompt| match prompt.messages.len() {
        1 => Ok(Reply { parts: vec![call("a"), call("b")], ..Reply::default() }),
        _ => Ok(Reply::text("ok")),
    });
    let session = session(in_memory(Agent::builder().tool(pay)).model(model));
    session.send("Pay twice.").await.unwrap();
    session.clear().await.unwrap();
    session.send("Pay twice.").await.unwrap();

    assert_eq!(history(&session).await[2..4], ["tool: a", "tool: b"]);
    let mut keys = keys.lock().clone();
    assert_eq!(keys[..2], keys[2..4], "a call keeps its key from run to run");
    keys.sort();
    keys.dedup();
    assert_eq!(keys.len(), 4);
}

#[tokio::test]
async fn the_causes_of_an_error_reach_the_program_alone() {
    #[derive(Debug, thiserror::Error)]
    #[error("the lookup failed")]
    struct Lookup(#[source] BoxError);

    let find = FnTool::new(spec("find"), async |_: Value, _| {
        Err::<(), _>(Lookup("no way to postgres://me:hunter2@db".into()).into())
    });
    let faults = Arc::new(Mutex::new(Vec::new()));
    let log = faults.clone();
    let runtime = in_memory(Agent::builder().tool(find)).model(Model::obedient());
    let session = session(runtime.on_tool_fault(move |fault| log.lock().push(fault.to_string())));
    let events = events(&mut session.send("use find")).await;

    assert_eq!(history(&session).await[2], "tool: the lookup failed");
    assert!(!format!("{events:?}").contains("hunter2"));
    assert_eq!(
        *faults.lock(),
        ["tool `find` failed: the lookup failed: no way to postgres://me:hunter2@db"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_is_late_or_cancelled_may_tidy_up() {
    for cancels in [false, true] {
        let tidied = Arc::new(Mutex::new(false));
        let mark = tidied.clone();
        let slow = FnTool::new(spec("slow"), async move |_: Value, ctx| {
            ctx.cancellation().cancelled().await;
            tokio::time::sleep(Duration::from_millis(100)).await;
            *mark.lock() = true;
            std::future::pending::<Result<(), _>>().await
        });
        let session = session(in_memory(Agent::builder().tool(slow)).model(Model::obedient()));
        let turn = session.send("use slow");
        if cancels {
            tokio::time::sleep(Duration::from_secs(1)).await;
            turn.cancellation().cancel();
        }
        assert_eq!(turn.await.is_err(), cancels);
        assert!(*tidied.lock() && history(&session).await[2].contains("outcome is unknown"));
    }
}

#[tokio::test]
async fn a_call_cut_off_at_the_length_limit_does_not_run_and_both_sides_are_told() {
    for arguments in ["", r#"{"text":"abc"#] {
        let model = Model::new(move |prompt| match prompt.messages.len() {
            1 => Ok(Reply { truncated: true, ..calls(&[("save", "{}"), ("save", arguments)]) }),
            _ => Ok(Reply::text("ok")),
        });
        let session = session(in_memory(Agent::builder().tool(tool("save"))).model(model));
        let events = events(&mut session.send("Save.")).await;
        assert!(events.contains(&TurnEvent::Warning(Warning::CallCutOff { tool: "save".into() })));
        let history = history(&session).await;
        assert!(
            history[2] == "tool: save done" && history[3].contains("length limit"),
            "{history:?}"
        );
    }
}

#[tokio::test]
async fn a_tool_with_an_invalid_schema_is_never_offered() {
    let spec = ToolSpec::new("t", "A tool.", json!({ "properties": { "n": { "type": "int" } } }));
    let tool = move || FnTool::new(spec, async |_: Value, _| Ok(""));
    let dynamic = tool.clone();
    let dynamic = Agent::builder().dynamic_tools("some", async |_| Ok(vec![dynamic().shared()]));
    for agent in [Agent::builder().tool(tool()), dynamic] {
        let model = Model::saying("ok");
        let refused = session(in_memory(agent).model(model.clone())).send("Hi").await;
        assert!(
            matches!(refused, Err(eve_instr_runtime::Error::InvalidToolSchema { .. })),
            "{refused:?}"
        );
        assert!(model.prompts().is_empty());
    }
}
