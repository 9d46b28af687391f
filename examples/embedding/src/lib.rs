//! The programs are in `examples/`. This library is here to compile the manual's Rust samples.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Embedding;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/service.md")]
struct Service;
