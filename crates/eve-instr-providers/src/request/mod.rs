//! Request encoding that all protocols share. Each protocol's wire types borrow from the prompt, and
//! write their fields in a fixed order.

pub(crate) mod cache;
pub(crate) mod calls;
pub(crate) mod checks;
pub(crate) mod conversation;
pub(crate) mod files;
pub(crate) mod options;
pub(crate) mod overlay;
pub(crate) mod parameters;
pub(crate) mod schemas;
pub(crate) mod text;

pub(crate) use eve_instr_model::json_tree as json;
