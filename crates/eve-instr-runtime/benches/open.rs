//! Opening a session and its fork from SQLite, with few and with many entries behind its last compaction.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::sync::Arc;

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use eve_instr_model::{
    Agent, BoxError, Digest, Message, Origin, SessionId, Timestamp,
    journal::{self, Ending, Entry, TurnStart},
};
use eve_instr_runtime::{Runtime, Session, providers::Echo};
use eve_instr_store::{Append, Commit, CommitKey, HistoryStore, Revision, SessionKey, SqliteStore};

const ENTRIES_A_TURN: usize = 4;
/// Many turns share a commit, so that setting up does not wait for the disk 50,000 times.
const TURNS_A_COMMIT: usize = 25;
const LIVE_TURNS: usize = 10;

fn id() -> SessionId {
    "s".parse().expect("an id")
}

/// A handle from a runtime that has nothing in memory.
fn cold(store: &Arc<SqliteStore>, id: SessionId) -> Session {
    let agent = Agent::builder().build().expect("a valid agent");
    let runtime = Runtime::builder(agent, store.clone()).model(Arc::new(Echo::default()));
    runtime.context_window(u64::MAX).build().session(id)
}

fn turn(number: usize) -> [Entry; ENTRIES_A_TURN] {
    let start =
        TurnStart::new(format!("turn_{number}").into(), format!("Where is order {number}?").into());
    let message = Message::new(Origin::Model, "It left on Monday.");
    [
        Entry::TurnStarted(start.into()),
        Entry::Call {
            at: Timestamp(0),
            prompt: Digest::default(),
            reply_limit: None,
            window: None,
            summary: None,
        },
        Entry::Replied { message, usage: None, truncated: false },
        Entry::TurnEnded(Ending::Completed),
    ]
}

async fn fill(store: &Arc<SqliteStore>, entries: usize) -> Result<(), BoxError> {
    let (session, key) = (cold(store, id()), SessionKey { tenant: None, session: id() });
    session.send("Hello").await?;
    for first in (0..entries / ENTRIES_A_TURN).step_by(TURNS_A_COMMIT) {
        let entries: Vec<_> = (first..first + TURNS_A_COMMIT).flat_map(turn).collect();
        let (head, commit_key) = (store.revision(&key).await?, CommitKey::random());
        let id = Revision { number: head.number + 1, key: commit_key };
        let commit = Commit::new(Timestamp(0), journal::encode(&entries, None, id));
        store.append(Append::new(&key, head, Commit { key: commit_key, ..commit }).into()).await?;
    }
    let replaced = session.compact().await?.map(|compaction| compaction.messages);
    assert_eq!(replaced, Some(2 + entries / 2));
    for _ in 0..LIVE_TURNS {
        session.send("And the next?").await?;
    }
    Ok(())
}

fn open(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let executor = executor.expect("an executor");
    let mut group = criterion.benchmark_group("open");
    for entries in [1_000, 100_000] {
        let folder = tempfile::tempdir().expect("a folder");
        let store = Arc::new(SqliteStore::open(folder.path().join("s.db")).expect("a store"));
        executor.block_on(fill(&store, entries)).expect("a filled session");
        let view = |session: Session| executor.block_on(session.view()).expect("a view");
        assert_eq!(view(cold(&store, id())).prompt.messages.len(), 1 + 2 * LIVE_TURNS);
        group.bench_function(BenchmarkId::from_parameter(entries), |bench| {
            bench.iter_batched(|| cold(&store, id()), view, BatchSize::SmallInput);
        });
        let fork = executor.block_on(cold(&store, id()).fork("fork".parse().expect("an id"), None));
        let fork = fork.expect("a fork");
        group.bench_function(BenchmarkId::new("fork", entries), |bench| {
            bench.iter_batched(|| cold(&store, fork.id().clone()), view, BatchSize::SmallInput);
        });
    }
    group.finish();
}

criterion_group!(benches, open);
criterion_main!(benches);
