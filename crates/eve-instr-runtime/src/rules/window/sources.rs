//! Naming what takes up the window.

use std::cmp::Reverse;

use eve_instr_model::{Origin, ToolList, estimate_tokens};

use crate::{SourceSize, rules::State};

const NAMED_SOURCES: usize = 3;

/// The largest of the system text, the tools, and the instructions, announcements and records for which no
/// room can be made. Older instructions are among those only if they would be restored.
pub(super) fn largest_fixed(state: &State, restores_context: bool) -> Vec<SourceSize> {
    let size = |source: String, tokens| SourceSize { source, tokens };
    let system = state.prompt.system.parts().iter();
    let system = system.map(|part| size(part.source.to_string(), estimate_tokens(&part.text)));
    let tools = state
        .prompt
        .tools
        .specs()
        .iter()
        .map(|spec| size(format!("tool {}", spec.name), ToolList::tokens_of(spec)));
    let history = state.history();
    let first_of_turn = state.open_turn().map_or(history.len(), |turn| turn.first_message);
    let context = history.iter().enumerate().filter(|(index, message)| match message.origin {
        Origin::Instruction { .. } => restores_context || *index >= first_of_turn,
        Origin::Announcement(_) | Origin::Memory { .. } => true,
        _ => false,
    });
    let context =
        context.map(|(index, message)| size(message.origin.to_string(), history.tokens_at(index)));
    let mut sizes: Vec<_> = system.chain(tools).chain(context).collect();
    sizes.sort_by_key(|size| Reverse(size.tokens));
    sizes.truncate(NAMED_SOURCES);
    sizes
}
