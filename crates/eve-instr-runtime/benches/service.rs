//! The calls that a service makes beside `send`, on SQLite, for a short session and a long one.
//! Each runs in a runtime that has nothing in memory, as in another replica.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::sync::Arc;

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use eve_instr_model::{Agent, BoxError, Usage};
use eve_instr_runtime::{
    ChargeCursor, Reply, Runtime, Session, TranscriptCursor, providers::Scripted,
};
use eve_instr_store::SqliteStore;
use futures_util::StreamExt;

/// A run without optimisation only shows that the benchmark works.
const TURNS: [usize; 2] = if cfg!(debug_assertions) { [2, 20] } else { [20, 2_000] };

fn replica(store: &Arc<SqliteStore>) -> Runtime {
    let usage = Some(Usage { input: 100, output: 2, ..Usage::default() });
    let model = Scripted::from_fn(move |_| Ok(Reply { usage, ..Reply::text("Noted.") }));
    let agent = Agent::builder().build().expect("a valid agent");
    Runtime::builder(agent, store.clone()).model(Arc::new(model)).context_window(u64::MAX).build()
}

fn session(store: &Arc<SqliteStore>, id: &str) -> Session {
    replica(store).session(id.parse().expect("an id"))
}

/// Sends `turns` turns, and returns the cursors that lead to the last of them.
async fn fill(
    session: &Session,
    turns: usize,
) -> Result<(TranscriptCursor, ChargeCursor), BoxError> {
    for turn in 1..turns {
        session.send(format!("Order {turn} left the depot on Monday. ").repeat(10)).await?;
    }
    let page = session.transcript(TranscriptCursor::default(), usize::MAX).await?;
    let mut charged = ChargeCursor::default();
    assert_eq!(session.charges(&mut charged).await?.len(), turns - 1);
    session.send("And the next?").await?;
    Ok((page.items.last().ok_or("no events")?.cursor, charged))
}

/// Replaces the session "open" with a copy of "whole", in which a process died during a turn.
async fn interrupt(store: &Arc<SqliteStore>) -> Result<(), BoxError> {
    drop(session(store, "open").delete().await);
    let copy = session(store, "whole").fork("open".parse()?, None).await?;
    drop(copy.begin("Where is mine?").await?);
    Ok(())
}

fn service(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let executor = executor.expect("an executor");
    let mut group = criterion.benchmark_group("service");
    group.sample_size(20);
    for turns in TURNS {
        let folder = tempfile::tempdir().expect("a folder");
        let store = Arc::new(SqliteStore::open(folder.path().join("s.db")).expect("a store"));
        let whole = || session(&store, "whole");
        let (followed, charged) = executor.block_on(fill(&whole(), turns)).expect("a session");
        let interrupt = || executor.block_on(interrupt(&store)).expect("an open turn");

        group.bench_function(BenchmarkId::new("follow", turns), |bench| {
            let next = || executor.block_on(whole().follow(followed).next());
            bench.iter(|| next().expect("an event").expect("a readable event"));
        });
        group.bench_function(BenchmarkId::new("charges", turns), |bench| {
            let charges = || executor.block_on(whole().charges(&mut charged.clone()));
            bench.iter(|| assert_eq!(charges().expect("charges").len(), 1));
        });
        group.bench_function(BenchmarkId::new("cancel", turns), |bench| {
            let cancel = |()| executor.block_on(session(&store, "open").cancel());
            bench.iter_batched(
                interrupt,
                |()| assert!(cancel(()).expect("a turn")),
                BatchSize::PerIteration,
            );
        });
        group.bench_function(BenchmarkId::new("recover", turns), |bench| {
            let recover = |()| {
                let recovered = executor.block_on(replica(&store).recover()).expect("a list");
                assert!(matches!(&recovered[..], [turn] if turn.outcome.is_ok()));
            };
            bench.iter_batched(interrupt, recover, BatchSize::PerIteration);
        });
    }
    group.finish();
}

criterion_group!(benches, service);
criterion_main!(benches);
