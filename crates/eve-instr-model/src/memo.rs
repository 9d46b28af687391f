//! The rules for memos, shared by resolvers in every language.
//!
//! Error messages here never include a key or a result, since errors end up in logs.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    future::poll_fn,
    pin::pin,
    ptr,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    CancellationToken, Digest, JsonText, Scope, Source,
    journal::Entry,
    limits::{MEMO_DEFINITION_BYTES, MEMO_KEY_BYTES, MEMO_RESULT_BYTES},
};

/// The saved results of one definition, by the digest of their key.
pub type MemoSet = Arc<BTreeMap<Digest, JsonText>>;

/// The argument of the function that computes a memo.
#[derive(Debug, Clone)]
pub struct MemoCall {
    /// A key to pass to outside services. It is the same on every run for this session, definition and memo
    /// key. In a tool, it is also specific to the tool call.
    pub idempotency_key: String,
    /// Cancelled when the result is no longer wanted.
    pub cancellation: CancellationToken,
}

/// A misuse of memos.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoError {
    /// One evaluation used a key twice.
    #[error("a memo key was used twice in one evaluation; give each memo a key of its own")]
    DuplicateKey,
    /// A memo was used inside another memo's function.
    #[error("memos cannot be nested; await the inner one first, and use its result in the outer")]
    Nested,
    /// A key, a result or a definition's memos are over their limit.
    #[error("{what} has {bytes} bytes, over the limit of {limit}; keep ids, not whole records")]
    TooLarge {
        /// Names the key, result or set of memos that is too large.
        what: &'static str,
        /// The size that was refused.
        bytes: usize,
        /// The limit, in bytes.
        limit: usize,
    },
}

/// The memos of one evaluation.
pub struct EvaluationMemos {
    earlier: MemoSet,
    progress: Mutex<UsedMemos>,
}

#[derive(Default)]
struct UsedMemos {
    claimed: BTreeSet<Digest>,
    fresh: BTreeMap<Digest, JsonText>,
    /// The total size of the memos that would be kept if the evaluation succeeded.
    bytes: usize,
}

impl EvaluationMemos {
    pub(crate) fn new(earlier: MemoSet) -> Self {
        Self { earlier, progress: Mutex::default() }
    }

    /// Marks `key` as used in this evaluation. Returns the key's digest, and the saved result if any.
    pub fn claim(&self, key: Value) -> Result<(Digest, Option<JsonText>), MemoError> {
        let key = JsonText::from(key);
        within("a memo's key", key.as_str().len(), MEMO_KEY_BYTES)?;
        let key = Digest::of(key.as_str());
        let mut progress = self.progress.lock();
        if !progress.claimed.insert(key) {
            return Err(MemoError::DuplicateKey);
        }
        let saved = self.earlier.get(&key).cloned();
        progress.bytes += saved.as_ref().map_or(0, footprint);
        within(ALL_MEMOS, progress.bytes, MEMO_DEFINITION_BYTES)?;
        Ok((key, saved))
    }

    /// Saves the result for a key from [`EvaluationMemos::claim`].
    pub fn save(&self, key: Digest, result: JsonText) -> Result<(), MemoError> {
        within("a memo's result", result.as_str().len(), MEMO_RESULT_BYTES)?;
        let mut progress = self.progress.lock();
        let replaced = self.earlier.get(&key).map_or(0, footprint);
        let bytes = progress.bytes.saturating_sub(replaced) + footprint(&result);
        within(ALL_MEMOS, bytes, MEMO_DEFINITION_BYTES)?;
        progress.bytes = bytes;
        progress.fresh.insert(key, result);
        Ok(())
    }

    /// Ends the evaluation. Returns the entry that records the changes to the memos of `source`, if any.
    ///
    /// After a success only the keys that were used are kept. After a failure the earlier keys are
    /// kept too, if they fit within the limit.
    pub fn finish(&self, source: &Source, scope: Scope, succeeded: bool) -> Option<Entry> {
        let UsedMemos { claimed, fresh, bytes } = std::mem::take(&mut *self.progress.lock());
        let unused = || self.earlier.iter().filter(|(key, _)| !claimed.contains(key));
        let all_fit = || {
            bytes + unused().map(|(_, result)| footprint(result)).sum::<usize>()
                <= MEMO_DEFINITION_BYTES
        };
        let keep_unused = !succeeded && all_fit();
        let dropped: Vec<_> = unused().filter(|_| !keep_unused).map(|(key, _)| *key).collect();
        let is_changed = !(fresh.is_empty() && dropped.is_empty());
        is_changed.then(|| Entry::Memos { source: source.clone(), scope, saved: fresh, dropped })
    }

    pub(crate) fn is_computing(&self) -> bool {
        ptr::eq(COMPUTING.get(), self)
    }
}

const ALL_MEMOS: &str = "this definition's set of memos";

fn footprint(result: &JsonText) -> usize {
    2 * size_of::<Digest>() + result.as_str().len()
}

fn within(what: &'static str, bytes: usize, limit: usize) -> Result<(), MemoError> {
    if bytes <= limit { Ok(()) } else { Err(MemoError::TooLarge { what, bytes, limit }) }
}

thread_local! {
    /// The evaluation whose memo function this thread is polling. The pointer is only compared,
    /// never read.
    static COMPUTING: Cell<*const EvaluationMemos> = const { Cell::new(ptr::null()) };
}

/// Sets `COMPUTING` during each poll of `future`, to distinguish a nested memo from a concurrent memo.
pub(crate) async fn computing<T>(memos: &EvaluationMemos, future: impl Future<Output = T>) -> T {
    struct RestoreOnDrop(*const EvaluationMemos);
    impl Drop for RestoreOnDrop {
        fn drop(&mut self) {
            COMPUTING.set(self.0);
        }
    }

    let mut future = pin!(future);
    poll_fn(|task| {
        let _restore = RestoreOnDrop(COMPUTING.replace(memos));
        future.as_mut().poll(task)
    })
    .await
}
