//! The parts of a prompt, as bills, pages and prompt tests walk them.

use eve_instr_model::{History, Message};
use eve_instr_runtime::{Prompt, PromptPart, SkillRequest};

/// The tools and the system text, which stand ahead of history.
pub(crate) fn fixed_parts(prompt: &Prompt) -> impl Iterator<Item = PromptPart> {
    let tools = prompt.tools.specs().iter().map(PromptPart::of_tool);
    tools.chain(prompt.system.parts().iter().map(PromptPart::of_system))
}

/// The messages from the index `first` on. A skill's text has the skill as its source, and not the
/// tool that loaded it.
pub(crate) fn message_parts(
    history: &History,
    first: usize,
) -> impl Iterator<Item = (&Message, PromptPart, Option<SkillRequest>)> {
    let messages = history.iter_from(first).zip(PromptPart::of_messages(history, first));
    messages.zip(first..).map(move |((message, mut part), index)| {
        let skill = SkillRequest::answered_at(history, index);
        if let Some(skill) = &skill {
            (part.source, part.counts_as) = (skill.source(), skill.source());
        }
        (message, part, skill)
    })
}
