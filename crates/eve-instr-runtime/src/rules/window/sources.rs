//! A prompt's tokens, added up by source.

use std::{cmp::Reverse, collections::BTreeMap};

use eve_instr_model::{History, Origin, Prompt, ToolList, ToolSpec, estimate_tokens};

use super::{WindowSettings, cut::EssentialMessages};
use crate::{SkillRequest, SourceSize, rules::State};

const NAMED_SOURCES: usize = 3;

impl SourceSize {
    /// The tokens of `prompt` by source, largest first: each definition, each tool's schema, each tool's
    /// results, each loaded skill, the inputs and the replies.
    pub fn of(prompt: &Prompt) -> Vec<Self> {
        Self::tally(prompt, |_, _| true)
    }

    /// `counts` picks the messages to include, by index and origin.
    fn tally(prompt: &Prompt, counts: impl Fn(usize, &Origin) -> bool) -> Vec<Self> {
        let mut sizes = BTreeMap::<String, u64>::new();
        for spec in prompt.tools.specs().iter() {
            *sizes.entry(Self::name_of_tool(spec)).or_default() += ToolList::tokens_of(spec);
        }
        for part in prompt.system.parts() {
            *sizes.entry(part.source.to_string()).or_default() += estimate_tokens(&part.text);
        }
        for (index, message) in prompt.messages.iter().enumerate() {
            if counts(index, &message.origin) {
                *sizes
                    .entry(Self::name_of_message(&prompt.messages, index, &message.origin))
                    .or_default() += prompt.messages.tokens_at(index);
            }
        }
        let mut sizes: Vec<_> =
            sizes.into_iter().map(|(source, tokens)| Self { source, tokens }).collect();
        sizes.sort_by_key(|size| Reverse(size.tokens));
        sizes
    }

    pub(crate) fn name_of_tool(spec: &ToolSpec) -> String {
        format!("tool {}", spec.name)
    }

    /// The source of the message at `index`, which has `origin`.
    pub(crate) fn name_of_message(history: &History, index: usize, origin: &Origin) -> String {
        match origin {
            Origin::Instruction { source, .. } => source.to_string(),
            Origin::Tool { name } => match SkillRequest::answered_at(history, index) {
                Some(skill) => format!("skill {}", skill.name),
                None => format!("results of {name}"),
            },
            Origin::Delivery { .. } | Origin::ImportedInput => "inputs".into(),
            Origin::Model | Origin::Person { .. } | Origin::ImportedReply => "replies".into(),
            other => other.to_string(),
        }
    }
}

/// The largest sources that neither a summary nor shortening can remove. Instructions of earlier
/// turns count only if they would be restored.
pub(super) fn largest_fixed(state: &State, settings: &WindowSettings) -> Vec<SourceSize> {
    let essential = EssentialMessages::of(state, settings);
    let mut sizes = SourceSize::tally(&state.prompt, |index, origin| match origin {
        Origin::Instruction { .. } if index >= essential.deepest_cut() => true,
        Origin::Memory { .. } => essential.is_kept(index),
        _ => essential.returns(index),
    });
    sizes.truncate(NAMED_SOURCES);
    sizes
}
