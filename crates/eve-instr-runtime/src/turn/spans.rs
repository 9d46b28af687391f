//! The spans of the OpenTelemetry GenAI conventions. No span holds text from a prompt or an error.
//!
//! Fields that begin with `otel.` set a span's name, kind and status in tracing-opentelemetry.

use eve_instr_model::{
    FailureKind, ModelError, ModelProfile, Prompt, Reply, TenantId, ToolCall, Usage,
};
use tracing::{Instrument, Span, field::Empty};

use crate::{Error, Session, providers};

/// A span with the fields that `invoke_agent`, `chat` and `execute_tool` spans share.
macro_rules! gen_ai_span {
    ($parent:expr, $operation:literal, $session:expr, $($fields:tt)*) => {
        tracing::info_span!(
            parent: $parent,
            $operation,
            gen_ai.operation.name = $operation,
            gen_ai.conversation.id = $session.id().as_str(),
            eve_instr.tenant = $session.key.tenant.as_ref().map(TenantId::as_str),
            otel.status_code = Empty,
            "error.type" = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_write.input_tokens = Empty,
            $($fields)*
        )
    };
}

pub(crate) fn invoke_agent(session: &Session) -> Span {
    gen_ai_span!(&Span::current(), "invoke_agent", session, otel.kind = "internal")
}

pub(super) fn chat(
    parent: &Span,
    session: &Session,
    model: &ModelProfile,
    prompt: &Prompt,
) -> Span {
    let ((provider, name), options) = (provider_and_name(&model.id), &prompt.options);
    gen_ai_span!(
        parent,
        "chat",
        session,
        otel.name = format!("chat {name}"),
        otel.kind = "client",
        gen_ai.provider.name = provider,
        gen_ai.request.model = name,
        gen_ai.request.max_tokens = options.max_output_tokens.map(integer),
        gen_ai.request.temperature = options.temperature,
        gen_ai.request.top_p = options.top_p,
        gen_ai.request.stream = true,
        gen_ai.output.type = options.reply_schema.as_ref().map(|_| "json"),
    )
}

pub(super) fn execute_tool(parent: &Span, session: &Session, call: &ToolCall) -> Span {
    gen_ai_span!(
        parent,
        "execute_tool",
        session,
        otel.name = format!("execute_tool {}", call.name),
        otel.kind = "internal",
        gen_ai.tool.name = call.name,
        gen_ai.tool.call.id = call.id,
        gen_ai.tool.type = "function",
    )
}

/// Runs a part of a turn in the turn's span, and records its error there.
pub(crate) async fn within<T>(
    span: Span,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let done = work.instrument(span.clone()).await;
    if let Err(error) = &done {
        record_error(&span, type_of_error(error));
    }
    done
}

pub(crate) fn record_answer(span: &Span, answer: Result<&Reply, &ModelError>) {
    if let Some(usage) = answer.map_or_else(|error| error.usage, |reply| reply.usage) {
        record_usage(span, usage);
    }
    if let Err(error) = answer {
        record_error(span, type_of_failure(error.kind));
    }
}

pub(super) fn record_usage(span: &Span, usage: Usage) {
    span.record("gen_ai.usage.input_tokens", integer(usage.input));
    span.record("gen_ai.usage.output_tokens", integer(usage.output));
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cache_read.map(integer));
    span.record("gen_ai.usage.cache_write.input_tokens", usage.cache_write.map(integer));
}

pub(super) fn record_error(span: &Span, error_type: &str) {
    span.record("otel.status_code", "error").record("error.type", error_type);
}

/// OpenTelemetry has no unsigned integers, and would export a `u64` as a string.
fn integer(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// The provider's name as the conventions spell it, and the model's name at that provider.
fn provider_and_name(id: &str) -> (&str, &str) {
    match providers::provider_and_name(id) {
        ("", name) => ("unknown", name),
        ("google", name) => ("gcp.gemini", name),
        ("mistral", name) => ("mistral_ai", name),
        ("xai", name) => ("x_ai", name),
        other => other,
    }
}

fn type_of_error(error: &Error) -> &'static str {
    match error {
        Error::Model(error) => type_of_failure(error.kind),
        Error::Cancelled => "cancelled",
        Error::Resolver { .. } => "resolver",
        Error::ResolverTimedOut { .. } => "timeout",
        Error::DoesNotFit(_) => "prompt_too_large",
        Error::StepLimit(_) => "step_limit",
        Error::ModelUnavailable { .. } | Error::NoModel => "model_unavailable",
        Error::Store(_) | Error::Damaged { .. } | Error::Unreadable { .. } => "store",
        _ => "_OTHER",
    }
}

fn type_of_failure(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Overflow => "prompt_too_large",
        FailureKind::Unauthorized => "unauthorized",
        FailureKind::RateLimited => "rate_limited",
        FailureKind::OutOfQuota => "out_of_quota",
        FailureKind::Unavailable => "unavailable",
        FailureKind::TimedOut => "timeout",
        FailureKind::Rejected | FailureKind::RolesMustAlternate => "rejected",
        FailureKind::Declined => "declined",
        FailureKind::BadReply => "bad_reply",
        FailureKind::Cancelled => "cancelled",
        _ => "_OTHER",
    }
}
