//! The calls that make one summary. A transcript too large for one call is taken in slices, each
//! with the summary so far.

use std::fmt::Write;

use eve_instr_model::{
    CallOptions, FailureKind, Message, ModelError, ModelProfile, Origin, Prompt, Reply, Timestamp,
    is_blank,
    journal::{Entry, SummaryCall},
};

use super::{
    HistoryCut, ModelLimits, WindowSettings, fit_reply, learning::believed_window, summary_prompt,
    with_reply_limit,
};
use crate::{
    CompactionError,
    builtins::excerpt::start_within,
    rules::{Draft, State, reply},
};

/// A summary call covers at least this many tokens, so that the number of calls is bounded under any window.
const SMALLEST_SLICE: u64 = 256;

const HEADING: &str = "Summary of the conversation so far:\n\n";
const UNLOADED: &str = "\n\nThese skills are no longer loaded. Load one again if need be: ";

/// The model's own text in a summary's message, without our heading and list of unloaded skills.
pub(crate) fn summary_as_written(message: &str) -> &str {
    let text = message.strip_prefix(HEADING).unwrap_or(message);
    text.rsplit_once(UNLOADED).map_or(text, |(text, _)| text)
}

pub(crate) struct SummaryJob {
    cut: HistoryCut,
    /// The limit on a reply before it is fitted to the window.
    reply_limit: Option<u64>,
    transcript: String,
    /// The summariser's window, in our own estimates.
    window: u64,
    /// The latest call, and the size of its prompt.
    latest: SummaryCall,
    asked: u64,
}

/// What follows a summary call.
pub(crate) enum SummaryStep {
    CallAgain,
    /// The entry that puts the summary in place, which is not yet staged.
    Done(Entry),
    Failed(CompactionError),
}

impl SummaryJob {
    pub(crate) fn new(
        state: &State,
        cut: HistoryCut,
        settings: &WindowSettings,
        model: ModelProfile,
        limits: ModelLimits,
        options: CallOptions,
    ) -> Self {
        let window = settings.window(state);
        let is_another = state.model.as_ref().is_some_and(|own| own.id != model.id);
        let its_window = limits.window.filter(|_| is_another);
        let window = state.gauge.estimate_of_new(its_window.map_or(window, |its| its.min(window)));
        let transcript = summary_prompt::transcript(state.history(), cut.replaced);
        let latest = SummaryCall {
            model,
            messages: cut.replaced,
            bytes: 0..0,
            earlier: None,
            options,
            recorded: None,
        };
        Self { cut, reply_limit: limits.reply, transcript, window, latest, asked: 0 }
    }

    /// Records the next call, and returns its prompt. The prompt takes at most two thirds of the window.
    pub(crate) fn call(&mut self, draft: &mut Draft, at: Timestamp) -> Prompt {
        let (call, transcript) = (&mut self.latest, self.transcript.as_str());
        call.bytes.end = call.bytes.start;
        let without_slice = summary_prompt::prompt(call, transcript).tokens();
        let room = (self.window / 3 * 2).saturating_sub(without_slice).max(SMALLEST_SLICE);
        call.bytes.end += start_within(&transcript[call.bytes.start..], room).len();
        let prompt = summary_prompt::prompt(call, transcript);
        self.asked = prompt.tokens();

        let reply_limit =
            fit_reply(self.reply_limit, self.window.saturating_sub(self.asked), self.asked);
        let summary = Some(Box::new(self.latest.clone()));
        draft.stage(Entry::Call {
            at,
            prompt: prompt.digest(),
            reply_limit,
            window: None,
            summary,
        });
        with_reply_limit(prompt, reply_limit)
    }

    /// Records the reply or the failure of the latest summary call.
    pub(crate) fn answer(
        &mut self,
        draft: &mut Draft,
        answer: Result<Reply, ModelError>,
    ) -> SummaryStep {
        let reply = match answer {
            Ok(reply) => reply,
            Err(error) => {
                reply::record_failure(draft, &error);
                return self.after_failure(error);
            }
        };
        reply::record_waste(draft, reply.retry_usage);
        draft.stage(Entry::Summarized(reply.usage));
        let text = Message { origin: Origin::Summary, parts: reply.parts }.text().trim().to_owned();
        let covered = self.latest.bytes.end;
        let failure = if reply.truncated {
            CompactionError::Truncated
        } else if is_blank(&text) {
            CompactionError::Blank
        } else if covered == self.transcript.len() {
            return SummaryStep::Done(self.entry(draft.state(), &text));
        } else if text.len() >= covered {
            // The summary is no shorter than its source, so later prompts would outgrow the window.
            CompactionError::NoShorter
        } else {
            // The journal stores this text redacted, and the next call must rebuild from the journal.
            (self.latest.bytes.start, self.latest.earlier) =
                (covered, Some(draft.secrets.redact(text)));
            return SummaryStep::CallAgain;
        };
        SummaryStep::Failed(reject_summary(draft, failure))
    }

    fn after_failure(&mut self, error: ModelError) -> SummaryStep {
        let slice = self.latest.bytes.clone();
        let rest = &self.transcript[slice.start..];
        match error.kind {
            FailureKind::Overflow if slice.len() > start_within(rest, SMALLEST_SLICE).len() => {
                // The next call then has at most half the tokens of this one.
                self.window = (self.asked / 4 * 3).min(believed_window(&error).unwrap_or(u64::MAX));
                SummaryStep::CallAgain
            }
            _ => SummaryStep::Failed(CompactionError::Model(error)),
        }
    }

    fn entry(&self, state: &State, summary: &str) -> Entry {
        let mut text = format!("{HEADING}{summary}");
        let skills = Vec::from_iter(self.cut.unloaded_skills(state));
        if !skills.is_empty() {
            let skills = skills.join(", ");
            let _ = write!(text, "{UNLOADED}{skills}");
        }
        let HistoryCut { replaced, kept } = self.cut.clone();
        Entry::Compacted {
            replaced,
            summary: Message::new(Origin::Summary, text),
            kept,
            restore: false,
        }
    }
}

/// Records why the answer to the latest summary call is not used.
pub(crate) fn reject_summary(draft: &mut Draft, failure: CompactionError) -> CompactionError {
    draft.fail_call(&failure);
    failure
}
