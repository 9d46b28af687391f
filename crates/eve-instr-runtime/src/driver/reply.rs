//! What a model's reply must be like to join history.

use std::collections::HashSet;

use eve_instr_model::{
    History, Message, Part,
    limits::{REPLY_BYTES, REPLY_TOOL_CALLS},
};

use crate::delivery::random;

/// Some servers number their calls afresh in each reply. An approval that arrives twice must not
/// then fit the next call, so an id is not used again within this many messages.
const RECENT_MESSAGES: usize = 2 * REPLY_TOOL_CALLS;

pub(super) fn check_size(parts: &[Part]) -> Result<(), String> {
    let size = |part: &Part| match part {
        Part::Text(text) => text.len(),
        Part::ToolCall(call) => call.id.len() + call.name.len() + call.arguments.len(),
        Part::Reasoning { block, .. } => block.as_str().len(),
        _ => 0,
    };
    let over =
        |count, what, limit| format!("the reply has {count} {what}, over the limit of {limit}");
    match (parts.iter().map(size).sum(), parts.iter().filter(is_call).count()) {
        (bytes, _) if bytes > REPLY_BYTES => Err(over(bytes, "bytes", REPLY_BYTES)),
        (_, calls) if calls > REPLY_TOOL_CALLS => Err(over(calls, "tool calls", REPLY_TOOL_CALLS)),
        _ => Ok(()),
    }
}

/// Mends what some servers send and others would refuse: calls with no arguments, and calls whose
/// ids are missing or repeated. A reply cannot hold tool results.
pub(super) fn mend(mut parts: Vec<Part>, history: &History) -> Vec<Part> {
    parts.retain(|part| !matches!(part, Part::ToolResult { .. }));
    if !parts.iter().any(|part| is_call(&part)) {
        return parts;
    }
    let recent = history.iter().rev().take(RECENT_MESSAGES).flat_map(Message::tool_calls);
    let mut taken: HashSet<&str> = recent.map(|call| &*call.id).collect();
    for part in &mut parts {
        let Part::ToolCall(call) = part else { continue };
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
        if call.id.is_empty() || taken.contains(&*call.id) {
            call.id = format!("call_{:024x}", random() >> 32);
        }
        taken.insert(&call.id);
    }
    drop(taken);
    parts
}

fn is_call(part: &&Part) -> bool {
    matches!(part, Part::ToolCall(_))
}
