//! Carries the bytecode of modules from one process to the next.

use std::sync::Arc;

use eve_instr_node_apis::{pack_bytecode, unpack_bytecode};

use super::worker::WorkerHandle;
use crate::{engine::InstanceConfig, module::ModuleGraph};

/// Compiles the definitions `entries`, and packs the bytecode of `modules` under `stamp`.
pub(crate) fn save_bytecode(
    config: Arc<InstanceConfig>,
    modules: &ModuleGraph,
    entries: Vec<Arc<str>>,
    stamp: &[u8],
) -> Vec<u8> {
    WorkerHandle::compile(config, entries);
    let compiled =
        modules.iter().filter_map(|(id, it)| Some((id.clone(), it.bytecode.0.get()?.clone())));
    pack_bytecode(&compiled.collect(), stamp)
}

/// Gives `modules` the bytecode from [`save_bytecode`]. Any other bytes are ignored.
pub(crate) fn restore_bytecode(modules: &ModuleGraph, bytes: &[u8], stamp: &[u8]) {
    for (id, bytecode) in unpack_bytecode(bytes, stamp).unwrap_or_default() {
        if let Some(module) = modules.get(&id) {
            module.bytecode.0.set(bytecode).ok();
        }
    }
}
