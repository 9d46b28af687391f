//! A request to Anthropic Messages.

use std::borrow::Cow;

use eve_instr_model::{Attachment, JsonText, Prompt, ToolChoice};
use serde::Serialize;
use serde_json::value::RawValue;

use super::thinking::Thinking;
use crate::{
    dialect::{Dialect, Effort, Quirk},
    request::{
        cache::{self, Breakpoint, Cacheable},
        conversation::{Content, ReplyPart, RequestMessage, WireContent},
        json::Json,
        options, overlay,
        parameters::{self, Sampling},
        schemas,
    },
};

/// The placeholder for an empty error result, which Anthropic would refuse.
const UNEXPLAINED_ERROR: &str = "(the tool failed, and gave no reason)";

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    max_tokens: Option<u64>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<WireToolChoice<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Cacheable<Tool<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<Vec<Cacheable<Block<'a>>>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<JsonSchemaFormat<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct JsonSchemaFormat<'a> {
    schema: Cow<'a, JsonText>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum WireToolChoice<'a> {
    Auto,
    None,
    Any,
    Tool { name: &'a str },
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, JsonText>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Cacheable<Block<'a>>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<WireContent<'a, Block<'a>>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    Image {
        source: FileSource<'a>,
    },
    Document {
        source: FileSource<'a>,
    },
    #[serde(untagged)]
    Thinking(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct FileSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

/// Encodes a request with all four cache breakpoints: after tools, after system text, and two in messages.
pub(super) fn encode(
    dialect: &Dialect,
    prompt: &Prompt,
    entries: &[RequestMessage<'_>],
) -> Vec<u8> {
    let options = options::for_request(dialect, &prompt.options);
    let breakpoint = Breakpoint::of(dialect, &options);
    let specs = prompt.tools.specs();
    let tools = specs.iter().map(|spec| Tool {
        name: &spec.name,
        description: &spec.description,
        input_schema: schemas::for_tool(dialect, &spec.input_schema),
    });
    let max_tokens = options::reply_limit(dialect, &prompt.options);
    let choice = parameters::tool_choice(prompt);
    let authored = options.at("providerOptions.anthropic.thinking");
    let thinking = Thinking::choose(dialect, authored, max_tokens, entries)
        // Anthropic does not allow thinking when a tool call is forced.
        .filter(|mode| {
            !choice.is_some_and(ToolChoice::forces_a_call)
                || (dialect.has(Quirk::TranslatedOptions) && *mode == Thinking::Disabled)
        });
    let thinks = thinking.is_some_and(|mode| mode != Thinking::Disabled);
    let format =
        parameters::reply_schema(dialect, prompt).map(|schema| JsonSchemaFormat { schema });
    let system = parameters::system(dialect, prompt);
    let request = Request {
        model: &dialect.model,
        max_tokens,
        stream: true,
        thinking,
        output_config: (dialect.effort.is_some() || format.is_some())
            .then_some(OutputConfig { effort: dialect.effort, format }),
        sampling: parameters::sampling(dialect, prompt, thinks.then_some(true)),
        tool_choice: choice.map(|choice| match choice {
            ToolChoice::Auto => WireToolChoice::Auto,
            ToolChoice::None => WireToolChoice::None,
            ToolChoice::Required => WireToolChoice::Any,
            ToolChoice::Named(name) => WireToolChoice::Tool { name },
        }),
        tools: cache::mark_last(tools, breakpoint),
        system: system.as_deref().map(|text| cache::mark_last([Block::Text { text }], breakpoint)),
        messages: messages(entries, breakpoint, prompt.options.merge_user_messages),
    };
    let mut fields = options::fields(dialect, prompt, &options);
    if let Some((thinking, authored)) = thinking.zip(authored)
        && dialect.has(Quirk::TranslatedOptions)
    {
        add_thinking_options(dialect, thinking, authored, &mut fields);
    }
    if let Some(serial) = options.at("providerOptions.anthropic.disableParallelToolUse")
        && !specs.is_empty()
        && choice != Some(&ToolChoice::None)
    {
        if choice.is_none() {
            fields.merge(Json::scalar("auto").under("tool_choice.type"));
        }
        fields.merge(serial.clone().under("tool_choice.disable_parallel_tool_use"));
    }
    overlay::write(&request, fields, prompt)
}

/// Adds the details of the `authored` option that suit the `thinking` mode, and lowers an effort
/// that the mode forbids.
fn add_thinking_options(dialect: &Dialect, thinking: Thinking, authored: &Json, fields: &mut Json) {
    let details = [
        ("display", "thinking.display", thinking == Thinking::Adaptive),
        ("blockBinding", "thinking.block_binding", thinking != Thinking::Disabled),
    ];
    for (name, path, applies) in details {
        if let Some(value) = authored.get(name).filter(|_| applies) {
            fields.merge(options::with_snake_case(value).under(path));
        }
    }
    let is_above_high = match fields.at("output_config.effort") {
        Some(effort) => matches!(effort.value().as_str(), Some("xhigh" | "max")),
        None => dialect.effort > Some(Effort::High),
    };
    if is_above_high && thinking.limits_effort(dialect) {
        fields.merge(Json::scalar("high").under("output_config.effort"));
    }
}

fn messages<'a>(
    entries: &'a [RequestMessage<'a>],
    breakpoint: Option<Breakpoint>,
    merges: bool,
) -> Vec<Message<'a>> {
    let mut messages = Vec::<Message<'_>>::with_capacity(entries.len());
    for (entry, mark) in cache::marked(entries, breakpoint) {
        let (role, blocks, joins) = match entry {
            RequestMessage::Input(content) => {
                ("user", cache::mark_last(blocks(content), mark), merges)
            }
            RequestMessage::Reply(parts) => {
                ("assistant", parts.iter().map(block).map(Cacheable::Plain).collect(), false)
            }
            RequestMessage::Result { id, content, is_error } => {
                ("user", cache::mark_last([result(id, content, *is_error)], mark), true)
            }
        };
        match messages.last_mut() {
            Some(Message { role: "user", content }) if joins => content.extend(blocks),
            _ => messages.push(Message { role, content: blocks }),
        }
    }
    messages
}

fn block<'a>(part: &'a ReplyPart<'a>) -> Block<'a> {
    match part {
        ReplyPart::Text(text) => Block::Text { text },
        ReplyPart::Call(call) => {
            Block::ToolUse { id: &call.id, name: &call.name, input: &call.arguments }
        }
        ReplyPart::Reasoning(_, block) => Block::Thinking(block),
    }
}

fn blocks<'a>(content: &'a Content<'a>) -> impl Iterator<Item = Block<'a>> {
    content.parts(file, |text| Block::Text { text })
}

fn file(file: &Attachment) -> Block<'_> {
    let source = FileSource { media_type: file.media_type(), data: file.base64() };
    if file.is_pdf() { Block::Document { source } } else { Block::Image { source } }
}

fn result<'a>(id: &'a str, content: &'a Content<'a>, is_error: bool) -> Block<'a> {
    let content = if content.files.is_empty() {
        content.nonblank_text().or(is_error.then_some(UNEXPLAINED_ERROR)).map(WireContent::Text)
    } else {
        Some(WireContent::Parts(blocks(content).collect()))
    };
    Block::ToolResult { tool_use_id: id, content, is_error }
}
