//! The JSON lines of a recording. The recorder writes the AI SDK's objects unchanged.
//!
//! Each union is one struct with optional fields. Inside a tagged enum, serde cannot keep raw JSON, whose key
//! order the model sees.

use eve_instr_model::{JsonText, SessionId, Timestamp, TurnId};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// The version of the recorder's lines that this release reads.
pub(super) const FORMAT: u32 = 1;

#[derive(Deserialize)]
pub(super) struct LineVersion {
    pub(super) recording: u32,
}

#[derive(Deserialize)]
pub(super) struct RecordingLine {
    pub(super) session: SessionId,
    pub(super) at: Timestamp,
    pub(super) call: Option<CallLine>,
    pub(super) answer: Option<AnswerLine>,
    pub(super) end: Option<TurnEndLine>,
}

/// A model call. `system` and `tools` are omitted if they are the same as in the call that `base` names.
#[derive(Deserialize)]
pub(super) struct CallLine {
    pub(super) id: String,
    pub(super) base: Option<String>,
    pub(super) key: String,
    pub(super) eve: Option<String>,
    pub(super) subagent: Option<String>,
    pub(super) turn: Option<TurnId>,
    pub(super) model: SdkModel,
    pub(super) system: Option<Value>,
    pub(super) tools: Option<JsonText>,
    /// Each is a [`SdkMessage`], or the range `[start, end]` of messages in the base call.
    pub(super) messages: Vec<JsonText>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SdkModel {
    pub(super) provider: String,
    pub(super) model_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SdkTool {
    pub(super) name: String,
    pub(super) description: Option<String>,
    pub(super) input_schema: Option<JsonText>,
}

#[derive(Deserialize)]
pub(super) struct SdkMessage {
    pub(super) role: String,
    /// Why eve added this user message, such as `memory.load`.
    pub(super) kind: Option<String>,
    /// A string, or a list of [`SdkPart`]s.
    pub(super) content: JsonText,
}

/// A part of a message, or the output of a tool.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SdkPart {
    pub(super) r#type: String,
    pub(super) text: String,
    #[serde(alias = "callId")]
    pub(super) tool_call_id: String,
    pub(super) tool_name: String,
    pub(super) input: Option<JsonText>,
    pub(super) output: Option<JsonText>,
    pub(super) value: Option<JsonText>,
    pub(super) reason: Option<String>,
    #[serde(alias = "image")]
    pub(super) data: Value,
    pub(super) filename: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AnswerLine {
    pub(super) key: String,
    pub(super) error: Option<String>,
    #[serde(default)]
    pub(super) content: Vec<SdkPart>,
    #[serde(default)]
    pub(super) usage: SdkUsage,
    pub(super) finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SdkUsage {
    pub(super) input_tokens: Option<u64>,
    pub(super) output_tokens: Option<u64>,
    pub(super) input_token_details: CachedTokens,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CachedTokens {
    pub(super) cache_read_tokens: Option<u64>,
    pub(super) cache_write_tokens: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct TurnEndLine {
    pub(super) turn: TurnId,
    pub(super) outcome: String,
}

pub(super) fn parse<T: DeserializeOwned>(json: &JsonText) -> Option<T> {
    serde_json::from_str(json.as_str()).ok()
}
