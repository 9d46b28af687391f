//! One agent from a folder serves two tenants, each with a brief from Rust.
//!
//! `cargo run -p eve-instr-examples --example two_tenants`

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use eve_instr_loader::Loader;
use eve_instr_model::{Caller, Instruction};
use eve_instr_runtime::{Delivery, Outcome, Runtime, providers::Echo};
use eve_instr_store::MemoryStore;

fn runtime() -> Result<Runtime> {
    // A real program would hold its database pool here.
    let plans = Arc::new(HashMap::from([("north", "gold"), ("south", "trial")]));
    let folder = Loader::new(env!("CARGO_MANIFEST_DIR")).load()?.agent()?;
    let agent = folder.to_builder().dynamic("brief", async move |ctx| {
        let tenant = ctx.tenant().ok_or("this agent serves tenants only")?;
        let look_up = async |_| Ok(plans.get(tenant.as_str()).ok_or("unknown tenant")?.to_string());
        let plan: String = ctx.memo("plan", look_up).await?;
        Ok(Some(Instruction::user(format!("The company is on the {plan} plan."))))
    });
    let store = Arc::new(MemoryStore::default());
    Ok(Runtime::builder(agent.build()?, store).model(Arc::new(Echo::default())).build())
}

/// Both tenants call their session `help`, and the two have nothing in common.
async fn ask(runtime: &Runtime, tenant: &str, text: &str) -> Result<Outcome> {
    let session = runtime.tenant(tenant.parse()?).session("help".parse()?);
    Ok(session.send(Delivery::new(text).caller(Caller::new(format!("{tenant}-admin")))).await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let runtime = runtime()?;
    for tenant in ["north", "south"] {
        let outcome = ask(&runtime, tenant, "Which plan are we on?").await?;
        println!("{tenant}: {}\n", outcome.text().unwrap_or_default());
    }
    Ok(())
}

#[tokio::test]
async fn no_text_memo_or_module_variable_crosses_tenants() -> Result<()> {
    let runtime = runtime()?;
    for _ in 0..2 {
        tokio::try_join!(
            ask(&runtime, "north", "from north"),
            ask(&runtime, "south", "from south")
        )?;
    }
    for (tenant, plan, other) in
        [("north", "gold", ["south", "trial"]), ("south", "trial", ["north", "gold"])]
    {
        let prompt = runtime.tenant(tenant.parse()?).session("help".parse()?).view().await?.prompt;
        let callers =
            format!("First caller: {tenant}-admin. All callers: {tenant}-admin, {tenant}-admin.");
        assert!(prompt.system.as_str().ends_with(&callers), "{:?}", prompt.system);
        let messages: Vec<_> = prompt.messages.iter().map(|message| message.text()).collect();
        assert_eq!(messages.len(), 5);
        assert_eq!(messages[0], format!("The company is on the {plan} plan."));
        assert!(!messages.iter().any(|text| other.iter().any(|word| text.contains(word))));
    }
    assert_eq!(runtime.sessions().await?, []);
    Ok(())
}
