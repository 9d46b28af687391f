//! A bill over few and over many short sessions in SQLite.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

use std::{io::Cursor, sync::Arc};

use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use eve_instr_model::{Agent, BoxError, Instruction, Usage};
use eve_instr_review::{Bill, CostBy, Ledger};
use eve_instr_runtime::{
    Reply, Runtime, SessionQuery, Tenant, export,
    providers::{Prices, Scripted},
};
use eve_instr_store::SqliteStore;

/// A run without optimisation only shows that the benchmark works.
const SIZES: [usize; 2] = if cfg!(debug_assertions) { [10, 100] } else { [10_000, 100_000] };

/// The export of a session of two turns, with a clock in its system text and a model with a list price.
async fn original(store: SqliteStore) -> Result<(Tenant, String), BoxError> {
    let agent = Agent::builder()
        .instruction("policy", Instruction::system("Be brief. ".repeat(50)))
        .on_turn_start("clock", async |ctx| Ok(Some(Instruction::system(ctx.input()))));
    let usage = Some(Usage { input: 200, output: 5, cache_read: Some(100), cache_write: None });
    let model = Scripted::from_fn(move |_| Ok(Reply { usage, ..Reply::text("On Monday.") }));
    let model = Arc::new(model.with_id("anthropic/claude-sonnet-4.5"));
    let tenant = Runtime::builder(agent.build()?, Arc::new(store)).model(model).build().no_tenant();
    let (session, mut lines) = (tenant.session("original".parse()?), Vec::new());
    session.send("Where is my order?").await?;
    session.send("And the other one?").await?;
    export([session], &mut lines).await?;
    Ok((tenant, String::from_utf8(lines)?))
}

async fn bill(tenant: &Tenant) -> Result<Bill, BoxError> {
    let ledger = Ledger::new(Prices::default(), &[CostBy::Source]);
    let mut query = SessionQuery::default().limit(500);
    loop {
        let page = tenant.find_sessions(&query).await?;
        for found in page.sessions {
            ledger.add(&tenant.session(found.session)).await?;
        }
        let Some(next) = page.next else { return Ok(ledger.finish()) };
        query = query.after(next);
    }
}

fn cost(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let executor = executor.expect("an executor");
    let folder = tempfile::tempdir().expect("a folder");
    let store = SqliteStore::open(folder.path().join("s.db")).expect("a store");
    let (tenant, original) = executor.block_on(original(store)).expect("a session");
    let (mut group, mut stored) = (criterion.benchmark_group("cost"), 1);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for size in SIZES {
        let copies = (stored..size).map(|id| original.replacen("original", &id.to_string(), 1));
        executor
            .block_on(tenant.import(Cursor::new(String::from_iter(copies))))
            .expect("an import");
        stored = size;
        let add_up = || executor.block_on(bill(&tenant)).expect("a bill");
        assert_eq!(add_up().total.usage.input, 400 * size as u64);
        group.bench_function(BenchmarkId::from_parameter(size), |bench| bench.iter(add_up));
    }
    group.finish();
}

criterion_group!(benches, cost);
criterion_main!(benches);
