//! The parameters of a call, as far as its model takes them.

use std::borrow::Cow;

use eve_instr_model::{JsonText, Prompt, ToolChoice};
use serde::Serialize;

use super::{
    json::Json,
    schemas::{self, claude},
    text::{add_paragraph, is_blank},
};
use crate::wire::{Quirk, Wire};

/// The fields that all protocols spell alike.
#[derive(Default, Serialize)]
pub(crate) struct Sampling {
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f64>,
}

pub(crate) fn sampling(wire: &Wire, prompt: &Prompt) -> Sampling {
    let (temperature, top_p) = (prompt.options.temperature, prompt.options.top_p);
    if wire.has(Quirk::NoSampling) {
        return Sampling::default();
    }
    // Claude takes one of the two.
    let top_p = top_p.filter(|_| temperature.is_none() || !wire.has(Quirk::Claude));
    Sampling { temperature, top_p }
}

/// No provider takes a choice among no tools.
pub(crate) fn tool_choice(prompt: &Prompt) -> Option<&ToolChoice> {
    prompt.options.tool_choice.as_ref().filter(|_| !prompt.tools.specs().is_empty())
}

pub(crate) fn forces_a_call(choice: Option<&ToolChoice>) -> bool {
    matches!(choice, Some(ToolChoice::Required | ToolChoice::Named(_)))
}

/// The schema for the provider's own feature, if it has one that can take it.
pub(crate) fn reply_schema<'a>(wire: &Wire, prompt: &'a Prompt) -> Option<Cow<'a, JsonText>> {
    let schema = prompt.options.reply_schema.as_ref()?;
    let is_refused = wire.has(Quirk::NoReplySchema)
        || (wire.has(Quirk::NoSchemaWithTools) && !prompt.tools.specs().is_empty())
        || (wire.has(Quirk::OpenaiSchemas) && !schemas::has_plain_root(schema));
    if is_refused {
        None
    } else if wire.has(Quirk::Claude) {
        let tree = Json::read(schema.as_str());
        let is_taken = !wire.has(Quirk::ClaudeSchemaLimits) || claude::can_express(&tree);
        is_taken.then(|| Cow::Owned(claude::for_reply(tree).to_text()))
    } else {
        Some(schemas::for_openai(wire, Cow::Borrowed(schema)))
    }
}

/// The format of a reply, as both of OpenAI's protocols describe it.
#[derive(Serialize)]
pub(crate) struct NamedSchema<'a> {
    name: &'static str,
    strict: bool,
    schema: Cow<'a, JsonText>,
}

impl<'a> NamedSchema<'a> {
    pub(crate) fn of(wire: &Wire, prompt: &'a Prompt) -> Option<Self> {
        let schema = reply_schema(wire, prompt)?;
        Some(Self { name: "reply", strict: schemas::is_strict(&schema), schema })
    }
}

/// The system text, which asks for the reply's schema where nothing else can.
pub(crate) fn system<'a>(wire: &Wire, prompt: &'a Prompt) -> Option<Cow<'a, str>> {
    let mut text = Cow::Borrowed(prompt.system.as_str());
    if let Some(schema) = &prompt.options.reply_schema
        && reply_schema(wire, prompt).is_none()
    {
        let request = "Give your final reply as JSON alone, with no code fence. It must fit";
        add_paragraph(&mut text, &format!("{request} this JSON Schema: {}", schema.as_str()));
    }
    (!is_blank(&text)).then_some(text)
}
