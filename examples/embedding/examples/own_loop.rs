//! A program with its own model client and tools, which leaves prompts and history to eve-instr.
//!
//! `cargo run -p eve-instr-examples --example own_loop`

use std::sync::Arc;

use anyhow::Result;
use eve_instr_model::{Agent, Instruction, MessageRole, Part, ToolCall, ToolOutput, ToolSpec};
use eve_instr_runtime::{ModelError, Outcome, Prompt, Reply, Runtime, Session, Step};
use eve_instr_store::MemoryStore;
use serde_json::json;

fn session() -> Result<Session> {
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("Look the weather up before you answer."))
        .external_tool(ToolSpec::new("weather", "Today's weather.", json!({ "type": "object" })))
        .build()?;
    let runtime = Runtime::builder(agent, Arc::new(MemoryStore::default())).build();
    Ok(runtime.session("walk".parse()?))
}

async fn turn(session: &Session, text: &str) -> Result<Outcome> {
    let mut step = session.begin(text).await?;
    loop {
        step = match step {
            Step::Model(call) => match my_model(call.prompt()).await {
                Ok(reply) => call.reply(reply).await?,
                Err(error) => call.fail(error).await?,
            },
            Step::Tools(calls) => calls.run_with(my_tool).await?,
            Step::Done(outcome) => return Ok(outcome),
        };
    }
}

/// Stands for your client, which would send `prompt.system`, `prompt.tools` and `prompt.messages`.
async fn my_model(prompt: &Prompt) -> Result<Reply, ModelError> {
    Ok(match prompt.messages.last() {
        Some(result) if result.role() == MessageRole::Tool => {
            Reply::text(format!("Expect {}.", result.text()))
        }
        _ => {
            let call = ToolCall { id: "1".into(), name: "weather".into(), arguments: "{}".into() };
            Reply { parts: vec![Part::ToolCall(call)], ..Reply::default() }
        }
    })
}

async fn my_tool(call: ToolCall) -> ToolOutput {
    println!("Running {}({})", call.name, call.arguments);
    ToolOutput::ok("light rain")
}

#[tokio::main]
async fn main() -> Result<()> {
    let outcome = turn(&session()?, "Do I need a coat?").await?;
    println!("{}", outcome.text().unwrap_or_default());
    Ok(())
}

#[tokio::test]
async fn each_step_is_stored() -> Result<()> {
    let session = session()?;
    assert_eq!(turn(&session, "Do I need a coat?").await?.text(), Some("Expect light rain."));
    let history = session.view().await?.prompt.messages;
    let texts: Vec<_> = history.iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["Do I need a coat?", "", "light rain", "Expect light rain."]);
    Ok(())
}
