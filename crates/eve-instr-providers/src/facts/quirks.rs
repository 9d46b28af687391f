//! Sets a new route's quirks and reasoning settings from the table of models.

use super::{
    row::{ParsedModelId, ReasoningControl},
    table::look_up,
};
use crate::dialect::{Dialect, Effort, Quirk};

/// Adds the model's quirks and reply limit, and brings the effort into the model's range.
pub(crate) fn adapt(dialect: &mut Dialect) {
    let model = ParsedModelId::new(&dialect.provider, &dialect.model);
    dialect.quirks.extend(look_up(&model, |row| row.quirks).unwrap_or_default());
    let asked = dialect.effort;
    dialect.max_tokens = look_up(&model, |row| row.reply_limits)
        .map(|(usual, from_xhigh)| if asked >= Some(Effort::Xhigh) { from_xhigh } else { usual });
    match look_up(&model, |row| row.reasoning) {
        Some(ReasoningControl::Efforts(levels)) => {
            dialect.effort = asked.and_then(|it| nearest(it, levels))
        }
        Some(ReasoningControl::Budget) => {
            dialect.thinking_budget = dialect.effort.take().and_then(budget)
        }
        None => {}
    }
    // Here `OpenaiSchemas` still marks OpenAI's own models. A protocol may later add it for any model.
    dialect.add_if(dialect.has(Quirk::OpenaiSchemas), Quirk::SamplesWithoutReasoning);
}

/// The lowest of `levels` that is at least `asked`, or else the highest. It never falls back to
/// `Effort::None`, which would turn off thinking that was asked for.
fn nearest(asked: Effort, levels: &[Effort]) -> Option<Effort> {
    let highest = levels.last().filter(|level| **level != Effort::None);
    levels.iter().find(|level| **level >= asked).or(highest).copied()
}

fn budget(effort: Effort) -> Option<u64> {
    match effort {
        Effort::None => None,
        Effort::Minimal => Some(1_024),
        Effort::Low => Some(4_096),
        Effort::Medium => Some(8_192),
        Effort::High => Some(16_384),
        Effort::Xhigh | Effort::Max => Some(24_576),
    }
}
