//! Making the summary calls of a compaction.

use std::sync::Arc;

use eve_instr_model::{Agent, CallOptions, Headers, LanguageModel, ModelError, Usage};

use super::{Observer, traced_call};
use crate::{
    Compaction, CompactionError, Error,
    journal::Log,
    rules::{
        Draft, TurnRules,
        window::{Cut, Summary, SummaryStep},
    },
};

/// Each summary call is committed before it is made. The outcome is only staged.
pub(crate) struct Compactor<'a> {
    pub(crate) log: &'a mut Log,
    pub(crate) observer: &'a Observer,
    pub(crate) agent: &'a Agent,
    pub(crate) rules: &'a TurnRules,
    /// That of the turn's own model.
    pub(crate) client: Option<Arc<dyn LanguageModel>>,
    /// Those for the turn's own model.
    pub(crate) headers: &'a Headers,
}

impl Compactor<'_> {
    /// Replaces what `cut` removes, whatever the length of its summary.
    pub(crate) async fn requested(mut self, cut: Cut) -> Result<Compaction, Error> {
        let (draft, report) = self.attempt(cut, |_| {}).await?;
        self.log.draft = draft;
        Ok(report)
    }

    /// Replaces what `cut` removes if the prompt is then smaller, after `refill`.
    pub(super) async fn automatic(
        mut self,
        cut: Cut,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<Compaction, Error> {
        let (draft, report) = self.attempt(cut, refill).await?;
        if draft.state().prompt.tokens() >= self.log.state().prompt.tokens() {
            return Err(self.log.draft.reject_summary(CompactionError::NoShorter).into());
        }
        self.log.draft = draft;
        Ok(report)
    }

    async fn attempt(
        &mut self,
        cut: Cut,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<(Draft, Compaction), Error> {
        let summarizer = self.log.session.summarizer(self.agent);
        let summarizer =
            summarizer.map_err(|cause| CompactionError::Model(ModelError::Failed(cause)))?;
        let model =
            summarizer.or_else(|| self.client.clone()).ok_or(CompactionError::NoSummarizer)?;
        let is_own = self.client.as_ref().is_some_and(|own| Arc::ptr_eq(own, &model));
        let messages = cut.replaced - cut.kept.len();
        let options = self.options(is_own);
        let mut summary = Summary::new(
            self.log.state(),
            cut,
            &self.rules.window,
            model.profile().clone(),
            options,
        );
        let mut usage = Usage::default();
        let entry = loop {
            let mut prompt = summary.call(&mut self.log.draft, self.log.session.now());
            self.log.commit().await?;
            if is_own {
                prompt.options.headers = self.headers.clone();
            }
            let answer =
                self.observer.unless_cancelled(traced_call(&*model, &prompt, |_| {})).await?;
            let retried = answer.as_ref().ok().and_then(|(_, retried)| *retried);
            let answer = answer.map(|(reply, _)| reply);
            self.log.draft.record_waste(retried);
            let last = answer.as_ref().map_or_else(|error| error.usage(), |reply| reply.usage);
            for counted in [retried, last] {
                self.observer.count(model.profile(), true, counted);
                usage += counted.unwrap_or_default();
            }
            match summary.answer(&mut self.log.draft, answer) {
                SummaryStep::CallAgain => {}
                SummaryStep::Done(entry) => break entry,
                SummaryStep::Failed(failure) => return Err(failure.into()),
            }
        };
        let mut draft = self.log.draft.clone();
        draft.stage(entry);
        refill(&mut draft);
        let (tokens_before, tokens_after) = (self.log.state().size(), draft.state().size());
        Ok((draft, Compaction { messages, tokens_before, tokens_after, usage }))
    }

    /// A summary holds the same data as the turn, so what restricts where that goes applies to it.
    /// Fields that were meant for one server go to no other.
    fn options(&self, is_own_model: bool) -> CallOptions {
        let turn = self.log.state().open_turn().map(|turn| turn.start.options.clone());
        let ordinary = turn.unwrap_or_default().over(&self.rules.options);
        let mut options = CallOptions::default();
        options.model_options = ordinary.model_options;
        if is_own_model {
            options.extra_body = ordinary.extra_body;
        }
        options
    }
}
