//! Lets jobs run under a test's paused Tokio clock.
//!
//! A paused clock jumps to the next timer whenever the runtime is idle. The runtime is idle while
//! another thread runs JavaScript, so every deadline would pass at once.

use std::{convert::Infallible, pin::pin, thread, time::Duration};

use futures_util::future::{Either, poll_immediate, select};
use tokio::{runtime::Handle, time::Instant};

const STEP: Duration = Duration::from_millis(5);

/// Awaits `job`. Meanwhile, a paused clock moves no faster than the real one.
pub(super) async fn at_real_speed<T>(job: impl Future<Output = T>) -> T {
    let (mut job, started) = (pin!(job), Instant::now());
    if let Some(result) = poll_immediate(&mut job).await {
        return result;
    }
    // A running clock advances while the first poll submits the job, so an unchanged time means it is paused.
    if Instant::now() != started || Handle::try_current().is_err() {
        return job.await;
    }
    let Either::Left((result, _)) = select(job, Box::pin(pace())).await;
    result
}

async fn pace() -> Infallible {
    loop {
        // A paused clock stands still while a blocking task runs, and then jumps only to the next timer.
        tokio::task::spawn_blocking(|| thread::sleep(STEP)).await.ok();
        tokio::time::sleep(STEP).await;
    }
}
