//! The built-in engine: QuickJS, with the Node APIs of `eve-instr-node-apis`.

mod bridge;
mod compiled;
mod interrupt;
mod linker;
mod rejections;
mod worker;

use std::{io, sync::Arc};

pub(crate) use compiled::Compiled;
pub use compiled::{restore_bytecode, save_bytecode};

use crate::engine::{Engine, Instance, Setup};

/// Runs each instance on a thread of its own.
#[derive(Debug, Clone, Copy, Default)]
pub struct QuickJs;

impl Engine for QuickJs {
    fn start(&self, setup: Arc<Setup>) -> io::Result<Box<dyn Instance>> {
        Ok(Box::new(worker::WorkerHandle::start(setup)?))
    }
}
