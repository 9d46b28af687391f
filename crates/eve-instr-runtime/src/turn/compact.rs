//! Making the summary calls of a compaction.

use std::{mem, sync::Arc};

use eve_instr_model::{CallOptions, FailureKind, Headers, Usage};
use eve_instr_providers::without_reply_limit;
use tracing::Instrument;

use super::{
    TurnObserver, call_model,
    models::{SessionModels, limits_of},
    spans,
};
use crate::{
    Compaction, CompactionError, Error, Model,
    checks::{check_options, check_runtime_options},
    journal::SessionLog,
    rules::{
        CallRules, Deployment, Draft,
        window::{self, HistoryCut, SummaryJob, SummaryStep},
    },
};

/// Replaces all finished turns with a summary, whatever its length, and commits the outcome.
pub(crate) async fn compact_on_request(log: &mut SessionLog) -> Result<Option<Compaction>, Error> {
    let Some(cut) = window::requested_cut(log.state()) else { return Ok(None) };
    let (session, observer) = (log.session.clone(), &TurnObserver::default());
    check_runtime_options(&session.shared.options.call)?;
    let deployment = &session.deployment();
    let models = SessionModels { session: &session, agent: &deployment.agent };
    // A dynamic model may have no selection yet, for example if the latest deployment added it.
    let selection = models.selection(log.state()).unwrap_or_else(|| models.latest(log.state()));
    let model = &models.find(&selection, &observer.cancellation).await?;
    log.capture_before_summary(deployment.clone()).await?;
    let rules = &models.rules(model, &selection, &CallOptions::default());
    let headers = &Headers::default();
    let mut compactor = Compactor { log, observer, deployment, model, rules, headers };
    let compacted = compactor.attempt(cut, |_| {}).await.map(|(draft, report)| {
        log.draft = draft;
        Some(report)
    });
    log.commit().await?;
    compacted
}

/// Runs a compaction. Each summary call is committed before it is made, but the outcome is only staged.
pub(super) struct Compactor<'a> {
    pub(super) log: &'a mut SessionLog,
    pub(super) observer: &'a TurnObserver,
    pub(super) deployment: &'a Deployment,
    /// The model of the session's ordinary calls.
    pub(super) model: &'a Model,
    pub(super) rules: &'a CallRules,
    /// The delivery's headers, which are for `model` alone.
    pub(super) headers: &'a Headers,
}

impl Compactor<'_> {
    /// Summarises the messages of `cut`, and keeps the summary only if the prompt is smaller after `refill`.
    pub(super) async fn automatic(
        mut self,
        cut: HistoryCut,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<Compaction, Error> {
        let (draft, report) = self.attempt(cut, refill).await?;
        if draft.state().prompt.tokens() >= self.log.state().prompt.tokens() {
            return Err(
                window::reject_summary(&mut self.log.draft, CompactionError::NoShorter).into()
            );
        }
        self.log.draft = draft;
        Ok(report)
    }

    async fn attempt(
        &mut self,
        cut: HistoryCut,
        refill: impl FnOnce(&mut Draft),
    ) -> Result<(Draft, Compaction), Error> {
        let summarizer = self.summarizer().await?;
        let (Some(client), profile) = (&summarizer.client, &*summarizer.profile) else {
            return Err(CompactionError::NoSummarizer.into());
        };
        let messages = cut.summarized();
        let mut options = self.options(&summarizer);
        check_options(&options)?;
        let headers = mem::take(&mut options.headers);
        let (state, limits) = (self.log.state(), limits_of(profile, &options));
        let mut summary =
            SummaryJob::new(state, cut, &self.rules.window, profile.clone(), limits, options);
        let mut usage = Usage::default();
        let entry = loop {
            let mut prompt = summary.call(&mut self.log.draft, self.log.session.now());
            self.log.commit().await?;
            prompt.options.headers = headers.clone();
            let span = spans::chat(&self.observer.span, &self.log.session, profile, &prompt);
            let call =
                call_model(self.log, &**client, &prompt, &self.observer.cancellation, |_| {});
            let answer = call.instrument(span.clone()).await;
            spans::record_answer(&span, answer.as_ref());
            let before = self.log.draft.staged().len();
            let step = summary.answer(&mut self.log.draft, answer);
            usage += self.observer.count(profile, true, &self.log.draft.staged()[before..]);
            match step {
                SummaryStep::CallAgain => {}
                SummaryStep::Done(entry) => break entry,
                SummaryStep::Failed(CompactionError::Model(error))
                    if error.kind == FailureKind::Cancelled =>
                {
                    return Err(Error::Cancelled);
                }
                SummaryStep::Failed(failure) => return Err(failure.into()),
            }
        };
        let mut draft = self.log.draft.clone();
        draft.stage(entry);
        refill(&mut draft);
        let (tokens_before, tokens_after) = (self.log.state().size(), draft.state().size());
        Ok((draft, Compaction { messages, tokens_before, tokens_after, usage }))
    }

    async fn summarizer(&self) -> Result<Model, Error> {
        let models = SessionModels { session: &self.log.session, agent: &self.deployment.agent };
        match models.summarizer(self.model, &self.observer.cancellation).await {
            Err(Error::ModelUnavailable { model, cause, .. }) => {
                Err(CompactionError::SummarizerUnavailable { model, cause }.into())
            }
            found => found,
        }
    }

    /// The options of a summary call: the delivery's, over the summariser's own, over the turn's. It sends
    /// the same data as the turn, so the turn's privacy options apply. Headers and body fields are specific
    /// to a server, so they carry over only to the same client.
    fn options(&self, summarizer: &Model) -> CallOptions {
        let is_same_client = (self.model.client.as_ref().zip(summarizer.client.as_ref()))
            .is_some_and(|(client, other)| Arc::ptr_eq(client, other));
        let carried = |from: &CallOptions, headers: &Headers, is_for_its_server: bool| {
            let mut options = CallOptions::default();
            options.model_options = from.model_options.clone();
            if is_for_its_server {
                (options.extra_body, options.headers) = (from.extra_body.clone(), headers.clone());
            }
            options
        };
        let start = self.log.state().open_turn().map(|turn| &turn.start);
        // A parked turn may have come with a model that this handle lacks.
        let has_its_model = start.is_none_or(|it| it.own_model == self.log.session.own_model_id());
        let delivered = start.map(|it| it.options.clone()).unwrap_or_default();
        let delivered = carried(&delivered, self.headers, is_same_client && has_its_model);
        let of_turn = carried(&self.rules.options, &self.model.options.headers, is_same_client);
        let mut own = carried(&summarizer.options, &summarizer.options.headers, true);
        // Any other model's sampling and limit were chosen for replies, and could cut a summary off.
        if self.model.summarizer.is_some() {
            let CallOptions { temperature, top_p, max_output_tokens, .. } = *summarizer.options;
            (own.temperature, own.top_p) = (temperature, top_p);
            own.max_output_tokens = max_output_tokens;
        } else {
            own = without_reply_limit(own);
        }
        without_reply_limit(delivered).over(&own).over(&without_reply_limit(of_turn))
    }
}
