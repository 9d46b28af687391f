//! Past calls, rebuilt by folding the journal up to them.

use std::sync::Arc;

use eve_instr_model::{
    ModelProfile, Timestamp, Usage,
    journal::{Entry, SummaryCall},
};
use serde::Serialize;

use super::cache_break::{self, BreakCause, CacheBreak};
use crate::{
    Error, Prompt, Session,
    driver::Reader,
    rules::{State, summary_prompt},
};

/// One past call, and how it compares with the ordinary call before it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallReport {
    /// Its number in the session, from 1.
    pub number: u64,
    /// The latest turn that had begun.
    pub turn: u64,
    /// When it was made.
    pub at: Timestamp,
    /// The model's id.
    pub model: String,
    /// Whether it asked for a summary.
    pub is_summary: bool,
    /// Our estimate of its prompt.
    pub estimated_tokens: u64,
    /// What the provider counted, cached tokens included.
    pub usage: Option<Usage>,
    /// Why it gave nothing of use, if it did not.
    pub failure: Option<String>,
    /// The share of the previous prompt, from 0 to 1, with which this one begins. A first call and
    /// a summary call have none.
    pub prefix_kept: Option<f64>,
    /// Each change that kept the share below 1, in prompt order.
    pub breaks: Vec<CacheBreak>,
}

/// Exactly what a past call was given.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PastCall {
    /// The prompt.
    pub prompt: Prompt,
    /// The model and its parameters.
    pub model: Arc<ModelProfile>,
}

impl Session {
    /// Every call that the session has made, failed and summary calls too.
    pub async fn explain(&self) -> Result<Vec<CallReport>, Error> {
        let mut reports: Vec<CallReport> = Vec::new();
        let mut previous = None;
        let mut history_cause = BreakCause::Withdrawal;
        self.replay(|state, entry| match (entry, reports.last_mut()) {
            (Entry::Call { at, summary, .. }, _) => {
                let call = rebuild(state, summary.as_deref());
                let mut report = CallReport {
                    number: reports.len() as u64 + 1,
                    turn: state.turns,
                    at: *at,
                    model: call.model.id.clone(),
                    is_summary: summary.is_some(),
                    estimated_tokens: call.prompt.tokens(),
                    usage: None,
                    failure: None,
                    prefix_kept: None,
                    breaks: Vec::new(),
                };
                if summary.is_none() {
                    let cause = std::mem::replace(&mut history_cause, BreakCause::Withdrawal);
                    if let Some(previous) = previous.replace(call.clone()) {
                        let (kept, breaks) = cache_break::compare(&previous, &call, cause);
                        (report.prefix_kept, report.breaks) = (Some(kept), breaks);
                    }
                }
                reports.push(report);
            }
            (Entry::Replied { usage, .. } | Entry::Summarized(usage), Some(call)) => {
                call.usage = *usage
            }
            (Entry::CallFailed(reason), Some(call)) => call.failure = Some(reason.clone()),
            (Entry::Compacted { .. }, _) => history_cause = BreakCause::Compaction,
            (Entry::Cleared { .. }, _) => history_cause = BreakCause::Clear,
            _ => {}
        })
        .await?;
        Ok(reports)
    }

    /// Rebuilds call `number`, counted from 1, and checks it against the digest stored with it.
    /// Later edits, clears and compactions make no difference.
    pub async fn past_call(&self, number: u64) -> Result<PastCall, Error> {
        let (mut made, mut found) = (0, None);
        self.replay(|state, entry| {
            if let Entry::Call { prompt, summary, .. } = entry {
                made += 1;
                if made == number {
                    found = Some((rebuild(state, summary.as_deref()), *prompt));
                }
            }
        })
        .await?;
        let (call, digest) = found.ok_or(Error::NoSuchCall { call: number, made })?;
        if call.prompt.digest() == digest { Ok(call) } else { Err(Error::ReplayMismatch(number)) }
    }

    /// Shows `visit` each entry of the journal, with the state before it.
    async fn replay(&self, mut visit: impl FnMut(&State, &Entry)) -> Result<(), Error> {
        self.require().await?;
        let mut state = State::default();
        let mut reader = Reader::new(self.store(), &self.key, 1);
        while let Some((_, entries)) = reader.next().await? {
            for entry in &entries {
                visit(&state, entry);
                state.apply(entry);
            }
        }
        Ok(())
    }
}

fn rebuild(state: &State, summary: Option<&SummaryCall>) -> PastCall {
    let Some(SummaryCall { model, messages, bytes, earlier }) = summary else {
        let model = state.model.clone().unwrap_or_else(|| Arc::new(ModelProfile::new("unnamed")));
        return PastCall { prompt: state.prompt.clone(), model };
    };
    let transcript = summary_prompt::transcript(state.history(), *messages);
    let slice = transcript.get(bytes.clone()).unwrap_or_default();
    let prompt = summary_prompt::prompt(slice, earlier.as_deref());
    PastCall { prompt, model: Arc::new(model.clone()) }
}
