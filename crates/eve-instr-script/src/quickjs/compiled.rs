//! A module's bytecode, which is kept with the module so that it can never be stale.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, OnceLock},
};

use eve_instr_node_apis::{Bytecode, pack_bytecode, unpack_bytecode};

use super::worker::WorkerHandle;
use crate::{
    engine::Setup,
    module::{Module, ModuleId},
};

/// Compiles the definitions `entries` of `setup`, whose modules are `modules`, and runs none. The
/// bytes spare a later process that work, if it gives them to [`restore_bytecode`].
///
/// `stamp` must stand for the modules and for this program's code. The engine trusts bytecode, so keep
/// the bytes where only someone who may run code as this user can write.
pub fn save_bytecode(
    setup: Arc<Setup>,
    modules: &BTreeMap<ModuleId, Arc<Module>>,
    entries: Vec<Arc<str>>,
    stamp: &[u8],
) -> Vec<u8> {
    WorkerHandle::compile(setup, entries);
    let compiled =
        modules.iter().filter_map(|(id, it)| Some((id.clone(), it.bytecode.0.get()?.clone())));
    pack_bytecode(&compiled.collect(), stamp)
}

/// Gives `modules` what [`save_bytecode`] made of them. Any other bytes change nothing.
pub fn restore_bytecode(modules: &BTreeMap<ModuleId, Arc<Module>>, bytes: &[u8], stamp: &[u8]) {
    for (id, bytecode) in unpack_bytecode(bytes, stamp).unwrap_or_default() {
        if let Some(module) = modules.get(&id) {
            module.bytecode.0.set(bytecode).ok();
        }
    }
}

/// What the first instance to load a module made of it. It is no part of the module's value, so a
/// copy starts without it.
#[derive(Default)]
pub(crate) struct Compiled(pub(super) OnceLock<Bytecode>);

impl Clone for Compiled {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Compiled {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Compiled {}

impl fmt::Debug for Compiled {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Compiled").finish_non_exhaustive()
    }
}
