//! The streaming client: one call, with its retries.

mod chat;
mod endpoint;
mod failure;
mod messages;
mod stream;

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use eve_instr_model::ModelProfile;

use self::{
    endpoint::Endpoint,
    failure::{Failure, Retry},
    stream::{Draft, OnText},
};
use super::{
    RouteError,
    encode::encode,
    route::Remote,
    wire::{Api, Wire},
};
use eve_instr_model::{LanguageModel, ModelError, Prompt, Reply};

/// Waits of 0.5 s doubling to 8 s, before jitter.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8));
/// The largest share of a wait that is left out, so that clients do not come back in step.
const JITTER: f64 = 0.25;

pub(super) struct Client {
    profile: ModelProfile,
    wire: Wire,
    endpoint: Endpoint,
    retries: usize,
}

impl Client {
    pub(super) fn new(profile: ModelProfile, remote: Remote) -> Result<Self, RouteError> {
        let Remote { wire, key, options } = remote;
        let endpoint = Endpoint::new(wire.api, key, &options)?;
        Ok(Self { profile, wire, endpoint, retries: options.retries })
    }

    async fn attempt(&self, body: Bytes, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let response = self.endpoint.post(body).await?;
        match self.wire.api {
            Api::Chat | Api::Gateway => stream::read(response, chat::Chat::default(), draft).await,
            Api::Messages => stream::read(response, messages::Messages::default(), draft).await,
        }
    }
}

#[async_trait]
impl LanguageModel for Client {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        on_text: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<Reply, ModelError> {
        let body = Bytes::from(encode(&self.wire, prompt));
        let mut waits = BACKOFF.with_max_times(self.retries).build();
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut draft = Draft::new(&mut *on_text as OnText<'_>);
            let Err(failure) = self.attempt(body.clone(), &mut draft).await else {
                return Ok(draft.into_reply(&self.wire, prompt.digest()));
            };
            // Text that was passed on cannot be taken back, and a second reply would differ.
            let wait = match (failure.retry, waits.next().filter(|_| !draft.has_spoken())) {
                (Retry::After(asked), Some(_)) => asked,
                (Retry::Soon, Some(wait)) => wait.mul_f64(1.0 - JITTER * fastrand::f64()),
                _ => return Err(failure.into_error(&self.profile.id, &self.endpoint, attempts)),
            };
            let status = failure.status.map(|status| status.as_u16());
            tracing::warn!(model = self.profile.id, status, ?wait, "retrying a model call");
            tokio::time::sleep(wait).await;
        }
    }
}
