//! A module's bytecode, which is kept with the module so that it can never be stale.

use std::{fmt, sync::OnceLock};

use eve_instr_node_apis::Bytecode;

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
