//! A request to Anthropic Messages.

use std::borrow::Cow;

use eve_instr_model::{Attachment, JsonText, Prompt, ToolChoice};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    request::{
        conversation::{Content, Entry, Piece},
        extras,
        json::Json,
        parameters::{self, Sampling},
        schemas,
    },
    wire::{Effort, Wire},
};

const LEAST_BUDGET: u64 = 1_024;
/// Anthropic refuses an error result with no content.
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
    tool_choice: Option<Choice<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Block<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Adaptive,
    Disabled,
    Enabled { budget_tokens: u64 },
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<Format<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct Format<'a> {
    schema: Cow<'a, JsonText>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Choice<'a> {
    Auto,
    None,
    Any,
    Tool { name: &'a str },
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Breakpoint {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Breakpoint>,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Breakpoint>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<Output<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Breakpoint>,
    },
    Image(File<'a>),
    Document(File<'a>),
    #[serde(untagged)]
    Thinking(&'a RawValue),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
struct File<'a> {
    source: Source<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Breakpoint>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

/// Uses all four breakpoints: after the tools, after the system text, where the previous request
/// ended (a step may add more blocks than a breakpoint looks back over), and at the end.
pub(super) fn encode(wire: &Wire, prompt: &Prompt, entries: &[Entry<'_>]) -> Vec<u8> {
    let options = extras::model_options(&prompt.options);
    let breakpoint = breakpoint(&options);
    let specs = prompt.tools.specs();
    let tools = specs.iter().enumerate().map(|(index, spec)| Tool {
        name: &spec.name,
        description: &spec.description,
        input_schema: schemas::for_tool(wire, &spec.input_schema),
        cache_control: (index + 1 == specs.len()).then_some(breakpoint),
    });
    let max_tokens = prompt.options.max_output_tokens.or(wire.max_tokens);
    let choice = parameters::tool_choice(prompt);
    let authored = options.at("providerOptions.anthropic.thinking");
    let thinking = thinking(wire, authored, max_tokens, entries)
        // A model that is made to call a tool may not think first.
        .filter(|_| !parameters::forces_a_call(choice));
    let thinks = matches!(thinking, Some(Thinking::Adaptive | Thinking::Enabled { .. }));
    let format = parameters::reply_schema(wire, prompt).map(|schema| Format { schema });
    let system = parameters::system(wire, prompt);
    let request = Request {
        model: &wire.model,
        max_tokens,
        stream: true,
        thinking,
        output_config: (wire.effort.is_some() || format.is_some())
            .then_some(OutputConfig { effort: wire.effort, format }),
        sampling: if thinks { Sampling::default() } else { parameters::sampling(wire, prompt) },
        tool_choice: choice.map(|choice| match choice {
            ToolChoice::Auto => Choice::Auto,
            ToolChoice::None => Choice::None,
            ToolChoice::Required => Choice::Any,
            ToolChoice::Named(name) => Choice::Tool { name },
        }),
        tools: tools.collect(),
        system: system
            .as_deref()
            .map(|text| [Block::Text { text, cache_control: Some(breakpoint) }]),
        messages: messages(entries, breakpoint, prompt.options.merge_user_messages),
    };
    let mut fields = extras::provider_fields(wire, &options, |name| match name {
        "effort" => Some("output_config.effort".into()),
        "thinking" | "cacheControl" | "disableParallelToolUse" | "anthropicBeta" => Some("".into()),
        _ => None,
    });
    if let Some(serial) = options.at("providerOptions.anthropic.disableParallelToolUse")
        && !specs.is_empty()
        && choice != Some(&ToolChoice::None)
    {
        if choice.is_none() {
            fields.merge(Json::scalar("auto").under("tool_choice.type"));
        }
        fields.merge(serial.clone().under("tool_choice.disable_parallel_tool_use"));
    }
    extras::write(&request, fields, prompt)
}

fn breakpoint(options: &Json) -> Breakpoint {
    let places = ["promptCache.anthropic.ttl", "providerOptions.anthropic.cacheControl.ttl"];
    let is_long = places.iter().any(|path| options.at(path).is_some_and(|ttl| ttl.value() == "1h"));
    Breakpoint { ttl: is_long.then_some("1h") }
}

fn thinking(
    wire: &Wire,
    authored: Option<&Json>,
    max_tokens: Option<u64>,
    entries: &[Entry<'_>],
) -> Option<Thinking> {
    let field = |name| Some(authored?.get(name)?.value());
    let budget = match field("type").and_then(|kind| kind.as_str()) {
        Some("disabled") => return Some(Thinking::Disabled),
        Some("adaptive") => return Some(Thinking::Adaptive),
        Some("enabled") => field("budgetTokens").and_then(|it| it.as_u64()).or(Some(LEAST_BUDGET)),
        _ => wire.thinking_budget,
    };
    let Some(budget) = budget else { return wire.effort.map(|_| Thinking::Adaptive) };
    // The budget is part of the reply's limit, and must leave room for an answer.
    let limit = max_tokens.unwrap_or(u64::MAX);
    let budget_tokens = if budget < limit - limit / 8 { budget } else { limit / 2 };
    (budget_tokens >= LEAST_BUDGET && !in_loop_without_thought(entries))
        .then_some(Thinking::Enabled { budget_tokens })
}

/// Whether a tool loop is under way whose first reply has no thinking to send back. A model with a
/// thinking budget must finish such a loop with thinking off.
fn in_loop_without_thought(entries: &[Entry<'_>]) -> bool {
    let replies = entries.iter().rev().filter_map(|entry| match entry {
        Entry::Reply(pieces) => Some(pieces),
        _ => None,
    });
    let first = replies
        .take_while(|pieces| pieces.iter().any(|piece| matches!(piece, Piece::Call(_))))
        .last();
    first.is_some_and(|pieces| !matches!(pieces.first(), Some(Piece::Reasoning(..))))
}

fn messages<'a>(
    entries: &'a [Entry<'a>],
    breakpoint: Breakpoint,
    merges: bool,
) -> Vec<Message<'a>> {
    let last_reply = entries.iter().rposition(|entry| matches!(entry, Entry::Reply(_)));
    let mut messages = Vec::<Message<'_>>::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let is_marked = index + 1 == entries.len() || Some(index + 1) == last_reply;
        let cache_control = is_marked.then_some(breakpoint);
        let (role, blocks, joins) = match entry {
            Entry::Input(content) => ("user", blocks(content, cache_control), merges),
            Entry::Reply(pieces) => ("assistant", pieces.iter().map(block).collect(), false),
            Entry::Result { id, content, is_error } => {
                ("user", vec![result(id, content, *is_error, cache_control)], true)
            }
        };
        match messages.last_mut() {
            Some(Message { role: "user", content }) if joins => content.extend(blocks),
            _ => messages.push(Message { role, content: blocks }),
        }
    }
    messages
}

fn block<'a>(piece: &'a Piece<'a>) -> Block<'a> {
    match piece {
        Piece::Text(text) => Block::Text { text, cache_control: None },
        Piece::Call(call) => {
            Block::ToolUse { id: &call.id, name: &call.name, input: &call.arguments }
        }
        Piece::Reasoning(_, block) => Block::Thinking(block),
    }
}

/// The files and then the text, with `mark` on the last of them.
fn blocks<'a>(content: &'a Content<'a>, mark: Option<Breakpoint>) -> Vec<Block<'a>> {
    let text = content.words().map(|text| Block::Text { text, cache_control: mark });
    let marked = content.files.len().checked_sub(1).filter(|_| text.is_none());
    let files = content.files.iter().enumerate();
    files.map(|(index, it)| file(it, mark.filter(|_| Some(index) == marked))).chain(text).collect()
}

fn file(attachment: &Attachment, cache_control: Option<Breakpoint>) -> Block<'_> {
    let source = Source { media_type: attachment.media_type(), data: attachment.base64() };
    let file = File { source, cache_control };
    if attachment.is_pdf() { Block::Document(file) } else { Block::Image(file) }
}

fn result<'a>(
    id: &'a str,
    content: &'a Content<'a>,
    is_error: bool,
    cache_control: Option<Breakpoint>,
) -> Block<'a> {
    let content = if content.files.is_empty() {
        content.words().or(is_error.then_some(UNEXPLAINED_ERROR)).map(Output::Text)
    } else {
        Some(Output::Blocks(blocks(content, None)))
    };
    Block::ToolResult { tool_use_id: id, content, is_error, cache_control }
}
