//! The agent under test and its summariser, which read their values from one shared place.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::{
    Agent, Approval, BoxError, Context, FnTool, Instruction, ModelProfile, Scope, Skill, StateKey,
    ToolSpec, Tools,
    memory::{Memory, MemoryProvider, MemorySlot, Record},
};
use parking_lot::Mutex;
use serde_json::json;

use super::actions::ResolverInputs;
use crate::{FailureKind, LanguageModel, ModelError, OnChunk, Prompt, Reply};

/// How many tools have run, as far as the session knows.
static TALLY: StateKey<usize> = StateKey::new("tally", || 0);

#[derive(Default)]
pub(super) struct WorldState {
    pub(super) inputs: ResolverInputs,
    /// Counts steps. Generated text includes the tick, which shows when that text was made.
    pub(super) tick: u32,
    /// Every prompt that a model was given, summary calls too.
    pub(super) prompts: Vec<Prompt>,
    /// The id of each tool call that ran.
    pub(super) runs: Vec<String>,
    /// If set, the id of the only tool call that finishes. All other calls hang.
    pub(super) only_finisher: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct FakeWorld(pub(super) Arc<Mutex<WorldState>>);

impl FakeWorld {
    /// Builds the agent. Its dynamic tools differ by `version`, and `even` is offered only on an even tally.
    pub(super) fn agent(&self, version: u8) -> Agent {
        let [session_text, session_note, turn, function, memo, skills, tools, scope] =
            std::array::from_fn(|_| self.clone());
        Agent::builder()
            .dynamic("function", async move |_| {
                let value = function.read(Scope::Function)?.0.function;
                Ok(value.map(|(role, value)| Instruction::new(role, format!("function {value}"))))
            })
            .dynamic("memo", async move |ctx| {
                let (ResolverInputs { memo_key, .. }, tick) = memo.read(Scope::Static)?;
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
            .dynamic_tools("tools", async move |ctx| {
                let names =
                    if TALLY.get(&ctx)? % 2 == 0 { &["guarded", "even"][..] } else { &["guarded"] };
                let asking = |name: &&str| tools.tool(name, version).approval(|_, _| Approval::Ask);
                Ok(names.iter().map(|name| asking(name).shared()).collect::<Tools>())
            })
            .dynamic("tally", async |ctx| {
                Ok(Some(Instruction::system(format!("tally {}", TALLY.get(&ctx)?))))
            })
            .memory(MemorySlot::new(
                "memory",
                async move |_| {
                    Ok(scope
                        .read(Scope::Static)?
                        .0
                        .memory
                        .map(|(scope, _)| scope.to_string().into()))
                },
                self.clone(),
            ))
            .build()
            .unwrap()
    }

    /// Returns the inputs and the tick, or fails if `scope` is set to fail. [`Scope::Static`] never fails.
    fn read(&self, scope: Scope) -> Result<(ResolverInputs, u32), BoxError> {
        let WorldState { inputs, tick, .. } = *self.0.lock();
        if inputs.failing == Some(scope) { Err("down".into()) } else { Ok((inputs, tick)) }
    }

    fn tool(&self, name: &str, version: u8) -> FnTool<String> {
        let world = self.clone();
        let spec = ToolSpec { version: version.to_string(), ..ToolSpec::new(name, "", json!({})) };
        FnTool::new(spec, async move |id: String, ctx| {
            world.0.lock().runs.push(id.clone());
            TALLY.update(&ctx, |tally| *tally += 1)?;
            if world.0.lock().only_finisher.as_ref().is_some_and(|only| *only != id) {
                std::future::pending::<()>().await;
            }
            Ok("done")
        })
    }
}

#[async_trait]
impl MemoryProvider for FakeWorld {
    /// The record's text omits its scope, so only the runtime's rules keep the scopes' records apart.
    async fn recall(&self, _: &Memory, _: Context) -> Result<Vec<Record>, BoxError> {
        let memory = self.read(Scope::Static)?.0.memory;
        Ok(Vec::from_iter(memory.map(|(_, value)| Record::keyed("id", format!("record {value}")))))
    }
}

pub(super) struct Summarizer(pub(super) FakeWorld, pub(super) ModelProfile);

#[async_trait]
impl LanguageModel for Summarizer {
    fn profile(&self) -> &ModelProfile {
        &self.1
    }

    async fn complete(&self, prompt: &Prompt, _: OnChunk<'_>) -> Result<Reply, ModelError> {
        let mut facts = self.0.0.lock();
        facts.prompts.push(prompt.clone());
        if facts.inputs.summarizer_fails {
            return Err(ModelError::new(FailureKind::Other, "down"));
        }
        Ok(Reply::text(facts.tick.to_string()))
    }
}
