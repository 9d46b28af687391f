//! Whether and how Claude thinks in one request.

use serde::Serialize;

use crate::{
    request::{
        conversation::{Entry, Piece},
        json::Json,
    },
    wire::{Quirk, Wire},
};

const LEAST_BUDGET: u64 = 1_024;

/// The value of the `thinking` field.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Thinking {
    Adaptive,
    BetweenTools,
    Disabled,
    Enabled { budget_tokens: u64 },
}

impl Thinking {
    /// The `authored` option if the model takes it, or else the nearest mode that the model has.
    /// With no such option, the route's effort decides.
    pub(super) fn choose(
        wire: &Wire,
        authored: Option<&Json>,
        max_tokens: Option<u64>,
        entries: &[Entry<'_>],
    ) -> Option<Self> {
        let field = |name| Some(authored?.get(name)?.value());
        let budget = match field("type").and_then(|kind| kind.as_str()) {
            Some("disabled") => return (!wire.has(Quirk::AlwaysThinks)).then_some(Self::Disabled),
            Some("between_tools") if wire.has(Quirk::ThinksBetweenTools) => {
                return Some(Self::BetweenTools);
            }
            Some("adaptive") => return Some(Self::Adaptive),
            Some("enabled" | "between_tools") if wire.has(Quirk::NoThinkingBudget) => {
                return Some(Self::Adaptive);
            }
            Some("enabled") => {
                field("budgetTokens").and_then(|it| it.as_u64()).or(Some(LEAST_BUDGET))
            }
            _ => wire.thinking_budget,
        };
        let Some(budget) = budget else { return wire.effort.map(|_| Self::Adaptive) };
        // The budget is part of the reply's limit, and must leave room for an answer.
        let limit = max_tokens.unwrap_or(u64::MAX);
        let budget_tokens = if budget < limit - limit / 8 { budget } else { limit / 2 };
        (budget_tokens >= LEAST_BUDGET && !in_loop_without_thinking(entries))
            .then_some(Self::Enabled { budget_tokens })
    }

    /// Whether the model refuses this mode at an effort above `high`.
    pub(super) fn limits_effort(self, wire: &Wire) -> bool {
        self == Self::BetweenTools || (self == Self::Disabled && wire.has(Quirk::ThinksAboveHigh))
    }
}

/// Whether a tool loop is under way whose first reply has no thinking to send back. A model with a
/// thinking budget must finish such a loop with thinking off.
fn in_loop_without_thinking(entries: &[Entry<'_>]) -> bool {
    let replies = entries.iter().rev().filter_map(|entry| match entry {
        Entry::Reply(pieces) => Some(pieces),
        _ => None,
    });
    let first = replies
        .take_while(|pieces| pieces.iter().any(|piece| matches!(piece, Piece::Call(_))))
        .last();
    first.is_some_and(|pieces| !matches!(pieces.first(), Some(Piece::Reasoning(..))))
}
