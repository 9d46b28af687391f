//! The WHATWG URL parser and form encoding.

use rquickjs::function::Func;
use rquickjs::{Object, Result};
use serde_json::{Value, json};
use url::{Url, form_urlencoded, quirks};

use super::values::{Json, LossyString};

pub(super) fn define<'js>(exports: &Object<'js>) -> Result<()> {
    let parse_form = |LossyString(form)| {
        Json(form_urlencoded::parse(form.as_bytes()).into_owned().collect::<Vec<_>>())
    };
    let encode_form =
        |LossyString(text)| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    exports.set("parse", Func::from(parse))?;
    exports.set("change", Func::from(change))?;
    exports.set("parseForm", Func::from(parse_form))?;
    exports.set("encodeForm", Func::from(encode_form))
}

fn parse(LossyString(input): LossyString, base: Option<LossyString>) -> Option<Json<Value>> {
    let base = base.map(|LossyString(base)| Url::parse(&base)).transpose().ok()?;
    Some(parts(Url::options().base_url(base.as_ref()).parse(&input).ok()?))
}

/// The parts after `part` is set to `value`, or nothing if the standard ignores that value.
fn change(
    LossyString(href): LossyString,
    part: String,
    LossyString(value): LossyString,
) -> Option<Json<Value>> {
    let mut url = Url::parse(&href).ok()?;
    match part.as_str() {
        "protocol" => quirks::set_protocol(&mut url, &value).ok()?,
        "username" => quirks::set_username(&mut url, &value).ok()?,
        "password" => quirks::set_password(&mut url, &value).ok()?,
        "host" => quirks::set_host(&mut url, &value).ok()?,
        "hostname" => quirks::set_hostname(&mut url, &value).ok()?,
        "port" => quirks::set_port(&mut url, &value).ok()?,
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return None,
    }
    Some(parts(url))
}

fn parts(url: Url) -> Json<Value> {
    Json(json!({
        "href": quirks::href(&url),
        "origin": quirks::origin(&url),
        "protocol": quirks::protocol(&url),
        "username": quirks::username(&url),
        "password": quirks::password(&url),
        "host": quirks::host(&url),
        "hostname": quirks::hostname(&url),
        "port": quirks::port(&url),
        "pathname": quirks::pathname(&url),
        "search": quirks::search(&url),
        "hash": quirks::hash(&url),
    }))
}
