//! A second implementation of the rules, over plain strings, with no journal and no runtime code.
//!
//! The oracle counts no tokens. The harness reports each compaction's cut, and the oracle validates it.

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
    /// The cut index of each summary in this step. The rule that accounts for a cut pops it.
    pub(super) cuts: VecDeque<usize>,
    /// Whether this step's prompt was too large. The harness sets this, since the oracle has no sizes.
    pub(super) is_too_large: bool,
    pub(super) runs: Vec<String>,
    pub(super) exists: bool,
    session_text: Option<String>,
    function_text: Option<String>,
    /// The number of tool runs whose results were stored.
    tally: usize,
    /// The tally at the latest call.
    told_tally: usize,
    memory_scope: Option<u8>,
    pinned: Vec<String>,
    history: Vec<String>,
    told: LatestTexts,
    /// The version on which the latest turn ran.
    entered_version: u8,
    /// The saved memo's key and result.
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
    /// The index of the turn's input in history, once a reply has put the input there.
    input: Option<usize>,
    /// Whether the turn failed after a reply.
    is_stranded: bool,
    /// Whether the summariser was failing before any model call of this turn.
    lacked_summarizer: bool,
}

/// The messages that join history only with the turn's first reply.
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

/// The outcome of a delivery whose turn got at least one reply.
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
