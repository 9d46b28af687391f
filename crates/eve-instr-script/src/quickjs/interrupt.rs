//! Stops an engine's code, on request or when it has run for too long without a pause.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

pub(super) struct Interrupt {
    requested: AtomicBool,
    busy_since: Mutex<Instant>,
    busy_time: Duration,
}

impl Interrupt {
    pub(super) fn new(busy_time: Duration) -> Self {
        Self {
            requested: AtomicBool::new(false),
            busy_since: Mutex::new(Instant::now()),
            busy_time,
        }
    }

    pub(super) fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    /// Call this when the engine wakes, and when it takes on a job.
    pub(super) fn restart_clock(&self) {
        *self.busy_since.lock() = Instant::now();
    }

    /// The engine asks this every few thousand instructions.
    pub(super) fn must_stop(&self) -> bool {
        self.is_requested() || self.busy_since.lock().elapsed() > self.busy_time
    }
}
