//! Converts the AI SDK's messages, tools and answers to the model crate's types.

use base64::{Engine, prelude::BASE64_STANDARD};
use eve_instr_model::{
    Attachment, Digest, JsonText, Message, ModelProfile, Origin, Part, ToolCall, ToolOutput,
    ToolSpec, Usage, journal::RecordedAnswer,
};
use eve_instr_runtime::providers::Route;
use serde_json::{Value, json};

use super::{
    lines::{self, parse},
    sources::AgentSources,
};

pub(super) fn model(lines::SdkModel { provider, model_id }: lines::SdkModel) -> ModelProfile {
    Route::recorded_profile(&provider, &model_id)
}

/// The text of a string, a system message or a list of system messages.
pub(super) fn system_text(system: &Value) -> String {
    match system {
        Value::Array(messages) => messages.iter().map(system_text).collect::<Vec<_>>().join("\n\n"),
        other => other.get("content").unwrap_or(other).as_str().unwrap_or_default().into(),
    }
}

/// Converts a tool. A tool that the provider runs has neither a description nor a schema.
pub(super) fn tool(lines::SdkTool { name, description, input_schema }: lines::SdkTool) -> ToolSpec {
    let schema = input_schema.unwrap_or_else(|| json!({}).into());
    ToolSpec::new(name, description.unwrap_or_default(), schema)
}

/// Converts a message. The SDK puts all of a reply's tool results in one message, which is split here.
pub(super) fn messages(message: lines::SdkMessage, sources: &AgentSources) -> Option<Vec<Message>> {
    let content = match parse(&message.content) {
        Some(text) => vec![lines::SdkPart { r#type: "text".into(), text, ..Default::default() }],
        None => parse(&message.content)?,
    };
    if message.role == "tool" {
        let results = content.into_iter().filter(|part| part.r#type == "tool-result");
        return results.map(result).collect();
    }
    let mut converted = reply(content);
    if message.role != "assistant" {
        converted.origin = sources.origin(message.kind.as_deref(), &converted.text());
    }
    Some(vec![converted])
}

pub(super) fn answer(answer: lines::AnswerLine) -> RecordedAnswer {
    let lines::AnswerLine { error, content, usage, finish_reason, .. } = answer;
    if let Some(reason) = error {
        return RecordedAnswer::Failure(reason);
    }
    let usage = usage
        .input_tokens
        .map(|input| Usage {
            input,
            output: usage.output_tokens.unwrap_or_default(),
            cache_read: usage.input_token_details.cache_read_tokens,
            cache_write: usage.input_token_details.cache_write_tokens,
        })
        .map(Usage::consistent);
    let truncated = finish_reason.as_deref() == Some("length");
    RecordedAnswer::Reply { message: reply(content), usage, truncated }
}

fn reply(content: Vec<lines::SdkPart>) -> Message {
    Message { origin: Origin::Model, parts: content.into_iter().filter_map(part).collect() }
}

/// Converts a part. An unsupported kind becomes a placeholder text, so that a reader sees the gap.
fn part(part: lines::SdkPart) -> Option<Part> {
    let text = |text: String| Part::Text(text.into());
    Some(match part.r#type.as_str() {
        "text" => text(part.text),
        // No prompt has this digest, so the block is never sent to a provider.
        "reasoning" => Part::Reasoning {
            block: json!({ "type": "reasoning", "text": part.text }).into(),
            prompt: Digest::default(),
        },
        "tool-call" => Part::ToolCall(ToolCall {
            id: part.tool_call_id,
            name: part.tool_name,
            arguments: part.input.as_ref().map_or("{}", JsonText::as_str).into(),
        }),
        // The result of a tool that the provider ran is a part of the reply.
        "tool-result" => text(part.output?.as_str().into()),
        "tool-approval-request" => return None,
        kind => match attachment(&part) {
            Some(attachment) => Part::Attachment(attachment),
            None => text(format!(
                "[{} that was not imported]",
                part.filename.as_deref().unwrap_or(kind)
            )),
        },
    })
}

/// Decodes an inline image or PDF. Returns `None` for a linked file, or any other type.
fn attachment(part: &lines::SdkPart) -> Option<Attachment> {
    let data = part.data.get("data").unwrap_or(&part.data).as_str()?;
    let base64 = data.rsplit_once(";base64,").map_or(data, |(_, base64)| base64);
    let name = part.filename.as_deref().unwrap_or("file");
    Attachment::new(name, &BASE64_STANDARD.decode(base64).ok()?).ok()
}

fn result(result: lines::SdkPart) -> Option<Message> {
    let lines::SdkPart { r#type: kind, value, reason, .. } = parse(&result.output?)?;
    let value = value.unwrap_or_else(|| Value::Null.into());
    let mut output = match kind.as_str() {
        "text" | "error-text" => ToolOutput::ok(parse::<String>(&value)?),
        "execution-denied" => ToolOutput::error(reason.unwrap_or_else(|| "[denied]".into())),
        "content" => {
            let content = reply(parse(&value)?);
            content.attachments().cloned().fold(ToolOutput::ok(content.text()), ToolOutput::attach)
        }
        _ => ToolOutput::ok(value.as_str()),
    };
    output.is_error |= kind.starts_with("error");
    let parts = vec![Part::ToolResult { call: result.tool_call_id, output }];
    Some(Message { origin: Origin::Tool { name: result.tool_name }, parts })
}
