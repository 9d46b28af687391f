//! One JavaScript runtime on a thread of its own, so that an endless loop blocks no other session.

use std::{future::poll_fn, io, pin::pin, sync::Arc, thread};

use eve_instr_node_apis::{ConsoleSink, HostOptions, READ_BYTES};
use rquickjs::{AsyncContext, AsyncRuntime, Coerced, Ctx, Function, JobError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{bridge, interrupt::Interrupt, linker::Linker, rejections::Rejections};
use crate::engine::{EngineHost, Failure, Instance, InstanceConfig, Job, Limits, block_on};

/// QuickJS cannot start with a smaller stack limit, and treats a larger one as no limit.
const STACK_RANGE: (usize, usize) = (128 << 10, 16 << 20);
/// Extra stack for the Rust code that JavaScript calls while at its own limit.
const STACK_MARGIN: usize = 2 << 20;
/// The minimum memory limit. QuickJS needs some memory to start, and treats zero as no limit.
const LEAST_MEMORY: usize = 4 << 20;
/// Loading modules makes almost no garbage, so the first collection waits until the heap has this
/// size.
const FIRST_COLLECTION: usize = 2 << 20;

enum Command {
    Prepare(Vec<Arc<str>>),
    Run(Job, String),
    Stop,
}

pub(crate) struct WorkerHandle {
    commands: UnboundedSender<Command>,
    interrupt: Arc<Interrupt>,
}

impl WorkerHandle {
    /// Compiles `modules` in a temporary instance, and waits. After a failure, some modules have no
    /// bytecode.
    pub(crate) fn compile(config: Arc<InstanceConfig>, modules: Vec<Arc<str>>) {
        if let Ok((handle, thread)) = Self::spawn(config) {
            handle.prepare(modules);
            drop(handle);
            thread.join().ok();
        }
    }

    pub(super) fn spawn(config: Arc<InstanceConfig>) -> io::Result<(Self, thread::JoinHandle<()>)> {
        let (commands, inbox) = unbounded_channel();
        let interrupt = Arc::new(Interrupt::new(config.limits.busy_time));
        let mut limits = config.limits;
        limits.stack_bytes = limits.stack_bytes.clamp(STACK_RANGE.0, STACK_RANGE.1);
        limits.memory_bytes = limits.memory_bytes.max(LEAST_MEMORY);
        let worker = Worker { config, inbox, interrupt: interrupt.clone(), limits, starting: None };
        let thread = thread::Builder::new()
            .name("eve-instr-js".into())
            .stack_size(limits.stack_bytes + STACK_MARGIN)
            .spawn(move || worker.run())?;
        Ok((Self { commands, interrupt }, thread))
    }
}

impl Instance for WorkerHandle {
    fn submit(&self, job: Job, request: String) {
        // If the thread has ended, dropping the job fails it.
        self.commands.send(Command::Run(job, request)).ok();
    }

    fn prepare(&self, modules: Vec<Arc<str>>) {
        self.commands.send(Command::Prepare(modules)).ok();
    }

    fn is_alive(&self) -> bool {
        !self.commands.is_closed()
    }

    fn stop(&self) {
        self.interrupt.request();
        self.commands.send(Command::Stop).ok();
    }
}

struct Worker {
    config: Arc<InstanceConfig>,
    inbox: UnboundedReceiver<Command>,
    interrupt: Arc<Interrupt>,
    /// The configured limits, brought into the range that QuickJS takes.
    limits: Limits,
    /// The module of the job that is running, until that job first waits.
    starting: Option<Arc<str>>,
}

impl Worker {
    fn run(self) {
        reserve_heap();
        let interrupt = self.interrupt.clone();
        let (host, rejections) = (EngineHost::new(self.config.clone()), Rejections::default());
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

    async fn work(mut self, host: &Arc<EngineHost>, rejections: &Rejections) {
        let failure = self
            .run_engine(host, rejections)
            .await
            .err()
            .filter(|_| !self.interrupt.is_requested());
        let failure = failure
            .map(|failure| failure.blaming(self.starting.take()).with_limit_named(&self.limits));
        self.inbox.close();
        while let Ok(order) = self.inbox.try_recv() {
            if let Command::Run(job, _) = order {
                host.admit(job);
            }
        }
        host.close(failure);
    }

    async fn run_engine(
        &mut self,
        host: &Arc<EngineHost>,
        rejections: &Rejections,
    ) -> Result<(), Failure> {
        let runtime = AsyncRuntime::new().map_err(Failure::cannot_start)?;
        runtime.set_memory_limit(self.limits.memory_bytes).await;
        runtime.set_gc_threshold(FIRST_COLLECTION).await;
        runtime.set_max_stack_size(self.limits.stack_bytes).await;
        let interrupt = self.interrupt.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || interrupt.must_stop()))).await;
        // A module that fails to load leaves an unhandled rejection, and a build reports that
        // failure itself.
        if self.config.observer.is_none() {
            runtime.set_host_promise_rejection_tracker(Some(rejections.tracker())).await;
        }
        let linker = Linker::new(&self.config);
        runtime.set_loader(linker.clone(), linker.clone()).await;
        let context = AsyncContext::full(&runtime).await.map_err(Failure::cannot_start)?;

        let serving = context.async_with(async |ctx| {
            self.serve(&ctx, host, &linker).await.map_err(|error| uncaught(&ctx, error))
        });
        match serving.await {
            Ok(served) => served,
            Err(job) => Err(context.with(|ctx| uncaught(&ctx, rethrow(&ctx, &job))).await),
        }
    }

    async fn serve(
        &mut self,
        ctx: &Ctx<'_>,
        host: &Arc<EngineHost>,
        linker: &Linker,
    ) -> rquickjs::Result<()> {
        let InstanceConfig { environment, root, observer, .. } = &*self.config;
        let options = HostOptions {
            environment: environment.clone(),
            project_root: root.clone(),
            output: host.clone(),
            read_bytes: READ_BYTES.min(self.limits.memory_bytes as u64),
            observer: observer.clone(),
        };
        eve_instr_node_apis::install(ctx, options)?;
        linker.define(&bridge::install(ctx, host, self.limits)?)?;
        let run: Function = bridge::namespace(ctx, "./driver.js")?.get("run")?;
        if self.config.is_reused {
            // Code that one session leaves running must not count as part of the next session's
            // job.
            let current = bridge::namespace(ctx, "./current.js")?;
            current.get::<_, Function>("followCalls")?.call::<_, ()>(())?;
        }
        if observer.is_some() {
            bridge::namespace(ctx, "./watch.js")?;
        }
        if self.config.pins.is_some() {
            bridge::namespace(ctx, "./pins.js")?;
        } else if self.config.environment.get("TZ").is_some_and(needs_own_zone) {
            let zone = bridge::namespace(ctx, "./zone.js")?;
            zone.get::<_, Function>("useOwnZone")?.call::<_, ()>(())?;
        }
        loop {
            let next = poll_fn(|task| {
                let next = self.inbox.poll_recv(task);
                if next.is_pending() {
                    host.wake_callers();
                }
                next
            });
            let (job, request) = match next.await {
                Some(Command::Run(job, request)) => (job, request),
                Some(Command::Prepare(modules)) => {
                    modules.iter().try_for_each(|id| linker.prepare(ctx, id))?;
                    continue;
                }
                Some(Command::Stop) | None => return Ok(()),
            };
            if self.interrupt.is_requested() {
                return Ok(());
            }
            self.interrupt.restart_clock();
            let facts = job.facts().map(|facts| bridge::fact_reader(ctx, facts)).transpose()?;
            let module = self.starting.insert(job.module.clone());
            run.call::<_, ()>((host.admit(job), &**module, request, facts))?;
            // Each job runs until it waits before the next starts, so an endless loop is blamed on
            // the right job.
            ctx.drain_jobs().map_err(|job| rethrow(ctx, &job))?;
            self.starting = None;
        }
    }
}

/// Grows this thread's heap in advance. glibc grows it one page per system call and never shrinks it, so
/// allocating a few large, untouched blocks saves hundreds of system calls when an engine starts.
fn reserve_heap() {
    const BLOCK_BYTES: usize = 64 << 10;
    let blocks =
        [(); FIRST_COLLECTION / BLOCK_BYTES].map(|()| Vec::<u8>::with_capacity(BLOCK_BYTES));
    std::hint::black_box(blocks);
}

fn rethrow(ctx: &Ctx<'_>, job: &JobError) -> rquickjs::Error {
    job.into_value(ctx).map_or_else(|error| error, |thrown| ctx.throw(thrown))
}

/// The failure for an error that no job caught.
fn uncaught(ctx: &Ctx<'_>, error: rquickjs::Error) -> Failure {
    if !error.is_exception() {
        return Failure::new(error.to_string());
    }
    let thrown = ctx.catch();
    let text = thrown.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default();
    let stack = thrown.as_exception().and_then(|exception| exception.stack());
    Failure::thrown(text, stack.unwrap_or_default())
}

/// Whether the engine's own `Date` may be wrong for this `TZ`. That `Date` asks the C library, which knows
/// only the process's variable, and reads some of its values differently from Node.
fn needs_own_zone(zone: &str) -> bool {
    zone != "UTC" || std::env::var_os("TZ").is_none_or(|of_process| of_process != zone)
}
