//! The tools and notices that eve-instr gives a model by itself. They know nothing of a session.

pub(crate) mod announcement;
pub(crate) mod excerpt;
pub(crate) mod paging;
pub(crate) mod search;
pub(crate) mod skills;
