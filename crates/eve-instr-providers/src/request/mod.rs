//! What the protocols share in writing a request. Their wire types borrow from the prompt, and
//! write their fields in a fixed order.

pub(crate) mod calls;
pub(crate) mod checks;
pub(crate) mod conversation;
pub(crate) mod extras;
pub(crate) mod files;
pub(crate) mod json;
pub(crate) mod parameters;
pub(crate) mod schemas;
pub(crate) mod text;
