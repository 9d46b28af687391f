//! One past call, with its stored answer and the answers of a replay.

use std::fmt;

use eve_instr_model::{Message, Origin, SessionId, TenantId, ToolCall};
use eve_instr_runtime::{PromptPart, ReplayedCall, Session};
use serde::Serialize;
use serde_json::Value;

use super::EffectOnAnswer;

/// A past call whose prompt or model changes, with its stored and its fresh answers.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CallComparison {
    /// The session's tenant.
    pub tenant: Option<TenantId>,
    /// The id of the session that made the call.
    pub session: SessionId,
    /// The turn, counted from 1.
    pub turn: u64,
    /// The call's number in the session, as `explain` counts.
    pub call: u64,
    /// The input of the turn.
    pub input: String,
    /// The indexes of the call's changes in [`Replay::edits`](super::Replay::edits).
    pub edits: Vec<usize>,
    /// How the edit changes the model's answer, judged by the answers so far.
    pub effect: EffectOnAnswer,
    /// The answer that the session stored.
    pub stored: AnswerSample,
    /// The fresh answers to the stored prompt.
    pub unedited: Vec<AnswerSample>,
    /// The answers to the edited prompt.
    pub edited: Vec<AnswerSample>,
    /// Why requests for this call failed.
    pub failures: Vec<String>,
    #[serde(skip)]
    pub(super) prompts: ReplayedCall,
}

/// One answer of a model.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AnswerSample {
    /// The answer's text.
    pub text: String,
    /// The answer's tool calls. They run concurrently, so they are sorted to make their order irrelevant.
    pub actions: Vec<SampledToolCall>,
}

/// A tool call in a sampled answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SampledToolCall {
    /// The tool's name.
    pub tool: String,
    /// The tool's input, with the defaults of the tool's schema.
    pub input: Value,
}

impl CallComparison {
    pub(super) fn new(
        session: &Session,
        call: ReplayedCall,
        reply: &Message,
        edits: Vec<usize>,
    ) -> Self {
        let mut messages = call.stored.prompt.messages.iter();
        let input = messages.rfind(|message| matches!(message.origin, Origin::Delivery { .. }));
        drop(messages);
        Self {
            tenant: session.tenant_id().cloned(),
            session: session.id().clone(),
            turn: call.report.turn,
            call: call.report.number,
            input: input.map(|message| message.text().into_owned()).unwrap_or_default(),
            edits,
            effect: EffectOnAnswer::Unknown,
            stored: AnswerSample::of(reply, &call, false),
            unedited: Vec::new(),
            edited: Vec::new(),
            failures: Vec::new(),
            prompts: call,
        }
    }

    /// The distinct answers to the stored prompt and to the edited prompt, each with its count, most frequent
    /// first. The first list includes the stored answer.
    pub fn tallies(&self) -> [Vec<(&AnswerSample, usize)>; 2] {
        self.sides().map(|samples| {
            let mut tally: Vec<(&AnswerSample, usize)> = Vec::new();
            for sample in samples {
                match tally.iter_mut().find(|(seen, _)| *seen == sample) {
                    Some((_, count)) => *count += 1,
                    None => tally.push((sample, 1)),
                }
            }
            tally.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            tally
        })
    }

    pub(super) fn sides(&self) -> [Vec<&AnswerSample>; 2] {
        [[&self.stored].into_iter().chain(&self.unedited).collect(), self.edited.iter().collect()]
    }
}

impl AnswerSample {
    pub(super) fn of(reply: &Message, call: &ReplayedCall, is_edited: bool) -> Self {
        let reply = call.normalize(reply, is_edited);
        let action = |ToolCall { name, arguments, .. }: &ToolCall| SampledToolCall {
            tool: name.clone(),
            input: serde_json::from_str(arguments).unwrap_or_else(|_| arguments.as_str().into()),
        };
        let mut actions: Vec<_> = reply.tool_calls().map(action).collect();
        actions.sort_by_cached_key(|action| (action.tool.clone(), action.input.to_string()));
        Self { text: reply.text().trim().into(), actions }
    }
}

/// Names the call, with its tenant if it has one.
impl fmt::Display for CallComparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenant = self.tenant.as_ref().map(|tenant| format!("{tenant}/")).unwrap_or_default();
        write!(formatter, "{tenant}{}, turn {}, call {}", self.session, self.turn, self.call)
    }
}

/// The text, and a line for each action.
impl fmt::Display for AnswerSample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = Vec::from_iter(self.actions.iter().map(SampledToolCall::to_call));
        formatter.write_str(&PromptPart::text_of(&self.text, [], &calls))
    }
}

impl SampledToolCall {
    fn to_call(&self) -> ToolCall {
        ToolCall { id: String::new(), name: self.tool.clone(), arguments: self.input.to_string() }
    }
}

impl fmt::Display for SampledToolCall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&PromptPart::text_of("", [], [&self.to_call()]))
    }
}
