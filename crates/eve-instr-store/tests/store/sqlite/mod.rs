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
    eve_instr_store::conformance::run(async || folders.push_mut(Scratch::new()).open())
        .await
        .unwrap();
}

fn in_format_1(path: &str) -> Connection {
    let db = Connection::open(path).unwrap();
    let marks =
        "PRAGMA journal_mode = WAL; PRAGMA application_id = 0x65766569; PRAGMA user_version = 1;";
    db.execute_batch(&[marks, include_str!("format_1.sql")].concat()).unwrap();
    db
}

#[test]
fn a_new_store_has_the_schema_of_a_migrated_one() {
    let (new, migrated) = (Scratch::new(), Scratch::new());
    drop(in_format_1(&migrated.path));
    let [new, migrated] = [new, migrated].map(|scratch| {
        drop(SqliteStore::open(&scratch.path).unwrap());
        let sql = "SELECT json_group_array(json_array(object.name, object.type, columns.name,
                columns.type, columns.[notnull], dflt_value, pk) ORDER BY object.name, cid)
            FROM sqlite_schema AS object LEFT JOIN pragma_table_info(object.name) AS columns";
        Connection::open(&scratch.path)
            .unwrap()
            .query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    });
    assert!(new.contains("is_cut") && new == migrated, "{new}\n{migrated}");
}

#[tokio::test]
async fn the_migration_survives_kills_and_company() {
    let mut folders = Vec::new();
    let make_old = || {
        let path = folders.push_mut(Scratch::new()).path.clone();
        let db = in_format_1(&path);
        db.execute_batch("BEGIN").unwrap();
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
