//! An agent written wholly in Rust. It uses no loader, and so no JavaScript engine.
//!
//! `cargo run -p eve-instr-examples --example pure_rust`

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use eve_instr_model::{Agent, Caller, Instruction, Skill};
use eve_instr_runtime::{Delivery, Runtime, Session, providers::Echo};
use eve_instr_store::MemoryStore;

fn agent() -> Result<Agent> {
    // A real program would hold its database pool here.
    let loans = Arc::new(HashMap::from([("ada", 3), ("ben", 0)]));
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("You work at a library's help desk."))
        .skill(Skill::new("renewal", "Renew a loan.", "Ask for the title, then add 21 days."))
        .on_session_start("opener", async |ctx| {
            let opener = ctx.initiator().map(|caller| &caller.principal_id);
            Ok(opener.map(|name| Instruction::system(format!("{name} opened this ticket."))))
        })
        // The memo looks a reader up once, and the text is appended only when it changes.
        .dynamic("loans", async move |ctx| {
            let Some(reader) = ctx.caller().map(|caller| &*caller.principal_id) else {
                return Ok(None);
            };
            let look_up = async |_| Ok(*loans.get(reader).ok_or("unknown reader")?);
            let books: u32 = ctx.memo(reader, look_up).await?;
            Ok(Some(Instruction::user(format!("{reader} has {books} books on loan."))))
        });
    Ok(agent.build()?)
}

async fn converse() -> Result<Session> {
    let store = Arc::new(MemoryStore::default());
    let runtime = Runtime::builder(agent()?, store).model(Arc::new(Echo::default())).build();
    let session = runtime.session("desk".parse()?);
    for (reader, text) in [("ada", "Can I renew?"), ("ada", "For how long?"), ("ben", "And I?")] {
        let outcome = session.send(Delivery::new(text).caller(Caller::new(reader))).await?;
        println!("> {text}\n{}\n", outcome.text().unwrap_or_default());
    }
    Ok(session)
}

#[tokio::main]
async fn main() -> Result<()> {
    converse().await.map(drop)
}

#[tokio::test]
async fn each_reader_is_introduced_once() -> Result<()> {
    let prompt = converse().await?.view().await?.prompt;
    let system = "You work at a library's help desk.\n\nada opened this ticket.";
    assert_eq!(prompt.system.as_str(), system);
    let is_brief = |message: &&eve_instr_model::Message| {
        matches!(message.origin, eve_instr_model::Origin::Instruction { .. })
    };
    let briefs: Vec<_> = prompt.messages.iter().filter(is_brief).map(|m| m.text()).collect();
    assert_eq!(briefs, ["ada has 3 books on loan.", "ben has 0 books on loan."]);
    Ok(())
}
