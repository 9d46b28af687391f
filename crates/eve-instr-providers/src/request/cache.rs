//! Anthropic's cache breakpoints, which OpenRouter passes on to Claude.

use serde::Serialize;

use super::{conversation::RequestMessage, json::Json};
use crate::dialect::{Api, Dialect, Quirk};

/// The value of a `cache_control` field.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(crate) struct Breakpoint {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

impl Breakpoint {
    /// The breakpoint that requests of `dialect` carry, if they carry one.
    pub(crate) fn of(dialect: &Dialect, model_options: &Json) -> Option<Self> {
        let ttl = || is_long_lived(&dialect.provider, model_options, || true).then_some("1h");
        has_breakpoints(dialect).then(|| Self { ttl: ttl() })
    }
}

pub(crate) fn has_breakpoints(dialect: &Dialect) -> bool {
    dialect.api == Api::Messages || dialect.has(Quirk::CacheBreakpoints)
}

/// A tool, block or part, which may end a cached prefix.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Cacheable<T> {
    Plain(T),
    Marked {
        #[serde(flatten)]
        item: T,
        cache_control: Breakpoint,
    },
}

/// `items`, with `breakpoint` on the last of them.
pub(crate) fn mark_last<T>(
    items: impl IntoIterator<Item = T>,
    breakpoint: Option<Breakpoint>,
) -> Vec<Cacheable<T>> {
    let mut items: Vec<_> = items.into_iter().map(Cacheable::Plain).collect();
    if let Some(cache_control) = breakpoint
        && let Some(Cacheable::Plain(item)) = items.pop()
    {
        items.push(Cacheable::Marked { item, cache_control });
    }
    items
}

/// Whether a request asks for a cache that lasts an hour.
pub(crate) fn is_long_lived(
    provider: &str,
    model_options: &Json,
    has_breakpoints: impl FnOnce() -> bool,
) -> bool {
    let is_an_hour = |path: &str| model_options.at(path).is_some_and(|ttl| ttl.value() == "1h");
    // `promptCache` reaches a server only in our own breakpoints.
    (is_an_hour("promptCache.anthropic.ttl") && has_breakpoints())
        || is_an_hour("providerOptions.anthropic.cacheControl.ttl")
        || is_an_hour(&format!("providerOptions.{provider}.cacheControl.ttl"))
}

/// Pairs `breakpoint` with the last entry, and with the entry that ended the previous request. Anthropic
/// looks only 20 blocks back for a cached prefix, and one step may add more than that.
pub(crate) fn marked<'e, 'a>(
    entries: &'e [RequestMessage<'a>],
    breakpoint: Option<Breakpoint>,
) -> impl Iterator<Item = (&'e RequestMessage<'a>, Option<Breakpoint>)> {
    let last_reply = entries.iter().rposition(|entry| matches!(entry, RequestMessage::Reply(_)));
    let is_marked = move |next: usize| next == entries.len() || Some(next) == last_reply;
    entries
        .iter()
        .zip(1..)
        .map(move |(entry, next)| (entry, breakpoint.filter(|_| is_marked(next))))
}
