//! The offline stand-in.

use eve_instr_model::ToolOutput;
use eve_instr_runtime::{
    Prompt, Reply,
    providers::{Route, RouteOptions},
};

use crate::prompts::{agent, call, reply, result, text, user};

async fn echo(prompt: &Prompt) -> String {
    let route = Route::choose("echo", &RouteOptions::default(), |_| None).unwrap();
    let model = route.connect().unwrap();
    assert_eq!(model.profile(), route.profile());
    let mut streamed = String::new();
    let reply =
        model.complete(prompt, &mut crate::client::collect_text(&mut streamed)).await.unwrap();
    assert_eq!(reply, Reply::text(&streamed));
    streamed
}

#[tokio::test]
async fn it_says_what_it_is_and_what_it_was_given() {
    let prompt = agent([
        user("Where is\n\x1b[2Jmy order?"),
        reply([call("a", "look", "{}")]),
        result("a", ToolOutput::ok("Día uno: ".repeat(20))),
        reply([text(&echo(&Prompt::default()).await)]),
    ]);
    let expected = format!(
        r#"This is echo, an offline stand-in: no model was called.
A model would have read about {} tokens:

System text
  instructions.md (static), 3 tokens
    "Be brief."

Tools
  look

Messages
  user: input of turn 1, 17 tokens
    "Where is [2Jmy order?"
  assistant: model, calling look
  tool: tool look, 95 tokens
    "Día uno: Día uno: Día uno: Día uno: Día uno: Día uno: Día uno: Día…"
  assistant: an earlier reply from echo, 33 tokens"#,
        prompt.tokens()
    );
    assert_eq!(echo(&prompt).await, expected);
}

#[tokio::test]
async fn its_replies_do_not_grow_with_history() {
    let mut prompt = agent([]);
    for turn in 0..200 {
        prompt.messages.push(user(&format!("Turn {turn} {}", "x".repeat(1000))));
        let said = echo(&prompt).await;
        assert!(said.len() < 1500 && said.contains(&format!("Turn {turn}")), "{said}");
        prompt.messages.push(reply([text(&said)]));
    }
}
