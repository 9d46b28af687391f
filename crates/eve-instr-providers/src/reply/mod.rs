//! What the protocols share in reading a reply.

pub(crate) mod draft;
pub(crate) mod failure;
