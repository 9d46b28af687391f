//! Explaining a session, at two lengths: after a compaction in many slices, and its first call alone.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use eve_instr_model::{Agent, BoxError};
use eve_instr_runtime::{Reply, Runtime, Session, providers::Scripted};
use eve_instr_store::MemoryStore;

/// A session of this many turns, which are then summarised about three at a time.
async fn compacted(turns: usize) -> Result<Session, BoxError> {
    let model = Arc::new(Scripted::from_fn(|_| Ok(Reply::text("Noted."))));
    let runtime = Runtime::builder(Agent::builder().build()?, Arc::new(MemoryStore::default()));
    let session = runtime.model(model).context_window(u64::MAX).build().session("s".parse()?);
    for turn in 0..turns {
        session.send(format!("Order {turn} left the depot on Monday. ").repeat(10)).await?;
    }
    session.clone().with_context_window(700).compact().await?;
    assert!(session.explain().await?.len() > turns + turns / 10);
    Ok(session)
}

fn explain(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let executor = executor.expect("an executor");
    let mut group = criterion.benchmark_group("explain");
    for turns in [200, 2_000] {
        let session = executor.block_on(compacted(turns)).expect("a session");
        group.bench_function(BenchmarkId::new("sliced", turns), |bench| {
            bench.iter(|| executor.block_on(session.explain()).expect("reports"));
        });
        group.bench_function(BenchmarkId::new("first_call", turns), |bench| {
            bench.iter(|| executor.block_on(session.explain_call(1)).expect("a call"));
        });
    }
    group.finish();
}

criterion_group!(benches, explain);
criterion_main!(benches);
