//! All of this workspace's `unsafe`: two engine calls that have no safe form.
#![expect(unsafe_code, reason = "each use says why it is sound")]

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rquickjs::module::{Declared, WriteOptions};
use rquickjs::{Ctx, Module, Result, TypedArray};

/// `None` if the array's buffer is detached.
pub(super) fn copy_of(array: &TypedArray<'_, u8>) -> Option<Vec<u8>> {
    // SAFETY: the slice is copied at once, so no JavaScript runs while it is alive.
    unsafe { array.as_bytes() }.map(<[u8]>::to_vec)
}

/// Declares a module that is part of the program. Only the first engine of a process parses it,
/// which would otherwise be most of the cost of each.
///
/// A project's own modules do not come this way. The engine follows imports while it is still
/// reading bytecode, so a cycle among them could reach a module that is only half there.
pub fn declare_built_in<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    source: impl FnOnce() -> String,
) -> Result<Module<'js, Declared>> {
    static BYTECODE: Mutex<BTreeMap<String, &[u8]>> = Mutex::new(BTreeMap::new());

    let known = BYTECODE.lock().get(name).copied();
    if let Some(bytecode) = known {
        // SAFETY: this process wrote the bytes, below, and never frees or changes them.
        return unsafe { Module::load(ctx.clone(), bytecode) };
    }
    let module = Module::declare(ctx.clone(), name, source())?;
    let bytecode = module.write(WriteOptions::default())?;
    BYTECODE.lock().entry(name.into()).or_insert_with(|| bytecode.leak());
    Ok(module)
}
