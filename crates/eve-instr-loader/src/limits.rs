//! Limits, each well above real use. Past one, the answer is a refusal that names it.

/// Bytes in one instruction, skill, module or imported file.
pub const FILE_BYTES: u64 = 8 << 20;
/// Bytes in a file that a module reads with `node:fs`.
pub(crate) const READ_BYTES: u64 = 64 << 20;
const _: () = assert!(FILE_BYTES <= READ_BYTES);
/// Files and folders in one packaged skill.
pub const SKILL_FILES: usize = 4096;
/// Bytes of text in all the supporting files of one packaged skill.
pub const SKILL_BYTES: usize = 64 << 20;
/// Levels of nested expressions, statements, patterns or types in one module.
#[cfg(feature = "typescript")]
pub const NESTING: usize = 2000;

/// Bounds on an agent's code. They guard against mistakes, and are no sandbox.
///
/// The deadlines of resolvers and tools belong to the runtime that calls them.
#[cfg(feature = "typescript")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How long a build waits for one module. 30 seconds by default.
    pub module_deadline: std::time::Duration,
    /// How long JavaScript may run without waiting for anything. 20 seconds by default.
    ///
    /// A session's code shares one thread, so a loop with no end makes all of it late. Keep this
    /// below the deadlines, and the failure names the line of the loop.
    pub busy_time: std::time::Duration,
    /// Bytes that one session's JavaScript may allocate. 128 MiB by default.
    pub memory_bytes: usize,
    /// Bytes of call stack for one session's JavaScript, up to 16 MiB. 1 MiB by default.
    pub stack_bytes: usize,
    /// How many sessions may have an engine at once. Further turns queue. 1,024 by default.
    pub engines: usize,
    /// How many of those engines are kept between turns, by recency. 256 by default.
    pub idle_engines: usize,
}

#[cfg(feature = "typescript")]
impl Default for Limits {
    fn default() -> Self {
        Self {
            module_deadline: std::time::Duration::from_secs(30),
            busy_time: std::time::Duration::from_secs(20),
            memory_bytes: 128 << 20,
            stack_bytes: 1 << 20,
            engines: 1024,
            idle_engines: 256,
        }
    }
}
