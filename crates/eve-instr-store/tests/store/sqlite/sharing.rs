//! Many processes on one file.

use std::time::Duration;

use eve_instr_store::{HistoryStore, SqliteStore, StoreError};
use rusqlite::Connection;

use super::Scratch;
use crate::{
    processes::{self, Worker},
    support::{key, list, push, texts},
};

async fn is_busy(store: &SqliteStore, name: &str) -> bool {
    match store.lock(&key(name), Duration::ZERO).await {
        Err(StoreError::Busy { .. }) => true,
        outcome => outcome.map(|_| false).unwrap(),
    }
}

#[tokio::test]
async fn sixteen_processes_open_one_new_file() {
    for _ in 0..5 {
        let scratch = Scratch::new();
        processes::all_at_once(&scratch.path, 16, |index| format!("turns s{index} 1"));
        assert_eq!(list(&scratch.open()).await.len(), 16);
    }
}

#[tokio::test]
async fn racers_take_whole_turns() {
    processes::racers_take_whole_turns(&Scratch::new().path).await;
}

#[tokio::test]
async fn a_greedy_holder_starves_nobody() {
    processes::a_greedy_holder_starves_nobody(&Scratch::new().path).await;
}

#[tokio::test]
async fn a_killed_holder_frees_its_lock_and_keeps_its_commits() {
    let scratch = Scratch::new();
    let mut holder = Worker::start(&scratch.path);
    assert_eq!([holder.ask("lock s"), holder.ask("push s acknowledged")], ["ok", "ok"]);
    let store = scratch.open();
    holder.suspend();
    assert!(is_busy(&store, "s").await);
    drop(holder);
    assert!(!is_busy(&store, "s").await);
    assert_eq!(texts(&store, &key("s")).await, ["acknowledged"]);
}

#[tokio::test]
async fn a_suspended_waiter_blocks_nobody() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let lock = store.lock(&key("s"), Duration::ZERO).await.unwrap();
    let mut waiter = Worker::start(&scratch.path);
    assert_eq!(waiter.ask("try other"), "ok");
    waiter.tell("lock s");
    tokio::time::sleep(Duration::from_millis(200)).await;
    waiter.suspend();
    lock.release().await;
    store.lock(&key("s"), Duration::from_secs(20)).await.unwrap().release().await;
}

#[tokio::test]
async fn a_thousand_locks_need_one_file_and_one_descriptor() {
    let scratch = Scratch::new();
    let mut holder = Worker::after("ulimit -n 64", &scratch.path);
    let store = scratch.open();
    for index in 0..1000 {
        assert_eq!(holder.ask(&format!("lock s{index}")), "ok");
    }
    for index in 0..1000 {
        assert!(is_busy(&store, &format!("s{index}")).await);
    }
    assert!(!is_busy(&store, "another").await);
    assert_eq!(scratch.names(), ["s.db", "s.db-locks", "s.db-shm", "s.db-wal"]);
}

#[tokio::test]
async fn a_second_store_in_one_process_neither_shares_nor_frees_a_lock() {
    let scratch = Scratch::new();
    let alias = scratch.folder.path().join("alias.db");
    std::os::unix::fs::symlink(&scratch.path, &alias).unwrap();
    let first = scratch.open();
    let lock = first.lock(&key("s"), Duration::ZERO).await.unwrap();
    assert!(is_busy(&SqliteStore::open(&alias).unwrap(), "s").await);
    drop(first);

    let mut other = Worker::start(&scratch.path);
    assert!(other.ask("try s").contains("busy"));
    lock.release().await;
    assert_eq!(other.ask("try s"), "ok");
}

/// The executor has one thread, so the write could never finish if it held that thread.
#[tokio::test]
async fn a_busy_database_does_not_block_the_executor() {
    let scratch = Scratch::new();
    let (store, key) = (scratch.open(), key("s"));
    let other = Connection::open(&scratch.path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (written, ()) = tokio::join!(push(&store, &key, "text"), async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        other.execute_batch("COMMIT").unwrap();
    });
    assert_eq!(written.unwrap().number, 1);
}
