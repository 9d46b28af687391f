//! Iterators over the parts of a prompt, shared by bills, pages and prompt tests.

use eve_instr_model::{History, Message};
use eve_instr_runtime::{Prompt, PromptPart, SkillRequest};

/// The tools and the system text, which stand ahead of history.
pub(crate) fn fixed_parts(prompt: &Prompt) -> impl Iterator<Item = PromptPart> {
    let tools = prompt.tools.specs().iter().map(PromptPart::of_tool);
    tools.chain(prompt.system.parts().iter().map(PromptPart::of_system))
}

/// The messages from index `first` on. A loaded skill is attributed to the skill, not to the loading tool.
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
