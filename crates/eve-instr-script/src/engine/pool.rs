//! Bounds the number of engines. A session whose turn is running keeps its engine, and idle
//! engines are dropped, the longest idle first.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use eve_instr_model::{
    Context, TenantId, async_trait,
    host::{Evaluation, SessionSlot, TurnGate},
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    config::InstanceConfig,
    contract::Engine,
    failure::Failure,
    limits::Limits,
    offer::ToolOfferHandle,
    paused_clock,
    requests::Request,
    reusable::{PooledInstance, ReusableInstances},
    runner::InstanceRunner,
};

/// The instances of one engine. Each live session has its own instance, unless the engine is
/// shared.
pub(crate) struct Pool {
    engine: Arc<dyn Engine>,
    /// One permit for each session that may run at once.
    permits: Arc<Semaphore>,
    idle: Mutex<IdleSessions>,
    most_idle: usize,
    /// For a shared engine, the instance that takes new jobs. A replaced instance stops after its last job.
    shared: Mutex<Option<Arc<InstanceRunner>>>,
    /// An instance that was started early, and waits for the first session with the same
    /// configuration.
    ahead: Mutex<Option<InstanceRunner>>,
    /// The instances between turns, if sessions reuse instances.
    reusable: Option<ReusableInstances>,
}

#[derive(Default)]
struct IdleSessions {
    sessions: BTreeMap<u64, Weak<PoolEntry>>,
    last_ticket: u64,
}

/// A session's entry in the pool, which is stored in the session's slot.
#[derive(Default)]
struct PoolEntry {
    /// Locked while a permit is awaited, so that a session never queues twice.
    lease: tokio::sync::Mutex<Weak<Lease>>,
    state: Mutex<PoolEntryState>,
}

#[derive(Default)]
struct PoolEntryState {
    runner: Option<PooledInstance>,
    /// The number of leases. A new lease can begin just before the previous one has ended.
    leases: usize,
    /// The entry's key in [`IdleSessions::sessions`], while the session is idle.
    ticket: Option<u64>,
}

/// A session's hold on an instance. The pool does not drop the instance while the lease exists.
struct Lease {
    pool: Arc<Pool>,
    entry: Arc<PoolEntry>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Pool {
    /// An empty pool. With `reuses`, an instance belongs to a session for one turn, and then goes
    /// to any session of the same tenant.
    pub(crate) fn new(engine: Arc<dyn Engine>, limits: &Limits, reuses: bool) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(limits.engines.clamp(1, Semaphore::MAX_PERMITS)));
        Arc::new(Self {
            engine,
            permits,
            idle: Mutex::default(),
            most_idle: limits.idle_engines,
            shared: Mutex::default(),
            ahead: Mutex::default(),
            reusable: reuses.then(ReusableInstances::default),
        })
    }

    /// Starts the instance for the first session of `config` now, so that the instance compiles
    /// `modules` while the caller opens its store. Only the latest such instance is kept.
    pub(crate) fn start_ahead(&self, config: &Arc<InstanceConfig>, modules: Vec<Arc<str>>) {
        if modules.is_empty() || self.engine.is_shared() {
            return;
        }
        // If the instance cannot start, the first session reports the error.
        if let Ok(runner) = InstanceRunner::start(&*self.engine, config.clone()) {
            runner.instance.prepare(modules);
            *self.ahead.lock() = Some(runner);
        }
    }

    fn start(&self, config: &Arc<InstanceConfig>) -> Result<InstanceRunner, Failure> {
        let ahead = self.ahead.lock().take_if(|runner| runner.serves(config));
        ahead.map_or_else(|| InstanceRunner::start(&*self.engine, config.clone()), Ok)
    }

    /// Sends `request` to the definition in `module`, in the instance of the session of `context`. If the
    /// request returns tools, their closures stay in that instance, under `offer`.
    pub(crate) async fn run<R: Request>(
        self: &Arc<Self>,
        config: &Arc<InstanceConfig>,
        module: Arc<str>,
        request: &R,
        context: Context,
        offer: Option<&ToolOfferHandle>,
    ) -> Result<R::Response, Failure> {
        let lease = self.lease(&Evaluation::of(&context).facts.slot).await;
        let runner = match &lease {
            Some(lease) => lease.runner(config, context.tenant())?,
            None => self.shared_runner(config)?,
        };
        if let Some(offer) = offer {
            offer.place_in(Arc::downgrade(&runner));
        }
        paused_clock::at_real_speed(runner.run(module, request, Some(context))).await
    }

    /// The shared instance. Starts one if there is no usable instance for `config`.
    fn shared_runner(&self, config: &Arc<InstanceConfig>) -> Result<Arc<InstanceRunner>, Failure> {
        let mut current = self.shared.lock();
        if let Some(runner) = current.as_ref().filter(|runner| runner.serves(config)) {
            return Ok(runner.clone());
        }
        let mut runner = self.start(config)?;
        runner.is_shared = true;
        Ok(current.insert(Arc::new(runner)).clone())
    }

    /// Returns the session's lease, or waits for a permit and creates one. A shared engine needs no lease.
    async fn lease(self: &Arc<Self>, slot: &SessionSlot) -> Option<Arc<Lease>> {
        if self.engine.is_shared() {
            return None;
        }
        let entry = slot.get_or_init(PoolEntry::default);
        let mut current = entry.lease.lock().await;
        if let Some(lease) = current.upgrade() {
            return Some(lease);
        }
        let permit = self.permits.clone().acquire_owned().await.ok();
        let lease = Arc::new(Lease { pool: self.clone(), entry: entry.clone(), permit });
        *current = Arc::downgrade(&lease);
        self.rearrange(|idle| {
            let mut state = entry.state.lock();
            state.leases += 1;
            state.ticket.take().and_then(|ticket| idle.sessions.remove(&ticket));
        });
        Some(lease)
    }

    /// Applies `change` to the idle sessions, and then drops the idle instances that exceed the
    /// limit.
    fn rearrange(&self, change: impl FnOnce(&mut IdleSessions)) {
        let mut idle = self.idle.lock();
        change(&mut idle);
        let room = self.most_idle.min(self.permits.available_permits());
        if let Some(reusable) = &self.reusable {
            reusable.trim(room);
        }
        while idle.sessions.len() > room {
            if let Some(entry) = idle.sessions.pop_first().and_then(|(_, entry)| entry.upgrade()) {
                *entry.state.lock() = PoolEntryState::default();
            }
        }
    }
}

impl Lease {
    /// The session's instance. Starts one if the session has no usable instance for `config`.
    fn runner(
        &self,
        config: &Arc<InstanceConfig>,
        tenant: Option<&TenantId>,
    ) -> Result<Arc<InstanceRunner>, Failure> {
        let mut state = self.entry.state.lock();
        if let Some(own) = state.runner.as_ref().filter(|own| own.serves(config, tenant)) {
            return Ok(own.runner.clone());
        }
        let started = match self.pool.reusable.as_ref().and_then(|it| it.take(config, tenant)) {
            Some(spare) => spare,
            None => {
                PooledInstance { tenant: tenant.cloned(), runner: self.pool.start(config)?.into() }
            }
        };
        Ok(state.runner.insert(started).runner.clone())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.permit = None;
        self.pool.rearrange(|idle| {
            let mut state = self.entry.state.lock();
            state.leases -= 1;
            state.runner.take_if(|started| !started.runner.is_usable());
            if let Some(reusable) = self.pool.reusable.as_ref().filter(|_| state.leases == 0)
                && let Some(started) = state.runner.take()
            {
                reusable.give_back(started);
            }
            if state.leases == 0 && state.runner.is_some() {
                idle.last_ticket += 1;
                state.ticket = Some(idle.last_ticket);
                idle.sessions.insert(idle.last_ticket, Arc::downgrade(&self.entry));
            }
        });
    }
}

/// Makes a turn wait for room in the pool before its deadlines start.
pub(crate) struct PoolGate(pub(crate) Arc<Pool>);

#[async_trait]
impl TurnGate for PoolGate {
    async fn admit(&self, slot: &SessionSlot) -> Box<dyn Any + Send + Sync> {
        Box::new(self.0.lease(slot).await)
    }
}
