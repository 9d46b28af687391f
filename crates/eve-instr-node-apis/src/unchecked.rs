//! All of this workspace's `unsafe`: two engine calls that have no safe form.
#![expect(unsafe_code, reason = "each use says why it is sound")]

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use rquickjs::module::{Declared, WriteOptions};
use rquickjs::{Ctx, Module, Result, TypedArray};

/// `None` if the array's buffer is detached.
pub(super) fn copy_of(array: &TypedArray<'_, u8>) -> Option<Vec<u8>> {
    // SAFETY: the slice is copied at once, so no JavaScript runs while it is alive.
    unsafe { array.as_bytes() }.map(<[u8]>::to_vec)
}

/// A module as this process's engine compiled it. Reading it is several times quicker than parsing.
#[derive(Debug, Clone)]
pub struct Bytecode(Arc<[u8]>);

impl Bytecode {
    /// The bytecode of a module that has not been evaluated.
    pub fn of(module: &Module<'_, Declared>) -> Result<Self> {
        Ok(Self(module.write(WriteOptions::default())?.into()))
    }

    /// Declares the module again, in any runtime.
    ///
    /// The engine follows a module's imports while it is still reading it. So none of them may be
    /// parsed from source, or run, if that could lead back to this one, which is only half there.
    pub fn declare<'js>(&self, ctx: &Ctx<'js>) -> Result<Module<'js, Declared>> {
        // SAFETY: this process's engine wrote the bytes, and it copies all that it keeps of them.
        unsafe { Module::load(ctx.clone(), &self.0) }
    }
}

/// Declares a module that is part of the program, and is in no cycle of imports. Only the first
/// engine of a process parses it, which would otherwise be most of the cost of each.
pub fn declare_built_in<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    source: impl FnOnce() -> String,
) -> Result<Module<'js, Declared>> {
    static KNOWN: Mutex<BTreeMap<String, Bytecode>> = Mutex::new(BTreeMap::new());

    let known = KNOWN.lock().get(name).cloned();
    if let Some(bytecode) = known {
        return bytecode.declare(ctx);
    }
    let module = Module::declare(ctx.clone(), name, source())?;
    let bytecode = Bytecode::of(&module)?;
    KNOWN.lock().entry(name.into()).or_insert(bytecode);
    Ok(module)
}
