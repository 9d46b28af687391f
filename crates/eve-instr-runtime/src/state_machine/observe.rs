//! Converting the runtime's results to the oracle's types, so that the two can be compared.

use eve_instr_model::{History, Message, Origin, Part};

use super::oracle::ExpectedStep;
use crate::{Error, Outcome, Step};

/// Converts a step's outcome. `None` stands for a crash.
pub(super) fn next(step: Option<&Result<Step, Error>>) -> ExpectedStep {
    match step {
        Some(Ok(Step::Model(step))) => ExpectedStep::Model {
            system: step.prompt().system.as_str().split("\n\n").map(Into::into).collect(),
            messages: lines(&step.prompt().messages),
        },
        Some(Ok(Step::Tools(step))) => {
            ExpectedStep::Tools(step.calls().iter().map(|call| call.id.clone()).collect())
        }
        Some(Ok(Step::Done(Outcome::Replied(reply)))) => ExpectedStep::Replied(reply.text.clone()),
        Some(Ok(Step::Done(Outcome::Parked(calls)))) => {
            ExpectedStep::Parked(calls.iter().map(|waiting| waiting.call.id.clone()).collect())
        }
        Some(Err(error)) => ExpectedStep::Failed(match error {
            Error::Resolver { .. } => "resolver",
            Error::Model(_) => "model",
            Error::Cancelled => "cancelled",
            Error::Parked { .. } => "parked",
            Error::DeliverySuperseded(_) => "superseded",
            Error::NothingToResume(_) => "nothing to resume",
            Error::NotFound(_) => "not found",
            Error::ToolChanged { .. } => "tool changed",
            Error::DoesNotFit(_) => "too large",
            other => panic!("{other:?}"),
        }),
        None => ExpectedStep::Failed("crashed"),
    }
}

pub(super) fn lines(history: &History) -> Vec<String> {
    history.iter().map(line).collect()
}

fn line(message: &Message) -> String {
    const RESULTS: [(&str, &str); 4] = [
        ("outcome is unknown", "unknown"),
        ("was denied", "denied"),
        ("no tool", "no tool"),
        ("turn ended first", "never ran"),
    ];
    let text = message.text();
    let last_line = text.lines().last().unwrap_or_default();
    match (&message.origin, &message.parts[0]) {
        (Origin::Summary, _) => format!("summary {last_line}"),
        (Origin::Announcement(_), _) => last_line.trim_start_matches("- ").into(),
        (_, Part::ToolCall(_)) => {
            let ids: Vec<_> = message.tool_calls().map(|call| call.id.as_str()).collect();
            format!("calls {}", ids.join(" "))
        }
        (_, Part::ToolResult { call, .. }) => {
            let known = RESULTS.iter().find(|(phrase, _)| text.contains(phrase));
            format!("{call}={}", known.map_or(&*text, |(_, word)| word))
        }
        _ => text.into(),
    }
}
