//! The prompts that the runtime's agent would have made for a session's past calls.

mod alignment;
mod history_changes;
mod recorded;
mod shadow;
mod stand_in;

use std::sync::Arc;

use derive_more::Display;
use eve_instr_model::{
    Agent, AgentError, JsonText, Message, ModelProfile, Part, Source, ToolSpec, journal::Entry,
};
use eve_instr_schema::Schema;
use serde::Serialize;

use self::{recorded::RecordedEdits, shadow::ShadowSession};
use crate::{
    CallReport, Change, Error, PastCall, Prompt, Session,
    builtins::search,
    report::walk::JournalWalk,
    rules::{folds::RebuiltCall, repair_arguments, reply::repair_text},
    turn,
};

const NOISE: &str = "A change in what it gives may come from today's clock or data.";

/// Which calls to replay, and which overrides to apply on top of the agent's own edits.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReplayOptions {
    /// Only the calls of this turn, counted from 1.
    pub turn: Option<u64>,
    /// The sources to leave out, each as a path such as `instructions/returns.md`, or as the name of
    /// a tool, a skill or a memory slot.
    pub without: Vec<String>,
    /// The model to use instead of each call's original model.
    pub model: Option<ModelProfile>,
    /// The name of the subagent that the runtime runs. A recording holds sessions of all subagents.
    pub subagent: Option<String>,
}

impl ReplayOptions {
    /// Refuses a source in [`without`](Self::without) that `agent` does not have.
    pub fn check(&self, agent: &Agent) -> Result<(), AgentError> {
        for name in &self.without {
            let smaller = agent.to_builder().without(name).build()?;
            // A replay never chooses the model again, so it cannot leave that definition out.
            if smaller.dynamic_model().is_none() && agent.dynamic_model().is_some() {
                return Err(AgentError::Unknown(name.clone()));
            }
        }
        Ok(())
    }
}

/// A past call, with the prompt that the current agent would have built for that call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ReplayedCall {
    /// The call and its stored reply.
    pub report: CallReport,
    /// What the call was given.
    pub stored: PastCall,
    /// What the call would be given now. A summary call keeps its prompt.
    pub edited: Prompt,
    /// How the two prompts differ, by source.
    pub changes: Vec<Change>,
    /// The ways in which the edited prompt may be inaccurate.
    pub caveats: Vec<ReplayCaveat>,
    /// Those of the stored prompt, and those of the edited one.
    deferred_tools: [Arc<[ToolSpec]>; 2],
}

/// Something that a replay cannot know, or does not try.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReplayCaveat {
    /// This resolver ran again although it may be unedited, since the session did not record its version.
    #[display("Some sessions do not record whether {_0} has been edited, so it ran again. {NOISE}")]
    UnknownEdit(Source),
    /// This unedited resolver of skills ran again, since another entry in the list of skills changed.
    #[display("{_0} ran again, since the list of skills changed. {NOISE}")]
    RelistedSkills(Source),
    /// This unedited resolver of tools ran again, since a rule of eve that applies to tools changed.
    #[display("{_0} ran again, since a rule for tools changed. {NOISE}")]
    RemadeTools(Source),
    /// The prompt holds a summary that was written before the edit.
    #[display("Summaries stay as they were written, so they may carry the old text.")]
    KeptSummary,
    /// The session ran on eve, whose rules and wording are not known here.
    #[display(
        "In a recording from eve, only static instructions, tools and the bodies of skills follow \
         an edit. The list of skills and what resolvers and eve gave stay as they were, and the \
         call's options are not known."
    )]
    Recording,
    /// A recording has no text of this static instruction, which is added to its prompts.
    #[display(
        "A recording has no text of {_0}, so it is added. If it was edited before the import, its \
         old text is still there, as `unknown`."
    )]
    Unmatched(Source),
    /// This static skill has been added or removed, or its description changed, since the recording.
    #[display(
        "The entry of {_0} in the list of skills has changed, which a recording cannot follow."
    )]
    UntriedSkill(String),
    /// This resolver has been added, edited or removed since the recording was imported.
    #[display("{_0} has changed since the import, which a recording cannot follow.")]
    EditedResolver(Source),
    /// This resolver did not run. It may have been edited between the recording and its import.
    #[display(
        "A recording does not say whether {_0} was edited before the import, and its text stays."
    )]
    UntriedResolver(Source),
    /// The session was recorded on a different subagent (`None` is the main agent), so it is not edited.
    #[display(
        "Recorded sessions of {} are not this agent's, and stay.",
        _0.as_ref().map_or("the main agent".into(), |name| format!("the subagent {name}"))
    )]
    OtherAgent(Option<String>),
    /// The agent's memory providers were not called again.
    #[display("Memories keep their stored records and tools, so an edit to one is not tried.")]
    KeptMemory,
    /// This dynamic model definition was not run again.
    #[display("{_0} did not choose the model again, since a call goes where it first went.")]
    KeptModel(Source),
}

impl ReplayedCall {
    /// Repairs a `reply` to the stored or the edited prompt, as a turn does before it stores one. A call of
    /// a deferred tool is unwrapped. Use this to compare a fresh reply with a stored one.
    pub fn normalize(&self, reply: &Message, is_edited: bool) -> Message {
        let [stored_deferred, edited_deferred] = &self.deferred_tools;
        let (prompt, deferred) = match is_edited {
            true => (&self.edited, edited_deferred),
            false => (&self.stored.prompt, stored_deferred),
        };
        let mut reply = reply.clone();
        repair_text(&mut reply, &prompt.options);
        for part in &mut reply.parts {
            let Part::ToolCall(call) = part else { continue };
            repair_arguments(call, deferred, |name| {
                let mut specs = prompt.tools.specs().iter().chain(deferred.iter());
                Schema::compile(specs.find(|it| it.name == name)?.input_schema.as_str()).ok()
            });
            if let Some(inner) = search::inner_call(call, deferred) {
                *call = inner;
            }
        }
        reply
    }
}

/// What an ordinary call would be given now. Of its options, only `model_options` is set.
#[derive(Default)]
struct EditedCall {
    prompt: Prompt,
    /// Those of the stored prompt, and those of the edited one.
    deferred_tools: [Arc<[ToolSpec]>; 2],
    history_changes: Vec<Change>,
    caveats: Vec<ReplayCaveat>,
}

impl Session {
    /// Passes each past call to `visit`, with the prompt that the runtime's agent would have made
    /// from the stored inputs, replies and tool results.
    ///
    /// Edited resolvers run as for [`Session::preview`], and the others keep their stored text. No
    /// tool, memory or model is called, and nothing is stored.
    pub async fn replay_calls(
        &self,
        options: &ReplayOptions,
        mut visit: impl FnMut(ReplayedCall),
    ) -> Result<(), Error> {
        let deployment = self.deployment();
        let mut walk = JournalWalk::of(self).await?;
        let (mut shadow, mut edited) = (ShadowSession::new(self, &deployment, options), None);
        let mut recorded = RecordedEdits::new(&deployment.agent, options);
        let mut settle = |call: Option<RebuiltCall>, edited: &mut Option<EditedCall>| {
            if let Some(call) =
                call.filter(|it| options.turn.is_none_or(|turn| it.report.turn == turn))
            {
                visit(replayed(call, edited.take(), &deployment.agent)?);
            }
            Ok::<_, Error>(())
        };
        while let Some((entry, state, settled)) = walk.next().await? {
            settle(settled, &mut edited)?;
            if matches!(entry, Entry::TurnStarted(_)) && Some(state.turns) == options.turn {
                break;
            }
            if state.recorded.is_none() {
                shadow.follow(state, entry).await?;
            } else if let Entry::Versions(versions) = entry {
                recorded.find_edited_resolvers(versions);
            }
            if let Entry::Call { summary, .. } = entry {
                edited = summary.is_none().then(|| {
                    let mut call = match &state.recorded {
                        Some(ran_on) => recorded.call(&state.prompt, ran_on),
                        None => shadow.call(state),
                    };
                    call.prompt.options.model_options =
                        turn::model_options(self, &deployment.agent, state);
                    call
                });
            }
        }
        settle(walk.finish(), &mut edited)
    }
}

fn replayed(
    call: RebuiltCall,
    edited: Option<EditedCall>,
    agent: &Agent,
) -> Result<ReplayedCall, Error> {
    let (report, stored) = call.checked()?;
    let mut call = ReplayedCall {
        edited: stored.prompt.clone(),
        report,
        stored,
        changes: Vec::new(),
        caveats: Vec::new(),
        deferred_tools: Default::default(),
    };
    let Some(EditedCall { prompt, deferred_tools, history_changes, caveats }) = edited else {
        return Ok(call);
    };
    (call.deferred_tools, call.caveats) = (deferred_tools, caveats);
    // The stored options stay under the present ones, since they may restrict who can see the prompt.
    let stored = &call.stored.prompt.options;
    let model_options =
        JsonText::laid_over(prompt.options.model_options.clone(), &stored.model_options);
    let change_of_options = Change::of_model_options(stored, &model_options);
    // Text that only moved from one source to another is the same prompt to the model.
    if prompt.digest() != call.stored.prompt.digest() {
        call.changes = Change::between(&call.stored.prompt, &prompt);
        call.changes.extend(history_changes);
        call.edited = Prompt { options: call.edited.options, ..prompt };
    }
    // Drop the caveat for an instruction that ran again and returned the same text as before.
    let is_settled = |source: &Source| {
        agent.definitions().iter().any(|definition| definition.source == *source)
            && !call.changes.iter().any(|change| change.source.starts_with(source.as_str()))
    };
    call.caveats
        .retain(|it| !matches!(it, ReplayCaveat::UnknownEdit(source) if is_settled(source)));
    call.changes.extend(change_of_options);
    call.edited.options.model_options = model_options;
    Ok(call)
}
