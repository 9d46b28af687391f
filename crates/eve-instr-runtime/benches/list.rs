//! Finding sessions among few and among many. PostgreSQL is measured too if `EVE_INSTR_TEST_POSTGRES`
//! names a server, under a tenant that is removed at the end.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::{io::Cursor, ops::Range, sync::Arc, time::Duration};

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use eve_instr_model::{Agent, BoxError, Caller, Instruction};
use eve_instr_runtime::{
    Delivery, Prune, Runtime, SessionQuery, SessionStatus, Tenant, export, providers::Echo,
};
use eve_instr_store::{HistoryStore, PostgresStore, SqliteStore};

/// A run without optimisation only shows that the benchmark works.
const SIZES: [usize; 2] = if cfg!(debug_assertions) { [100, 200] } else { [1_000, 100_000] };
const PAGE: usize = 50;

fn tenant(store: Arc<dyn HistoryStore>) -> Result<Tenant, BoxError> {
    let agent =
        Agent::builder().instruction("policy", Instruction::system("Be brief. ".repeat(50)));
    let runtime = Runtime::builder(agent.build()?, store).model(Arc::new(Echo::default())).build();
    Ok(runtime.tenant(format!("bench-{:x}", fastrand::u64(..)).parse()?))
}

/// The oldest sessions: one whose turn is open and whose caller has no other, and one to copy.
async fn start(tenant: &Tenant) -> Result<String, BoxError> {
    let from = |caller| Delivery::new("Where is my order?").caller(Caller::new(caller));
    drop(tenant.session("open".parse()?).begin(from("rare")).await?);
    let (original, mut lines) = (tenant.session("original".parse()?), Vec::new());
    original.send(from("common")).await?;
    export([original], &mut lines).await?;
    Ok(String::from_utf8(lines)?)
}

async fn copy(tenant: &Tenant, original: &str, numbers: Range<usize>) -> Result<(), BoxError> {
    let copies = numbers.map(|number| original.replacen("original", &number.to_string(), 1));
    tenant.import(Cursor::new(copies.collect::<String>())).await?;
    Ok(())
}

fn list(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let executor = executor.expect("an executor");
    let folder = tempfile::tempdir().expect("a folder");
    let sqlite = SqliteStore::open(folder.path().join("s.db")).expect("a store");
    let mut stores: Vec<(_, Arc<dyn HistoryStore>)> = vec![("sqlite", Arc::new(sqlite))];
    if let Ok(url) = std::env::var("EVE_INSTR_TEST_POSTGRES") {
        let postgres = executor.block_on(PostgresStore::connect(&url)).expect("a server");
        stores.push(("postgres", Arc::new(postgres)));
    }
    let page = SessionQuery::default().limit(PAGE);
    let queries = [
        ("page", page.clone(), PAGE),
        ("open", page.clone().statuses(SessionStatus::OPEN), 1),
        ("caller", page.caller("rare"), 1),
    ];
    for (name, store) in stores {
        let tenant = tenant(store).expect("a runtime");
        let original = executor.block_on(start(&tenant)).expect("two sessions");
        let (mut group, mut stored) = (criterion.benchmark_group(format!("list/{name}")), 2);
        for size in SIZES {
            executor.block_on(copy(&tenant, &original, stored..size)).expect("an import");
            stored = size;
            for (kind, query, expected) in &queries {
                let find = || executor.block_on(tenant.find_sessions(query)).expect("a page");
                assert_eq!(find().sessions.len(), *expected);
                group.bench_function(BenchmarkId::new(*kind, size), |bench| bench.iter(find));
            }
            let latest = || executor.block_on(tenant.latest_session()).expect("a session");
            group.bench_function(BenchmarkId::new("latest", size), |bench| bench.iter(latest));
        }
        group.finish();
        executor.block_on(tenant.prune(&Prune::older_than(Duration::ZERO))).expect("a clean store");
    }
}

criterion_group!(benches, list);
criterion_main!(benches);
