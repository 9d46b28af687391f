//! A request to OpenAI Chat Completions, a compatible server or the Vercel AI Gateway.

use std::borrow::Cow;

use eve_instr_model::{Attachment, Prompt, ToolChoice};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    dialect::{Api, Dialect, Effort, Quirk, ReasoningSlot},
    request::{
        cache::{self, Breakpoint, Cacheable},
        conversation::{Content, ReplyPart, RequestMessage, WireContent},
        files::DataUrl,
        json::{Json, NULL},
        options, overlay,
        parameters::{self, Function, NamedSchema, Sampling, WireEffort},
        schemas,
    },
};

/// Gemini's placeholder signature, for a call whose signature is lost or that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<WireEffort>,
    #[serde(rename = "providerOptions", skip_serializing_if = "Option::is_none")]
    provider_options: Option<Json>,
    #[serde(flatten)]
    sampling: Sampling,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<WireToolChoice<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonSchema { json_schema: NamedSchema<'a> },
    JsonObject,
}

#[derive(Serialize)]
#[serde(untagged)]
enum WireToolChoice<'a> {
    Mode(&'a ToolChoice),
    Named { r#type: &'static str, function: FunctionName<'a> },
}

#[derive(Serialize)]
struct FunctionName<'a> {
    name: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: InputContent<'a>,
    },
    User {
        content: InputContent<'a>,
    },
    Assistant {
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<ReasoningValue<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        reasoning_details: Vec<&'a RawValue>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Breakpoint>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: FunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<GeminiExtras<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum GeminiExtras<'a> {
    Google { thought_signature: ReasoningValue<'a> },
}

/// A stored reasoning string, or a placeholder for a missing one.
#[derive(Serialize)]
#[serde(untagged)]
enum ReasoningValue<'a> {
    Stored(&'a RawValue),
    Placeholder(&'static str),
}

type InputContent<'a> = WireContent<'a, Cacheable<InputPart<'a>>>;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: DataUrl<'a>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn encode(
    dialect: &Dialect,
    prompt: &Prompt,
    entries: &[RequestMessage<'_>],
) -> Vec<u8> {
    let options = options::for_request(dialect, &prompt.options);
    let system = parameters::system(dialect, prompt);
    let breakpoint = Breakpoint::of(dialect, &options);
    let system = system.as_deref().map(|it| Message::System { content: text(it, breakpoint) });
    let history = cache::marked(entries, breakpoint).map(|(it, mark)| message(dialect, it, mark));
    let limit = options::optional_reply_limit(dialect, &prompt.options);
    let is_gateway = dialect.api == Api::Gateway;
    let nests_effort = is_gateway || dialect.provider == "openrouter";
    let request = Request {
        model: &dialect.model,
        stream: true,
        stream_options: (!dialect.has(Quirk::NoStreamOptions))
            .then_some(StreamOptions { include_usage: true }),
        reasoning_effort: dialect.effort.filter(|_| !nests_effort),
        reasoning: dialect.effort.filter(|_| nests_effort).map(|effort| WireEffort { effort }),
        provider_options: is_gateway.then(|| gateway_options(prompt, &options)),
        sampling: parameters::sampling(dialect, prompt, parameters::reasons(dialect, &options)),
        max_tokens: limit.filter(|_| dialect.has(Quirk::MaxTokens)),
        max_completion_tokens: limit.filter(|_| !dialect.has(Quirk::MaxTokens)),
        response_format: format(dialect, prompt),
        tool_choice: parameters::tool_choice(prompt).map(|choice| match choice {
            ToolChoice::Named(name) => {
                WireToolChoice::Named { r#type: "function", function: FunctionName { name } }
            }
            mode => WireToolChoice::Mode(mode),
        }),
        tools: parameters::functions(dialect, prompt).map(|function| Tool { function }).collect(),
        messages: system.into_iter().chain(history).collect(),
    };
    overlay::write(&request, fields(dialect, prompt, &options), prompt)
}

/// The gateway's `providerOptions`: our caching defaults, then every provider's options as authored.
fn gateway_options(prompt: &Prompt, options: &Json) -> Json {
    let mut all = Json::scalar("auto").under("gateway.caching");
    if let Some(key) = prompt.options.cache_key {
        all.merge(Json::scalar(key.to_string()).under("gateway.sessionId"));
    }
    if let Some(authored @ Json::Object(_)) = options.get("providerOptions") {
        all.merge(authored.clone());
    }
    // `sessionAffinity` is addressed to eve, and not to the gateway.
    if let Json::Object(providers) = &mut all
        && let Some(Json::Object(gateway)) = providers.get_mut("gateway")
    {
        gateway.shift_remove("sessionAffinity");
    }
    all
}

/// The fields from `modelOptions`. A provider's own thinking setting replaces `reasoning_effort`.
fn fields(dialect: &Dialect, prompt: &Prompt, options: &Json) -> Json {
    let mut fields = options::fields(dialect, prompt, options);
    if dialect.has(Quirk::ThinkingSwitch) {
        let reasons =
            parameters::reasons(dialect, options).or(dialect.effort.map(|it| it != Effort::None));
        let switch = match fields.at("thinking.type") {
            Some(authored) => Some(authored.value() != "disabled"),
            None => reasons,
        };
        if let Some(thinks) = switch {
            let kind = Json::scalar(if thinks { "enabled" } else { "disabled" });
            fields.merge(kind.under("thinking.type"));
        }
        if switch == Some(false) || reasons == Some(false) {
            fields.merge(NULL.under("reasoning_effort"));
        }
    }
    // Google refuses an effort beside a thinking level or budget.
    let config = fields.at("extra_body.google.thinking_config");
    let has_level = config.and_then(|it| it.get("thinking_level").or(it.get("thinking_budget")));
    if has_level.is_some() && dialect.has(Quirk::TranslatedOptions) {
        fields.merge(NULL.under("reasoning_effort"));
    }
    fields
}

fn format<'a>(dialect: &Dialect, prompt: &'a Prompt) -> Option<ResponseFormat<'a>> {
    if let Some(json_schema) = NamedSchema::of(dialect, prompt) {
        return Some(ResponseFormat::JsonSchema { json_schema });
    }
    // The schema is in the system text instead. DeepSeek's JSON mode can still force a JSON object.
    let wants_object = prompt.options.reply_schema.as_ref().is_some_and(schemas::has_plain_root);
    (wants_object && dialect.provider == "deepseek").then_some(ResponseFormat::JsonObject)
}

fn message<'a>(
    dialect: &Dialect,
    entry: &'a RequestMessage<'a>,
    mark: Option<Breakpoint>,
) -> Message<'a> {
    match entry {
        RequestMessage::Input(content) => Message::User { content: input(content, mark) },
        RequestMessage::Reply(parts) => reply(dialect, parts),
        RequestMessage::Result { id, content, .. } => {
            Message::Tool { tool_call_id: id, content: &content.text, cache_control: mark }
        }
    }
}

fn input<'a>(content: &'a Content<'a>, mark: Option<Breakpoint>) -> InputContent<'a> {
    if content.files.is_empty() {
        return text(&content.text, mark);
    }
    WireContent::Parts(cache::mark_last(content.parts(file, |text| InputPart::Text { text }), mark))
}

fn file(file: &Attachment) -> InputPart<'_> {
    if file.is_pdf() {
        InputPart::File { file: File { filename: file.name(), file_data: DataUrl(file) } }
    } else {
        InputPart::ImageUrl { image_url: Image { url: DataUrl(file) } }
    }
}

/// Text content. Only a part can carry a cache breakpoint, so text with a `mark` is wrapped in a part.
fn text(text: &str, mark: Option<Breakpoint>) -> InputContent<'_> {
    match mark {
        None => WireContent::Text(text),
        Some(_) => WireContent::Parts(cache::mark_last([InputPart::Text { text }], mark)),
    }
}

fn reply<'a>(dialect: &Dialect, parts: &'a [ReplyPart<'a>]) -> Message<'a> {
    let (mut content, mut reasoning_details, mut tool_calls) = (None, Vec::new(), Vec::new());
    let mut reasoning_content =
        dialect.has(Quirk::ReasoningContent).then_some(ReasoningValue::Placeholder(""));
    let mut signature =
        dialect.has(Quirk::SignedCalls).then_some(ReasoningValue::Placeholder(NO_SIGNATURE));
    for part in parts {
        match part {
            ReplyPart::Text(text) => *content.get_or_insert(Cow::Borrowed("")) += *text,
            ReplyPart::Reasoning(slot, value) => match slot {
                ReasoningSlot::Block => reasoning_details.push(*value),
                ReasoningSlot::ReasoningContent => {
                    reasoning_content = Some(ReasoningValue::Stored(value))
                }
                ReasoningSlot::ThoughtSignature => signature = Some(ReasoningValue::Stored(value)),
                ReasoningSlot::Phase => {}
            },
            ReplyPart::Call(call) => tool_calls.push(ToolCall {
                id: &call.id,
                function: FunctionCall { name: &call.name, arguments: call.arguments.get() },
                extra_content: signature
                    .take()
                    .map(|thought_signature| GeminiExtras::Google { thought_signature }),
            }),
        }
    }
    Message::Assistant { content, reasoning_content, reasoning_details, tool_calls }
}
