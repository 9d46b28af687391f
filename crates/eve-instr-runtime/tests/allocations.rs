//! What is allocated before a model call does not grow with history.
//!
//! It is a program of its own, because counting replaces the allocator.

#[path = "../benches/common/mod.rs"]
mod common;

use common::{agent, call_with};
use eve_instr_runtime::ModelStep;
use futures_util::FutureExt;

fn allocated(work: impl FnOnce()) -> (u64, u64) {
    let counted = allocation_counter::measure(work);
    (counted.count_total, counted.bytes_total)
}

fn resolve(call: &mut ModelStep) {
    call.resolve_again().now_or_never().expect("no wait").expect("a prompt");
}

#[tokio::test]
async fn with_nothing_changed_it_is_the_same_at_any_length() {
    let mut costs = Vec::new();
    for messages in [10, 1_000, 100_000] {
        let mut call = call_with(agent(false), messages).await;
        costs.push([allocated(|| drop(call.assemble_again())), allocated(|| resolve(&mut call))]);
    }
    assert_eq!(costs, [costs[0]; 3]);
    assert_eq!(costs[0][0].0, 1, "assembly allocates only the list that holds the call's record");
}

#[tokio::test]
async fn a_change_copies_no_history() {
    let mut bytes = Vec::new();
    for messages in [10, 100_000] {
        let mut call = call_with(agent(true), messages).await;
        bytes.push(allocated(|| resolve(&mut call)).1);
    }
    assert!(bytes[1] < bytes[0] * 3 / 2, "{bytes:?}");
}
