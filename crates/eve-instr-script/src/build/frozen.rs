//! Tracks the volatile values, such as variables or the time, that each definition bakes into the manifest.
//!
//! A module runs only once in a build. So a definition depends on what was read while it loaded, and
//! also on what was read when its imports ran for an earlier definition.

use std::collections::{BTreeMap, BTreeSet};

use eve_instr_model::counted;
use eve_instr_node_apis::Environment;

use super::recorder::VolatileReads;
use crate::{diagnostic::Diagnostic, module::ModuleId};

#[derive(Default)]
pub(super) struct FrozenReadTracker {
    /// Each module that has run, with the reads that were recorded when it first loaded.
    by_module: BTreeMap<ModuleId, VolatileReads>,
    /// The reads made while the latest definition loaded.
    own: VolatileReads,
    /// The reads that the latest definition's imports may have made earlier.
    inherited: VolatileReads,
    /// Each variable that went into the manifest, with the files of the definitions that read it.
    variables: BTreeMap<String, Vec<String>>,
}

impl FrozenReadTracker {
    /// Records that `reads` happened while the next definition, made of `modules`, loaded.
    pub(super) fn record(&mut self, modules: BTreeSet<ModuleId>, reads: VolatileReads) {
        self.inherited = VolatileReads::default();
        for module in modules {
            if let Some(earlier) = self.by_module.get(&module) {
                self.inherited.volatile.extend(&earlier.volatile);
                self.inherited.variables.extend(earlier.variables.iter().cloned());
            } else {
                self.by_module.insert(module.clone(), reads.of_module(&module));
            }
        }
        self.own = reads;
    }

    /// Whether the latest definition may depend on the volatile `source`.
    pub(super) fn depends_on(&self, source: &str) -> bool {
        self.own.volatile.contains(source) || self.inherited.volatile.contains(source)
    }

    /// The warning for the latest definition, in `file`, if it read the clock or the like.
    pub(super) fn volatile_warning(&self, file: &str) -> Option<Diagnostic> {
        let candidates =
            [("read", &self.own), ("imports code that may have read", &self.inherited)];
        let (verb, reads) = candidates.into_iter().find(|(_, reads)| !reads.volatile.is_empty())?;
        let sources = Vec::from_iter(reads.volatile.iter().copied()).join(" and ");
        let message = format!("{verb} {sources} when it was built, and stays as it was");
        Some(Diagnostic::new(file, message).fix("use `defineDynamic` for what should be fresh"))
    }

    /// Records that the manifest keeps the result of the latest definition, which is in `file`.
    pub(super) fn freeze_variables(&mut self, file: &str) {
        for name in self.own.variables.union(&self.inherited.variables) {
            self.variables.entry(name.clone()).or_default().push(file.into());
        }
    }

    /// A warning for each variable that went into the manifest. Warnings never include a variable's value.
    pub(super) fn variable_warnings(&self, environment: &Environment) -> Vec<Diagnostic> {
        let warning = |(name, files): (&String, &Vec<String>)| {
            let unset = if environment.get(name).is_some() { "" } else { ", which is not set" };
            let others = match files.len() - 1 {
                0 => String::new(),
                count => format!("and {} ", counted(count, "other file")),
            };
            let message = format!("{others}read the variable {name} while building{unset}");
            let fix = "what came of it is fixed in the manifest, so build with the value that \
                       production has";
            Diagnostic::new(&files[0], message).fix(fix)
        };
        self.variables.iter().map(warning).collect()
    }
}
