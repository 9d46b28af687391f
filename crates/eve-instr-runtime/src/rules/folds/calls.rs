//! Past calls, rebuilt from the state before each.

use std::sync::Arc;

use eve_instr_model::{
    ModelProfile, Prompt, Timestamp,
    journal::{Entry, SummaryCall},
};

use super::cache_break;
use crate::{
    BreakCause, CallReport, PastCall,
    rules::{
        State,
        window::{summary_prompt, with_reply_limit},
    },
};

#[derive(Default)]
pub(crate) struct CallReports {
    pub(crate) reports: Vec<CallReport>,
    /// The latest ordinary call.
    previous: Option<PastCall>,
    /// The greatest thing that has happened to history since.
    change: Option<BreakCause>,
}

impl CallReports {
    /// `state` is the one before `entry`.
    pub(crate) fn apply(&mut self, state: &State, entry: &Entry) {
        match entry {
            Entry::Call { at, reply_limit, summary, .. } => {
                self.add(
                    state,
                    *at,
                    rebuild(state, *reply_limit, summary.as_deref()),
                    summary.is_some(),
                );
            }
            Entry::Replied { usage, .. } | Entry::Summarized(usage) => {
                self.amend(|call| call.usage = *usage)
            }
            Entry::Wasted(usage) => self.amend(|call| call.usage = Some(*usage)),
            Entry::CallFailed(reason) => self.amend(|call| call.failure = Some(reason.clone())),
            Entry::Compacted { .. } => self.change = Some(BreakCause::Compaction),
            Entry::Cleared { .. } => self.change = Some(BreakCause::Clear),
            Entry::Shortened(_) => {
                self.change.get_or_insert(BreakCause::Shortening);
            }
            Entry::Restored => {
                self.change.get_or_insert(BreakCause::Restoration);
            }
            Entry::Deployed(_)
            | Entry::SessionStarted { .. }
            | Entry::TurnStarted(_)
            | Entry::TurnReopened
            | Entry::TurnEnded(_)
            | Entry::Context(_)
            | Entry::Untracked(_)
            | Entry::Memos { .. }
            | Entry::System(_)
            | Entry::Tools(_)
            | Entry::Model(_)
            | Entry::Options(_)
            | Entry::Overflowed(_)
            | Entry::WindowLowered(_)
            | Entry::WindowReset
            | Entry::Crowded(_)
            | Entry::Tool { .. } => {}
        }
    }

    fn add(&mut self, state: &State, at: Timestamp, call: PastCall, is_summary: bool) {
        let mut report = CallReport {
            number: self.reports.len() as u64 + 1,
            turn: state.turns,
            at,
            model: call.model.id.clone(),
            is_summary,
            estimated_tokens: call.prompt.tokens(),
            usage: None,
            failure: None,
            prefix_kept: None,
            breaks: Vec::new(),
        };
        if !is_summary {
            let cause = self.change.take().unwrap_or(BreakCause::Withdrawal);
            if let Some(previous) = &self.previous {
                let (kept, breaks) = cache_break::compare(previous, &call, cause);
                (report.prefix_kept, report.breaks) = (Some(kept), breaks);
            }
            self.previous = Some(call);
        }
        self.reports.push(report);
    }

    fn amend(&mut self, change: impl FnOnce(&mut CallReport)) {
        if let Some(call) = self.reports.last_mut() {
            change(call);
        }
    }
}

/// What the call with this record was given, in the state before it.
pub(crate) fn rebuild(
    state: &State,
    reply_limit: Option<u64>,
    summary: Option<&SummaryCall>,
) -> PastCall {
    let (prompt, model) = match summary {
        None => {
            let model =
                state.model.clone().unwrap_or_else(|| Arc::new(ModelProfile::new("unnamed")));
            (state.prompt.clone(), model)
        }
        Some(SummaryCall { model, messages, bytes, earlier, options }) => {
            let transcript = summary_prompt::transcript(state.history(), *messages);
            let slice = transcript.get(bytes.clone()).unwrap_or_default();
            let prompt = summary_prompt::prompt(slice, earlier.as_deref());
            (Prompt { options: options.clone(), ..prompt }, Arc::new(model.clone()))
        }
    };
    PastCall { prompt: with_reply_limit(prompt, reply_limit), model }
}
