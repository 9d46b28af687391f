//! A turn's first call, as the turn's own loop stages it.

use std::sync::Arc;

use eve_instr_model::{ModelProfile, Origin, SystemPart};
use serde::{Deserialize, Serialize};

use super::{message_changes::MessageChanges, walk::JournalWalk};
use crate::{
    Change, ChangeKind, Delivery, Error, Prefix, Prompt, PromptPart, PromptTooLarge, Session,
    WaitingCall,
    journal::SessionLog,
    rules::{
        Action, State, Toolbox,
        folds::{self, PreviousCall},
        window,
    },
    turn,
};

/// The first call that a delivery would lead to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    /// What the model would be given, before any summary.
    pub prompt: Prompt,
    /// The profile of the model that the call would use.
    pub model: Arc<ModelProfile>,
    /// The indexes of the messages that this turn would add, restore or shorten, in order.
    #[serde(default)]
    pub added: Vec<usize>,
    /// The prompt's size in tokens: the provider's last count, and an estimate for what is new.
    pub tokens: u64,
    /// The context window that applies.
    pub window: u64,
    /// How many of the oldest messages the turn would summarise first, if it would compact.
    pub would_compact: Option<usize>,
    /// Why the turn would be refused, if its prompt cannot be made to fit.
    pub too_large: Option<PromptTooLarge>,
    /// What the turn would wait for before this call, if the session is at its limit on usage.
    #[serde(default)]
    pub would_park: Vec<WaitingCall>,
    /// The user-role instructions that a clear or a summary has removed, and that this turn does not restore.
    pub removed_instructions: Vec<Origin>,
    /// How the tools and system text differ from those of the latest call, if there is one.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// The prefix that this prompt shares with the session's latest prompt, if a call has been made.
    #[serde(default)]
    pub prefix: Option<Prefix>,
}

impl Preview {
    /// Whether the latest call lacked this part of the system text.
    pub fn is_new(&self, part: &SystemPart) -> bool {
        let source = PromptPart::of_system(part).label();
        let is_of_part = |it: &Change| it.kind == ChangeKind::System && it.source == source;
        self.prefix.is_none() || self.changes.iter().any(is_of_part)
    }

    /// Builds the preview, with its changes since `previous`. Also returns the state and the tools that the turn
    /// would have before its call.
    pub(super) async fn of(
        log: SessionLog,
        delivery: Delivery,
        previous: Option<PreviousCall>,
    ) -> Result<(Self, State, Toolbox), Error> {
        let earlier = log.state().history().clone();
        let (turn, action) = turn::preview(log, delivery).await?;
        let (mut reply_limit, mut would_compact, mut too_large) = (None, None, None);
        let mut would_park = Vec::new();
        match action {
            Action::Call { reply_limit: limit } => reply_limit = limit,
            Action::Summarize(cut) => would_compact = Some(cut.summarized()),
            Action::Park(calls) => would_park = calls,
            Action::Fail(Error::DoesNotFit(why)) => too_large = Some(why),
            Action::Fail(error) => return Err(error),
            // These actions occur only after a reply, which a preview never has.
            Action::Review(_) | Action::RunTools(_) | Action::Capture | Action::Finish { .. } => {}
        }
        let (state, rules) = (turn.log.state(), &turn.evaluator.rules);
        let (later, first_new) = (state.history(), state.finished_messages());
        let shared = folds::shared_messages(&earlier, later).min(first_new);
        let added = MessageChanges::matching(&earlier, later, shared, |_| Some(first_new)).added;
        let model = rules.model.clone();
        let (mut changes, mut prefix) = (Vec::new(), None);
        if let Some(mut previous) = previous {
            let next_model = next_model(&previous.given.model, &model).clone();
            let next = folds::ordinary_call(state, next_model);
            turn.log.draft.staged().iter().for_each(|entry| previous.apply(entry));
            changes = Change::between(&previous.given.prompt, &next.prompt);
            prefix = Some(previous.prefix_of(&next));
        }
        let preview = Self {
            prompt: window::with_reply_limit(state.prompt.clone(), reply_limit),
            model,
            added,
            tokens: state.size(),
            window: rules.window.window(state),
            would_compact,
            too_large,
            would_park,
            removed_instructions: state.removed_instructions(),
            changes,
            prefix,
        };
        Ok((preview, state.clone(), turn.evaluator.tools.clone()))
    }
}

impl Session {
    /// Runs the resolvers for `delivery` as a new turn, and returns the prompt.
    ///
    /// Memos that have no saved result run with throwaway idempotency keys, and scripts run apart
    /// from the session's own module state.
    pub async fn preview(&self, delivery: impl Into<Delivery>) -> Result<Preview, Error> {
        let delivery = delivery.into();
        delivery.validate()?;
        let log = SessionLog::open(self).await?;
        let mut previous = PreviousCall::still_in(log.state());
        if previous.is_none() && log.state().model.is_some() {
            // The prompt was rewritten after the call, as by a clear, so only the journal has the call.
            previous = JournalWalk::of(self).await?.previous_call().await?;
        }
        Ok(Preview::of(log, delivery, previous).await?.0)
    }
}

/// The model of a session's next call. If the program and the agent name none, the session keeps its `current` model.
pub(super) fn next_model<'a>(
    current: &'a Arc<ModelProfile>,
    named: &'a Arc<ModelProfile>,
) -> &'a Arc<ModelProfile> {
    if named.id == ModelProfile::UNNAMED { current } else { named }
}
