//! Hashes and secure random bytes.

use std::sync::Arc;

use md5::{Digest, Md5};
use ring::{digest, hmac};
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};

use super::values::{Bytes, OrThrow};
use crate::{HostOptions, OutsideRead};

pub(super) fn define<'js>(exports: &Object<'js>, options: &Arc<HostOptions>) -> Result<()> {
    let host = Arc::clone(options);
    let random = move |ctx: Ctx<'js>, length: usize| {
        host.observe(OutsideRead::Random);
        let mut bytes = vec![0; length];
        getrandom::fill(&mut bytes).or_throw(&ctx).map(|()| Bytes(bytes))
    };
    exports.set("random", Func::from(random))?;
    exports.set("hash", Func::from(hash))?;
    exports.set("sign", Func::from(sign))
}

fn algorithm(name: &str) -> Option<hmac::Algorithm> {
    match name {
        "sha1" => Some(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
        "sha256" => Some(hmac::HMAC_SHA256),
        "sha384" => Some(hmac::HMAC_SHA384),
        "sha512" => Some(hmac::HMAC_SHA512),
        _ => None,
    }
}

fn hash(name: String, Bytes(data): Bytes) -> Option<Bytes> {
    if name == "md5" {
        return Some(Bytes(Md5::digest(data).to_vec()));
    }
    Some(Bytes(digest::digest(algorithm(&name)?.digest_algorithm(), &data).as_ref().to_vec()))
}

fn sign(name: String, Bytes(key): Bytes, Bytes(data): Bytes) -> Option<Bytes> {
    Some(Bytes(hmac::sign(&hmac::Key::new(algorithm(&name)?, &key), &data).as_ref().to_vec()))
}
