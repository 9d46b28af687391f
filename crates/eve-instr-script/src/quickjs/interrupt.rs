//! Stops an engine's code, on request or when it has computed for too long without a pause.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use cpu_time::ThreadTime;
use parking_lot::Mutex;

pub(super) struct Interrupt {
    requested: AtomicBool,
    /// The thread's CPU time at the first check since the engine last paused. Wall time would
    /// blame the code for a busy machine.
    busy_since: Mutex<Option<Duration>>,
    busy_time: Duration,
}

impl Interrupt {
    pub(super) fn new(busy_time: Duration) -> Self {
        Self { requested: AtomicBool::new(false), busy_since: Mutex::default(), busy_time }
    }

    pub(super) fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    /// Call this when the engine wakes, and when it starts a job.
    pub(super) fn restart_clock(&self) {
        *self.busy_since.lock() = None;
    }

    /// Whether to interrupt the code. QuickJS calls this on its own thread, every few thousand instructions.
    pub(super) fn must_stop(&self) -> bool {
        let now = ThreadTime::now().as_duration();
        self.is_requested() || now - *self.busy_since.lock().get_or_insert(now) > self.busy_time
    }
}
