//! Making the summary calls of a compaction.

use eve_instr_model::{
    Message, Origin,
    journal::{Entry, SummaryCall},
};

use super::{Log, Observer, guard::describe};
use crate::{
    Compaction, CompactionError, Error, LanguageModel, ModelError,
    driver::traced_call,
    rules::{Draft, compaction, summary_prompt},
};

/// How often the slices are halved when the summariser says that one is too long.
const MAX_HALVINGS: u32 = 3;

/// Each summary call is committed before it is made. The outcome is only staged.
pub(crate) struct Compactor<'a> {
    pub(crate) log: &'a mut Log,
    pub(crate) observer: &'a Observer,
    pub(crate) window: u64,
}

impl Compactor<'_> {
    /// Replaces the oldest `cut` messages, whatever the length of their summary.
    pub(crate) async fn requested(mut self, cut: usize) -> Result<Compaction, Error> {
        let (draft, report) = self.attempt(cut, |_| {}).await?;
        self.log.draft = draft;
        Ok(report)
    }

    /// Replaces the oldest `cut` messages if the prompt is then smaller, after `refill`.
    pub(super) async fn automatic(
        mut self,
        cut: usize,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<Compaction, Error> {
        let (draft, report) = self.attempt(cut, refill).await?;
        if report.tokens_after >= report.tokens_before {
            return Err(self.failed(CompactionError::NoShorter));
        }
        self.log.draft = draft;
        Ok(report)
    }

    async fn attempt(
        &mut self,
        cut: usize,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<(Draft, Compaction), Error> {
        let model = self.log.session.summarizer().ok_or(CompactionError::NoSummarizer)?;
        let summary = summary_prompt::summary_message(&self.summarize(&*model, cut).await?);
        let restore = self.log.session.shared.options.restore_context;
        let mut draft = self.log.draft.clone();
        draft.stage(Entry::Compacted { replaced: cut, summary, restore });
        refill(&mut draft);
        let (tokens_before, tokens_after) = (self.log.state().size(), draft.state().size());
        Ok((draft, Compaction { messages: cut, tokens_before, tokens_after }))
    }

    /// A transcript too large for one call is taken in slices, each with the summary so far.
    async fn summarize(&mut self, model: &dyn LanguageModel, cut: usize) -> Result<String, Error> {
        let transcript = summary_prompt::transcript(self.log.state().history(), cut);
        let mut budget = compaction::summary_budget(self.log.state(), self.window);
        let mut halvings = 0;
        let (mut done, mut earlier) = (0, None::<String>);
        loop {
            let bytes = summary_prompt::next_slice(&transcript, done, earlier.as_deref(), budget);
            let prompt = summary_prompt::prompt(&transcript[bytes.clone()], earlier.as_deref());
            let call = SummaryCall {
                model: model.profile().clone(),
                messages: cut,
                bytes: bytes.clone(),
                earlier: earlier.clone(),
            };
            let (at, summary) = (self.log.session.now(), Some(Box::new(call)));
            self.log.draft.stage(Entry::Call { at, prompt: prompt.digest(), summary });
            self.log.commit().await?;

            let reply =
                match self.observer.unless_cancelled(traced_call(model, &prompt, |_| {})).await? {
                    Ok(reply) => reply,
                    Err(error @ ModelError::Overflow(_)) if halvings < MAX_HALVINGS => {
                        self.log.draft.stage(Entry::CallFailed(describe(&error)));
                        (budget, halvings) = (prompt.tokens() / 2, halvings + 1);
                        continue;
                    }
                    Err(error) => return Err(self.failed(CompactionError::Model(error))),
                };
            self.log.draft.stage(Entry::Summarized(reply.usage));
            let summary =
                Message { origin: Origin::Summary, parts: reply.parts }.text().trim().to_owned();
            if summary.is_empty() {
                return Err(self.failed(CompactionError::Blank));
            }
            if bytes.end == transcript.len() {
                return Ok(summary);
            }
            // Otherwise the calls would grow with each slice, and pass the window.
            if summary.len() >= bytes.end {
                return Err(self.failed(CompactionError::NoShorter));
            }
            (done, earlier) = (bytes.end, Some(summary));
        }
    }

    fn failed(&mut self, failure: CompactionError) -> Error {
        self.log.draft.stage(Entry::CallFailed(describe(&failure)));
        failure.into()
    }
}
