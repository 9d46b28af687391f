//! A model that follows a script, and prompts as lines that are easy to compare.

use std::sync::Arc;

use eve_instr_model::{
    AgentBuilder, FnTool, Message, MessageRole, ModelProfile, Part, ToolCall, ToolSpec, async_trait,
};
use eve_instr_runtime::{
    Delivery, FailureKind, LanguageModel, ModelError, ModelStep, OnChunk, Prompt, Reply,
    RunningTurn, Runtime, RuntimeBuilder, Session, Step, TurnEvent,
};
use eve_instr_store::MemoryStore;
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

type Script = dyn Fn(&Prompt) -> Result<Reply, ModelError> + Send + Sync;

/// Answers by its script, and refuses any prompt that parts a tool call from its results.
pub(crate) struct Model {
    profile: ModelProfile,
    script: Box<Script>,
    prompts: Mutex<Vec<Prompt>>,
}

impl Model {
    pub(crate) fn new(
        script: impl Fn(&Prompt) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::with_profile(ModelProfile::new("scripted"), script)
    }

    pub(crate) fn with_profile(
        profile: ModelProfile,
        script: impl Fn(&Prompt) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let script = Box::new(script);
        Arc::new(Self { profile, script, prompts: Mutex::default() })
    }

    pub(crate) fn saying(text: &'static str) -> Arc<Self> {
        Self::new(move |_| Ok(Reply::text(text)))
    }

    pub(crate) fn failing() -> Arc<Self> {
        Self::new(|_| Err(ModelError::new(FailureKind::Other, "the model is down")))
    }

    /// Answers the input `use a b` by calling `a` and `b` together, and anything else with `ok`.
    pub(crate) fn obedient() -> Arc<Self> {
        Self::new(|prompt| Ok(obey(prompt)))
    }

    pub(crate) fn prompts(&self) -> Vec<Prompt> {
        self.prompts.lock().clone()
    }

    pub(crate) fn latest(&self) -> Vec<String> {
        lines(self.prompts.lock().last().unwrap())
    }
}

#[async_trait]
impl LanguageModel for Model {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn complete(&self, prompt: &Prompt, _: OnChunk<'_>) -> Result<Reply, ModelError> {
        assert_paired(prompt);
        self.prompts.lock().push(prompt.clone());
        (self.script)(prompt)
    }
}

pub(crate) fn summarized(
    model: impl Into<eve_instr_runtime::Model>,
    summarizer: impl Into<eve_instr_runtime::Model>,
) -> eve_instr_runtime::Model {
    model.into().summarizer(summarizer)
}

/// Calls `name` with `arguments` as its first reply to each input, and then says `ok`.
pub(crate) fn calling(name: &'static str, arguments: &'static str) -> Arc<Model> {
    Model::new(move |prompt| match prompt.messages.last().unwrap().role() {
        MessageRole::Tool => Ok(Reply::text("ok")),
        _ => Ok(calls(&[(name, arguments)])),
    })
}

/// A reply of calls, each a name with arguments. The runtime gives them ids.
pub(crate) fn calls(calls: &[(&str, &str)]) -> Reply {
    let call = |(name, arguments): &(&str, &str)| {
        Part::ToolCall(ToolCall {
            id: String::new(),
            name: (*name).into(),
            arguments: (*arguments).into(),
        })
    };
    Reply { parts: calls.iter().map(call).collect(), ..Reply::default() }
}

/// Prose of this many tokens.
pub(crate) fn words(tokens: usize) -> String {
    vec!["bike"; tokens].join(" ")
}

/// The id of the first call that a session waits for.
pub(crate) async fn waiting_call(session: &Session) -> String {
    let calls = session.view().await.unwrap().waiting;
    calls[0].call.id.clone()
}

pub(crate) fn obey(prompt: &Prompt) -> Reply {
    let input = prompt.messages.last().unwrap().text();
    let Some(names) = input.strip_prefix("use ") else { return Reply::text("ok") };
    let call = |name: &str| {
        let id = format!("{name}-{}", prompt.messages.len());
        Part::ToolCall(ToolCall { id, name: name.into(), arguments: "{}".into() })
    };
    Reply { parts: names.split(' ').map(call).collect(), ..Reply::default() }
}

fn assert_paired(prompt: &Prompt) {
    let mut awaited: Vec<&str> = Vec::new();
    for message in prompt.messages.iter() {
        if let [Part::ToolResult { call, .. }] = &message.parts[..] {
            assert!(!awaited.is_empty() && awaited.remove(0) == call, "{:#?}", lines(prompt));
        } else {
            assert!(awaited.is_empty(), "{:#?}", lines(prompt));
            awaited = message.tool_calls().map(|call| &*call.id).collect();
        }
    }
    assert!(awaited.is_empty(), "{:#?}", lines(prompt));
}

pub(crate) fn lines(prompt: &Prompt) -> Vec<String> {
    let line = |message: &Message| {
        let calls: Vec<_> = message.tool_calls().map(|call| &*call.name).collect();
        match message.role() {
            MessageRole::Assistant if !calls.is_empty() => format!("calls: {}", calls.join(" ")),
            role => format!("{}: {}", role.as_str(), message.text()),
        }
    };
    prompt.messages.iter().map(line).collect()
}

pub(crate) async fn history(session: &Session) -> Vec<String> {
    lines(&session.view().await.unwrap().prompt)
}

pub(crate) fn spec(name: &str) -> ToolSpec {
    ToolSpec::new(name, "A tool.", json!({ "type": "object" }))
}

/// A tool whose result is `NAME done`.
pub(crate) fn tool(name: &'static str) -> FnTool<Value> {
    FnTool::new(spec(name), async move |_, _| Ok(format!("{name} done")))
}

pub(crate) fn in_memory(agent: AgentBuilder) -> RuntimeBuilder {
    Runtime::builder(agent.build().unwrap(), Arc::new(MemoryStore::default()))
}

pub(crate) fn session(runtime: RuntimeBuilder) -> Session {
    runtime.build().session("s".parse().unwrap())
}

/// A delivery whose id is its text.
pub(crate) fn once(text: &str) -> Delivery {
    Delivery::new(text).id(text.parse().unwrap())
}

pub(crate) fn model_step(step: Step) -> ModelStep {
    let Step::Model(call) = step else { panic!("the turn does not call the model") };
    call
}

pub(crate) async fn events(turn: &mut RunningTurn) -> Vec<TurnEvent> {
    turn.collect().await
}
