//! Encodes and decodes column values, for both SQLite and PostgreSQL.

use std::{borrow::Cow, ops::Range};

use eve_instr_model::Digest;

use crate::{IndexQuery, IndexUpdate, TurnStatus};

/// The commit number under which a checkpoint's splices are kept. No commit has it.
pub(crate) const OF_CHECKPOINT: i64 = 0;

/// Converts to SQL's signed integer, saturating. No real commit number is large enough to saturate.
pub(crate) fn column_number(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A piece of shared text, with its offset in the whole commit or checkpoint.
pub(crate) struct SharedTextSplice<Text> {
    pub(crate) offset: i64,
    pub(crate) text: Text,
}

/// Splits `bytes` into the unshared rest and the `shared` ranges. An invalid range is not cut out.
pub(crate) fn cut<'a>(
    bytes: &'a [u8],
    shared: &[Range<usize>],
) -> (Cow<'a, [u8]>, Vec<SharedTextSplice<&'a [u8]>>) {
    let (mut rest, mut splices, mut done) = (Vec::new(), Vec::new(), 0);
    for range in shared.iter().filter(|range| !range.is_empty()) {
        if let (Some(before), Some(text)) = (bytes.get(done..range.start), bytes.get(range.clone()))
        {
            rest.extend_from_slice(before);
            splices.push(SharedTextSplice { offset: column_number(range.start as u64), text });
            done = range.end;
        }
    }
    if splices.is_empty() {
        return (bytes.into(), splices);
    }
    rest.extend_from_slice(&bytes[done..]);
    (rest.into(), splices)
}

/// Undoes [`cut`]. Damaged rows produce wrong bytes, which the caller's checksum detects.
pub(crate) fn join(rest: Vec<u8>, splices: &[SharedTextSplice<impl AsRef<[u8]>>]) -> Vec<u8> {
    if splices.is_empty() {
        return rest;
    }
    let (mut whole, mut rest) = (Vec::new(), rest.as_slice());
    for SharedTextSplice { offset, text } in splices {
        let gap = usize::try_from(*offset).unwrap_or(0).saturating_sub(whole.len());
        let (before, after) = rest.split_at(gap.min(rest.len()));
        whole.extend_from_slice(before);
        whole.extend_from_slice(text.as_ref());
        rest = after;
    }
    whole.extend_from_slice(rest);
    whole
}

pub(crate) fn digests_column(digests: &[Digest]) -> Vec<u8> {
    digests.iter().flat_map(Digest::as_ref).copied().collect()
}

pub(crate) fn digests_in(column: &[u8]) -> Vec<Digest> {
    column.as_chunks().0.iter().copied().map(Digest::from).collect()
}

/// The status, the turns, the caller and the title that `update` gives a session.
pub(crate) fn entry_columns(
    update: Option<&IndexUpdate>,
) -> (Option<i64>, i64, Option<&str>, Option<&str>) {
    let Some(IndexUpdate { entry, .. }) = update else { return Default::default() };
    let (caller, title) = (entry.caller.as_deref(), entry.title.as_deref());
    (Some(entry.status as i64), column_number(entry.turns), caller, title)
}

/// `None` for an unindexed session.
pub(crate) fn status_in(column: Option<i64>) -> Option<TurnStatus> {
    let all = [TurnStatus::Idle, TurnStatus::Open, TurnStatus::Parked];
    all.into_iter().find(|status| Some(*status as i64) == column)
}

impl IndexQuery {
    /// A bit mask of the statuses that match, in which a status's number is its bit.
    pub(crate) fn status_bits(&self) -> i64 {
        let bits = self.statuses.iter().map(|status| 1 << *status as i64);
        bits.reduce(|all, bit| all | bit).unwrap_or(-1)
    }

    /// Whether no idle session can match, so the partial index of non-idle and unindexed sessions suffices.
    pub(crate) fn excludes_idle(&self) -> bool {
        self.status_bits() & 1 << TurnStatus::Idle as i64 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_undoes_cutting_whatever_the_ranges() {
        let (bytes, mut random) = (b"0123456789abcdef", fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let ranges: Vec<_> =
                (0..random.usize(..5)).map(|_| random.usize(..20)..random.usize(..20)).collect();
            let (rest, splices) = cut(bytes, &ranges);
            assert_eq!(join(rest.into(), &splices), bytes, "{ranges:?}");
        }
        assert_eq!(*cut(bytes, &[0..2, 2..4, 6..16]).0, *b"45");
    }
}
