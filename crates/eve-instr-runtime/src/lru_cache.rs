//! A bounded cache that grows with use.

use std::{hash::Hash, num::NonZeroUsize};

use lru::LruCache;

/// An empty cache that allocates as it fills. `LruCache::new` would allocate for `capacity` entries at once.
pub(crate) fn growing_to<K: Hash + Eq, V>(capacity: NonZeroUsize) -> LruCache<K, V> {
    let mut cache = LruCache::unbounded();
    cache.resize(capacity);
    cache
}
