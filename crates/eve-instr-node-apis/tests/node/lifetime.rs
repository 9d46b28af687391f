//! A runtime's startup cost, and the cleanup when it is dropped.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use futures_executor::block_on;
use rquickjs::{AsyncContext, AsyncRuntime, Promise};

use crate::project::Project;

#[test]
fn dropping_a_runtime_cancels_its_work() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        "setInterval(() => {{}}, 60000); AbortSignal.timeout(60000); fetch('http://{}'); \
         new Promise((done) => setTimeout(done, 1))",
        listener.local_addr().unwrap()
    );
    let engine = Project::new().engine();
    block_on(engine.async_with(async |ctx| {
        ctx.eval::<Promise, _>(script).unwrap().into_future::<()>().await.unwrap();
    }))
    .unwrap();
    let (mut connection, _) = listener.accept().unwrap();
    drop(engine);
    connection.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    connection.read_to_end(&mut Vec::new()).expect("the request should have been abandoned");
}

#[test]
fn a_cleared_timer_leaves_no_work_behind() {
    let engine = Project::new().engine();
    block_on(async {
        engine.with(|ctx| ctx.eval::<(), _>("clearTimeout(setTimeout(Date, 1e9))").unwrap()).await;
        engine.runtime().idle().await.unwrap();
        assert!(!engine.runtime().is_job_pending().await);
    });
}

#[test]
fn a_later_engine_formats_as_the_first_did() {
    for _ in 0..2 {
        let script =
            "globalThis[Symbol.for('eve-instr.builtin')]('util').format('%s', Buffer.from('hi'))";
        let text =
            block_on(Project::new().engine().with(|ctx| ctx.eval::<String, _>(script).unwrap()));
        assert_eq!(text, "hi");
    }
}

#[test]
fn installing_compiles_next_to_nothing() {
    let used = |engine: AsyncContext| {
        block_on(engine.runtime().run_gc());
        block_on(engine.runtime().memory_usage()).memory_used_size
    };
    let bare = block_on(AsyncContext::full(&AsyncRuntime::new().unwrap())).unwrap();
    let added = used(Project::new().engine()) - used(bare);
    assert!(added < 48 << 10, "{added} bytes");
}
