//! Stored bytes that have changed, and rows that are gone.

use std::{path::Path, sync::Arc};

use eve_instr_model::Agent;
use eve_instr_runtime::{Error, Runtime, Session};
use eve_instr_store::SqliteStore;
use rusqlite::Connection;

use crate::support::{Model, history, session};

fn open(path: &Path) -> Session {
    let store = Arc::new(SqliteStore::open(path).unwrap());
    session(Runtime::builder(Agent::builder().build().unwrap(), store).model(Model::saying("ok")))
}

fn alter(path: &Path, sql: &str) {
    assert!(Connection::open(path).unwrap().execute(sql, []).unwrap() > 0, "{sql}");
}

fn replacing(column: &str, old: &str, new: &str) -> String {
    format!("{column} = CAST(replace(CAST({column} AS TEXT), '{old}', '{new}') AS BLOB)")
}

#[tokio::test]
async fn a_damaged_journal_is_refused_and_what_precedes_the_damage_can_be_forked() {
    // Turn N is in commits 2N - 1 and 2N.
    let cases = [
        (format!("UPDATE commits SET {} WHERE number = 3", replacing("entries", "two", "tw0")), 3, Some(1)),
        (format!("UPDATE commits SET {} WHERE number = 6", replacing("entries", "ok", "no")), 6, Some(2)),
        ("UPDATE commits SET entries = (SELECT entries FROM commits WHERE number = 2) WHERE number = 4".into(), 4, Some(1)),
        ("DELETE FROM commits WHERE number = 5".into(), 5, Some(2)),
        ("DELETE FROM commits WHERE number > 4".into(), 5, Some(2)),
        ("DELETE FROM commits".into(), 1, None),
    ];
    for (damage, at, whole) in cases {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.db");
        for input in ["one", "two", "three"] {
            open(&path).send(input).await.unwrap();
        }
        alter(&path, &damage);

        let (session, id) = (open(&path), || "saved".parse().unwrap());
        let refusals = [
            session.send("four").await.err(),
            session.explain().await.err(),
            session.fork(id(), None).await.err(),
            session.fork(id(), Some(whole.unwrap_or(0) + 1)).await.err(),
        ];
        for refusal in refusals {
            let Some(Error::Damaged { commit, last_whole_turn, .. }) = refusal else {
                panic!("{damage}: {refusal:?}")
            };
            assert_eq!((commit, last_whole_turn), (at, whole), "{damage}");
        }
        if let Some(turn) = whole {
            let saved = session.fork(id(), whole).await.unwrap();
            saved.send("again").await.unwrap();
            assert_eq!(history(&saved).await.len() as u64, 2 * turn + 2);
        }
        session.delete().await.unwrap();
    }
}

#[tokio::test]
async fn a_damaged_checkpoint_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.db");
    open(&path).send("one").await.unwrap();
    open(&path).compact().await.unwrap().unwrap();
    alter(&path, &format!("UPDATE checkpoints SET {}", replacing("state", "so far", "so bad")));
    open(&path).send("two").await.unwrap();

    // Only a new checkpoint can open the session without its first commit.
    alter(&path, "DELETE FROM commits WHERE number = 1");
    let summary = "user: Summary of the conversation so far:\n\nok";
    assert_eq!(history(&open(&path)).await, [summary, "user: two", "assistant: ok"]);
}

#[tokio::test]
async fn a_damaged_session_does_not_spoil_the_export_of_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let runtime = |name| {
        let store = Arc::new(SqliteStore::open(folder.path().join(name)).unwrap());
        Runtime::builder(Agent::builder().build().unwrap(), store)
            .model(Model::saying("ok"))
            .build()
    };
    for id in ["bad", "good"] {
        runtime("a.db").session(id.parse().unwrap()).send(id).await.unwrap();
    }
    let damage = format!("UPDATE commits SET {}", replacing("entries", "\"bad\"", "\"b4d\""));
    alter(&folder.path().join("a.db"), &format!("{damage} WHERE instr(entries, '\"bad\"')"));

    let mut lines = Vec::new();
    let exported = runtime("a.db").no_tenant().export_all(&mut lines).await.unwrap();
    assert_eq!(exported.damaged, ["bad".parse().unwrap()]);
    let imported = runtime("b.db").no_tenant().import(std::io::Cursor::new(lines)).await.unwrap();
    assert_eq!(imported.sessions, ["good".parse().unwrap()]);
}
