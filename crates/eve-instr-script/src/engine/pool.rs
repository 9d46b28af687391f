//! Bounds the number of engines. A session whose turn is running keeps its engine, and idle
//! engines are dropped, the longest idle first.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use eve_instr_model::{
    Context, TenantId, async_trait,
    host::Evaluation,
    host::{SessionSlot, TurnGate},
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    contract::Engine,
    failure::Failure,
    limits::Limits,
    offer::Offer,
    paused_clock,
    requests::Request,
    runner::Runner,
    setup::Setup,
    shared::Shared,
    spares::{Spares, Started},
};

/// The instances of one engine, of which each live session has its own unless the engine is shared.
pub(crate) struct Pool {
    engine: Arc<dyn Engine>,
    /// One for each session that may be running.
    permits: Arc<Semaphore>,
    idle: Mutex<Idle>,
    most_idle: usize,
    shared: Shared,
    /// An instance that has run nothing, and waits for the first session of its setup.
    ahead: Mutex<Option<(Arc<Setup>, Runner)>>,
    /// Where instances wait between turns, if sessions reuse them.
    spares: Option<Spares>,
}

#[derive(Default)]
struct Idle {
    sessions: BTreeMap<u64, Weak<PoolEntry>>,
    last_ticket: u64,
}

/// A session's place in the pool, which is kept in its slot.
#[derive(Default)]
struct PoolEntry {
    /// Locked while a permit is awaited, so that a session never queues twice.
    lease: tokio::sync::Mutex<Weak<Lease>>,
    state: Mutex<PoolEntryState>,
}

#[derive(Default)]
struct PoolEntryState {
    runner: Option<Started>,
    /// A new lease can begin just before the last has ended.
    leases: usize,
    /// Its key among the idle.
    ticket: Option<u64>,
}

/// A session's right to an engine, which is not dropped while this lasts.
struct Lease {
    pool: Arc<Pool>,
    entry: Arc<PoolEntry>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Pool {
    /// A pool with no instance yet. If it `reuses`, an instance belongs to a session for just one
    /// turn, and then goes to any session of the same tenant.
    pub(crate) fn new(engine: Arc<dyn Engine>, limits: &Limits, reuses: bool) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(limits.engines.clamp(1, Semaphore::MAX_PERMITS)));
        Arc::new(Self {
            engine,
            permits,
            idle: Mutex::default(),
            most_idle: limits.idle_engines,
            shared: Shared::default(),
            ahead: Mutex::default(),
            spares: reuses.then(Spares::default),
        })
    }

    /// Starts the instance for the first session of `setup` now, so that it compiles `modules`
    /// while the caller opens its store. Only the latest of these is kept.
    pub(crate) fn start_ahead(&self, setup: &Arc<Setup>, modules: Vec<Arc<str>>) {
        if modules.is_empty() || self.engine.is_shared() {
            return;
        }
        // If none can start, the first session will say why.
        if let Ok(runner) = Runner::start(&*self.engine, setup.clone()) {
            runner.prepare(modules);
            *self.ahead.lock() = Some((setup.clone(), runner));
        }
    }

    fn start(&self, setup: &Arc<Setup>) -> Result<Runner, Failure> {
        let ahead = self.ahead.lock().take_if(|(made_from, _)| Arc::ptr_eq(made_from, setup));
        match ahead {
            Some((_, runner)) if runner.is_fit() => Ok(runner),
            _ => Runner::start(&*self.engine, setup.clone()),
        }
    }

    /// Puts `request` to the definition in `module`, in the instance of the session of `context`.
    pub(crate) async fn run<R: Request>(
        self: &Arc<Self>,
        setup: &Arc<Setup>,
        module: Arc<str>,
        request: &R,
        context: Context,
    ) -> Result<R::Answer, Failure> {
        let (_lease, runner) = self.runner(setup, &context).await?;
        paused_clock::at_real_speed(runner.run(module, request, Some(context))).await
    }

    /// Like [`run`](Self::run), for a request that leaves the closures of `offer` in the instance.
    pub(crate) async fn run_for_offer<R: Request>(
        self: &Arc<Self>,
        setup: &Arc<Setup>,
        module: Arc<str>,
        request: &R,
        context: Context,
        offer: &Offer,
    ) -> Result<R::Answer, Failure> {
        let (_lease, runner) = self.runner(setup, &context).await?;
        offer.place_in(Arc::downgrade(&runner));
        self.run(setup, module, request, context).await
    }

    /// What makes a turn wait for room in the pool before its deadlines start.
    pub(crate) fn gate(self: &Arc<Self>) -> impl TurnGate + use<> {
        Gate(self.clone())
    }

    /// The instance for the session of `context`, with the lease that keeps it if it is its own.
    async fn runner(
        self: &Arc<Self>,
        setup: &Arc<Setup>,
        context: &Context,
    ) -> Result<(Option<Arc<Lease>>, Arc<Runner>), Failure> {
        if self.engine.is_shared() {
            return Ok((None, self.shared.runner(&*self.engine, setup)?));
        }
        let lease = self.lease(&Evaluation::of(context).facts.slot).await;
        let runner = lease.runner(setup, context.tenant())?;
        Ok((Some(lease), runner))
    }

    /// The session's lease, after waiting for room if it has none.
    async fn lease(self: &Arc<Self>, slot: &SessionSlot) -> Arc<Lease> {
        let entry = slot.get_or_init(PoolEntry::default);
        let mut current = entry.lease.lock().await;
        if let Some(lease) = current.upgrade() {
            return lease;
        }
        let permit = self.permits.clone().acquire_owned().await.ok();
        let lease = Arc::new(Lease { pool: self.clone(), entry: entry.clone(), permit });
        *current = Arc::downgrade(&lease);
        self.rearrange(|idle| {
            let mut state = entry.state.lock();
            state.leases += 1;
            state.ticket.take().and_then(|ticket| idle.sessions.remove(&ticket));
        });
        lease
    }

    /// Changes who is idle, and then drops the idle engines for which there is no room.
    fn rearrange(&self, change: impl FnOnce(&mut Idle)) {
        let mut idle = self.idle.lock();
        change(&mut idle);
        let room = self.most_idle.min(self.permits.available_permits());
        if let Some(spares) = &self.spares {
            spares.trim(room);
        }
        while idle.sessions.len() > room {
            if let Some(entry) = idle.sessions.pop_first().and_then(|(_, entry)| entry.upgrade()) {
                *entry.state.lock() = PoolEntryState::default();
            }
        }
    }
}

impl Lease {
    /// The session's instance, which is started if it has none that is fit for `setup`.
    fn runner(
        &self,
        setup: &Arc<Setup>,
        tenant: Option<&TenantId>,
    ) -> Result<Arc<Runner>, Failure> {
        let mut state = self.entry.state.lock();
        if let Some(own) = state.runner.as_ref().filter(|own| own.serves(setup, tenant)) {
            return Ok(own.runner.clone());
        }
        let started = match self.pool.spares.as_ref().and_then(|it| it.take(setup, tenant)) {
            Some(spare) => spare,
            None => {
                let runner = Arc::new(self.pool.start(setup)?);
                Started { setup: setup.clone(), tenant: tenant.cloned(), runner }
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
            state.runner.take_if(|started| !started.runner.is_fit());
            if let Some(spares) = self.pool.spares.as_ref().filter(|_| state.leases == 0)
                && let Some(started) = state.runner.take()
            {
                spares.give_back(started);
            }
            if state.leases == 0 && state.runner.is_some() {
                idle.last_ticket += 1;
                state.ticket = Some(idle.last_ticket);
                idle.sessions.insert(idle.last_ticket, Arc::downgrade(&self.entry));
            }
        });
    }
}

/// Makes a turn wait for room before its deadlines start.
struct Gate(Arc<Pool>);

#[async_trait]
impl TurnGate for Gate {
    async fn admit(&self, slot: &SessionSlot) -> Box<dyn Any + Send + Sync> {
        if self.0.engine.is_shared() {
            return Box::new(());
        }
        Box::new(self.0.lease(slot).await)
    }
}
