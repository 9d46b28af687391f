//! Configurable limits on an agent's code.

use std::time::Duration;

/// Bounds on an agent's code. They guard against mistakes, and are no sandbox.
///
/// The deadlines of resolvers and tools belong to the runtime that calls them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How long a build waits for one module. 30 seconds by default.
    pub module_deadline: Duration,
    /// The CPU time that JavaScript may use without waiting for anything. 20 seconds by default.
    ///
    /// A session's code shares one thread, so an endless loop delays all of that code. Keep this
    /// limit below the deadlines, so that the failure names the line of the loop.
    pub busy_time: Duration,
    /// Bytes that one session's JavaScript may allocate. 128 MiB by default.
    pub memory_bytes: usize,
    /// Bytes of call stack for one session's JavaScript, up to 16 MiB. 1 MiB by default.
    pub stack_bytes: usize,
    /// How many sessions may have an engine at once. Further turns queue. 1,024 by default.
    pub engines: usize,
    /// How many engines are kept between turns. The most recently used stay. 128 by default.
    pub idle_engines: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            module_deadline: Duration::from_secs(30),
            busy_time: Duration::from_secs(20),
            memory_bytes: 128 << 20,
            stack_bytes: 1 << 20,
            engines: 1024,
            idle_engines: 128,
        }
    }
}
