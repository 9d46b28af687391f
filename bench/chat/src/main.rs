//! The agent of `bench/agent`, written in Rust: one turn a line, history in SQLite.

use std::{io::BufRead, sync::Arc};

use anyhow::{Context, Result};
use eve_instr_model::{Agent, Instruction};
use eve_instr_runtime::{
    Runtime,
    providers::{Route, RouteOptions},
};
use eve_instr_store::SqliteStore;

fn agent() -> Result<Agent> {
    let rules = std::fs::read_to_string("agent/instructions.md").context("no agent is here")?;
    let agent = Agent::builder()
        .instruction("rules", Instruction::system(rules))
        .instruction("brief", Instruction::user("[[brief]] The customer is on the gold plan."))
        .dynamic("policy", async |ctx| {
            let region = ctx.caller().and_then(|caller| caller.attributes.get("region"));
            let region = region.and_then(|region| region.as_str()).unwrap_or("EU");
            Ok(Some(Instruction::system(format!("[[policy]] Apply the {region} returns policy."))))
        })
        .dynamic("profile", async |ctx| {
            let look_up = async |_| Ok(["A-1", "B-2"].map(String::from));
            let orders = ctx.memo("orders", look_up).await?.join(", ");
            Ok(Some(Instruction::user(format!("[[profile]] Open orders: {orders}."))))
        });
    Ok(agent.build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let base_url = std::env::var("MODEL_URL").context("set MODEL_URL to the model's server")?;
    let options = RouteOptions { base_url: Some(base_url), ..RouteOptions::default() };
    let model = Route::openai("test", "test", &options)?.connect()?;
    let store = Arc::new(SqliteStore::open("state/sessions.db")?);
    let runtime = Runtime::builder(agent()?, store).model(model).build();
    let session = runtime.session("bench".parse()?);
    for line in std::io::stdin().lock().lines() {
        let outcome = session.send(line?).await?;
        println!("{}", outcome.text().unwrap_or_default());
    }
    Ok(())
}
