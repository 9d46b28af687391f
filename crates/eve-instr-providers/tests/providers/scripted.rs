//! The model for users' tests.

use eve_instr_model::{Chunk, FailureKind, LanguageModel, ModelError, Reply};
use eve_instr_providers::Scripted;
use serde_json::json;

use crate::prompts::{call, prompt, text, user};

#[tokio::test]
async fn answers_come_in_order_and_then_from_the_closure() {
    let model = Scripted::from_fn(|prompt| Ok(Reply::text(prompt.messages.len().to_string())))
        .call("look", json!({ "a": 1 }))
        .text("Two words")
        .fail(ModelError::new(FailureKind::RateLimited, "slow down"));
    let (asked, mut streamed) = (prompt([user("Hi")]), Vec::new());
    let mut ask = async |model: Scripted| {
        let mut on_chunk = |chunk: Chunk<'_>| match chunk {
            Chunk::Text(word) => streamed.push(word.to_owned()),
            other => panic!("{other:?}"),
        };
        let answer = model.complete(&asked, &mut on_chunk).await;
        answer.map(|reply| reply.parts).map_err(|error| error.to_string())
    };
    assert_eq!(ask(model.clone()).await, Ok(vec![call("call_1", "look", r#"{"a":1}"#)]));
    assert_eq!(ask(model.clone()).await, Ok(vec![text("Two words")]));
    assert_eq!(ask(model.clone()).await, Err("slow down".into()));
    assert_eq!(ask(model.clone()).await, Ok(vec![text("1")]));
    assert!(ask(Scripted::new()).await.unwrap_err().contains("no answer left"));
    assert_eq!(streamed, ["Two ", "words", "1"]);
    assert_eq!(model.prompts(), vec![asked; 4]);
}
