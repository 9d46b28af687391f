//! Calling a model.

use std::panic::AssertUnwindSafe;

use eve_instr_model::{CallFailure, FailureKind, LanguageModel, ModelError, Prompt, Reply, Usage};
use futures_util::FutureExt;
use tracing::{Instrument, field::Empty};

/// Calls `model` in a span that follows the OpenTelemetry GenAI conventions. The usage beside the
/// reply is that of attempts which failed.
pub(crate) async fn traced_call(
    model: &dyn LanguageModel,
    prompt: &Prompt,
    mut on_text: impl FnMut(&str) + Send,
) -> Result<(Reply, Option<Usage>), ModelError> {
    let span = tracing::info_span!(
        "chat",
        gen_ai.operation.name = "chat",
        gen_ai.request.model = model.profile().id,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
    );
    let answer = AssertUnwindSafe(async { model.complete_metered(prompt, &mut on_text).await })
        .catch_unwind();
    let (reply, retried) = answer.instrument(span.clone()).await.unwrap_or_else(|_| {
        let message = format!("the client of model `{}` panicked", model.profile().id);
        Err(CallFailure::new(FailureKind::Panicked, message).into())
    })?;
    if let Some(usage) = reply.usage {
        span.record("gen_ai.usage.input_tokens", usage.input);
        span.record("gen_ai.usage.output_tokens", usage.output);
    }
    Ok((reply, retried))
}
