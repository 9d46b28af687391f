//! What is on disk, and what happens when it is not as it should be.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use eve_instr_store::{HistoryStore, SqliteStore};
use rusqlite::{Connection, config::DbConfig};

use super::Scratch;
use crate::{
    processes::Worker,
    support::{assert_refused, key, push, texts},
};

async fn filled(turns: usize) -> Scratch {
    let scratch = Scratch::new();
    let store = scratch.open();
    for size in [620, 190].repeat(turns) {
        push(&store, &key("s"), &"x".repeat(size)).await.unwrap();
    }
    scratch
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[track_caller]
fn assert_refused_untouched(scratch: &Scratch, expected: &str) {
    // The shared-memory index holds no data, and any reader rebuilds it.
    let data = || scratch.contents().into_iter().filter(|(name, _)| !name.ends_with("-shm"));
    let before: Vec<_> = data().collect();
    assert_refused(SqliteStore::open(&scratch.path), expected);
    assert_refused(SqliteStore::open_existing(&scratch.path), "s.db");
    assert!(data().eq(before), "{expected}: the files changed, and are {:?}", scratch.names());
}

#[tokio::test]
async fn two_hundred_turns_close_into_one_small_file() {
    let scratch = filled(200).await;
    assert_eq!(scratch.names(), ["s.db"]);
    assert!(scratch.size() < 300 << 10, "{} bytes", scratch.size());
    assert_eq!(texts(&scratch.open(), &key("s")).await.len(), 400);
}

#[tokio::test]
async fn files_and_new_folders_are_private() {
    let scratch = Scratch::new();
    fs::write(&scratch.path, "").unwrap();
    fs::set_permissions(&scratch.path, fs::Permissions::from_mode(0o644)).unwrap();
    let nested = format!("{}/a/b/s.db", scratch.folder.path().display());
    for path in [&scratch.path, &nested] {
        let mut worker = Worker::after("umask 0", path);
        assert_eq!(worker.ask("turns s 1"), "ok");
        for suffix in ["", "-wal", "-shm", "-locks"] {
            assert_eq!(mode(format!("{path}{suffix}")), 0o600, "{path}{suffix}");
        }
    }
    assert_eq!(["a", "a/b"].map(|name| mode(scratch.folder.path().join(name))), [0o700; 2]);
}

#[tokio::test]
async fn open_existing_creates_nothing() {
    let scratch = Scratch::new();
    assert!(SqliteStore::open_existing(scratch.folder.path().join("a/s.db")).unwrap().is_none());
    assert!(SqliteStore::open_existing(&scratch.path).unwrap().is_none());
    assert!(scratch.names().is_empty());

    let scratch = filled(1).await;
    let before = scratch.contents();
    let store = SqliteStore::open_existing(&scratch.path).unwrap().unwrap();
    assert_eq!(texts(&store, &key("s")).await.len(), 2);
    drop(store);
    assert!(scratch.contents() == before);
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    for text in ["\n", "my notes", "SQLite format 3\0", &"x".repeat(8192)] {
        let scratch = Scratch::new();
        fs::write(&scratch.path, text).unwrap();
        assert_refused_untouched(&scratch, "is not an eve-instr store");
    }
    for (journal, keep_log) in [("DELETE", false), ("WAL", false), ("WAL", true)] {
        let scratch = Scratch::new();
        let other = Connection::open(&scratch.path).unwrap();
        other.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep_log).unwrap();
        other
            .execute_batch(&format!("PRAGMA journal_mode = {journal}; CREATE TABLE t (a)"))
            .unwrap();
        drop(other);
        assert_refused_untouched(&scratch, "is not an eve-instr store");
    }
    assert_refused(SqliteStore::open(Scratch::new().folder.path()), "is not a file");
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    for keep_log in [false, true] {
        let scratch = filled(1).await;
        let newer = Connection::open(&scratch.path).unwrap();
        newer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep_log).unwrap();
        newer.pragma_update(None, "user_version", 4).unwrap();
        drop(newer);
        assert_refused_untouched(
            &scratch,
            "has format 4, and this version reads format 3; upgrade",
        );
    }
}

#[tokio::test]
async fn a_truncated_file_is_refused_untouched() {
    let scratch = filled(20).await;
    let whole = fs::read(&scratch.path).unwrap();
    for length in [100, 4096, 5000, whole.len() - 4096, whole.len() - 1] {
        fs::write(&scratch.path, &whole[..length]).unwrap();
        assert_refused_untouched(&scratch, "truncated");
    }
}

#[tokio::test]
async fn a_read_only_file_is_refused_until_it_is_writable() {
    let scratch = filled(1).await;
    fs::set_permissions(&scratch.path, fs::Permissions::from_mode(0o400)).unwrap();
    assert_refused_untouched(&scratch, "is read-only; make the file and its folder writable");
    fs::set_permissions(&scratch.path, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(push(&scratch.open(), &key("s"), "more").await.unwrap().number, 3);
}

#[tokio::test]
async fn a_write_without_room_loses_nothing_acknowledged() {
    let scratch = Scratch::new();
    let mut worker = Worker::after("trap '' XFSZ; ulimit -f 400", &scratch.path);
    let command = format!("push s {}", "x".repeat(5000));
    let mut answers = (0..1000).map(|_| worker.ask(&command)).enumerate();
    let (acknowledged, refusal) = answers.find(|(_, answer)| answer != "ok").unwrap();
    assert!(acknowledged > 0 && refusal.contains("check that its disk has space"), "{refusal}");

    let store = scratch.open();
    assert_eq!(texts(&store, &key("s")).await.len(), acknowledged);
    let _lock = store.lock(&key("s"), Duration::ZERO).await.unwrap();
    push(&store, &key("s"), "with room again").await.unwrap();
}
