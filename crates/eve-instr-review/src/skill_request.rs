//! Which skill a tool's result holds, so that reports name the skill and not the tool that loads it.

use eve_instr_model::{History, MessageRole, Origin};
use serde::Deserialize;

const SKILL_TOOL: &str = "eve__skill";

/// The arguments of a call that loads a skill.
#[derive(Deserialize)]
pub(crate) struct SkillRequest {
    pub(crate) name: String,
    /// The supporting file that was asked for in place of the body.
    pub(crate) path: Option<String>,
}

impl SkillRequest {
    /// The request that the message at `index` answers, if that message holds a skill's text.
    pub(crate) fn answered_at(history: &History, index: usize) -> Option<Self> {
        let message = history.get(index)?;
        let is_skill = matches!(&message.origin, Origin::Tool { name } if name == SKILL_TOOL);
        let (id, _) = message.tool_result().filter(|(_, output)| is_skill && !output.is_error)?;
        let mut earlier = (0..index).rev().filter_map(|index| history.get(index));
        let reply = earlier.find(|message| message.role() == MessageRole::Assistant)?;
        serde_json::from_str(&reply.tool_calls().find(|call| call.id == id)?.arguments).ok()
    }

    /// The source that the skill's text counts toward.
    pub(crate) fn source(&self) -> String {
        format!("skill {}", self.name)
    }
}
