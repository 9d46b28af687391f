//! All of this workspace's `unsafe`: the engine calls that have no safe form, and what makes them sound.
#![expect(unsafe_code, reason = "each use says why it is sound")]

use std::{collections::BTreeMap, ffi::CStr, sync::Arc};

use parking_lot::Mutex;
use rquickjs::module::{Declared, WriteOptions};
use rquickjs::{Ctx, Module, Result, TypedArray};

/// The process-wide bytecode cache for the modules that are built into eve-instr, by name.
static BUILT_IN: Mutex<BTreeMap<String, Bytecode>> = Mutex::new(BTreeMap::new());

/// Copies the array's bytes. Returns `None` if its buffer is detached.
pub(super) fn copy_of(array: &TypedArray<'_, u8>) -> Option<Vec<u8>> {
    // SAFETY: the slice is copied at once, so no JavaScript runs while it is alive.
    unsafe { array.as_bytes() }.map(<[u8]>::to_vec)
}

/// A module's QuickJS bytecode. Loading it is several times quicker than parsing the source.
#[derive(Debug, Clone)]
pub struct Bytecode(Arc<[u8]>);

impl Bytecode {
    /// The bytecode of a module that has not been evaluated.
    pub fn of(module: &Module<'_, Declared>) -> Result<Self> {
        Ok(Self(module.write(WriteOptions::default())?.into()))
    }

    /// Declares the module again, in any runtime.
    ///
    /// QuickJS resolves a module's imports while the module is only partly loaded. So an import that could
    /// lead back to this module must not be parsed from source or evaluated during this call.
    pub fn declare<'js>(&self, ctx: &Ctx<'js>) -> Result<Module<'js, Declared>> {
        // SAFETY: this QuickJS version wrote the bytes, in this process or in one whose `seal` was verified.
        // QuickJS copies whatever it keeps, so the bytes need not outlive the module.
        unsafe { Module::load(ctx.clone(), &self.0) }
    }
}

/// Declares a module that is built into eve-instr and is in no import cycle. Only the first engine
/// of a process parses the source, since parsing is most of the cost of starting an engine.
pub fn declare_built_in<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    source: impl FnOnce() -> String,
) -> Result<Module<'js, Declared>> {
    let known = BUILT_IN.lock().get(name).cloned();
    if let Some(bytecode) = known {
        return bytecode.declare(ctx);
    }
    let module = Module::declare(ctx.clone(), name, source())?;
    // `inspect` shows the source of Node's APIs, so every engine must keep that source.
    let options =
        WriteOptions { strip_source: !name.starts_with("node:"), ..WriteOptions::default() };
    let bytecode = Bytecode(module.write(options)?.into());
    BUILT_IN.lock().entry(name.into()).or_insert(bytecode);
    Ok(module)
}

/// Serializes `modules` for a later process, with the built-in modules that this process has
/// loaded.
///
/// `stamp` must be a digest of the source of all these modules. The engine trusts bytecode, so keep
/// the bytes where only someone who may run code as this user can write.
pub fn pack_bytecode(modules: &BTreeMap<String, Bytecode>, stamp: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    for (is_built_in, modules) in [(1, &*BUILT_IN.lock()), (0, modules)] {
        for (name, bytecode) in modules {
            for field in [&[is_built_in], name.as_bytes(), &bytecode.0] {
                body.extend((field.len() as u64).to_le_bytes());
                body.extend(field);
            }
        }
    }
    [seal(stamp, &body).as_bytes(), &*body].concat()
}

/// The packed modules, unless the bytes are damaged or come from another `stamp` or engine version.
pub fn unpack_bytecode(bytes: &[u8], stamp: &[u8]) -> Option<BTreeMap<String, Bytecode>> {
    let (sealed, mut body) = bytes.split_first_chunk()?;
    if seal(stamp, body) != *sealed {
        return None;
    }
    let mut field = || {
        let length = u64::from_le_bytes(body.split_off(..size_of::<u64>())?.try_into().ok()?);
        body.split_off(..usize::try_from(length).ok()?)
    };
    let (mut modules, mut built_in) = (BTreeMap::new(), BUILT_IN.lock());
    while let Some(is_built_in) = field() {
        let (name, bytes) = (str::from_utf8(field()?).ok()?, field()?);
        let known = if is_built_in == [1] { &mut *built_in } else { &mut modules };
        known.entry(name.into()).or_insert_with(|| Bytecode(bytes.into()));
    }
    Some(modules)
}

fn seal(stamp: &[u8], body: &[u8]) -> blake3::Hash {
    // SAFETY: `JS_GetVersion` returns a constant string that ends in a NUL.
    let engine = unsafe { CStr::from_ptr(rquickjs::qjs::JS_GetVersion()) };
    let purpose = format!("{engine:?} {} {} {stamp:?}", std::env::consts::ARCH, usize::BITS);
    blake3::keyed_hash(blake3::hash(purpose.as_bytes()).as_bytes(), body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_bytes_under_the_same_stamp_are_unpacked() {
        let modules = BTreeMap::from([("a.js".into(), Bytecode(Arc::new([1, 2, 3])))]);
        let packed = pack_bytecode(&modules, b"one");
        assert_eq!(*unpack_bytecode(&packed, b"one").unwrap()["a.js"].0, [1, 2, 3]);
        assert!(unpack_bytecode(&packed, b"two").is_none());
        for index in 0..packed.len() {
            let mut changed = packed.clone();
            changed[index] ^= 1;
            assert!(unpack_bytecode(&changed, b"one").is_none());
            assert!(unpack_bytecode(&packed[..index], b"one").is_none());
        }
    }
}
