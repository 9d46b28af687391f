//! A model for tests, which plays scripted replies and records its prompts.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use eve_instr_model::{
    Chunk, FailureKind, LanguageModel, ModelError, ModelProfile, OnChunk, Part, Prompt, Reply,
    ToolCall,
};
use parking_lot::Mutex;
use serde_json::Value;

type ReplyFn = dyn Fn(&Prompt) -> Result<Reply, ModelError> + Send + Sync;

/// A model for tests. It gives its answers in order, streams their text a word at a time, and
/// records its prompts. Clones share the script and the record, so keep one to look at.
///
/// ```
/// use eve_instr_model::{FailureKind, ModelError};
/// use eve_instr_providers::Scripted;
///
/// let model = Scripted::new()
///     .call("look_up_order", serde_json::json!({ "order": "A-1" }))
///     .text("It is on its way.")
///     .fail(ModelError::new(FailureKind::RateLimited, "slow down"));
///
/// // Give `model.clone()` to a runtime and run a turn. Then see what the model was told.
/// assert!(model.prompts().is_empty());
/// assert_eq!(model.answers_left(), 3);
/// ```
#[derive(derive_more::Debug, Clone)]
#[must_use]
#[debug("Scripted({:?}, {} answers left)", profile.id, self.answers_left())]
pub struct Scripted {
    profile: ModelProfile,
    script: Arc<Mutex<ReplyScript>>,
    otherwise: Arc<ReplyFn>,
}

#[derive(Default)]
struct ReplyScript {
    answers: VecDeque<Result<Reply, ModelError>>,
    prompts: Vec<Prompt>,
    /// How many tool calls have been given an id.
    calls: usize,
}

impl Scripted {
    /// A model with no answers yet. A call after the last answer fails with an error that explains why.
    pub fn new() -> Self {
        Self::from_fn(|_| {
            let message = "the scripted model has no answer left; add one for this call";
            Err(ModelError::new(FailureKind::Rejected, message))
        })
    }

    /// A model that calls `answer` whenever no scripted answer is left.
    pub fn from_fn(
        answer: impl Fn(&Prompt) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        let profile = ModelProfile::new("scripted");
        Self { profile, script: Arc::default(), otherwise: Arc::new(answer) }
    }

    /// Sets the id that resolvers see. The default is `scripted`.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { profile: ModelProfile::new(id), ..self }
    }

    /// Adds a reply of plain text.
    pub fn text(self, text: impl AsRef<str>) -> Self {
        self.reply(Reply::text(text))
    }

    /// Adds a reply that calls a tool. Calls get the ids `call_1`, `call_2` and so on.
    pub fn call(self, tool: impl Into<String>, input: Value) -> Self {
        let id = {
            let mut script = self.script.lock();
            script.calls += 1;
            format!("call_{}", script.calls)
        };
        let call = ToolCall { id, name: tool.into(), arguments: input.to_string() };
        self.reply(Reply { parts: vec![Part::ToolCall(call)], ..Reply::default() })
    }

    /// Adds any reply, such as one with several calls or with usage.
    pub fn reply(self, reply: Reply) -> Self {
        self.script.lock().answers.push_back(Ok(reply));
        self
    }

    /// Adds a failure.
    pub fn fail(self, error: ModelError) -> Self {
        self.script.lock().answers.push_back(Err(error));
        self
    }

    /// The prompt of each call so far, summaries included.
    pub fn prompts(&self) -> Vec<Prompt> {
        self.script.lock().prompts.clone()
    }

    /// How many scripted answers have not been given yet.
    pub fn answers_left(&self) -> usize {
        self.script.lock().answers.len()
    }
}

impl Default for Scripted {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl LanguageModel for Scripted {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn complete(&self, prompt: &Prompt, on_chunk: OnChunk<'_>) -> Result<Reply, ModelError> {
        let scripted = {
            let mut script = self.script.lock();
            script.prompts.push(prompt.clone());
            script.answers.pop_front()
        };
        let reply = scripted.unwrap_or_else(|| (self.otherwise)(prompt))?;
        for part in &reply.parts {
            if let Part::Text(text) = part {
                text.split_inclusive(' ').for_each(|word| on_chunk(Chunk::Text(word)));
            }
        }
        Ok(reply)
    }
}
