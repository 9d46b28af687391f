//! What a session refuses, and that it goes on afterwards.

use eve_instr_model::{
    Agent, Caller, FnTool, MessageRole, Usage, Utterance,
    limits::{ATTRIBUTE_DEPTH, IMPORT_BYTES, INPUT_BYTES, REPLY_TOOL_CALLS, TOOL_RESULT_BYTES},
};
use eve_instr_runtime::{Delivery, Outcome, Reply, Totals};
use serde_json::{Value, json};

use crate::support::{Model, history, in_memory, session, spec};

fn from_caller_with_depth(levels: usize) -> Delivery {
    let nested = (0..levels).fold(Value::Null, |inner, _| json!([inner]));
    Delivery::new("deep").caller(Caller::new("c").with("nested", nested))
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_leaves_no_trace() {
    let said = Utterance { role: MessageRole::User, text: "x".repeat(IMPORT_BYTES + 1).into() };
    let cases = [
        (Delivery::new(" \n"), "the input is blank"),
        (Delivery::new("\u{feff}"), "the input is blank"),
        (Delivery::new("x".repeat(INPUT_BYTES + 1)), "the input has"),
        (Delivery::new("hello").imported([said]), "the imported history has"),
        (from_caller_with_depth(ATTRIBUTE_DEPTH + 1), "attribute `nested` cannot be stored"),
        (
            format!("use{}", " a".repeat(REPLY_TOOL_CALLS + 1)).into(),
            "the reply has 1025 tool calls",
        ),
    ];
    let session = session(in_memory(Agent::builder()).model(Model::obedient()));
    for (delivery, expected) in cases {
        let error = session.send(delivery).await.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    session.send(from_caller_with_depth(ATTRIBUTE_DEPTH)).await.unwrap();
    assert_eq!(history(&session).await, ["user: deep", "assistant: ok"]);
    assert_eq!(session.explain().await.unwrap().len(), 2, "the journal is still readable");
}

#[tokio::test]
async fn a_result_past_the_limit_becomes_an_error_for_the_model() {
    let huge = FnTool::new(spec("huge"), async |_: Value, _| Ok("x".repeat(TOOL_RESULT_BYTES + 1)));
    let session = session(in_memory(Agent::builder().tool(huge)).model(Model::obedient()));
    session.send("use huge").await.unwrap();
    assert!(history(&session).await[2].starts_with("tool: The tool ran, but its result has"));
}

#[tokio::test]
async fn cached_tokens_that_a_server_counts_apart_are_in_every_sum() {
    let usage = Some(Usage { input: 10, output: 1, cache_read: Some(900), cache_write: None });
    let model = Model::new(move |_| Ok(Reply { usage, ..Reply::text("ok") }));
    let agent = Agent::builder().usage_limit(async |ctx| Ok(ctx.view().usage.input >= 900));
    let session = session(in_memory(agent).model(model));
    let (_, billed) = session.send("one").metered().await;
    assert_eq!(billed.input, 900);
    assert_eq!(billed, Totals::of(&session.explain().await.unwrap()).usage);
    assert!(matches!(session.send("two").await, Ok(Outcome::Parked(_))));
}
