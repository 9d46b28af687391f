//! The agent under test and its summariser, which read their values from one shared place.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::{
    Agent, Approval, BoxError, FnTool, Instruction, ModelProfile, Scope, Skill, ToolSpec,
};
use parking_lot::Mutex;
use serde_json::json;

use super::actions::Inputs;
use crate::{LanguageModel, ModelError, Prompt, Reply};

#[derive(Default)]
pub(super) struct Facts {
    pub(super) inputs: Inputs,
    /// Counts steps. Text that carries it shows when it was made.
    pub(super) tick: u32,
    /// Every prompt that a model was given, summary calls too.
    pub(super) prompts: Vec<Prompt>,
    /// The id of each tool call that ran.
    pub(super) runs: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct World(pub(super) Arc<Mutex<Facts>>);

impl World {
    /// The `guarded` tool differs in each version.
    pub(super) fn agent(&self, version: u8) -> Agent {
        let [session_text, session_note, turn, function, memo, skills] =
            std::array::from_fn(|_| self.clone());
        let guarded = self.tool("guarded", version).approval(|_, _| Approval::Ask);
        Agent::builder()
            .dynamic("function", async move |_| {
                let value = function.read(Scope::Function)?.0.function;
                Ok(value.map(|(role, value)| Instruction::new(role, format!("function {value}"))))
            })
            .dynamic("memo", async move |ctx| {
                let (Inputs { memo_key, .. }, tick) = memo.read(Scope::Static)?;
                let since: u32 = ctx.memo(memo_key, async |_| Ok(tick)).await?;
                Ok(Some(Instruction::user(format!("memo {since}"))))
            })
            .on_turn_start("turn", async move |_| {
                let (inputs, tick) = turn.read(Scope::Turn)?;
                Ok(inputs.turn.map(|role| Instruction::new(role, format!("turn {tick}"))))
            })
            .on_session_start("session text", async move |_| {
                let (_, tick) = session_text.read(Scope::Static)?;
                Ok(Some(Instruction::system(format!("session {tick}"))))
            })
            .on_session_start("session note", async move |_| {
                let (_, tick) = session_note.read(Scope::Session)?;
                Ok(Some(Instruction::user(format!("note {tick}"))))
            })
            .instruction("policy", Instruction::system(format!("policy {version}")))
            .instruction("seed", Instruction::user(format!("seed {version}")))
            .dynamic_skills("skills", async move |_| {
                let skill = skills.read(Scope::Static)?.0.skill;
                Ok(Vec::from_iter(skill.map(|n| Skill::new("skill", n.to_string(), "body"))))
            })
            .tool(self.tool("free", 0))
            .tool(guarded)
            .build()
            .unwrap()
    }

    /// Fails if `scope` is the one that is failing, which [`Scope::Static`] never is.
    fn read(&self, scope: Scope) -> Result<(Inputs, u32), BoxError> {
        let Facts { inputs, tick, .. } = *self.0.lock();
        if inputs.failing == Some(scope) { Err("down".into()) } else { Ok((inputs, tick)) }
    }

    fn tool(&self, name: &str, version: u8) -> FnTool<String> {
        let world = self.clone();
        let spec = ToolSpec { version: version.to_string(), ..ToolSpec::new(name, "", json!({})) };
        FnTool::new(spec, async move |id, _| {
            world.0.lock().runs.push(id);
            Ok("done")
        })
    }
}

pub(super) struct Summarizer(pub(super) World, pub(super) ModelProfile);

#[async_trait]
impl LanguageModel for Summarizer {
    fn profile(&self) -> &ModelProfile {
        &self.1
    }

    async fn complete(
        &self,
        prompt: &Prompt,
        _: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<Reply, ModelError> {
        let mut facts = self.0.0.lock();
        facts.prompts.push(prompt.clone());
        if facts.inputs.summarizer_fails {
            return Err(ModelError::Failed("down".into()));
        }
        Ok(Reply::text(facts.tick.to_string()))
    }
}
