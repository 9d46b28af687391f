//! Renders a prompt part by part, with the source of each part.

use console::{measure_text_width, style};
use eve_instr_model::{History, Message, Origin, Scope, ToolCall};
use eve_instr_runtime::{CallReport, Change, Preview, Prompt, PromptPart};
use serde::Serialize;

use super::text;

/// The parts of a prompt in the order in which a model reads them.
#[derive(Serialize)]
pub(crate) struct PromptReport<'a> {
    tools: Vec<&'a str>,
    parts: Vec<PartReport<'a>>,
    #[serde(skip)]
    tool_tokens: u64,
}

/// One system entry or message, for text and for JSON.
#[derive(Default, Serialize)]
struct PartReport<'a> {
    role: &'static str,
    /// A definition's name, or else what kind of message this is.
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    tokens: u64,
    /// In a preview, whether the turn would add this part.
    #[serde(skip_serializing_if = "Option::is_none")]
    added: Option<bool>,
    content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<&'a ToolCall>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    /// The length of the tool's whole result in characters, if `content` was shortened.
    #[serde(skip_serializing_if = "Option::is_none")]
    shortened_from: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<AttachmentReport<'a>>,
    #[serde(skip)]
    label: String,
    /// The content, with a line for each attachment and tool call.
    #[serde(skip)]
    shown: String,
}

#[derive(Serialize)]
struct AttachmentReport<'a> {
    name: &'a str,
    media_type: &'a str,
}

impl<'a> PromptReport<'a> {
    pub(crate) fn new(prompt: &'a Prompt) -> Self {
        Self::marked(prompt, None)
    }

    pub(crate) fn of_preview(preview: &'a Preview) -> Self {
        Self::marked(&preview.prompt, Some(preview))
    }

    /// The messages at the indexes `added`, except the model's replies, which earlier calls show.
    pub(crate) fn of_added(history: &'a History, added: &[usize]) -> Self {
        let is_shown =
            |index: &&usize| history.get(**index).is_some_and(|it| it.origin != Origin::Model);
        let parts = added
            .iter()
            .filter(is_shown)
            .filter_map(|index| PartReport::of_messages(history, *index).next());
        Self { tools: Vec::new(), parts: parts.collect(), tool_tokens: 0 }
    }

    fn marked(prompt: &'a Prompt, preview: Option<&Preview>) -> Self {
        let system = prompt.system.parts().iter().map(|part| PartReport {
            scope: Some(part.scope),
            added: preview.map(|preview| preview.is_new(part)),
            content: part.text.to_string(),
            ..PartReport::new("system", PromptPart::of_system(part))
        });
        let messages =
            PartReport::of_messages(&prompt.messages, 0).enumerate().map(|(index, part)| {
                let added = preview.map(|it| it.added.binary_search(&index).is_ok());
                PartReport { added, ..part }
            });
        Self {
            tools: prompt.tools.specs().iter().map(|spec| &*spec.name).collect(),
            parts: system.chain(messages).collect(),
            tool_tokens: prompt.tools.tokens(),
        }
    }

    pub(crate) fn render(&self) -> String {
        let mut report = String::new();
        if !self.tools.is_empty() {
            report += &block("tools", "", Some(self.tool_tokens), ' ', &self.tools.join(", "));
        }
        for part in &self.parts {
            let mark = if part.added == Some(true) { '+' } else { ' ' };
            report += &block(part.role, &part.label, Some(part.tokens), mark, &part.shown);
        }
        report
    }
}

impl<'a> PartReport<'a> {
    fn new(role: &'static str, part: PromptPart) -> Self {
        let (label, PromptPart { source, tokens, text, .. }) = (part.label(), part);
        Self { role, source, tokens, label, shown: text, ..Self::default() }
    }

    fn of_messages(history: &'a History, first: usize) -> impl Iterator<Item = Self> {
        history.iter_from(first).zip(PromptPart::of_messages(history, first)).map(Self::of)
    }

    fn of((message, mut part): (&'a Message, PromptPart)) -> Self {
        let mut scope = None;
        match &message.origin {
            Origin::Instruction { scope: own, .. } => scope = Some(*own),
            // Use the full origin, which also says which turn an input belongs to.
            other => part.source = other.to_string(),
        }
        let output = message.tool_result().map(|(_, output)| output);
        let attachments = message
            .attachments()
            .map(|file| AttachmentReport { name: file.name(), media_type: file.media_type() });
        Self {
            scope,
            content: message.text().into_owned(),
            tool_calls: message.tool_calls().collect(),
            is_error: output.is_some_and(|output| output.is_error),
            shortened_from: output.and_then(|output| output.shortened_from()),
            attachments: attachments.collect(),
            ..Self::new(message.role().as_str(), part)
        }
    }
}

/// Renders the call's reply, or an empty string if the journal has no reply.
pub(crate) fn reply(call: &CallReport) -> String {
    let Some(reply) = &call.reply else { return String::new() };
    let PromptPart { source, tokens, text, .. } = PromptPart::of_message(reply);
    block("reply", &source, Some(tokens), ' ', &text)
}

/// Renders the text that `change` removes from a prompt, or an empty string if it is not a removal.
pub(crate) fn removed(change: &Change) -> String {
    let (Some(text), None) = (&change.before, &change.after) else { return String::new() };
    let (kind, source) = (change.kind.to_string(), format!("{}, removed", change.source));
    block(&kind, &source, None, '-', text)
}

/// A heading and the text under it. The text is indented, so that it cannot pass for a heading.
fn block(role: &str, source: &str, tokens: Option<u64>, mark: char, body: &str) -> String {
    let width = super::width().min(100);
    let mark = match mark {
        '+' => style(mark).green().bold(),
        '-' => style(mark).red().bold(),
        _ => style(mark),
    };
    let source = text::one_line(source);
    let mut heading = format!("{mark} {:<9} {}", style(role).bold(), style(source).cyan());
    if let Some(size) = tokens.map(|tokens| format!("~{}", text::counted(tokens, "token"))) {
        let gap = width.saturating_sub(measure_text_width(&heading) + size.len()).max(2);
        heading += &format!("{:gap$}{}", "", style(size).dim());
    }
    let body = text::wrap(&text::escape_for_terminal(body), width, "    ");
    format!("{heading}\n{body}\n\n")
}
