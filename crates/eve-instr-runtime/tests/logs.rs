//! What the runtime tells `tracing`. It is a program of its own, since a subscriber is global.

use std::sync::Arc;

use eve_instr_model::{Agent, BoxError, FnTool, Instruction, Part, ToolCall, ToolSpec};
use eve_instr_runtime::{Reply, Runtime, Step, providers::Echo};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};
use tracing_subscriber::fmt::format::FmtSpan;

#[tokio::test]
async fn spans_name_each_step_and_hold_no_text_or_memo() -> Result<(), BoxError> {
    let file = tempfile::NamedTempFile::new()?;
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.with_span_events(FmtSpan::CLOSE).with_writer(file.reopen()?).init();

    let tool = FnTool::new(ToolSpec::new("a", "", json!({})), async |_: Value, _| Ok("secret"));
    let agent = Agent::builder().tool(tool).dynamic("brief", async |ctx| {
        let text: String = ctx.memo("secret key", async |_| Ok("secret result".into())).await?;
        Ok(Some(Instruction::user(text)))
    });
    let runtime = Runtime::builder(agent.build()?, Arc::new(MemoryStore::default()));
    let session = runtime.model(Arc::new(Echo::default())).build().session("s".parse()?);
    session.send("secret input").await?;
    let Step::Model(step) = session.begin("secret input").await? else { panic!("no model call") };
    let call = ToolCall { id: "1".into(), name: "a".into(), arguments: "[\"secret\"]".into() };
    let reply = Reply { parts: vec![Part::ToolCall(call)], ..Reply::default() };
    let Step::Tools(tools) = step.reply(reply).await? else { panic!("no tool call") };
    drop(tools.run().await?);

    let log = std::fs::read_to_string(file.path())?;
    for span in ["invoke_agent{", "resolve{", "commit{", "chat{", "execute_tool{"] {
        assert!(log.contains(span), "no {span} in {log}");
    }
    assert!(!log.contains("secret"), "{log}");
    Ok(())
}
