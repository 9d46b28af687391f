//! Storage follows the conversation, and not its square.

use std::sync::Arc;

use eve_instr_model::{Agent, Instruction};
use eve_instr_runtime::Runtime;
use eve_instr_store::SqliteStore;

use crate::support::{Model, once, session};

#[tokio::test]
#[ignore = "slow; `cargo xtask ci --all` runs it"]
async fn ten_times_the_turns_store_at_most_eleven_times_the_bytes() {
    let agent = Agent::builder()
        .instruction(
            "policy",
            Instruction::system("Refunds are possible for 30 days. ".repeat(100)),
        )
        .on_turn_start("turn", async |ctx| Ok(Some(Instruction::system(ctx.input()))))
        .dynamic("order", async |ctx| {
            let order: String = ctx.memo(ctx.input(), async |_| Ok(ctx.input().into())).await?;
            Ok(Some(Instruction::user(order)))
        });
    let (agent, folder) = (agent.build().unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("sessions.db");
    let mut sizes = Vec::new();
    for turns in [0..2_000, 2_000..20_000] {
        let store = Arc::new(SqliteStore::open(&path).unwrap());
        let runtime = Runtime::builder(agent.clone(), store).context_window(4000);
        let session = session(runtime.model(Model::saying("It left on Monday.")));
        for turn in turns {
            session.send(once(&format!("Where is order {turn:05}?"))).await.unwrap();
        }
        // Closing the store moves its log into the file.
        drop(session);
        sizes.push(std::fs::metadata(&path).unwrap().len());
    }
    println!("{sizes:?}");
    assert!((9 * sizes[0]..=11 * sizes[0]).contains(&sizes[1]), "{sizes:?}");
}
