//! Calling a model.

use std::panic::AssertUnwindSafe;

use eve_instr_model::{
    CancellationToken, Chunk, FailureKind, LanguageModel, ModelError, Prompt, Reply,
};
use futures_util::FutureExt;
use tracing::{Instrument, field::Empty};

/// Calls `model` in a span that follows the OpenTelemetry GenAI conventions. A call that is cancelled
/// or panics gives an error with the usage that its client had reported.
pub(crate) async fn call_model(
    model: &dyn LanguageModel,
    prompt: &Prompt,
    cancellation: &CancellationToken,
    mut on_text: impl FnMut(&str) + Send,
) -> Result<Reply, ModelError> {
    let id = &model.profile().id;
    let span = tracing::info_span!(
        "chat",
        gen_ai.operation.name = "chat",
        gen_ai.request.model = id,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
    );
    let mut reported = None;
    let mut on_chunk = |chunk: Chunk<'_>| match chunk {
        Chunk::Text(text) => on_text(text),
        Chunk::Usage(usage) => reported = Some(usage),
        _ => {}
    };
    let call = AssertUnwindSafe(async { model.complete(prompt, &mut on_chunk).await });
    let call = call.catch_unwind().instrument(span.clone());
    let answer = match cancellation.run_until_cancelled(call).await {
        Some(Ok(answer)) => answer,
        Some(Err(_)) => {
            let message = format!("the client of model `{id}` panicked");
            Err(ModelError::new(FailureKind::Panicked, message))
        }
        None => Err(ModelError::new(FailureKind::Cancelled, "the turn was cancelled")),
    };
    let reply = answer.map_err(|mut error| {
        error.usage = error.usage.or(reported);
        error
    })?;
    if let Some(usage) = reply.usage {
        span.record("gen_ai.usage.input_tokens", usage.input);
        span.record("gen_ai.usage.output_tokens", usage.output);
    }
    Ok(reply)
}
