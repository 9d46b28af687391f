//! A module's bytecode, which is kept with the module so that it can never be stale.

use std::{fmt, sync::OnceLock};

use eve_instr_node_apis::Bytecode;

/// The bytecode from the first instance that loaded a module. It is not part of the module's value,
/// so a clone starts empty, and all caches are equal.
#[derive(Default)]
pub(crate) struct BytecodeCache(pub(crate) OnceLock<Bytecode>);

impl Clone for BytecodeCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for BytecodeCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for BytecodeCache {}

impl fmt::Debug for BytecodeCache {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BytecodeCache").finish_non_exhaustive()
    }
}
