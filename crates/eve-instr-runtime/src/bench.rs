//! The work that precedes a model call, without its commit, so that it can be measured alone.
//!
//! Each hook works on a copy of the turn's state, and so finds the same history every time.

use crate::{
    Error, ModelStep, Prompt,
    rules::{Draft, decide},
};

#[doc(hidden)]
impl ModelStep {
    /// Assembles the prompt again, with the record of its call.
    pub fn assemble_again(&self) -> Prompt {
        self.assemble(self.turn.log.draft.clone())
    }

    /// Resolves, decides and assembles again.
    pub async fn resolve_again(&mut self) -> Result<Prompt, Error> {
        let mut draft = self.turn.log.draft.clone();
        let resolved = self.turn.evaluator.before_call(&mut draft).await?;
        self.turn.evaluator.update_prompt(&mut draft, &resolved);
        Ok(self.assemble(draft))
    }

    fn assemble(&self, mut draft: Draft) -> Prompt {
        let (now, window) = (self.turn.log.session.now(), &self.turn.evaluator.rules.window);
        decide::record_call(&mut draft, now, None, window)
    }
}
