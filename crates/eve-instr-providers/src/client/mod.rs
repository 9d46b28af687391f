//! The streaming client: one call, with its retries and its time limits.

mod endpoint;
mod refusal;
mod report;
mod stream;
mod surrogates;

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use eve_instr_http::{Bytes, HeaderMap};
use eve_instr_model::{
    FailureKind, LanguageModel, ModelError, ModelProfile, OnChunk, Prompt, Reply,
};
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::endpoint::Endpoint;
use self::report::Tally;
use crate::{
    protocols,
    reply::{draft::Draft, failure::Failure},
    route_error::RouteError,
    route_options::RouteOptions,
    wire::Wire,
};

/// Waits of 0.5 s doubling to 8 s, before jitter.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8));
/// The largest share of a wait that is left out, so that clients do not come back in step.
const JITTER: f64 = 0.25;

pub(crate) struct Client {
    pub(crate) profile: ModelProfile,
    pub(crate) wire: Wire,
    pub(crate) endpoint: Endpoint,
    pub(crate) options: RouteOptions,
}

impl Client {
    /// The headers and the body of a call, unless it must not be made.
    fn prepare(&self, prompt: &Prompt) -> Result<(HeaderMap, Bytes), ModelError> {
        let refuse = |reason| {
            let error = RouteError::Unsupported { id: self.profile.id.clone(), reason };
            ModelError::new(FailureKind::Rejected, error.to_string())
        };
        let headers = self.endpoint.headers(&prompt.options).map_err(refuse)?;
        Ok((headers, protocols::checked_body(&self.wire, prompt).map_err(refuse)?.into()))
    }

    async fn attempt(
        &self,
        (headers, body): (HeaderMap, Bytes),
        prompt: &Prompt,
        draft: &mut Draft<'_>,
    ) -> Result<Reply, Failure> {
        let patience = self.options.stall_timeout;
        let response = timeout(patience, self.endpoint.post(headers, body)).await;
        let response = response.map_err(|_| stream::silence())??;
        let decoder = protocols::of(&self.wire).decoder(&self.wire);
        stream::read(response, decoder, draft, patience).await?;
        draft.take_reply(&self.wire, prompt.digest())
    }
}

#[async_trait]
impl LanguageModel for Client {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn complete(&self, prompt: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError> {
        let request = self.prepare(prompt)?;
        let (start, limit) = (Instant::now(), self.options.call_timeout.unwrap_or(Duration::MAX));
        let time_left = || limit.saturating_sub(start.elapsed());
        let mut waits = BACKOFF.with_max_times(self.options.retries).build();
        let mut tally = Tally::default();
        loop {
            tally.attempts += 1;
            let mut draft = Draft::new(on_chunk, tally.usage);
            let attempt = self.attempt(request.clone(), prompt, &mut draft);
            let mut failure = match timeout(time_left(), attempt).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(failure)) => failure,
                Err(_) => {
                    let message = format!("the call took longer than its limit of {limit:?}");
                    Failure::new(FailureKind::TimedOut, message)
                }
            };
            tally.count(draft.usage);
            let jittered = |wait: Duration| wait.mul_f64(1.0 - JITTER * fastrand::f64());
            let wait = waits.next().map(|wait| failure.retry_after.unwrap_or(jittered(wait)));
            // Text that was passed on cannot be taken back, and a second reply would differ.
            let may_retry = failure.is_passing && !draft.has_spoken();
            let Some(wait) = wait.filter(|wait| may_retry && *wait < time_left()) else {
                failure.message = self.endpoint.redact(&failure.message, &prompt.options.headers);
                return Err(report::error(
                    failure,
                    &self.profile.id,
                    &self.endpoint,
                    prompt,
                    tally,
                ));
            };
            let status = failure.status;
            tracing::warn!(model = self.profile.id, status, ?wait, "retrying a model call");
            sleep(wait).await;
        }
    }
}
