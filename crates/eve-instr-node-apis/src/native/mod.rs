//! The Rust functions that the scripts in `js/` call. Their JavaScript types are in `js/native/`.

mod background;
mod codecs;
mod decimals;
mod digests;
mod files;
mod http;
mod locales;
mod system;
mod urls;
mod values;

use std::sync::Arc;

use rquickjs::{Ctx, Object};

use super::HostOptions;

/// The functions of the group called `name`, if there is one.
pub(super) fn bindings<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    options: &Arc<HostOptions>,
) -> rquickjs::Result<Option<Object<'js>>> {
    let define = match name {
        "codecs" => codecs::define,
        "decimals" => decimals::define,
        "digests" => digests::define,
        "files" => files::define,
        "http" => http::define,
        "locales" => locales::define,
        "system" => system::define,
        "urls" => urls::define,
        _ => return Ok(None),
    };
    let exports = Object::new(ctx.clone())?;
    define(&exports, options)?;
    Ok(Some(exports))
}
