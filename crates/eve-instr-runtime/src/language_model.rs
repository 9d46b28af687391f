//! The contract for model clients.

use async_trait::async_trait;
use eve_instr_model::{BoxError, ModelProfile, Part, Usage};
use tracing::{Instrument, field::Empty};

use crate::Prompt;

/// Something that answers prompts.
#[async_trait]
pub trait LanguageModel: Send + Sync + 'static {
    /// What is stored with each call, so that its request can be rebuilt.
    fn profile(&self) -> &ModelProfile;

    /// Answers `prompt`, passing text to `on_text` as it arrives.
    ///
    /// Retries are the client's own, and send the same bytes. A reply is whole or it is an error.
    /// The future is dropped when the turn is cancelled.
    async fn complete(
        &self,
        prompt: &Prompt,
        on_text: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<Reply, ModelError>;
}

/// A model's whole answer to one call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// Its text, reasoning and tool calls, in order.
    pub parts: Vec<Part>,
    /// What the provider counted, if it said.
    pub usage: Option<Usage>,
    /// Whether the model stopped at a limit on the reply's length.
    pub truncated: bool,
}

impl Reply {
    /// A reply of plain text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self { parts: vec![Part::Text(text.as_ref().into())], ..Self::default() }
    }
}

/// Why a model gave no reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The prompt is too long. The runtime compacts, and tries once more.
    #[error("the prompt does not fit the model's context window: {0}")]
    Overflow(String),
    /// Anything else, once retries are used up. The cause says what to do.
    #[error(transparent)]
    Failed(BoxError),
}

/// Calls `model` in a span that follows the OpenTelemetry GenAI conventions.
pub(crate) async fn traced_call(
    model: &dyn LanguageModel,
    prompt: &Prompt,
    mut on_text: impl FnMut(&str) + Send,
) -> Result<Reply, ModelError> {
    let span = tracing::info_span!(
        "chat",
        gen_ai.operation.name = "chat",
        gen_ai.request.model = model.profile().id,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
    );
    let reply = model.complete(prompt, &mut on_text).instrument(span.clone()).await?;
    if let Some(usage) = reply.usage {
        span.record("gen_ai.usage.input_tokens", usage.input);
        span.record("gen_ai.usage.output_tokens", usage.output);
    }
    Ok(reply)
}
