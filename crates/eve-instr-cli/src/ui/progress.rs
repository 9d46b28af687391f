//! A progress counter for a terminal, which appears only if the work is slow.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use console::Term;
use parking_lot::Mutex;

const PAUSE: Duration = Duration::from_millis(200);

/// A counter on standard error. Dropping the counter clears its line.
pub(crate) struct Progress(Arc<Mutex<ProgressState>>);

struct ProgressState {
    what: &'static str,
    done: u64,
    quiet_since: Instant,
    is_shown: bool,
}

impl Progress {
    pub(crate) fn new(what: &'static str) -> Self {
        Self(Arc::new(Mutex::new(ProgressState {
            what,
            done: 0,
            quiet_since: Instant::now(),
            is_shown: false,
        })))
    }

    /// A callback that adds one to the count.
    pub(crate) fn counter(&self) -> impl Fn() + Send + Sync + use<> {
        let (count, terminal) = (self.0.clone(), Term::stderr());
        move || {
            let mut count = count.lock();
            count.done += 1;
            if terminal.is_term() && count.quiet_since.elapsed() >= PAUSE {
                (count.quiet_since, count.is_shown) = (Instant::now(), true);
                // A closed terminal must not stop the work.
                let _ = terminal.write_str(&format!("\r{} {}", count.done, count.what));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.0.lock().is_shown {
            let _ = Term::stderr().clear_line();
        }
    }
}
