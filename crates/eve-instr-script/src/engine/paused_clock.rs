//! Lets jobs run under a test's paused Tokio clock.
//!
//! Such a clock jumps to the next timer whenever the runtime is idle, as it is while another thread
//! runs JavaScript. So every deadline would pass at once.

use std::{
    future::poll_fn,
    pin::pin,
    task::Poll,
    thread,
    time::{Duration, Instant},
};

const STEP: Duration = Duration::from_millis(5);

/// Awaits `job`, during which a paused clock moves no faster than the real one.
pub(super) async fn at_real_speed<T>(job: impl Future<Output = T>) -> T {
    let mut job = pin!(job);
    if !is_paused() {
        return job.await;
    }
    let mut pacing = Box::pin(pace());
    poll_fn(|task| match job.as_mut().poll(task) {
        Poll::Ready(result) => Poll::Ready(result),
        Poll::Pending => pacing.as_mut().poll(task).map(|never| match never {}),
    })
    .await
}

async fn pace() -> std::convert::Infallible {
    loop {
        // The clock does not jump while a blocking task runs, and then only as far as our timer.
        tokio::task::spawn_blocking(|| thread::sleep(STEP)).await.ok();
        tokio::time::sleep(STEP).await;
    }
}

/// Tokio does not say, so this looks whether its clock stands still while the real one ticks.
fn is_paused() -> bool {
    let before = tokio::time::Instant::now();
    let real = Instant::now();
    while Instant::now() == real {}
    tokio::time::Instant::now() == before
}
