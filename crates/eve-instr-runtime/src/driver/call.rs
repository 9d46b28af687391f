//! Calling a model.

use eve_instr_model::{LanguageModel, ModelError, Prompt, Reply};
use tracing::{Instrument, field::Empty};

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
