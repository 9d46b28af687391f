//! Our spans, as a real OpenTelemetry exporter receives them, against the GenAI conventions.

use std::sync::Arc;

use anyhow::Result;
use eve_instr_model::{Agent, FnTool, Part, ToolCall, ToolOutput, ToolSpec, Usage};
use eve_instr_runtime::{FailureKind, ModelError, Reply, Runtime, Step, providers::Scripted};
use eve_instr_store::MemoryStore;
use opentelemetry::{
    Value,
    trace::{SpanKind, Status, TracerProvider},
};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use serde_json::json;
use tracing_subscriber::{filter::LevelFilter, layer::SubscriberExt, util::SubscriberInitExt};

fn attribute<'a>(span: &'a SpanData, key: &str) -> Option<&'a Value> {
    span.attributes.iter().rfind(|pair| pair.key.as_str() == key).map(|pair| &pair.value)
}

fn call() -> Reply {
    let call = ToolCall { id: "c1".into(), name: "pay".into(), arguments: "{}".into() };
    let usage = Usage { input: 100, output: 7, cache_read: Some(60), cache_write: Some(30) };
    Reply { parts: vec![Part::ToolCall(call)], usage: Some(usage), ..Reply::default() }
}

#[tokio::test]
async fn a_sent_turn_and_a_stepped_turn_export_the_same_conventional_spans() -> Result<()> {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    tracing_subscriber::registry().with(LevelFilter::INFO).with(layer).init();

    let limited = || ModelError::new(FailureKind::RateLimited, "slow down");
    let spec = ToolSpec::new("pay", "Pays.", json!({ "type": "object" }));
    let pay = FnTool::new(spec, async |_: serde_json::Value, _| Err::<(), _>("no funds".into()));
    let model = Scripted::new().with_id("xai/grok-5").reply(call()).fail(limited());
    let runtime =
        Runtime::builder(Agent::builder().tool(pay).build()?, Arc::new(MemoryStore::default()));
    let session =
        runtime.model(Arc::new(model)).build().tenant("north".parse()?).session("s".parse()?);

    assert!(session.send("Pay.").await.is_err());
    check(&exporter.get_finished_spans()?);
    exporter.reset();

    let Step::Model(first) = session.begin("Pay.").await? else { panic!("no model call") };
    let Step::Tools(tools) = first.reply(call()).await? else { panic!("no tool call") };
    let Step::Model(second) = tools.run_with(async |_| ToolOutput::error("no funds")).await? else {
        panic!("no second call")
    };
    assert!(second.fail(limited()).await.is_err());
    check(&exporter.get_finished_spans()?);
    Ok(())
}

fn check(spans: &[SpanData]) {
    let outline: Vec<_> = spans.iter().map(|span| (&*span.name, span.span_kind.clone())).collect();
    let chat = ("chat grok-5", SpanKind::Client);
    let tool = ("execute_tool pay", SpanKind::Internal);
    assert_eq!(outline, [chat.clone(), tool, chat, ("invoke_agent", SpanKind::Internal)]);
    let [answered, tool, failed, turn] = spans else { unreachable!() };
    for span in spans {
        let operation = span.name.split(' ').next().map(|word| Value::from(word.to_owned()));
        assert_eq!(attribute(span, "gen_ai.operation.name"), operation.as_ref());
        assert_eq!(attribute(span, "gen_ai.conversation.id"), Some(&"s".into()));
        assert_eq!(attribute(span, "eve_instr.tenant"), Some(&"north".into()));
        assert!(span == turn || span.parent_span_id == turn.span_context.span_id());
        assert!(!format!("{span:?}").contains("no funds"));
    }
    let expected: [(&SpanData, &str, Value); 13] = [
        (answered, "gen_ai.provider.name", "x_ai".into()),
        (answered, "gen_ai.request.model", "grok-5".into()),
        (answered, "gen_ai.request.stream", true.into()),
        (answered, "gen_ai.usage.input_tokens", 100.into()),
        (answered, "gen_ai.usage.output_tokens", 7.into()),
        (answered, "gen_ai.usage.cache_read.input_tokens", 60.into()),
        (answered, "gen_ai.usage.cache_write.input_tokens", 30.into()),
        (tool, "gen_ai.tool.name", "pay".into()),
        (tool, "gen_ai.tool.type", "function".into()),
        (tool, "error.type", "tool_error".into()),
        (failed, "error.type", "rate_limited".into()),
        (turn, "error.type", "rate_limited".into()),
        (turn, "gen_ai.usage.input_tokens", 100.into()),
    ];
    for (span, key, value) in expected {
        assert_eq!(attribute(span, key), Some(&value), "{key} of {}", span.name);
    }
    assert!(attribute(tool, "gen_ai.tool.call.id").is_some());
    assert_eq!((&answered.status, attribute(answered, "error.type")), (&Status::Unset, None));
    for span in [tool, failed, turn] {
        assert!(matches!(span.status, Status::Error { .. }), "{}", span.name);
    }
}
