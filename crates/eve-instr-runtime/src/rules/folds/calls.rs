//! Rebuilding past model calls, each from the state that preceded it.

use std::sync::Arc;

use eve_instr_model::{
    Digest, Message, ModelProfile, Origin,
    journal::{Entry, RecordedFact, SummaryCall},
};

use super::{CallTracker, ImpliedFact, bookkeeping, cache_break, usage_in};
use crate::{
    BreakCause, CallReport, PastCall, Prefix,
    rules::{
        State,
        window::{summary_prompt, with_reply_limit},
    },
};

/// A past model call, with its prompt and its outcome.
pub(crate) struct RebuiltCall {
    pub(crate) report: CallReport,
    pub(crate) given: PastCall,
    /// The stored digest of the call's prompt.
    pub(crate) digest: Digest,
}

/// The latest ordinary call, whose prompt a provider may have cached.
pub(crate) struct PreviousCall {
    pub(crate) given: PastCall,
    /// How history has changed since the call.
    change: Option<BreakCause>,
}

impl PreviousCall {
    pub(crate) fn new(given: PastCall) -> Self {
        Self { given, change: None }
    }

    /// The latest call of `state`, unless more than new messages came after that call.
    pub(crate) fn still_in(state: &State) -> Option<Self> {
        let latest = state.latest_call.as_ref()?;
        let mut given = ordinary_call(state, latest.model.clone());
        given.prompt.messages.split_off(latest.messages);
        (given.prompt.digest() == latest.prompt).then(|| Self::new(given))
    }

    /// Notes how `entry` changes history. A clear or a compaction overrides any earlier change. Otherwise the
    /// first change wins.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        let so_far = self.change.take();
        self.change = match entry {
            Entry::Compacted { .. } => Some(BreakCause::Compaction),
            Entry::Cleared { .. } => Some(BreakCause::Clear),
            Entry::Shortened(_) => so_far.or(Some(BreakCause::Shortening)),
            Entry::Restored => so_far.or(Some(BreakCause::Restoration)),
            Entry::Recorded(RecordedFact::History { .. }) => so_far.or(Some(BreakCause::Rewrite)),
            _ => so_far,
        };
    }

    /// The prefix that `next` shares with this call.
    pub(crate) fn prefix_of(&self, next: &PastCall) -> Prefix {
        let cause = self.change.clone().unwrap_or(BreakCause::Withdrawal);
        cache_break::compare(&self.given, next, cause)
    }
}

#[derive(Default)]
pub(crate) struct CallRebuilder {
    count: u64,
    tracker: CallTracker,
    /// The latest call, while later entries may still add its reply or usage.
    unsettled: Option<RebuiltCall>,
    previous: Option<PreviousCall>,
    /// A cache of the transcript that a compaction's slices share, keyed by the digest of its messages.
    transcript: Option<(Digest, String)>,
}

impl CallRebuilder {
    /// Returns the call that `entry` makes final, if any. `state` is the state before `entry`.
    pub(crate) fn apply(
        &mut self,
        state: &State,
        entry: &Entry,
        implied: ImpliedFact<'_>,
    ) -> Option<RebuiltCall> {
        if let Some(previous) = &mut self.previous {
            previous.apply(entry);
        }
        self.tracker.apply(entry, implied);
        if let Some(usage) = usage_in(entry) {
            let is_retry =
                matches!(entry, Entry::Wasted(_)) && implied != ImpliedFact::UsageOfFailedCall;
            self.amend(|call| {
                if is_retry { call.retried = Some(usage) } else { call.usage = Some(usage) }
            });
        }
        match entry {
            Entry::Call { prompt, reply_limit, window, summary, .. } => {
                let mut given = match summary {
                    Some(summary) => self.summary_call(state, summary),
                    None => {
                        PastCall { window: *window, ..ordinary_call(state, state.latest_model()) }
                    }
                };
                given.prompt = with_reply_limit(given.prompt, *reply_limit);
                self.count += 1;
                let (call, model) = self.tracker.latest()?;
                let mut report = CallReport {
                    number: self.count,
                    turn: state.turns,
                    at: call.at,
                    model: model.into(),
                    deployment: state.deployment,
                    caller: state.caller.as_ref().map(|caller| caller.principal_id.clone()),
                    is_summary: call.is_summary(),
                    is_copy: call.is_copy,
                    recorded: state.recorded.clone(),
                    estimated_tokens: given.prompt.tokens(),
                    usage: None,
                    retried: None,
                    reply: None,
                    failure: None,
                    prefix_kept: None,
                    breaks: Vec::new(),
                    shared_messages: 0,
                };
                if summary.is_none() {
                    self.compare_with_previous(&given, &mut report);
                }
                return self.unsettled.replace(RebuiltCall { report, given, digest: *prompt });
            }
            Entry::Replied { message, .. } => self.amend(|call| call.reply = Some(message.clone())),
            Entry::CallFailed(reason) => self.amend(|call| call.failure = Some(reason.clone())),
            Entry::Compacted { summary, .. } => {
                self.amend(|call| call.reply = Some(summary.clone()));
                self.transcript = None;
            }
            Entry::TurnEnded(_) => return self.settle(),
            Entry::Deployed(_)
            | Entry::SessionStarted { .. }
            | Entry::TurnStarted(_)
            | Entry::TurnReopened
            | Entry::Context(_)
            | Entry::LimitReached
            | Entry::LimitLifted(_)
            | Entry::Captured
            | Entry::Summarized(_)
            | Entry::Wasted(_)
            | Entry::Cleared { .. }
            | Entry::Shortened(_)
            | Entry::Restored
            | Entry::Recorded(_)
            | Entry::Tool { .. }
            | bookkeeping!() => {}
        }
        None
    }

    /// Returns the latest call, once no more entries will amend it.
    pub(crate) fn settle(&mut self) -> Option<RebuiltCall> {
        self.unsettled.take()
    }

    pub(crate) fn into_previous(self) -> Option<PreviousCall> {
        self.previous
    }

    fn compare_with_previous(&mut self, call: &PastCall, report: &mut CallReport) {
        if let Some(previous) = self.previous.replace(PreviousCall::new(call.clone())) {
            let prefix = previous.prefix_of(call);
            let share = prefix.kept as f64 / previous.given.prompt.tokens().max(1) as f64;
            report.prefix_kept = Some(if prefix.breaks.is_empty() { 1.0 } else { share });
            (report.breaks, report.shared_messages) = (prefix.breaks, prefix.shared_messages);
        }
    }

    fn summary_call(&mut self, state: &State, call: &SummaryCall) -> PastCall {
        let SummaryCall { model, messages, earlier, recorded, .. } = call;
        let model = Arc::new(model.clone());
        if let Some(prompt) = recorded.clone() {
            return PastCall::new(prompt, model);
        }
        // One slice's summary is stored only inside the next slice's call, as `earlier`.
        if let Some(earlier) = earlier {
            self.amend(|call| {
                if call.is_summary && call.failure.is_none() {
                    call.reply = Some(Message::new(Origin::Summary, earlier.as_str()));
                }
            });
        }
        let digest = state.history().digest_before(*messages);
        self.transcript.take_if(|(of, _)| *of != digest);
        let (_, transcript) = self.transcript.get_or_insert_with(|| {
            (digest, summary_prompt::transcript(state.history(), *messages))
        });
        PastCall::new(summary_prompt::prompt(call, transcript), model)
    }

    fn amend(&mut self, change: impl FnOnce(&mut CallReport)) {
        if let Some(call) = &mut self.unsettled {
            change(&mut call.report);
        }
    }
}

/// The call that gives the prompt of `state` to `model`.
pub(crate) fn ordinary_call(state: &State, model: Arc<ModelProfile>) -> PastCall {
    let chosen_by = state.choices.choice_of(&model.id).map(|(source, _)| source.clone());
    PastCall { prompt: state.prompt.clone(), model, chosen_by, window: None }
}
