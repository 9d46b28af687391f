//! An exception, and the place in the author's source that it came from.

use std::{fmt::Display, sync::Arc};

use serde::Deserialize;

use super::limits::Limits;
use crate::{
    diagnostic::Diagnostic,
    module::{Import, Target, all_imports, reached},
    modules::ModuleSource,
};

// The first two are QuickJS's words. js/driver.js and node/js/watchdog.mjs have them as literals,
// since they report when the engine has no memory or is stuck.
const OUT_OF_MEMORY: &str = "InternalError: out of memory";
const INTERRUPTED: &str = "InternalError: interrupted";
const BLOCKED: &str = "InternalError: blocked";

/// Why a job failed.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
    /// The messages of the error's `cause` chain, outermost first.
    pub(crate) causes: Vec<String>,
    /// Whether the cause is a feature that eve-instr lacks.
    pub(crate) is_unsupported: bool,
    #[serde(skip)]
    pub(crate) timed_out: bool,
    /// Whether the instance must take no further jobs.
    pub(crate) poisons_instance: bool,
    /// The stack trace, with positions in compiled code.
    pub(crate) stack: String,
    /// The module to blame if the stack shows no file of the author's. The default is the job's
    /// module.
    #[serde(skip)]
    culprit: Option<Arc<str>>,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// An exception, with its stack as JavaScript writes it.
    pub(crate) fn thrown(message: impl Into<String>, stack: impl Into<String>) -> Self {
        Self { stack: stack.into(), ..Self::new(message) }
    }

    /// The failure that `js/driver.js` reports as `json`.
    pub(crate) fn reported(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|error| Self::new(error.to_string()))
    }

    pub(crate) fn cannot_start(error: impl Display) -> Self {
        Self::new(format!("cannot start an engine: {error}"))
    }

    /// Names the module to blame if the stack shows none.
    #[must_use]
    pub(crate) fn blaming(self, culprit: Option<Arc<str>>) -> Self {
        Self { culprit, ..self }
    }

    /// Whether this failure's message, or one of its causes, contains `message`.
    pub(super) fn repeats(&self, message: &str) -> bool {
        self.message.contains(message) || self.causes.iter().any(|cause| cause.contains(message))
    }

    /// If the failure came from a limit, replaces the engine's message with one that names the
    /// limit.
    pub(crate) fn with_limit_named(self, limits: &Limits) -> Self {
        let size = |bytes: usize| format!("{} MiB", bytes as f64 / f64::from(1 << 20));
        // With no memory for the message, QuickJS leaves it out. With none for an error object, it throws
        // `null`, which no job can catch.
        let is_out_of_memory = matches!(&*self.message, OUT_OF_MEMORY | "InternalError")
            || self.message == "null" && self.stack.is_empty();
        let (what, limit, fix) = match &*self.message {
            _ if is_out_of_memory => {
                ("ran out of memory", size(limits.memory_bytes), "hold less at once")
            }
            "RangeError: Maximum call stack size exceeded" => {
                ("ran out of stack", size(limits.stack_bytes), "look for a recursion with no end")
            }
            INTERRUPTED => (
                "ran without a pause",
                format!("{:?}", limits.busy_time),
                "look for a loop with no end",
            ),
            BLOCKED => (
                "blocked Node",
                format!("{:?}", limits.busy_time),
                "look for a synchronous call that does not return",
            ),
            _ => return self,
        };
        let timed_out = [INTERRUPTED, BLOCKED].contains(&&*self.message);
        let message = format!("{what}, up to the limit of {limit}");
        Self { message, fix: Some(fix.into()), timed_out, poisons_instance: true, ..self }
    }

    /// The failure as a diagnostic for the definition `entry`, at the location from
    /// [`Self::place`].
    pub(crate) fn locate(self, entry: &str, modules: &dyn ModuleSource) -> Diagnostic {
        let (file, line) = self.place(entry, modules);
        let mut message = self.message;
        for cause in self.causes {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        if file != entry {
            message = format!("{message} (for {entry})");
        }
        let mut problem = Diagnostic::new(file, message).at(line);
        problem.fix = self.fix;
        if self.is_unsupported { problem.unsupported() } else { problem }
    }

    /// The file and line of the innermost frame in the author's own code, else of `entry`'s export.
    pub(crate) fn place(&self, entry: &str, modules: &dyn ModuleSource) -> (String, Option<u32>) {
        let place = self.stack.lines().find_map(|frame| authors_place(frame, modules));
        let place = place.or_else(|| faulty_import(&self.message, entry, modules));
        place.unwrap_or_else(|| {
            let file = self.culprit.as_deref().unwrap_or(entry);
            (file.into(), modules.compiled(file).and_then(|module| module.export_line))
        })
    }
}

/// Maps a stack frame, `at name (file:line:column)` or `at file:line:column`, to an author's source line.
fn authors_place(frame: &str, modules: &dyn ModuleSource) -> Option<(String, Option<u32>)> {
    let frame = frame.trim().strip_prefix("at ")?;
    let place = frame.strip_suffix(')').and_then(|frame| frame.split_once(" ("));
    let mut parts = place.map_or(frame, |(_, place)| place).rsplitn(3, ':');
    let (column, line): (u32, u32) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let file = parts.next()?;
    let module = modules.compiled(file)?;
    let passed = module.lines.partition_point(|[l, c, _]| (*l, *c) < (line, column));
    let [.., line] = module.lines.get(passed.saturating_sub(1))?;
    Some((file.into(), Some(*line)))
}

/// Finds the import statement of a missing export. QuickJS names the export, but not the statement.
fn faulty_import(
    message: &str,
    entry: &str,
    modules: &dyn ModuleSource,
) -> Option<(String, Option<u32>)> {
    let (name, exporter) = message.split_once("find export '")?.1.split_once("' in module '")?;
    let exporter = exporter.trim_end_matches('\'');
    let is_faulty = |import: &&Import| {
        matches!(&import.target, Target::Module(it) | Target::Node(it) if it.starts_with(exporter))
            && import.names.contains(name)
    };
    let mut graph = reached(entry, |id| modules.compiled(id), all_imports).into_iter();
    graph.find_map(|(id, module)| Some((id, module.imports.values().find(is_faulty)?.line)))
}
