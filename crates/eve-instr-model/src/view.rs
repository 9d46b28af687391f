//! A session's usage, and the tool calls and endings of its last two turns, for resolvers and tools.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{JsonText, ToolCall, ToolOutput, TurnId, Usage, journal::Ending};

/// The last two turns with their tool calls, and the session's token usage. A clear or a summary does not
/// empty the view. To keep data for longer, use a [`StateKey`](crate::StateKey).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The turn before the latest.
    pub previous_turn: Option<Arc<ViewedTurn>>,
    /// The latest turn. For a handler of `turn.started`, this is the turn before the one that is
    /// starting.
    pub latest_turn: Option<Arc<ViewedTurn>>,
    /// The total usage of the session's model calls.
    pub usage: Usage,
    /// The usage since a person last approved going past the usage limit.
    pub usage_since_approval: Usage,
}

impl View {
    /// The turns, oldest first.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = &ViewedTurn> {
        [&self.previous_turn, &self.latest_turn].into_iter().filter_map(Option::as_deref)
    }

    /// The tool calls of both turns, oldest first.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &ViewedCall> {
        self.turns().flat_map(|turn| &turn.calls).map(|call| &**call)
    }
}

/// One turn of a [`View`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewedTurn {
    /// The turn's id.
    pub id: TurnId,
    /// Its number in the session, counted from 1.
    pub number: u64,
    /// The turn's ending, or `None` while the turn is open.
    pub ending: Option<Ending>,
    /// Its tool calls, in order.
    pub calls: Vec<Arc<ViewedCall>>,
}

/// One tool call of a [`View`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewedCall {
    /// The call. For a deferred tool it has that tool's name and input, not `eve__tool`'s.
    pub call: ToolCall,
    /// The call's result, never shortened, or `None` until the call finishes.
    pub result: Option<ToolOutput>,
}

impl ViewedCall {
    /// The tool's full output, if the call has succeeded. Text that is not JSON becomes a JSON string.
    pub fn output(&self) -> Option<JsonText> {
        let result = self.result.as_ref().filter(|result| !result.is_error)?;
        let json = result.full_output.clone().or_else(|| JsonText::parse(&*result.text).ok());
        Some(json.unwrap_or_else(|| Value::from(&*result.text).into()))
    }
}
