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

pub use self::locales::offset_at;
use super::HostOptions;

/// The functions of the group called `name`, if there is one.
pub(super) fn bindings<'js>(
    ctx: &Ctx<'js>,
    name: &str,
    options: &Arc<HostOptions>,
) -> rquickjs::Result<Option<Object<'js>>> {
    let exports = Object::new(ctx.clone())?;
    match name {
        "codecs" => codecs::define(&exports)?,
        "decimals" => decimals::define(&exports)?,
        "digests" => digests::define(&exports, options)?,
        "files" => files::define(&exports, options)?,
        "http" => http::define(&exports, options)?,
        "locales" => locales::define(&exports)?,
        "system" => system::define(&exports, options)?,
        "urls" => urls::define(&exports)?,
        _ => return Ok(None),
    }
    Ok(Some(exports))
}
