//! A module's bytecode, which is kept with the module so that it can never be stale.

use std::sync::OnceLock;

use eve_instr_node_apis::Bytecode;

/// The bytecode from the first instance that loaded a module. The cache is not part of the module's value, so
/// a clone starts empty, and all caches compare equal.
#[derive(derive_more::Debug, Default)]
pub(crate) struct BytecodeCache(#[debug(skip)] pub(crate) OnceLock<Bytecode>);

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
