//! The API, model and quirks that shape a request, and how a profile stores them.

use std::{borrow::Cow, collections::BTreeSet, ops::Not};

use eve_instr_model::ModelProfile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

/// The format of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Api {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
    /// Chat Completions with the Vercel AI Gateway's additions.
    Gateway,
}

/// How hard a model is asked to think.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// One adjustment that a request needs for its model or server.
///
/// Stored calls are rebuilt from their quirks' names, so never change a quirk's effect: add a new quirk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Quirk {
    /// A tool's schema has a plain object at its root.
    ObjectSchemas,
    /// Schemas leave out the keywords that OpenAI refuses.
    OpenaiSchemas,
    /// Claude's limits on files, ids and reply schemas apply, and a thinking block is valid only
    /// after the prompt that produced it.
    Claude,
    /// Temperature and top-p are not sent.
    NoSampling,
    /// The model cannot be made to call a tool.
    NoForcedTools,
    /// The reply schema goes in the system text, and not in the API's structured output field.
    NoReplySchema,
    /// The model does not reason, and refuses a request that asks for reasoning.
    NoReasoning,
    NoImages,
    NoPdfs,
    /// The limit on a reply is `max_tokens`, and not `max_completion_tokens`.
    MaxTokens,
    NoStreamOptions,
    /// Each past reply is sent with `reasoning_content`, which may be empty.
    ReasoningContent,
    /// The first call of each past reply is sent with a thought signature.
    SignedCalls,
    /// Call ids are nine letters or digits, and no input directly follows a tool's result.
    MistralTurns,
    /// `modelOptions` are mapped to the API's fields by a table, and unknown options are not sent.
    TranslatedOptions,
    /// Schema parts that Claude refuses are sent as prose: a tool's property with an unusual name, and
    /// a reply schema that Claude's grammar cannot express.
    ClaudeSchemaLimits,
    /// In a request with tools, the reply schema goes in the system text.
    NoSchemaWithTools,
    /// Chat Completions messages carry Anthropic's cache breakpoints.
    CacheBreakpoints,
    /// Reasoning is turned on and off by `thinking.type`, and not by the effort.
    ThinkingSwitch,
    /// An authored thinking budget becomes adaptive thinking.
    NoThinkingBudget,
    /// An authored `thinking: disabled` is left out.
    AlwaysThinks,
    /// With thinking disabled, the effort is at most `high`.
    ThinksAboveHigh,
    /// The thinking mode `between_tools` is sent.
    ThinksBetweenTools,
    /// A tool's files are resent after a call that got no reply. The runtime removes files that were refused.
    ResendsFiles,
    /// A tool's schema whose root is flattened keeps the target of each `$ref`.
    KeepsRefTargets,
    /// Where a request says whether to reason, the model takes a temperature exactly when it does not.
    SamplesWithoutReasoning,
}

/// How requests to one model are written. A profile stores this as its parameters.
///
/// The table of model facts is applied once, when a route is chosen, and the result is stored here.
/// So a change to the table never changes how an old call is rebuilt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dialect {
    pub(crate) api: Api,
    /// The model as this API spells it.
    pub(crate) model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_tokens: Option<u64>,
    /// Takes the place of `effort` for Claude models before 4.6.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) thinking_budget: Option<u64>,
    /// The provider whose `providerOptions` apply. Calls stored in format 1 lack this field and the next two.
    #[serde(default)]
    pub(crate) provider: String,
    /// Whether requests go to a user's base URL, and not to the provider's own server.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) own_server: bool,
    #[serde(default)]
    pub(crate) quirks: BTreeSet<Quirk>,
}

impl Dialect {
    /// Whether a stored call went to a base URL. Format 1 names no provider, and used Chat Completions only there.
    pub(crate) fn went_to_own_server(&self) -> bool {
        self.own_server || (self.provider.is_empty() && self.api == Api::Chat)
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub(crate) fn add_if(&mut self, condition: bool, quirk: Quirk) {
        if condition {
            self.quirks.insert(quirk);
        }
    }

    pub(crate) fn from_profile(profile: &ModelProfile) -> Option<Self> {
        serde_json::from_value(Value::from_iter(profile.parameters.clone())).ok()
    }

    pub(crate) fn to_profile(&self, id: &str) -> ModelProfile {
        let parameters = serde_json::to_value(self).and_then(serde_json::from_value);
        ModelProfile { id: id.into(), parameters: parameters.expect("a struct is a JSON object") }
    }
}

/// A reply's reasoning as history stores it. It is sent back only to the model that wrote it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredReasoning<'a> {
    pub(crate) api: Api,
    #[serde(borrow)]
    pub(crate) model: Cow<'a, str>,
    #[serde(default)]
    pub(crate) slot: ReasoningSlot,
    /// Whether the reasoning is still sent after the preceding prompt has changed.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) unbound: bool,
    #[serde(borrow)]
    pub(crate) block: &'a RawValue,
}

/// Where [`StoredReasoning`] goes in a request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningSlot {
    /// Among the protocol's own reasoning blocks.
    #[default]
    Block,
    /// In the reply's `reasoning_content`.
    ReasoningContent,
    /// On the reply's next tool call.
    ThoughtSignature,
    /// On the reply's next text.
    Phase,
}
