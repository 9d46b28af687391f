//! Whether and how Claude thinks in one request.

use serde::Serialize;

use crate::{
    dialect::{Dialect, Quirk},
    request::{
        conversation::{ReplyPart, RequestMessage},
        json::Json,
    },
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
    /// The `authored` option, or the nearest mode if a quirk says that the model lacks it. `adaptive` is always
    /// sent as written. With no such option, the route's effort decides.
    pub(super) fn choose(
        dialect: &Dialect,
        authored: Option<&Json>,
        max_tokens: Option<u64>,
        entries: &[RequestMessage<'_>],
    ) -> Option<Self> {
        let field = |name| Some(authored?.get(name)?.value());
        let budget = match field("type").and_then(|kind| kind.as_str()) {
            Some("disabled") => {
                return (!dialect.has(Quirk::AlwaysThinks)).then_some(Self::Disabled);
            }
            Some("between_tools") if dialect.has(Quirk::ThinksBetweenTools) => {
                return Some(Self::BetweenTools);
            }
            Some("adaptive") => return Some(Self::Adaptive),
            Some("enabled" | "between_tools") if dialect.has(Quirk::NoThinkingBudget) => {
                return Some(Self::Adaptive);
            }
            Some("enabled") => {
                field("budgetTokens").and_then(|it| it.as_u64()).or(Some(LEAST_BUDGET))
            }
            _ => dialect.thinking_budget,
        };
        let Some(budget) = budget else { return dialect.effort.map(|_| Self::Adaptive) };
        // The budget is part of the reply's limit, and must leave room for an answer.
        let limit = max_tokens.unwrap_or(u64::MAX);
        let budget_tokens = if budget < limit - limit / 8 { budget } else { limit / 2 };
        (budget_tokens >= LEAST_BUDGET && !in_loop_without_thinking(entries))
            .then_some(Self::Enabled { budget_tokens })
    }

    /// Whether the model refuses this mode at an effort above `high`.
    pub(super) fn limits_effort(self, dialect: &Dialect) -> bool {
        self == Self::BetweenTools
            || (self == Self::Disabled && dialect.has(Quirk::ThinksAboveHigh))
    }
}

/// Whether the request continues a tool loop whose first reply has no thinking block to send back. A
/// model with a thinking budget must finish such a loop with thinking off.
fn in_loop_without_thinking(entries: &[RequestMessage<'_>]) -> bool {
    let replies = entries.iter().rev().filter_map(|entry| match entry {
        RequestMessage::Reply(parts) => Some(parts),
        _ => None,
    });
    let first = replies
        .take_while(|parts| parts.iter().any(|part| matches!(part, ReplyPart::Call(_))))
        .last();
    first.is_some_and(|parts| !matches!(parts.first(), Some(ReplyPart::Reasoning(..))))
}
