//! The rules again, over plain strings, with no journal and no code in common with the runtime.
//!
//! It counts no tokens. It is told where each compaction cut, and checks that the cut was allowed.

mod context;
mod turns;

use std::collections::{BTreeMap, VecDeque};

use super::actions::ResolverInputs;

/// What a request or a step leads to.
#[derive(Debug, PartialEq)]
pub(super) enum ExpectedStep {
    Model { system: Vec<String>, messages: Vec<String> },
    Tools(Vec<String>),
    Replied(String),
    Parked(Vec<String>),
    Failed(&'static str),
}

#[derive(Default)]
pub(super) struct Oracle {
    pub(super) restore: bool,
    pub(super) version: u8,
    pub(super) inputs: ResolverInputs,
    pub(super) tick: u32,
    /// Where each of this step's summaries cut. Whatever explains one takes it.
    pub(super) cuts: VecDeque<usize>,
    /// Whether this step found its prompt too large. The oracle has no sizes, so it is told.
    pub(super) is_too_large: bool,
    pub(super) runs: Vec<String>,
    pub(super) exists: bool,
    session_text: Option<String>,
    function_text: Option<String>,
    /// The runs whose results were stored.
    tally: usize,
    /// The tally at the latest call.
    told_tally: usize,
    memory_scope: Option<u8>,
    pinned: Vec<String>,
    history: Vec<String>,
    told: LatestTexts,
    /// The version on which the latest turn ran.
    entered_version: u8,
    /// Its key and its result.
    memo: Option<(u8, u32)>,
    turn: Option<Turn>,
    fates: BTreeMap<u8, DeliveryOutcome>,
}

/// The latest text of each function, and of the announcement.
type LatestTexts = BTreeMap<&'static str, String>;

#[derive(Default)]
struct Turn {
    id: Option<u8>,
    is_open: bool,
    system_text: Option<String>,
    first_message: usize,
    pending: Option<PendingMessages>,
    calls: Vec<Call>,
    offered_version: u8,
    /// Where in history its input stands, once a reply has put it there.
    input: Option<usize>,
    /// Whether it failed after a reply.
    is_stranded: bool,
    /// Whether the summariser was down before any of its calls.
    lacked_summarizer: bool,
}

/// What joins history only with the first reply.
struct PendingMessages {
    context: Vec<String>,
    record: Option<String>,
    input: String,
    told_before: LatestTexts,
}

struct Call {
    id: String,
    status: CallStatus,
}

#[derive(Clone, Copy, PartialEq)]
enum CallStatus {
    Asked,
    Running,
    Delegated,
    Done(&'static str),
}

/// What became of a delivery, unless it was withdrawn.
enum DeliveryOutcome {
    Replied(String),
    KeptSteps,
}

impl Oracle {
    pub(super) fn messages(&self) -> Vec<String> {
        let pending = self.turn.iter().flat_map(|turn| &turn.pending);
        let pending = pending.flat_map(|pending| {
            pending.context.iter().chain(&pending.record).chain([&pending.input])
        });
        self.history.iter().chain(pending).cloned().collect()
    }

    fn is_open(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_open)
    }

    fn turn(&mut self) -> &mut Turn {
        self.turn.as_mut().unwrap()
    }
}
