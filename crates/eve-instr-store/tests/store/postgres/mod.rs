//! These tests use the server at `EVE_INSTR_TEST_POSTGRES`, each in a schema of its own.

mod cluster;
mod own_server;
#[cfg(feature = "conformance")]
mod pooler;

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use eve_instr_store::{
    Append, HistoryStore, ImportItem, ImportItems, PostgresStore, Revision, StoreError, Write,
};
use tokio_postgres::NoTls;

use crate::{
    migration,
    processes::{self, Worker},
    support::{assert_refused, commit, delete, key, list, push, texts},
};

#[cfg(feature = "conformance")]
const EMPTY_THE_TABLES: &str =
    "DELETE FROM eve_instr_sessions; DELETE FROM eve_instr_leases; DELETE FROM eve_instr_documents";

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("this test needs {name}"))
}

/// Runs SQL from any context, and gives the first column of its last row.
fn run_sql(url: &str, sql: &str) -> Option<String> {
    let work = async {
        let (client, driver) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(driver);
        let messages = client.simple_query(sql).await.unwrap();
        messages.iter().rev().find_map(|message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        })
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(work)).join().unwrap())
}

struct Schema {
    name: String,
    url: String,
}

impl Schema {
    fn new() -> Self {
        let server = setting("EVE_INSTR_TEST_POSTGRES");
        let name = format!("test_{:x}", fastrand::u64(..));
        run_sql(&server, &format!("CREATE SCHEMA {name}"));
        let joint = if server.contains('?') { '&' } else { '?' };
        Self { url: format!("{server}{joint}options=-csearch_path%3D{name}"), name }
    }

    async fn connect(&self) -> PostgresStore {
        PostgresStore::connect(&self.url).await.unwrap()
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        run_sql(&self.url, &format!("DROP SCHEMA {} CASCADE", self.name));
    }
}

#[cfg(feature = "conformance")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn conforms() {
    let schema = Schema::new();
    let emptied = async || {
        let store = schema.connect().await;
        run_sql(&schema.url, EMPTY_THE_TABLES);
        store
    };
    eve_instr_store::conformance::run(emptied).await.unwrap();
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn sixteen_processes_make_one_schema() {
    let schema = Schema::new();
    processes::all_at_once(&schema.url, 16, |index| format!("push s{index} text"));
    assert_eq!(list(&schema.connect().await).await.len(), 16);
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn racers_take_whole_turns() {
    let schema = Schema::new();
    processes::racers_take_whole_turns(&schema.url).await;
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn a_greedy_holder_starves_nobody() {
    let schema = Schema::new();
    processes::a_greedy_holder_starves_nobody(&schema.url).await;
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn four_processes_drive_a_thousand_sessions() {
    let schema = Schema::new();
    processes::all_at_once(&schema.url, 4, |index| format!("crowd w{index} 250"));
    let count = |rows| run_sql(&schema.url, &format!("SELECT count(*) FROM eve_instr_{rows}"));
    let counts =
        ["sessions WHERE number = 4", "commits", "leases"].map(|rows| count(rows).unwrap());
    assert_eq!(counts, ["1000", "4000", "0"]);
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn running_and_waiting_turns_hold_no_connection() {
    let schema = Schema::new();
    let store = PostgresStore::connect(&format!("{}&pool_size=1", schema.url)).await.unwrap();
    let (other, contested) = (schema.connect().await, key("contested"));
    let theirs = other.lock(&contested, Duration::ZERO).await.unwrap();
    let _running = store.lock(&key("running"), Duration::ZERO).await.unwrap();
    let (waiter, ()) = tokio::join!(store.lock(&contested, Duration::from_secs(20)), async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        push(&store, &key("third"), "text").await.unwrap();
        theirs.release().await;
    });
    waiter.unwrap().release().await;
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn a_waiter_that_gave_up_is_not_handed_the_lease() {
    let schema = Schema::new();
    let (holder, waiter) = (schema.connect().await, schema.connect().await);
    let lock = holder.lock(&key("s"), Duration::ZERO).await.unwrap();
    let waited = waiter.lock(&key("s"), Duration::from_millis(200)).await;
    assert!(matches!(waited, Err(StoreError::Busy { .. })), "{waited:?}");
    lock.release().await;
    holder.lock(&key("s"), Duration::ZERO).await.unwrap().release().await;
}

/// One test for three holders, so that the suite waits for a lease to run out only once.
#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn a_lease_lasts_only_while_its_holder_runs() {
    let schema = Schema::new();
    let store = schema.connect().await;
    let [mut healthy, killed, mut stalled] = ["healthy", "killed", "stalled"].map(|name| {
        let mut worker = Worker::start(&schema.url);
        assert_eq!(worker.ask(&format!("lock {name}")), "ok");
        worker
    });
    drop(killed);
    stalled.suspend();
    let lock = async |name| store.lock(&key(name), Duration::from_secs(15)).await.unwrap();
    let _taken_over = tokio::join!(lock("killed"), lock("stalled"));

    // Nothing has been written since, so the revision check alone would let this one through.
    stalled.resume();
    assert!(stalled.ask("finish stalled").contains("by another writer"));
    assert!(texts(&store, &key("stalled")).await.is_empty());
    assert!(stalled.ask("try stalled").contains("busy"));

    assert!(stalled.ask("try healthy").contains("busy"));
    assert_eq!(healthy.ask("finish healthy"), "ok");
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn a_newer_format_is_refused_untouched() {
    let schema = Schema::new();
    schema.connect().await;
    run_sql(&schema.url, "UPDATE eve_instr_format SET version = 4; DROP TABLE eve_instr_leases");
    assert_refused(PostgresStore::connect(&schema.url).await, "has format 4");
    assert_eq!(run_sql(&schema.url, "SELECT to_regclass('eve_instr_leases')"), None);
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn the_migration_survives_kills_and_company() {
    let mut schemas = Vec::new();
    let sessions = format!(
        "INSERT INTO eve_instr_sessions (tenant, name, number, key, created, updated)
        SELECT '', n::text::bytea, 1, 'sixteen bytes ok', n, n FROM generate_series(1, {}) AS n;
        INSERT INTO eve_instr_commits SELECT id, 1, key, 'old' FROM eve_instr_sessions",
        migration::SESSIONS
    );
    let make_old = || {
        let url = &schemas.push_mut(Schema::new()).url;
        run_sql(url, &[include_str!("../../../src/postgres/format_1.sql"), &sessions].concat());
        url.clone()
    };
    migration::survives_kills_and_company(make_old).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn shared_text_is_there_while_it_is_used_and_no_longer() {
    let schema = Schema::new();
    let come_and_go = |store: Arc<PostgresStore>, name: String| async move {
        for _ in 0..40 {
            let mut append = Append::new(&key(&name), Revision::NONE, commit("one two!"));
            append.commits[0].shared_in_entries = vec![0..3, 4..7];
            store.append(append.into()).await.unwrap();
            assert_eq!(texts(&*store, &key(&name)).await, ["one two!"]);
            delete(&*store, &key(&name)).await.unwrap();
        }
    };
    let mut workers = tokio::task::JoinSet::new();
    for index in 0..3 {
        workers.spawn(come_and_go(Arc::new(schema.connect().await), index.to_string()));
    }
    workers.join_all().await;
    assert_eq!(run_sql(&schema.url, "SELECT count(*) FROM eve_instr_texts").unwrap(), "0");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn an_import_that_is_under_way_holds_up_no_session_with_its_text() {
    let schema = Schema::new();
    let store = Arc::new(schema.connect().await);
    let sharing = |name: &str| {
        let mut append = Append::new(&key(name), Revision::NONE, commit("one two!"));
        append.commits[0].shared_in_entries = vec![0..3, 4..7];
        append
    };
    // The source is asked for its second batch once the first is written, and then waits.
    let ((is_waiting, waits), (go_on, told)) = (mpsc::channel(), mpsc::channel());
    let items = (0..200).map(move |number| {
        if number == 199 {
            is_waiting.send(()).unwrap();
            told.recv().unwrap()
        }
        Ok(ImportItem::Commits(sharing(&number.to_string())))
    });
    let importer = store.clone();
    let import =
        tokio::spawn(async move { importer.append(Write::Import(ImportItems::new(items))).await });
    waits.recv().unwrap();
    store.append(sharing("live").into()).await.unwrap();
    delete(&*store, &key("live")).await.unwrap();
    go_on.send(()).unwrap();
    import.await.unwrap().unwrap();
    assert_eq!(texts(&*store, &key("0")).await, ["one two!"]);
}

#[tokio::test]
#[ignore = "needs EVE_INSTR_TEST_POSTGRES"]
async fn a_damaged_shared_text_is_repaired_by_its_next_use() {
    let schema = Schema::new();
    let store = schema.connect().await;
    for name in ["old", "new"] {
        run_sql(&schema.url, "UPDATE eve_instr_texts SET content = 'bad'");
        let mut append = Append::new(&key(name), Revision::NONE, commit("one two!"));
        append.commits[0].shared_in_entries = vec![0..3, 4..7];
        store.append(append.into()).await.unwrap();
    }
    for name in ["old", "new"] {
        assert_eq!(texts(&store, &key(name)).await, ["one two!"]);
    }
}
