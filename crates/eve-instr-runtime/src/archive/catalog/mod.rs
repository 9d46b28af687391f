//! Finding sessions, and removing many at once, through the store's catalog.

mod filer;
mod find;
mod prune;
mod query;
mod scan;

use eve_instr_store::{Catalog, StoreError};

pub(crate) use self::filer::Filer;
pub use self::{
    prune::{Prune, Pruned},
    query::{Activity, Cursor, FoundSession, SessionPage, SessionQuery},
};
use crate::runtime::Shared;

impl Shared {
    pub(crate) fn catalog(&self) -> Result<&dyn Catalog, StoreError> {
        self.store.catalog().ok_or(StoreError::Unsupported("catalog"))
    }
}
