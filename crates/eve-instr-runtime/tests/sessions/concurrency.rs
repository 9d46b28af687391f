//! Turns and tools that run at the same time.

use std::{sync::Arc, time::Duration};

use eve_instr_model::{Agent, FnTool};
use eve_instr_runtime::Runtime;
use eve_instr_store::SqliteStore;
use futures_util::future::try_join_all;
use serde_json::Value;
use tokio::time::timeout;

use crate::support::{Model, history, in_memory, session, spec, tool};

/// Only ends a test that would hang.
const FOR_GOOD: Duration = Duration::from_secs(60);

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tool_that_reads_the_store_while_a_result_is_committed_blocks_nobody() {
    let reads = FnTool::new(spec("reads"), async |_: Value, ctx| {
        Ok(ctx.events_of(ctx.session_id()).await?.len())
    });
    let agent = Agent::builder().tool(reads).tool(tool("quick")).build().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(SqliteStore::open(folder.path().join("s.db")).unwrap());
    let runtime = Runtime::builder(agent, store).model(Model::obedient()).build();
    let chats = (0..6).map(|index| {
        let session = runtime.session(index.to_string().parse().unwrap());
        tokio::spawn(async move {
            for _ in 0..20 {
                session.send(if index < 2 { "use reads quick" } else { "hello" }).await.unwrap();
            }
        })
    });
    timeout(FOR_GOOD, try_join_all(chats)).await.expect("no deadlock").unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn sends_from_a_task_keep_the_order_of_the_calls() {
    let session = session(in_memory(Agent::builder()).model(Model::saying("ok")));
    let sender = session.clone();
    let sending = tokio::spawn(async move {
        let turns: Vec<_> = (0..50).map(|index| sender.send(index.to_string())).collect();
        // One that leaves the queue lets nobody overtake.
        turns[25].cancellation().cancel();
        for turn in turns.into_iter().rev() {
            drop(turn.await);
        }
    });
    sending.await.unwrap();
    let inputs = history(&session).await.into_iter();
    let inputs: Vec<u32> =
        inputs.filter_map(|line| line.strip_prefix("user: ")?.parse().ok()).collect();
    assert!(inputs.len() >= 49 && inputs.is_sorted(), "{inputs:?}");
}
