//! The side of a context that only a runtime or a script engine uses.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;

use super::{Context, Evaluation};
use crate::{
    Digest, Hasher, Source, TenantId, Timestamp, ToolOutput,
    host::{CallFacts, LiveState, SessionSlot, StepFacts, TurnFacts},
    memo::{MemoSet, Memos},
};

/// For runtimes and script engines. An agent's own code needs none of these.
impl Context {
    /// The context for one evaluation of `source`, which has the `saved` memos.
    pub fn new(
        facts: Arc<TurnFacts>,
        source: Source,
        now: Timestamp,
        step: StepFacts,
        saved: MemoSet,
    ) -> Self {
        let (memos, traces) = (Memos::new(saved), Mutex::default());
        Self(Arc::new(Evaluation { facts, source, now, step, memos, call: None, traces }))
    }

    /// The context for one run of `tool`, or of one of its policies.
    pub fn for_call(
        facts: Arc<TurnFacts>,
        tool: Source,
        now: Timestamp,
        step: StepFacts,
        call: CallFacts,
    ) -> Self {
        let (memos, traces) = (Memos::new(MemoSet::default()), Mutex::default());
        let (source, call) = (tool, Some(call));
        Self(Arc::new(Evaluation { facts, source, now, step, memos, call, traces }))
    }

    /// All of the session's state, for a script engine that must copy it.
    pub fn live_state(&self) -> &LiveState {
        &self.0.step.state
    }

    /// The names of the values that were read or set here, which a runtime stores with a result.
    pub fn used_state(&self) -> BTreeSet<String> {
        self.0.traces.lock().used_state.clone()
    }

    /// Hands a runtime the result of a tool that returned `text`, with all that it added here.
    pub fn take_output(&self, text: String) -> ToolOutput {
        let mut traces = self.0.traces.lock();
        let attachments = std::mem::take(&mut traces.attachments);
        let (full_output, ends_turn) = (traces.full_output.take(), traces.ends_turn);
        ToolOutput { attachments, full_output, ends_turn, ..ToolOutput::ok(text) }
    }

    /// Holds what a script engine keeps in this process for this session alone.
    pub fn slot(&self) -> &SessionSlot {
        &self.0.facts.slot
    }

    /// The untyped memos beneath [`Context::memo`], for runtimes and script engines.
    pub fn memos(&self) -> &Memos {
        &self.0.memos
    }

    /// The idempotency key for a memo key from [`Memos::claim`].
    pub fn idempotency_key(&self, memo: Digest) -> String {
        let mut hasher = Hasher::default();
        hasher.field(self.tenant().map_or("", TenantId::as_str));
        hasher.field(self.session_id().as_str()).field(self.source().as_str()).field(memo);
        if let Some(call) = &self.0.call {
            hasher.field(self.turn_id().as_str()).field(call.reply.to_le_bytes()).field(&call.id);
        }
        if let Some(nonce) = self.0.facts.throwaway {
            hasher.field(nonce.to_le_bytes());
        }
        hasher.finish().to_string()
    }
}
