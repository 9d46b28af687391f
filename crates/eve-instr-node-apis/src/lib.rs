#![doc = include_str!("../README.md")]

mod bounded;
#[cfg(feature = "engine")]
mod dotenv;
#[cfg(feature = "engine")]
mod environment;
#[cfg(feature = "engine")]
mod install;
#[cfg(feature = "engine")]
mod member_names;
#[cfg(feature = "engine")]
mod native;
mod observer;
#[cfg(feature = "engine")]
mod options;
#[cfg(feature = "engine")]
mod scripts;
#[cfg(feature = "engine")]
mod unsafe_calls;

pub use self::{
    bounded::read_at_most,
    observer::{BuildInput, OutsideRead, ReadObserver},
};
#[cfg(feature = "engine")]
pub use self::{
    environment::Environment,
    install::{install, module_source, require_builtin},
    native::offset_at,
    options::{ConsoleSink, HostOptions},
    unsafe_calls::{Bytecode, declare_built_in, pack_bytecode, unpack_bytecode},
};

/// The `code` of an error about a feature that eve-instr lacks.
pub const REFUSAL_CODE: &str = "ERR_NOT_SUPPORTED";

/// The size limit, in bytes, of a file that a module reads with `node:fs`.
pub const READ_BYTES: u64 = 64 << 20;
