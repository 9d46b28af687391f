//! Running a dynamic model's resolvers, and finding the model for the next call.

use eve_instr_model::{BoxError, Dynamic, ModelSelection, Scope, is_blank, limits::ID_BYTES};

use super::{ResolverEvaluator, evaluation::settle, models::SessionModels};
use crate::{
    Error,
    checks::check_options,
    rules::{Draft, State, choices},
};

impl ResolverEvaluator {
    pub(super) fn models(&self) -> SessionModels<'_> {
        SessionModels { session: &self.session, agent: &self.deployment.agent }
    }

    /// Runs the model's resolver for `scope`, and any wider resolver that has not run in this session
    /// because a later deployment added it.
    pub(super) async fn choose_model(
        &mut self,
        draft: &mut Draft,
        scope: Scope,
    ) -> Result<(), Error> {
        let agent = &self.deployment.agent;
        let Some(definition) = self.models().dynamic() else { return Ok(()) };
        let has_fallback = agent.settings().model.is_some();
        for due in Dynamic::<()>::SCOPES {
            let state = draft.state();
            let is_due = due == scope || (due < scope && !state.choices.has_model_answer(due));
            let Some(resolver) = definition.resolver(due).filter(|_| is_due) else { continue };
            let ctx = self.context(state, &self.snapshot(state), definition.source(), due);
            let check = |answer: &Option<_>| check_answer(answer.as_ref(), has_fallback);
            let answer = self.resolve(resolver, ctx, check).await;
            for (source, selection) in settle(draft, due, [answer])? {
                choices::select_model(draft, source, due, selection);
            }
        }
        match self.find_model(draft.state()).await {
            // A narrower resolver may yet choose another model.
            Err(Error::ModelUnavailable { .. }) if scope != Scope::Function => Ok(()),
            found => found,
        }
    }

    /// Looks up the model that the agent now selects, unless this turn already has that model.
    pub(super) async fn find_model(&mut self, state: &State) -> Result<(), Error> {
        let models = self.models();
        let selection = models.selection(state);
        if let Some(wanted) = selection.as_ref().filter(|_| selection != self.selection) {
            let model = models.find(wanted, &self.facts.cancellation).await?;
            check_options(&model.options)?;
            let rules = models.rules(&model, wanted, &self.start.options);
            rules.options.refuse_secrets().map_err(Error::SecretInOptions)?;
            self.rules = rules;
            (self.model, self.selection) = (model, selection);
        }
        Ok(())
    }
}

fn check_answer(answer: Option<&ModelSelection>, has_fallback: bool) -> Result<(), BoxError> {
    match answer {
        None if has_fallback => Ok(()),
        None => Err("it chose no model; return one for every caller".into()),
        Some(model) if is_blank(&model.id) || model.id.len() > ID_BYTES => {
            Err(format!("a model's id must have text, and at most {ID_BYTES} bytes").into())
        }
        Some(model) if model.context_window == Some(0) => {
            Err("a context window must have at least one token".into())
        }
        Some(ModelSelection { model_options: Some(options), .. }) => {
            options.refuse_secrets("modelOptions")
        }
        Some(_) => Ok(()),
    }
}
