//! The streaming client: one call, with its retries and timeouts.

mod endpoint;
mod error_message;
mod error_response;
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
use crate::{
    dialect::Dialect,
    protocols,
    reply::{failure::AttemptError, partial::PartialReply},
    route::{RouteError, RouteOptions},
};

/// Waits of 0.5 s doubling to 8 s, before jitter.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8));
/// The largest fraction by which a wait is randomly shortened, so that clients do not retry together.
const JITTER: f64 = 0.25;

pub(crate) struct Client {
    pub(crate) profile: ModelProfile,
    pub(crate) dialect: Dialect,
    pub(crate) endpoint: Endpoint,
    pub(crate) options: RouteOptions,
}

impl Client {
    /// The headers and the body of a call, or why the call is refused.
    fn prepare(&self, prompt: &Prompt) -> Result<(HeaderMap, Bytes), ModelError> {
        let refuse = |reason| {
            let error = RouteError::Unsupported { id: self.profile.id.clone(), reason };
            ModelError::new(FailureKind::Rejected, error.to_string())
        };
        let headers = self.endpoint.headers(&prompt.options).map_err(refuse)?;
        Ok((headers, protocols::checked_body(&self.dialect, prompt).map_err(refuse)?.into()))
    }

    async fn attempt(
        &self,
        (headers, body): (HeaderMap, Bytes),
        reply: &mut PartialReply<'_>,
    ) -> Result<Reply, AttemptError> {
        let stall_timeout = self.options.stall_timeout;
        let response = timeout(stall_timeout, self.endpoint.post(headers, body)).await;
        let response = response.map_err(|_| stream::stalled())??;
        let decoder = (protocols::of(self.dialect.api).decoder)();
        stream::read(response, decoder, reply, stall_timeout).await?;
        reply.take_reply()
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
        let (mut attempts, mut usage) = (0, None);
        loop {
            attempts += 1;
            let mut reply = PartialReply::new(on_chunk, &self.dialect, prompt.digest(), usage);
            let attempt = self.attempt(request.clone(), &mut reply);
            let AttemptError { error, is_transient } = match timeout(time_left(), attempt).await {
                Ok(Ok(whole)) => return Ok(whole),
                Ok(Err(failure)) => failure,
                Err(_) => {
                    let message = format!("the call took longer than its limit of {limit:?}");
                    AttemptError::new(FailureKind::TimedOut, message)
                }
            };
            usage = reply.total_usage();
            let jittered = |wait: Duration| wait.mul_f64(1.0 - JITTER * fastrand::f64());
            let wait = waits.next().map(|wait| error.retry_after.unwrap_or(jittered(wait)));
            // Text that was streamed cannot be taken back, and a second reply would differ.
            let may_retry = is_transient && !reply.has_streamed_text();
            let Some(wait) = wait.filter(|wait| may_retry && *wait < time_left()) else {
                let mut error =
                    error_message::error(error, &self.profile.id, &self.endpoint, prompt, attempts);
                error.usage = usage;
                return Err(error);
            };
            let status = error.status;
            tracing::warn!(model = self.profile.id, status, ?wait, "retrying a model call");
            sleep(wait).await;
        }
    }
}
