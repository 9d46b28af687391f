//! A linear-time diff, which describes a text as ranges of an older text and added pieces.
//!
//! A diff by lines or fields would store a long string whole, and a diff by characters is quadratic.

use std::{cmp::Reverse, collections::HashMap, ops::Range};

use eve_instr_model::{journal::TextEdit, limits::STATE_VALUE_BYTES};

/// The old text is indexed in blocks of this size. A shorter match is not worth a `Keep` edit.
const BLOCK: usize = 32;

/// Bytes of the new text that the old text has at `from`.
struct CopiedBytes {
    bytes: Range<usize>,
    from: usize,
}

/// The edits that turn `old` into `new`.
pub(super) fn between(old: &str, new: &str) -> Vec<TextEdit> {
    let (mut edits, mut done) = (Vec::new(), 0);
    for CopiedBytes { bytes, from } in shared_runs(old.as_bytes(), new.as_bytes()) {
        let (start, end) =
            (new.ceil_char_boundary(bytes.start), new.floor_char_boundary(bytes.end));
        if end >= start + BLOCK {
            edits.extend((done < start).then(|| TextEdit::Add(new[done..start].into())));
            edits.push(TextEdit::Keep(from + start - bytes.start, from + end - bytes.start));
            done = end;
        }
    }
    edits.extend((done < new.len()).then(|| TextEdit::Add(new[done..].into())));
    edits
}

/// Applies `edits` to `old`. `None` if a range is invalid, or the text grows far past a value's size limit.
pub(super) fn apply(old: &str, edits: &[TextEdit]) -> Option<String> {
    edits.iter().try_fold(String::new(), |new, edit| {
        let piece = match edit {
            TextEdit::Keep(start, end) => old.get(*start..*end)?,
            TextEdit::Add(text) => text,
        };
        (new.len() <= STATE_VALUE_BYTES).then(|| new + piece)
    })
}

/// The common prefix, the matching runs in the middle, and the common suffix, in the order of `new`.
fn shared_runs(old: &[u8], new: &[u8]) -> Vec<CopiedBytes> {
    let start = common(old.iter(), new.iter());
    let end = common(old[start..].iter().rev(), new[start..].iter().rev());
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    // The first of several equal blocks wins, since its run can be the longest.
    let blocks = old[start..].chunks_exact(BLOCK).enumerate().rev();
    let blocks: HashMap<_, _> =
        blocks.map(|(index, block)| (block, start + index * BLOCK)).collect();
    let run_at = |at: usize| {
        let from = *blocks.get(new.get(at..at + BLOCK)?)?;
        Some(CopiedBytes { bytes: at..at + common(old[from..].iter(), new[at..].iter()), from })
    };
    let (mut runs, mut done) = (vec![CopiedBytes { bytes: 0..start, from: 0 }], start);
    while let Some(first) = (done..new.len()).find_map(run_at) {
        // In repetitive text the first matching block is seldom aligned, so look for a longer match.
        let later = (first.bytes.start + 1..first.bytes.start + BLOCK).filter_map(run_at);
        let farther = later.min_by_key(|run| Reverse(run.bytes.end));
        let CopiedBytes { bytes, from } =
            farther.filter(|run| run.bytes.end > first.bytes.end).unwrap_or(first);
        let back = common(old[..from].iter().rev(), new[done..bytes.start].iter().rev());
        done = bytes.end;
        runs.push(CopiedBytes { bytes: bytes.start - back..bytes.end, from: from - back });
    }
    runs.push(CopiedBytes { bytes: new.len()..new.len() + end, from: old.len() });
    runs
}

fn common<'a>(old: impl Iterator<Item = &'a u8>, new: impl Iterator<Item = &'a u8>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_give_the_new_text_whatever_was_changed() {
        let mut random = fastrand::Rng::with_seed(7);
        let words = ["é", "è", "ũ", "a", "🦀", "🦁", "\"", &"x".repeat(40), &"яю".repeat(20)];
        for _ in 0..2000 {
            let old: Vec<_> =
                (0..random.usize(..60)).filter_map(|_| random.choice(words)).collect();
            let mut new = old.clone();
            for _ in 0..random.usize(..5) {
                let at = random.usize(..=new.len());
                let removed = at..new.len().min(at + random.usize(..4));
                new.splice(removed, random.choice(words));
                let turn = random.usize(..=new.len());
                new.rotate_left(if random.u8(..4) == 0 { turn } else { 0 });
            }
            let (old, new) = (old.concat(), new.concat());
            assert_eq!(apply(&old, &between(&old, &new)), Some(new), "{old}");
        }
    }

    #[test]
    fn edits_that_do_not_fit_give_no_text() {
        assert_eq!(apply("é", &[TextEdit::Keep(0, 1)]), None);
        assert_eq!(apply("a", &[TextEdit::Keep(0, 2)]), None);
        assert_eq!(apply(&"a".repeat(1000), &vec![TextEdit::Keep(0, 1000); 2000]), None);
    }
}
