//! The parts of a prompt that bills and prompt tests both read.

use eve_instr_runtime::{Prompt, PromptPart};

/// The tools and the system text, which stand ahead of history.
pub(crate) fn fixed_parts(prompt: &Prompt) -> impl Iterator<Item = PromptPart> {
    let tools = prompt.tools.specs().iter().map(PromptPart::of_tool);
    tools.chain(prompt.system.parts().iter().map(PromptPart::of_system))
}
