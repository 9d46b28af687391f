//! A bounded cache that grows with use.

use std::{hash::Hash, num::NonZeroUsize};

use lru::LruCache;

/// An empty cache. `LruCache::new` would reserve room for `capacity` entries that may never come.
pub(crate) fn growing_to<K: Hash + Eq, V>(capacity: NonZeroUsize) -> LruCache<K, V> {
    let mut cache = LruCache::unbounded();
    cache.resize(capacity);
    cache
}
