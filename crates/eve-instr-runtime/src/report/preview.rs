//! The path of a turn's first call, without the commit.

use std::sync::Arc;

use eve_instr_model::{
    CancellationToken, History, ModelProfile, Origin, SystemPart, journal::Entry,
};
use eve_instr_store::CommitKey;
use serde::{Deserialize, Serialize};

use crate::{
    BreakCause, Change, Delivery, Error, Misfit, PastCall, Prefix, Prompt, Session, SystemText,
    journal::Log,
    rules::{
        folds,
        window::{self, Efforts, Room},
    },
    turn::{Evaluator, TurnSetup},
};

/// The first call that a delivery would lead to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preview {
    /// What the model would be given, before any summary.
    pub prompt: Prompt,
    /// The model.
    pub model: Arc<ModelProfile>,
    /// How many instructions this turn would bring back, at the start of history.
    pub restored: usize,
    /// The index of the first message that this turn would add at the end.
    pub first_added: usize,
    /// The prompt's size in tokens: the provider's last count, and an estimate for what is new.
    pub tokens: u64,
    /// The context window that applies.
    pub window: u64,
    /// How many of the oldest messages the turn would summarise first, if it would compact.
    pub would_compact: Option<usize>,
    /// Why the turn would be refused, if its prompt cannot be made to fit.
    pub misfit: Option<Misfit>,
    /// The user-role instructions that a clear or a summary has removed, and that stay away.
    pub removed_instructions: Vec<Origin>,
    /// How the tools and system text differ from those of the latest call, if there is one.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// How much of the session's prompt so far this one begins with, if a call has been made.
    #[serde(default)]
    pub prefix: Option<Prefix>,
    earlier_system: SystemText,
}

impl Preview {
    /// Whether the latest call lacked this part of the system text.
    pub fn is_new(&self, part: &SystemPart) -> bool {
        !self.earlier_system.parts().contains(part)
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
        self.preview_on(&mut Log::open(self).await?, delivery).await
    }

    /// Stages the turn on `log`, which must not be committed.
    pub(super) async fn preview_on(
        &self,
        log: &mut Log,
        delivery: Delivery,
    ) -> Result<Preview, Error> {
        let (earlier, earlier_model) = (log.state().prompt.clone(), log.state().model.clone());
        let predecessor = log.make_way_for(&delivery).await?;
        // Records come and go in the middle of history, so places are counted without them.
        let said = |history: &History, count| {
            history.iter().take(count).filter(|message| !message.is_recalled()).count()
        };
        let closing_results = log.state().history().len().saturating_sub(earlier.messages.len());
        let is_first_turn = log.state().start.is_none();
        let before = said(log.state().history(), usize::MAX);

        let deployment = self.deployment();
        log.draft.enter(&deployment);
        let start = delivery.turn_start(&self.key, None);
        let setup = TurnSetup {
            deployment,
            start,
            predecessor,
            slot: Arc::default(),
            throwaway: Some(u128::from_le_bytes(CommitKey::random().0)),
        };
        let mut evaluator =
            Evaluator::admit(self, log.state(), setup, &CancellationToken::new()).await?;
        let resolved = evaluator.start_turn(&mut log.draft, delivery.imported).await?;
        evaluator.decide(&mut log.draft, &resolved);

        let settings = &evaluator.rules.window;
        let (mut reply_limit, mut would_compact, mut misfit) = (None, None, None);
        let mut cause = BreakCause::Withdrawal;
        loop {
            match window::plan(log.state(), settings, &Efforts::default()) {
                Room::Shorten(results) => {
                    log.draft.stage(Entry::Shortened(results));
                    cause = BreakCause::Shortening;
                    continue;
                }
                Room::Forget(records) => {
                    log.draft.stage(Entry::Forgotten(records));
                    continue;
                }
                Room::Enough { reply_limit: limit } => reply_limit = limit,
                Room::Summarize(cut) => would_compact = Some(cut.replaced),
                Room::Lacking(why) => misfit = Some(why),
                Room::Refused(_) => {}
            }
            break;
        }
        let state = log.state();
        // Restored instructions go ahead of history, and move the rest.
        let first_of_turn =
            state.open_turn().filter(|_| !is_first_turn).map(|turn| turn.first_message);
        let restored = first_of_turn.map_or(0, |first| said(state.history(), first) - before);
        if restored > 0 {
            cause = BreakCause::Restoration;
        }
        let model = state.model.clone().unwrap_or_else(|| self.model.profile.clone());
        let (mut changes, mut prefix) = (Vec::new(), None);
        if let Some(earlier_model) = earlier_model {
            // With no model named, the session is taken to stay on the one that it has.
            let next_model =
                if model.id == ModelProfile::UNNAMED { &earlier_model } else { &model }.clone();
            let chosen_by = state.choices.chooser_of(&next_model.id).cloned();
            let next = PastCall {
                prompt: state.prompt.clone(),
                model: next_model,
                chosen_by,
                window: None,
            };
            let latest = PastCall {
                prompt: earlier.clone(),
                model: earlier_model,
                chosen_by: None,
                window: None,
            };
            changes = Change::between(&latest.prompt, &next.prompt);
            prefix = Some(folds::compare(&latest, &next, cause));
        }
        Ok(Preview {
            prompt: window::with_reply_limit(state.prompt.clone(), reply_limit),
            model,
            restored,
            first_added: first_of_turn.map_or(0, |first| first - closing_results),
            tokens: state.size(),
            window: settings.window(state),
            would_compact,
            misfit,
            removed_instructions: state.removed_instructions(),
            changes,
            prefix,
            earlier_system: earlier.system,
        })
    }
}
