//! The built-in engine: QuickJS, with the Node APIs of `eve-instr-node-apis`.

mod bridge;
mod interrupt;
mod linker;
mod rejections;
mod worker;

use std::{io, sync::Arc};

pub(crate) use worker::WorkerHandle;

use crate::engine::{Engine, Instance, InstanceConfig};

/// Runs each instance on a thread of its own.
pub(crate) struct QuickJs;

impl Engine for QuickJs {
    fn start(&self, config: Arc<InstanceConfig>) -> io::Result<Box<dyn Instance>> {
        Ok(Box::new(WorkerHandle::spawn(config)?.0))
    }
}
