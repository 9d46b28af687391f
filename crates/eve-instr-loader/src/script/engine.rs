//! One JavaScript runtime on a thread of its own, so that code that spins holds up nobody else.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use eve_instr_model::Context;
use rquickjs::{AsyncContext, AsyncRuntime, Ctx, Function, JobError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    StandIns,
    brake::Brake,
    bridge::{self, Bridge, Running},
    facts,
    failure::Failure,
    linker::{self, Linker},
    reply::{Outcome, Reply, Responder, block_on},
};
use crate::{Limits, host};

/// The engine takes a stack limit outside this range to mean no limit, or cannot start within it.
const STACK_RANGE: (usize, usize) = (128 << 10, 16 << 20);
/// For the Rust code that JavaScript calls when it is at its limit.
const STACK_MARGIN: usize = 2 << 20;
/// An engine needs some memory to start, and takes a limit of zero to mean none.
const LEAST_MEMORY: usize = 4 << 20;

/// All that is needed to start an engine.
pub(super) struct Blueprint {
    pub(super) linker: Linker,
    pub(super) host: host::HostOptions,
    pub(super) stand_ins: StandIns,
    pub(super) limits: Limits,
}

/// One call of `js/driver.js`.
pub(super) struct Job {
    pub(super) operation: &'static str,
    pub(super) module: Arc<str>,
    pub(super) argument: String,
    /// A build has none.
    pub(super) context: Option<Context>,
}

enum Order {
    Run(Job, Running),
    Stop,
}

/// The handle of an engine. The engine stops when this is dropped.
pub(super) struct Engine {
    orders: UnboundedSender<Order>,
    brake: Arc<Brake>,
    spoiled: AtomicBool,
}

impl Engine {
    pub(super) fn start(blueprint: Arc<Blueprint>) -> io::Result<Self> {
        let (orders, inbox) = unbounded_channel();
        let brake = Arc::new(Brake::new(blueprint.limits.busy_time));
        let stack = blueprint.limits.stack_bytes.clamp(STACK_RANGE.0, STACK_RANGE.1);
        let worker = Worker { blueprint, inbox, brake: brake.clone(), stack, starting: None };
        thread::Builder::new()
            .name("eve-instr-js".into())
            .stack_size(stack + STACK_MARGIN)
            .spawn(move || worker.run())?;
        Ok(Self { orders, brake, spoiled: AtomicBool::new(false) })
    }

    /// Whether further jobs should go to this engine.
    pub(super) fn is_fit(&self) -> bool {
        !self.spoiled.load(Ordering::Relaxed) && !self.orders.is_closed()
    }

    /// Runs `job`. Dropping the future stops the engine, since nothing else can stop the job.
    pub(super) async fn run(&self, job: Job) -> Outcome {
        struct StopOnDrop<'a>(Option<&'a Engine>);
        impl Drop for StopOnDrop<'_> {
            fn drop(&mut self) {
                self.0.into_iter().for_each(Engine::stop);
            }
        }

        let reply = Arc::new(Reply::default());
        let running = Running::new(Responder::new(reply.clone()), job.context.clone());
        // If the engine has gone, the responder says so as it is dropped.
        self.orders.send(Order::Run(job, running)).ok();
        let mut guard = StopOnDrop(Some(self));
        let outcome = poll_fn(|task| reply.poll(task)).await;
        guard.0 = None;
        if outcome.as_ref().is_err_and(|failure| failure.spoils_engine) {
            self.spoiled.store(true, Ordering::Relaxed);
        }
        outcome
    }

    fn stop(&self) {
        self.spoiled.store(true, Ordering::Relaxed);
        self.brake.pull();
        self.orders.send(Order::Stop).ok();
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Worker {
    blueprint: Arc<Blueprint>,
    inbox: UnboundedReceiver<Order>,
    brake: Arc<Brake>,
    stack: usize,
    /// The module of a job that has not yet come to its first wait.
    starting: Option<Arc<str>>,
}

impl Worker {
    fn run(self) {
        let brake = self.brake.clone();
        let mut work = pin!(self.work());
        let timed = poll_fn(|task| {
            brake.restart_clock();
            work.as_mut().poll(task)
        });
        block_on(timed, None);
    }

    async fn work(mut self) {
        let bridge = Bridge::new(&self.blueprint);
        let failure = self.host(&bridge).await.err().filter(|_| !self.brake.is_pulled());
        let failure = failure.map(|failure| failure.blaming(self.starting.take()));
        self.inbox.close();
        while let Ok(order) = self.inbox.try_recv() {
            if let Order::Run(_, running) = order {
                bridge.admit(running);
            }
        }
        bridge.close(failure);
    }

    async fn host(&mut self, bridge: &Arc<Bridge>) -> Result<(), Failure> {
        let cannot_start = |error| Failure::new(format!("cannot start an engine: {error}"));
        let runtime = AsyncRuntime::new().map_err(cannot_start)?;
        runtime.set_memory_limit(self.blueprint.limits.memory_bytes.max(LEAST_MEMORY)).await;
        runtime.set_max_stack_size(self.stack).await;
        let brake = self.brake.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || brake.must_stop()))).await;
        runtime.set_loader(self.blueprint.linker.clone(), self.blueprint.linker.clone()).await;
        let context = AsyncContext::full(&runtime).await.map_err(cannot_start)?;

        let serving = context.async_with(async |ctx| {
            self.serve(&ctx, bridge).await.map_err(|error| match error {
                rquickjs::Error::Exception => Failure::uncaught(&ctx.catch()),
                other => Failure::new(other.to_string()),
            })
        });
        match serving.await {
            Ok(served) => served,
            Err(job) => Err(context
                .with(|ctx| match job.into_value(&ctx) {
                    Ok(thrown) => Failure::uncaught(&thrown),
                    Err(error) => Failure::new(error.to_string()),
                })
                .await),
        }
    }

    async fn serve(&mut self, ctx: &Ctx<'_>, bridge: &Arc<Bridge>) -> rquickjs::Result<()> {
        host::install(ctx, self.blueprint.host.clone())?;
        let native = bridge::install(ctx, bridge)?;
        self.blueprint.linker.define(&native)?;
        let run: Function = linker::namespace(ctx, "./driver.js")?.get("run")?;
        loop {
            let next = poll_fn(|task| {
                let next = self.inbox.poll_recv(task);
                if next.is_pending() {
                    bridge.wake_callers();
                }
                next
            });
            let Some(Order::Run(job, running)) = next.await else { return Ok(()) };
            if self.brake.is_pulled() {
                return Ok(());
            }
            self.brake.restart_clock();
            let facts = job.context.map(|context| facts::reader(ctx, context)).transpose()?;
            let id = bridge.admit(running);
            self.starting = Some(job.module.clone());
            run.call::<_, ()>((id, job.operation, &*job.module, job.argument, facts))?;
            // A job goes as far as it can before the next starts, so one that spins is the first
            // without a result.
            ctx.drain_jobs().map_err(|job| rethrow(ctx, &job))?;
            self.starting = None;
        }
    }
}

fn rethrow(ctx: &Ctx<'_>, job: &JobError) -> rquickjs::Error {
    job.into_value(ctx).map_or_else(|error| error, |thrown| ctx.throw(thrown))
}
