//! One JavaScript runtime on a thread of its own, so that code that spins holds up nobody else.

use std::{future::poll_fn, io, pin::pin, sync::Arc, thread};

use eve_instr_node_apis::{HostOptions, Output};
use rquickjs::{AsyncContext, AsyncRuntime, Ctx, Function, JobError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    bridge,
    interrupt::Interrupt,
    linker::{self, Linker},
    rejections::Rejections,
};
use crate::engine::{Failure, Host, Instance, Job, Setup, block_on};

/// The engine takes a stack limit outside this range to mean no limit, or cannot start within it.
const STACK_RANGE: (usize, usize) = (128 << 10, 16 << 20);
/// For the Rust code that JavaScript calls when it is at its limit.
const STACK_MARGIN: usize = 2 << 20;
/// An engine needs some memory to start, and takes a limit of zero to mean none.
const LEAST_MEMORY: usize = 4 << 20;
/// Loading modules makes next to no garbage, so the first search for cycles waits until this size.
const FIRST_COLLECTION: usize = 2 << 20;

enum Order {
    Prepare(Vec<Arc<str>>),
    Run(Job),
    Stop,
}

pub(super) struct WorkerHandle {
    orders: UnboundedSender<Order>,
    interrupt: Arc<Interrupt>,
}

impl WorkerHandle {
    pub(super) fn start(setup: Arc<Setup>) -> io::Result<Self> {
        Ok(Self::spawn(setup)?.0)
    }

    /// Has an instance prepare `modules`, and waits for that. If it fails, some stay as they were.
    pub(super) fn compile(setup: Arc<Setup>, modules: Vec<Arc<str>>) {
        if let Ok((handle, thread)) = Self::spawn(setup) {
            handle.prepare(modules);
            drop(handle);
            thread.join().ok();
        }
    }

    fn spawn(setup: Arc<Setup>) -> io::Result<(Self, thread::JoinHandle<()>)> {
        let (orders, inbox) = unbounded_channel();
        let interrupt = Arc::new(Interrupt::new(setup.limits.busy_time));
        let stack = setup.limits.stack_bytes.clamp(STACK_RANGE.0, STACK_RANGE.1);
        let worker = Worker { setup, inbox, interrupt: interrupt.clone(), stack, starting: None };
        let thread = thread::Builder::new()
            .name("eve-instr-js".into())
            .stack_size(stack + STACK_MARGIN)
            .spawn(move || worker.run())?;
        Ok((Self { orders, interrupt }, thread))
    }
}

impl Instance for WorkerHandle {
    fn submit(&self, job: Job) {
        // If the thread has gone, the job says so as it is dropped.
        self.orders.send(Order::Run(job)).ok();
    }

    fn prepare(&self, modules: Vec<Arc<str>>) {
        self.orders.send(Order::Prepare(modules)).ok();
    }

    fn is_alive(&self) -> bool {
        !self.orders.is_closed()
    }

    fn stop(&self) {
        self.interrupt.request();
        self.orders.send(Order::Stop).ok();
    }
}

struct Worker {
    setup: Arc<Setup>,
    inbox: UnboundedReceiver<Order>,
    interrupt: Arc<Interrupt>,
    stack: usize,
    /// The module of a job that has not yet come to its first wait.
    starting: Option<Arc<str>>,
}

impl Worker {
    fn run(self) {
        let interrupt = self.interrupt.clone();
        let (host, rejections) = (Host::new(self.setup.clone()), Rejections::default());
        let mut work = pin!(self.work(&host, &rejections));
        let timed = poll_fn(|task| {
            interrupt.restart_clock();
            let polled = work.as_mut().poll(task);
            for reason in rejections.take() {
                host.print(&format!("Unhandled rejection: {reason}\n"));
            }
            polled
        });
        block_on(timed, None);
    }

    fn memory_bytes(&self) -> usize {
        self.setup.limits.memory_bytes.max(LEAST_MEMORY)
    }

    async fn work(mut self, host: &Arc<Host>, rejections: &Rejections) {
        let failure = self
            .run_engine(host, rejections)
            .await
            .err()
            .filter(|_| !self.interrupt.is_requested());
        let failure =
            failure.map(|failure| failure.blaming(self.starting.take()).naming(&self.setup.limits));
        self.inbox.close();
        while let Ok(order) = self.inbox.try_recv() {
            if let Order::Run(job) = order {
                host.admit(job.pending);
            }
        }
        host.close(failure);
    }

    async fn run_engine(
        &mut self,
        host: &Arc<Host>,
        rejections: &Rejections,
    ) -> Result<(), Failure> {
        let runtime = AsyncRuntime::new().map_err(Failure::cannot_start)?;
        runtime.set_memory_limit(self.memory_bytes()).await;
        runtime.set_gc_threshold(FIRST_COLLECTION).await;
        runtime.set_max_stack_size(self.stack).await;
        let interrupt = self.interrupt.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || interrupt.must_stop()))).await;
        // A module that fails to load leaves one behind, and a build reports that failure itself.
        if self.setup.observer.is_none() {
            runtime.set_host_promise_rejection_tracker(Some(rejections.tracker())).await;
        }
        let linker = Linker::new(&self.setup);
        runtime.set_loader(linker.clone(), linker.clone()).await;
        let context = AsyncContext::full(&runtime).await.map_err(Failure::cannot_start)?;

        let serving = context.async_with(async |ctx| {
            self.serve(&ctx, host, &linker).await.map_err(|error| match error {
                rquickjs::Error::Exception => bridge::uncaught(&ctx.catch()),
                other => Failure::new(other.to_string()),
            })
        });
        match serving.await {
            Ok(served) => served,
            Err(job) => Err(context
                .with(|ctx| match job.into_value(&ctx) {
                    Ok(thrown) => bridge::uncaught(&thrown),
                    Err(error) => Failure::new(error.to_string()),
                })
                .await),
        }
    }

    async fn serve(
        &mut self,
        ctx: &Ctx<'_>,
        host: &Arc<Host>,
        linker: &Linker,
    ) -> rquickjs::Result<()> {
        let Setup { environment, root, observer, .. } = &*self.setup;
        let mut options = HostOptions::new(environment.clone(), root.clone(), host.clone());
        options.read_bytes = options.read_bytes.min(self.memory_bytes() as u64);
        options.observer = observer.clone();
        eve_instr_node_apis::install(ctx, options)?;
        linker.define(&bridge::install(ctx, host, self.setup.limits)?)?;
        let run: Function = linker::namespace(ctx, "./driver.js")?.get("run")?;
        if self.setup.is_reused {
            // What a session leaves running must not be taken for part of the next one's job.
            let current = linker::namespace(ctx, "./current.js")?;
            current.get::<_, Function>("followCalls")?.call::<_, ()>(())?;
        }
        if self.setup.pins.is_some() {
            linker::namespace(ctx, "./pins.js")?;
        }
        loop {
            let next = poll_fn(|task| {
                let next = self.inbox.poll_recv(task);
                if next.is_pending() {
                    host.wake_callers();
                }
                next
            });
            let job = match next.await {
                Some(Order::Run(job)) => job,
                Some(Order::Prepare(modules)) => {
                    modules.iter().try_for_each(|id| linker.prepare(ctx, id))?;
                    continue;
                }
                Some(Order::Stop) | None => return Ok(()),
            };
            if self.interrupt.is_requested() {
                return Ok(());
            }
            self.interrupt.restart_clock();
            let facts = job.facts.map(|facts| bridge::fact_reader(ctx, facts)).transpose()?;
            let id = host.admit(job.pending);
            self.starting = Some(job.module.clone());
            run.call::<_, ()>((id, &*job.module, job.request, facts))?;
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
