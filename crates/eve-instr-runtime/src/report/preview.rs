//! The path of a turn's first call, without the commit.

use std::sync::Arc;

use eve_instr_model::{CancellationToken, ModelProfile, SystemPart};

use crate::{
    Delivery, Error, Prompt, Session, SystemText,
    delivery::random,
    driver::{Evaluator, Log, TurnSetup},
    rules::compaction,
};

/// The first call that a delivery would lead to.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Preview {
    /// What the model would be given, before any compaction.
    pub prompt: Prompt,
    /// The model.
    pub model: Arc<ModelProfile>,
    /// The index of the first message that this turn would add.
    pub first_added: usize,
    /// The prompt's size in tokens: the provider's last count, and an estimate for what is new.
    pub tokens: u64,
    /// The context window that applies.
    pub window: u64,
    /// How many of the oldest messages the turn would summarise first, if it would compact.
    pub would_compact: Option<usize>,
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
        let mut log = Log::open(self).await?;
        let earlier = log.state().prompt.clone();
        log.make_way_for(&delivery).await?;
        let first_added = earlier.messages.len().min(log.state().history().len());

        let deployment = self.deployment();
        let window = self.window(&deployment);
        log.draft.enter(&deployment);
        let setup = TurnSetup {
            deployment,
            start: delivery.turn_start(&self.key),
            predecessor: delivery.predecessor,
            slot: Arc::default(),
            throwaway: Some(random()),
        };
        let evaluator =
            Evaluator::admit(self, log.state(), setup, &CancellationToken::new()).await?;
        let resolved = evaluator.start_turn(&mut log.draft, delivery.imported).await?;
        evaluator.decide(&mut log.draft, &resolved);

        let state = log.state();
        let is_due = compaction::is_due(state, window);
        Ok(Preview {
            prompt: state.prompt.clone(),
            model: self.model.profile.clone(),
            first_added,
            tokens: state.size(),
            window: state.window(window),
            would_compact: is_due.then(|| compaction::automatic_cut(state, window)).flatten(),
            earlier_system: earlier.system,
        })
    }
}
