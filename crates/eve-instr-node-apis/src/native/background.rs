//! Runs I/O and timers off the JavaScript threads, on a private Tokio runtime, so the caller needs none.

use std::io;
use std::sync::LazyLock;

use rquickjs::function::Func;
use rquickjs::{Ctx, IntoJs, Object, Result};
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use super::values::OrThrow;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(2).thread_name("eve-instr-host").enable_all().build()
});

/// Starts `work` and returns `{ promise, cancel }`.
///
/// Cancelling, or dropping the JavaScript runtime, stops the work and leaves the promise pending.
pub(super) fn start<'js, T>(
    ctx: &Ctx<'js>,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<Object<'js>>
where
    T: IntoJs<'js> + Send + 'static,
{
    let running = AbortOnDropHandle::new(RUNTIME.as_ref().or_throw(ctx)?.spawn(work));
    let (promise, resolve, reject) = ctx.promise()?;
    let task = Object::new(ctx.clone())?;
    let handle = running.abort_handle();
    task.set("promise", promise)?;
    task.set("cancel", Func::from(move || handle.abort()))?;

    let settling = ctx.clone();
    ctx.spawn(async move {
        let output = match running.await {
            Err(error) if error.is_cancelled() => return,
            output => output.or_throw(&settling),
        };
        let settled = match after_ready_jobs(&settling)
            .await
            .and(output)
            .and_then(|output| output.into_js(&settling))
        {
            Ok(value) => resolve.call::<_, ()>((value,)),
            Err(_) => reject.call((settling.catch(),)),
        };
        if settled.is_err() {
            // Settling fails only on an interrupt or out of memory, and the runtime's owner sees both.
            settling.catch();
        }
    });
    Ok(task)
}

/// As in Node, a timer or an I/O result waits for pending microtasks. The engine drains its whole
/// microtask queue at once, so waiting for one microtask waits for all.
async fn after_ready_jobs(ctx: &Ctx<'_>) -> Result<()> {
    let (promise, resolve, _) = ctx.promise()?;
    resolve.defer(())?;
    promise.into_future().await
}
