//! Locating the build's static text in stored bytes, so that a store can deduplicate it.
//!
//! Only these are shared: static system text, seeds, static tools, the announcement of static skills,
//! resolver versions and the runtime's own model. Resolver output may hold a caller's data, so it is never
//! shared between sessions, however often it repeats.

use std::ops::Range;

use eve_instr_model::{
    Message, Origin, Scope, Subject, SystemPart, ToolSpec,
    journal::{Entry, SystemEdit},
};
use memchr::memmem;
use serde::Serialize;

use crate::rules::{State, is_seed};

/// The minimum size of a shared piece, in bytes. A shorter piece is cheaper to store inline.
const SHORTEST_PIECE: usize = 96;
/// Limits the pieces, since each costs a search. Many occur only where static and dynamic text alternate.
const MOST_PIECES: usize = 32;

/// Whether the skills and the model are static. A running turn sets this, since entries do not record it.
#[derive(Clone, Copy, Default)]
pub(super) struct StaticFlags {
    pub(super) skills: bool,
    pub(super) model: bool,
}

/// Pieces of static JSON, each exactly as it is serialized in a commit or a checkpoint.
#[derive(Default)]
pub(super) struct SharedJsonFragments(Vec<Vec<u8>>);

impl SharedJsonFragments {
    pub(super) fn of_entries(entries: &[Entry], known: StaticFlags) -> Self {
        let mut built = Self::default();
        built.add_runs(
            entries,
            |entry| matches!(entry, Entry::Context(message) if is_seed(message)),
        );
        for entry in entries {
            match entry {
                Entry::System(edits) => built.add_runs(
                    edits,
                    |edit| matches!(edit, SystemEdit::Add(part) if is_static(part)),
                ),
                Entry::Tools(specs) | Entry::DeferredTools(specs) => built.add_tools(specs),
                Entry::Context(Message {
                    origin: Origin::Announcement(Subject::Skills), ..
                }) => {
                    built.add_runs([entry], |_| known.skills);
                }
                Entry::Versions(_) => built.add_runs([entry], |_| true),
                Entry::Model(_) => built.add_runs([entry], |_| known.model),
                _ => {}
            }
        }
        built
    }

    pub(super) fn of_state(state: &State) -> Self {
        let mut built = Self::default();
        built.add_runs(state.prompt.system.parts(), is_static);
        built.add_runs(state.tracking.pinned.iter(), is_seed);
        built.add_tools(state.prompt.tools.specs());
        built.add_tools(&state.deferred_tools);
        built
    }

    fn add_tools(&mut self, specs: &[ToolSpec]) {
        self.add_runs(specs, |spec| spec.source.is_none());
    }

    /// Adds one piece for each run of consecutive `items` that satisfy `is_built`.
    fn add_runs<'a, T: Serialize + 'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a T>,
        is_built: impl Fn(&T) -> bool,
    ) {
        let mut run = Vec::new();
        for item in items {
            if !is_built(item) {
                self.add(std::mem::take(&mut run));
                continue;
            }
            if !run.is_empty() {
                run.push(b',');
            }
            serde_json::to_writer(&mut run, item).expect("entries always serialize");
        }
        self.add(run);
    }

    fn add(&mut self, piece: Vec<u8>) {
        if piece.len() >= SHORTEST_PIECE && self.0.len() < MOST_PIECES && !self.0.contains(&piece) {
            self.0.push(piece);
        }
    }

    /// The byte ranges of the pieces in `bytes`, sorted and without overlaps.
    pub(super) fn ranges_in(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for piece in &self.0 {
            ranges.extend(memmem::find_iter(bytes, piece).map(|start| start..start + piece.len()));
        }
        ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        ranges.dedup_by(|later, earlier| later.start < earlier.end);
        ranges
    }
}

fn is_static(part: &SystemPart) -> bool {
    part.scope == Scope::Static
}
