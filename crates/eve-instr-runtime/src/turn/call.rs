//! Calling a model.

use std::panic::AssertUnwindSafe;

use eve_instr_model::{
    CancellationToken, Chunk, FailureKind, LanguageModel, ModelError, Prompt, Reply,
};
use futures_util::FutureExt;

use crate::journal::SessionLog;

/// Calls `model` for the session of `log`. A call that is cancelled or panics gives an error with the
/// usage that its client had reported.
pub(crate) async fn call_model(
    log: &SessionLog,
    model: &dyn LanguageModel,
    prompt: &Prompt,
    cancellation: &CancellationToken,
    mut on_text: impl FnMut(&str) + Send,
) -> Result<Reply, ModelError> {
    let id = &model.profile().id;
    let mut reported = None;
    let mut on_chunk = |chunk: Chunk<'_>| match chunk {
        Chunk::Text(text) => on_text(text),
        Chunk::Usage(usage) => reported = Some(usage),
        _ => {}
    };
    let call = AssertUnwindSafe(async { model.complete(prompt, &mut on_chunk).await });
    let call = cancellation.run_until_cancelled(call.catch_unwind());
    let answer = match log.cancelling_on_write(cancellation, call).await {
        Some(Ok(answer)) => answer,
        Some(Err(_)) => {
            let message = format!("the client of model `{id}` panicked");
            Err(ModelError::new(FailureKind::Panicked, message))
        }
        None => Err(ModelError::new(FailureKind::Cancelled, "the turn was cancelled")),
    };
    answer.map(Reply::consistent).map_err(|error| error.or_usage(reported))
}
