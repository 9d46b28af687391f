//! Random sequences of actions on a session, checked step by step against an independent oracle.
//!
//! It is a unit test because it compares whole states, which are private.

mod actions;
mod harness;
mod observe;
mod oracle;
mod pure;
mod world;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_life_of_a_session_follows_the_rules(
        restore: bool,
        window in prop_oneof![Just(530), Just(100_000)],
        actions in vec((actions::action(), actions::inputs()), 1..24),
    ) {
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        executor.block_on(async {
            let mut harness = harness::Harness::new(restore, window);
            for (action, inputs) in actions {
                harness.perform(action, inputs).await;
                harness.check_state().await;
            }
            harness.check_past_calls().await;
        });
    }
}
