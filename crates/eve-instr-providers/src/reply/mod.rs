//! Reply decoding that all protocols share.

pub(crate) mod failure;
pub(crate) mod partial;
