//! A request to OpenAI Responses.

use std::borrow::Cow;

use eve_instr_model::{Attachment, Prompt, ToolChoice};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    dialect::{Dialect, Quirk, ReasoningSlot},
    request::{
        conversation::{Content, ReplyPart, RequestMessage, WireContent},
        files::DataUrl,
        json::Json,
        options, overlay,
        parameters::{self, Function, NamedSchema, Sampling, WireEffort},
    },
};

/// The lowest `max_output_tokens` that the API accepts.
const LEAST_OUTPUT_TOKENS: u64 = 16;

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<WireEffort>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<TextOptions<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<WireToolChoice<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<Cow<'a, str>>,
    input: Vec<InputItem<'a>>,
}

#[derive(Serialize)]
struct TextOptions<'a> {
    format: TextFormat<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TextFormat<'a> {
    JsonSchema(NamedSchema<'a>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum WireToolChoice<'a> {
    Mode(&'a ToolChoice),
    Named { r#type: &'static str, name: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: Function<'a>,
    /// Always false. If it is omitted, the server may use strict mode and make optional fields required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    Message {
        role: &'static str,
        content: ItemContent<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a RawValue>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: ItemContent<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a RawValue),
}

type ItemContent<'a> = WireContent<'a, ItemContentPart<'a>>;

#[derive(Serialize)]
#[serde(tag = "type")]
enum ItemContentPart<'a> {
    #[serde(rename = "input_text")]
    Text { text: &'a str },
    #[serde(rename = "input_image")]
    Image { image_url: DataUrl<'a>, detail: &'static str },
    #[serde(rename = "input_file")]
    File { filename: &'a str, file_data: DataUrl<'a> },
}

pub(super) fn encode(
    dialect: &Dialect,
    prompt: &Prompt,
    entries: &[RequestMessage<'_>],
) -> Vec<u8> {
    let options = &prompt.options;
    let tools =
        parameters::functions(dialect, prompt).map(|function| Tool { function, strict: false });
    let model_options = options::for_request(dialect, options);
    let request = Request {
        model: &dialect.model,
        stream: true,
        store: false,
        include: (!dialect.has(Quirk::NoReasoning)).then_some(["reasoning.encrypted_content"]),
        prompt_cache_key: options.cache_key.map(|key| key.to_string()),
        reasoning: dialect.effort.map(|effort| WireEffort { effort }),
        sampling: parameters::sampling(
            dialect,
            prompt,
            parameters::reasons(dialect, &model_options),
        ),
        max_output_tokens: options::optional_reply_limit(dialect, options)
            .map(|limit| limit.max(LEAST_OUTPUT_TOKENS)),
        text: NamedSchema::of(dialect, prompt)
            .map(|schema| TextOptions { format: TextFormat::JsonSchema(schema) }),
        tool_choice: parameters::tool_choice(prompt).map(|choice| match choice {
            ToolChoice::Named(name) => WireToolChoice::Named { r#type: "function", name },
            mode => WireToolChoice::Mode(mode),
        }),
        tools: tools.collect(),
        instructions: parameters::system(dialect, prompt),
        input: items(entries),
    };
    let mut fields = options::fields(dialect, prompt, &model_options);
    if let Some(allowed) = model_options.at("providerOptions.openai.allowedTools")
        && dialect.has(Quirk::TranslatedOptions)
        && !prompt.tools.specs().is_empty()
        && matches!(options.tool_choice, None | Some(ToolChoice::Auto))
    {
        fields.merge(allowed_tools(allowed, prompt).under("tool_choice"));
    }
    overlay::write(&request, fields, prompt)
}

/// The `tool_choice` for the option `allowedTools`. Tools that the request lacks are left out.
fn allowed_tools(allowed: &Json, prompt: &Prompt) -> Json {
    let names = allowed.items_at("toolNames");
    let offered = prompt.tools.specs().iter().map(|spec| Json::scalar(&*spec.name));
    let function = |name| Json::object([("type", Json::scalar("function")), ("name", name)]);
    let tools: Vec<_> = offered.filter(|name| names.contains(name)).map(function).collect();
    if tools.is_empty() {
        return Json::scalar("none");
    }
    Json::object([
        ("type", Json::scalar("allowed_tools")),
        ("mode", allowed.get("mode").cloned().unwrap_or(Json::scalar("auto"))),
        ("tools", Json::Array(tools)),
    ])
}

fn items<'a>(entries: &'a [RequestMessage<'a>]) -> Vec<InputItem<'a>> {
    let mut items = Vec::with_capacity(entries.len());
    for entry in entries {
        match entry {
            RequestMessage::Input(content) => {
                items.push(InputItem::Message {
                    role: "user",
                    content: body(content),
                    phase: None,
                });
            }
            RequestMessage::Reply(parts) => add_reply(parts, &mut items),
            RequestMessage::Result { id, content, .. } => {
                items.push(InputItem::FunctionCallOutput { call_id: id, output: body(content) });
            }
        }
    }
    items
}

fn add_reply<'a>(parts: &'a [ReplyPart<'a>], items: &mut Vec<InputItem<'a>>) {
    let mut phase = None;
    for part in parts {
        match part {
            ReplyPart::Reasoning(ReasoningSlot::Phase, value) => phase = Some(*value),
            ReplyPart::Reasoning(_, item) => items.push(InputItem::Reasoning(item)),
            ReplyPart::Text(text) => {
                let (content, phase) = (WireContent::Text(text), phase.take());
                items.push(InputItem::Message { role: "assistant", content, phase });
            }
            ReplyPart::Call(call) => items.push(InputItem::FunctionCall {
                call_id: &call.id,
                name: &call.name,
                arguments: call.arguments.get(),
            }),
        }
    }
}

fn body<'a>(content: &'a Content<'a>) -> ItemContent<'a> {
    if content.files.is_empty() {
        return WireContent::Text(&content.text);
    }
    WireContent::Parts(content.parts(file, |text| ItemContentPart::Text { text }).collect())
}

fn file(file: &Attachment) -> ItemContentPart<'_> {
    if file.is_pdf() {
        ItemContentPart::File { filename: file.name(), file_data: DataUrl(file) }
    } else {
        ItemContentPart::Image { image_url: DataUrl(file), detail: "auto" }
    }
}
