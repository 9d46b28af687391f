//! Running the resolvers of a dynamic model.

use eve_instr_model::{BoxError, Dynamic, ModelSelection, Scope, limits::ID_BYTES};

use super::{Evaluator, evaluation::settle};
use crate::{Error, rules::Draft};

impl Evaluator {
    /// Runs the resolver of `scope`, and any wider one that a deployment has brought since its
    /// time. The rules then follow what they chose.
    pub(super) async fn choose_model(
        &mut self,
        draft: &mut Draft,
        scope: Scope,
    ) -> Result<(), Error> {
        let agent = &self.deployment.agent;
        let Some(definition) = self.session.dynamic_model(agent) else { return Ok(()) };
        let has_fallback = agent.settings().model.is_some();
        for due in Dynamic::<()>::SCOPES {
            let state = draft.state();
            let is_due = due == scope || (due < scope && !state.choices.has_model_answer(due));
            let Some(resolver) = definition.resolver(due).filter(|_| is_due) else { continue };
            let ctx = self.context(state, &self.moment(state), definition.source(), due);
            let check = |answer: &Option<_>| check_answer(answer.as_ref(), has_fallback);
            let answer = self.resolve(resolver, ctx, check).await;
            for (source, selection) in settle(draft, due, [answer])? {
                draft.select_model(source, due, selection);
            }
        }
        match self.session.model_for(agent, draft.state()) {
            Ok(model) => {
                self.rules = self.session.turn_rules(&self.deployment, &model);
                self.client = model.client;
                Ok(())
            }
            // A narrower resolver may yet choose another.
            Err(_) if scope != Scope::Function => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn check_answer(answer: Option<&ModelSelection>, has_fallback: bool) -> Result<(), BoxError> {
    match answer {
        None if has_fallback => Ok(()),
        None => Err("it chose no model; return one for every caller".into()),
        Some(model) if model.id.trim().is_empty() || model.id.len() > ID_BYTES => {
            Err(format!("a model's id must have text, and at most {ID_BYTES} bytes").into())
        }
        Some(model) if model.context_window == Some(0) => {
            Err("a context window must have at least one token".into())
        }
        Some(_) => Ok(()),
    }
}
