//! Bounds the number of engines. A session whose turn is running keeps its engine, and idle
//! engines are dropped, the longest idle first.

use std::{
    any::Any,
    collections::BTreeMap,
    io,
    sync::{Arc, Weak},
};

use eve_instr_model::{
    async_trait,
    host::{SessionSlot, TurnGate},
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::engine::{Blueprint, Engine};
use crate::Limits;

pub(super) struct Pool {
    /// One for each session that may be running.
    permits: Arc<Semaphore>,
    idle: Mutex<Idle>,
    most_idle: usize,
}

#[derive(Default)]
struct Idle {
    seats: BTreeMap<u64, Weak<Seat>>,
    last_ticket: u64,
}

/// A session's place in the pool, which is kept in its slot.
#[derive(Default)]
struct Seat {
    /// Locked while a permit is awaited, so that a session never queues twice.
    lease: tokio::sync::Mutex<Weak<Lease>>,
    state: Mutex<SeatState>,
}

#[derive(Default)]
struct SeatState {
    engine: Option<(Arc<Blueprint>, Arc<Engine>)>,
    /// A new lease can begin just before the last has ended.
    leases: usize,
    /// Its key among the idle.
    ticket: Option<u64>,
}

/// A session's right to an engine, which is not dropped while this lasts.
pub(super) struct Lease {
    pool: Arc<Pool>,
    seat: Arc<Seat>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Pool {
    pub(super) fn new(limits: &Limits) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(limits.engines.clamp(1, Semaphore::MAX_PERMITS)));
        Arc::new(Self { permits, idle: Mutex::default(), most_idle: limits.idle_engines })
    }

    /// The session's lease, after waiting for room if it has none.
    pub(super) async fn lease(self: &Arc<Self>, slot: &SessionSlot) -> Arc<Lease> {
        let seat = slot.get_or_init(Seat::default);
        let mut current = seat.lease.lock().await;
        if let Some(lease) = current.upgrade() {
            return lease;
        }
        let permit = self.permits.clone().acquire_owned().await.ok();
        let lease = Arc::new(Lease { pool: self.clone(), seat: seat.clone(), permit });
        *current = Arc::downgrade(&lease);
        self.rearrange(|idle| {
            let mut state = seat.state.lock();
            state.leases += 1;
            state.ticket.take().and_then(|ticket| idle.seats.remove(&ticket));
        });
        lease
    }

    /// Changes who is idle, and then drops the idle engines for which there is no room.
    fn rearrange(&self, change: impl FnOnce(&mut Idle)) {
        let mut idle = self.idle.lock();
        change(&mut idle);
        while idle.seats.len() > self.most_idle.min(self.permits.available_permits()) {
            if let Some(seat) = idle.seats.pop_first().and_then(|(_, seat)| seat.upgrade()) {
                *seat.state.lock() = SeatState::default();
            }
        }
    }
}

impl Lease {
    /// The session's engine, which is started if it has none that is fit for `blueprint`.
    pub(super) fn engine(&self, blueprint: &Arc<Blueprint>) -> io::Result<Arc<Engine>> {
        let mut state = self.seat.state.lock();
        if let Some((made_from, engine)) = &state.engine
            && Arc::ptr_eq(made_from, blueprint)
            && engine.is_fit()
        {
            return Ok(engine.clone());
        }
        let engine = Arc::new(Engine::start(blueprint.clone())?);
        state.engine = Some((blueprint.clone(), engine.clone()));
        Ok(engine)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.permit = None;
        self.pool.rearrange(|idle| {
            let mut state = self.seat.state.lock();
            state.leases -= 1;
            state.engine.take_if(|(_, engine)| !engine.is_fit());
            if state.leases == 0 && state.engine.is_some() {
                idle.last_ticket += 1;
                state.ticket = Some(idle.last_ticket);
                idle.seats.insert(idle.last_ticket, Arc::downgrade(&self.seat));
            }
        });
    }
}

/// Makes a turn wait for room before its deadlines start.
pub(super) struct Gate(pub(super) Arc<Pool>);

#[async_trait]
impl TurnGate for Gate {
    async fn admit(&self, slot: &SessionSlot) -> Box<dyn Any + Send + Sync> {
        Box::new(self.0.lease(slot).await)
    }
}
