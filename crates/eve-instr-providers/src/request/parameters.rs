//! The parameters of a call, reduced to those that its model accepts.

use std::borrow::Cow;

use eve_instr_model::{JsonText, Prompt, ToolChoice, is_blank};
use serde::Serialize;

use super::{
    json::Json,
    options,
    schemas::{self, claude},
    text::add_paragraph,
};
use crate::dialect::{Api, Dialect, Effort, Quirk};

/// The sampling fields, which have the same names in all protocols.
#[derive(Default, Serialize)]
pub(crate) struct Sampling {
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
}

/// The sampling that the model accepts. `reasons` is what the request says of reasoning, if anything.
pub(crate) fn sampling(dialect: &Dialect, prompt: &Prompt, reasons: Option<bool>) -> Sampling {
    let (temperature, top_p) = (prompt.options.temperature, prompt.options.top_p);
    let is_claude = dialect.has(Quirk::Claude) || dialect.api == Api::Messages;
    let is_refused = match reasons {
        Some(reasons) if dialect.has(Quirk::SamplesWithoutReasoning) => reasons,
        Some(true) if is_claude => true,
        _ => dialect.has(Quirk::NoSampling),
    };
    if is_refused {
        return Sampling::default();
    }
    // Claude refuses a temperature and top-p together.
    let top_p = top_p.filter(|_| temperature.is_none() || !dialect.has(Quirk::Claude));
    Sampling { temperature, top_p }
}

/// What a request in one of OpenAI's protocols says of reasoning. Calls stored in format 2 have the
/// effect of this in their quirks.
pub(crate) fn reasons(dialect: &Dialect, model_options: &Json) -> Option<bool> {
    let fields;
    // The gateway is sent each provider's options as they were written.
    let (authored, off) = match (dialect.api, dialect.has(Quirk::Claude)) {
        (Api::Gateway, true) => {
            (model_options.at("providerOptions.anthropic.thinking.type"), "disabled")
        }
        (Api::Gateway, false) => {
            (model_options.at("providerOptions.openai.reasoningEffort"), "none")
        }
        _ => {
            fields = options::fields(dialect, &Prompt::default(), model_options);
            (fields.at("reasoning.effort").or(fields.get("reasoning_effort")), "none")
        }
    };
    let authored = authored.filter(|_| !dialect.has(Quirk::NoReasoning));
    (authored.and_then(|it| it.value().as_str()).map(|setting| setting != off))
        .or(dialect.effort.map(|effort| effort != Effort::None))
        .filter(|_| dialect.has(Quirk::TranslatedOptions))
}

/// The tool choice, unless the request has no tools: no provider accepts a choice then.
pub(crate) fn tool_choice(prompt: &Prompt) -> Option<&ToolChoice> {
    prompt.options.tool_choice.as_ref().filter(|_| !prompt.tools.specs().is_empty())
}

/// The reply's schema for the provider's structured output, or `None` if that cannot express it.
pub(crate) fn reply_schema<'a>(dialect: &Dialect, prompt: &'a Prompt) -> Option<Cow<'a, JsonText>> {
    let schema = prompt.options.reply_schema.as_ref()?;
    let is_refused = dialect.has(Quirk::NoReplySchema)
        || (dialect.has(Quirk::NoSchemaWithTools) && !prompt.tools.specs().is_empty())
        || (dialect.has(Quirk::OpenaiSchemas) && !schemas::has_plain_root(schema));
    if is_refused {
        None
    } else if dialect.has(Quirk::Claude) {
        let tree = Json::read(schema.as_str());
        let is_taken = !dialect.has(Quirk::ClaudeSchemaLimits) || claude::can_express(&tree);
        is_taken.then(|| Cow::Owned(claude::for_reply(tree).to_text()))
    } else {
        Some(schemas::for_openai(dialect, Cow::Borrowed(schema)))
    }
}

/// How hard a model should think, as Responses, the gateway and OpenRouter take it.
#[derive(Serialize)]
pub(crate) struct WireEffort {
    pub(crate) effort: Effort,
}

/// A tool, as both of OpenAI's protocols describe it.
#[derive(Serialize)]
pub(crate) struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, JsonText>,
}

pub(crate) fn functions<'a>(
    dialect: &Dialect,
    prompt: &'a Prompt,
) -> impl Iterator<Item = Function<'a>> {
    prompt.tools.specs().iter().map(move |spec| Function {
        name: &spec.name,
        description: &spec.description,
        parameters: schemas::for_tool(dialect, &spec.input_schema),
    })
}

/// The format of a reply, as both of OpenAI's protocols describe it.
#[derive(Serialize)]
pub(crate) struct NamedSchema<'a> {
    name: &'static str,
    strict: bool,
    schema: Cow<'a, JsonText>,
}

impl<'a> NamedSchema<'a> {
    pub(crate) fn of(dialect: &Dialect, prompt: &'a Prompt) -> Option<Self> {
        let schema = reply_schema(dialect, prompt)?;
        Some(Self { name: "reply", strict: schemas::is_strict(&schema), schema })
    }
}

/// The system text, which asks for the reply's schema when structured output cannot.
pub(crate) fn system<'a>(dialect: &Dialect, prompt: &'a Prompt) -> Option<Cow<'a, str>> {
    let mut text = Cow::Borrowed(prompt.system.as_str());
    if let Some(schema) = &prompt.options.reply_schema
        && reply_schema(dialect, prompt).is_none()
    {
        let request = "Give your final reply as JSON alone, with no code fence. It must fit";
        add_paragraph(&mut text, &format!("{request} this JSON Schema: {}", schema.as_str()));
    }
    (!is_blank(&text)).then_some(text)
}
