//! The work before each model call, at three lengths of history.
#![allow(missing_docs, reason = "criterion's macros make a public function")]

mod common;

use common::{agent, call_with};
use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use futures_util::FutureExt;

const MESSAGES: [usize; 3] = [10, 1_000, 100_000];

fn call(criterion: &mut Criterion) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let executor = executor.expect("an executor");
    let _timers = executor.enter();
    let calls =
        |changing| MESSAGES.map(|count| executor.block_on(call_with(agent(changing), count)));
    let (mut unchanged, mut changing) = (calls(false), calls(true));

    let mut group = criterion.benchmark_group("assemble");
    for (count, call) in MESSAGES.iter().zip(&unchanged) {
        group.bench_function(BenchmarkId::from_parameter(count), |bench| {
            bench.iter(|| call.assemble_again());
        });
    }
    group.finish();

    let mut group = criterion.benchmark_group("rust_resolvers");
    for (name, calls, added) in [("unchanged", &mut unchanged, 0), ("changing", &mut changing, 1)] {
        for (count, call) in MESSAGES.iter().zip(calls) {
            let mut next =
                || call.resolve_again().now_or_never().expect("no wait").expect("a prompt");
            assert_eq!(next().messages.len(), count + added);
            group.bench_function(BenchmarkId::new(name, count), |bench| bench.iter(&mut next));
        }
    }
    group.finish();
}

criterion_group!(benches, call);
criterion_main!(benches);
