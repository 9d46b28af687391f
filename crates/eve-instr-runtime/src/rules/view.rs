//! Updating the [`View`] of the session that an agent's code reads.

use std::sync::Arc;

use eve_instr_model::{ToolOutput, TurnId, Usage, View, ViewedCall, ViewedTurn, journal::Ending};

use super::OpenToolCall;

pub(super) fn start_turn(view: &mut View, id: TurnId, number: u64) {
    let turn = ViewedTurn { id, number, ending: None, calls: Vec::new() };
    view.previous_turn = view.latest_turn.replace(Arc::new(turn));
}

pub(super) fn set_ending(view: &mut View, ending: Option<Ending>) {
    if let Some(turn) = &mut view.latest_turn {
        Arc::make_mut(turn).ending = ending;
    }
}

pub(super) fn add_calls(view: &mut View, calls: &[OpenToolCall]) {
    let Some(turn) = view.latest_turn.as_mut().filter(|_| !calls.is_empty()) else { return };
    let viewed =
        |open: &OpenToolCall| Arc::new(ViewedCall { call: open.call.clone(), result: None });
    Arc::make_mut(turn).calls.extend(calls.iter().map(viewed));
}

pub(super) fn add_result(view: &mut View, id: &str, output: &ToolOutput) {
    let Some(turn) = &mut view.latest_turn else { return };
    if let Some(viewed) = Arc::make_mut(turn).calls.iter_mut().rfind(|viewed| viewed.call.id == id)
    {
        Arc::make_mut(viewed).result = Some(output.clone());
    }
}

pub(super) fn add_usage(view: &mut View, usage: Option<Usage>) {
    let usage = usage.unwrap_or_default();
    view.usage += usage;
    view.usage_since_approval += usage;
}
