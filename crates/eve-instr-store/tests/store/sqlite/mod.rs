mod erasure;
mod files;
mod sharing;

use std::{collections::BTreeMap, fs};

use eve_instr_model::Digest;
use eve_instr_store::SqliteStore;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::migration;

/// A folder of its own, and the path in it of a store that does not exist yet.
struct Scratch {
    folder: TempDir,
    path: String,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("s.db").to_str().unwrap().to_owned(), folder }
    }

    fn open(&self) -> SqliteStore {
        SqliteStore::open(&self.path).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let read = |name: String| (name.clone(), fs::read(self.folder.path().join(name)).unwrap());
        self.names().into_iter().map(read).collect()
    }

    fn size(&self) -> u64 {
        let size = |name| fs::metadata(self.folder.path().join(name)).unwrap().len();
        self.names().into_iter().map(size).sum()
    }
}

#[cfg(feature = "conformance")]
#[tokio::test(flavor = "multi_thread")]
async fn conforms() {
    let mut folders = Vec::new();
    eve_instr_store::conformance::run_all(async || folders.push_mut(Scratch::new()).open())
        .await
        .unwrap();
}

#[tokio::test]
async fn the_migration_survives_kills_and_company() {
    let mut folders = Vec::new();
    let make_old = || {
        let path = folders.push_mut(Scratch::new()).path.clone();
        let db = Connection::open(&path).unwrap();
        let marks = "PRAGMA journal_mode = WAL; PRAGMA application_id = 0x65766569; PRAGMA user_version = 1;";
        db.execute_batch(
            &[marks, "BEGIN;", include_str!("../../../src/sqlite/format_1.sql")].concat(),
        )
        .unwrap();
        for number in 1..=migration::SESSIONS {
            let name = number.to_string();
            let sql = "INSERT INTO sessions VALUES (NULL, zeroblob(16), ?, ?)";
            db.execute(sql, (Digest::of(&name).as_ref(), &name)).unwrap();
        }
        let sql = "INSERT INTO commits SELECT id, 1, randomblob(16), 0, CAST('old' AS BLOB) FROM sessions ORDER BY id; COMMIT";
        db.execute_batch(sql).unwrap();
        path
    };
    migration::survives_kills_and_company(make_old).await;
}
