//! A stand-in for a model, which describes the prompt that it was given.

use async_trait::async_trait;
use eve_instr_model::{
    Chunk, LanguageModel, Message, MessageRole, ModelError, ModelProfile, OnChunk, Prompt, Reply,
    counted, estimate_tokens, first_words,
};

/// The most entries shown per list. Replies join the history, so their size must not grow with the history.
const SHOWN: usize = 10;
/// How many characters of a text are quoted, so that a line fits 80 columns.
const OPENING: usize = 68;
const NOTICE: &str = "This is echo, an offline stand-in: no model was called.";

/// An offline stand-in for a model. It says so, and describes the prompt that it was given.
#[derive(Debug)]
pub struct Echo(ModelProfile);

impl Echo {
    /// The id that chooses this model.
    pub const ID: &str = "echo";
}

impl Default for Echo {
    fn default() -> Self {
        Self(ModelProfile::new(Self::ID))
    }
}

#[async_trait]
impl LanguageModel for Echo {
    fn profile(&self) -> &ModelProfile {
        &self.0
    }

    async fn complete(&self, prompt: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError> {
        let description = describe(prompt);
        on_chunk(Chunk::Text(&description));
        Ok(Reply::text(description))
    }
}

fn describe(prompt: &Prompt) -> String {
    let (system, tools, history) = (prompt.system.parts(), prompt.tools.specs(), &prompt.messages);
    let mut lines = vec![
        NOTICE.into(),
        format!("A model would have read about {}:", counted(prompt.tokens(), "token")),
    ];
    lines.extend(section("System text", system.len(), |index| {
        let part = system.get(index)?;
        let label = format!("{} ({})", part.source, part.scope);
        Some(entry(&label, estimate_tokens(&part.text), &part.text))
    }));
    lines.extend(section("Tools", tools.len(), |index| Some(tools.get(index)?.name.clone())));
    lines.extend(section("Messages", history.len(), |index| {
        Some(message(history.get(index)?, history.tokens_at(index)))
    }));
    lines.join("\n")
}

/// A titled list. A long list shows only its first and last entries.
fn section(title: &str, count: usize, item: impl Fn(usize) -> Option<String>) -> Option<String> {
    let hidden = count.saturating_sub(SHOWN);
    let head = count.min(SHOWN / 2);
    let items: Vec<_> = (0..head)
        .filter_map(&item)
        .chain((hidden > 0).then(|| format!("… {hidden} more")))
        .chain((head + hidden..count).filter_map(&item))
        .collect();
    (count > 0).then(|| format!("\n{title}\n  {}", items.join("\n  ")))
}

fn message(message: &Message, size: u64) -> String {
    let text = message.text();
    let label = format!("{}: {}", message.role().as_str(), message.origin);
    let calls: Vec<_> = message.tool_calls().map(|call| call.name.as_str()).collect();
    if !calls.is_empty() {
        format!("{label}, calling {}", opening(&calls.join(", ")))
    } else if message.role() == MessageRole::Assistant && text.starts_with(NOTICE) {
        format!("assistant: an earlier reply from echo, {}", counted(size, "token"))
    } else {
        entry(&label, size, &text)
    }
}

fn entry(label: &str, size: u64, text: &str) -> String {
    format!("{label}, {}\n    \"{}\"", counted(size, "token"), opening(text))
}

/// The first words of `text`, on one line.
fn opening(text: &str) -> String {
    let start = first_words(text, OPENING);
    match start.rsplit_once(' ') {
        Some((whole_words, _)) if start.chars().count() > OPENING => format!("{whole_words}…"),
        _ => start,
    }
}
