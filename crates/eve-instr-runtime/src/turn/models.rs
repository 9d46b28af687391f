//! Looking up the model for an ordinary call or a summary in the session's `ModelSource`.

use eve_instr_model::{
    Agent, CallOptions, CancellationToken, Dynamic, Headers, JsonText, ModelProfile, ModelSelection,
};
use eve_instr_providers::ModelFacts;

use super::guard::{AgentCodeFailure, guarded};
use crate::{
    Error, Model, Session,
    model::ModelSource,
    rules::{
        CallRules, State,
        window::{ModelLimits, WindowSettings},
    },
};

/// The models of one session on one agent.
#[derive(Clone, Copy)]
pub(super) struct SessionModels<'a> {
    pub(super) session: &'a Session,
    pub(super) agent: &'a Agent,
}

impl<'a> SessionModels<'a> {
    pub(super) fn dynamic(self) -> Option<&'a Dynamic<Option<ModelSelection>>> {
        self.session.dynamic_model(self.agent)
    }

    /// The model that the agent selects in this state. `None` while a dynamic model has not been chosen.
    pub(super) fn selection(self, state: &State) -> Option<ModelSelection> {
        let settings = self.agent.settings();
        let named = || settings.model.as_deref().map(ModelSelection::from);
        let chosen = match self.dynamic() {
            Some(definition) => state.choices.model(definition).or_else(named)?,
            None => named().unwrap_or_else(|| ModelProfile::UNNAMED.into()),
        };
        Some(settings.fill_in(chosen))
    }

    /// The model that the session called last, for use until the agent has chosen one.
    pub(super) fn latest(self, state: &State) -> ModelSelection {
        self.agent.settings().fill_in(state.latest_model().id.as_str().into())
    }

    pub(super) async fn find(
        self,
        selection: &ModelSelection,
        cancellation: &CancellationToken,
    ) -> Result<Model, Error> {
        let Session { shared, key, .. } = self.session;
        let find = match self.session.model_source() {
            ModelSource::Unset => return Ok(ModelProfile::new(&selection.id).into()),
            ModelSource::Fixed(model) => return Ok(model.clone()),
            ModelSource::Function(find) => find,
        };
        let finding = async { find(key.tenant.clone(), selection.clone()).await };
        let found = guarded(finding, shared.options.resolver_timeout, cancellation).await;
        found.map_err(|failure| match failure {
            AgentCodeFailure::Cancelled => Error::Cancelled,
            failure => Error::ModelUnavailable {
                chosen_by: self.dynamic().map(|definition| definition.source().clone()),
                model: selection.id.clone(),
                cause: failure.into_cause(),
            },
        })
    }

    /// The model that summarises for a session on `model`. It comes from the same source as `model`, so a
    /// tenant's history never goes to a model that is not meant for that tenant.
    pub(super) async fn summarizer(
        self,
        model: &Model,
        cancellation: &CancellationToken,
    ) -> Result<Model, Error> {
        match (&model.summarizer, self.agent.settings().summarizer()) {
            (Some(summarizer), _) => Ok(Model::clone(summarizer)),
            (None, Some(selection)) => self.find(&selection, cancellation).await,
            (None, None) => Ok(model.clone()),
        }
    }

    /// The settings for calls to `model` in a turn that came with the options `of_turn`. The program
    /// overrides the agent, which overrides the table of models.
    pub(super) fn rules(
        self,
        model: &Model,
        selection: &ModelSelection,
        of_turn: &CallOptions,
    ) -> CallRules {
        let Session { shared, context_window, .. } = self.session;
        let (program, agent) = (&shared.options, self.agent.settings());
        let mut options = (*model.options).clone().over(&program.call);
        options.headers = Headers::default();
        options.model_options =
            JsonText::laid_over(options.model_options, &selection.model_options);
        options.cache_key = Some(self.session.hasher().finish());
        let window = WindowSettings {
            agent: self.agent.clone(),
            stated: context_window.or(program.context_window).or(selection.context_window),
            model: limits_of(&model.profile, &of_turn.clone().over(&options)),
            percent: agent.compaction_percent,
            result_budget: program.result_budget,
            restores_context: program.restore_context.unwrap_or(agent.restore_context),
        };
        CallRules { model: model.profile.clone(), options, window, max_steps: program.max_steps }
    }
}

/// The `modelOptions` with which `agent` would call the model that `state` has, without choosing it again.
pub(crate) fn model_options(session: &Session, agent: &Agent, state: &State) -> Option<JsonText> {
    let (models, profile) = (SessionModels { session, agent }, state.latest_model());
    // A session keeps the choices of resolvers that have since been removed, so present ones come first.
    let chosen = models.dynamic().and_then(|definition| {
        let present = state.choices.model(definition).filter(|chosen| chosen.id == profile.id);
        present.or_else(|| Some(state.choices.choice_of(&profile.id)?.1.clone()))
    });
    let selection = match chosen {
        Some(chosen) => agent.settings().fill_in(chosen),
        None => models.latest(state),
    };
    // A function is not asked for its model, since a replay's prompts need no key.
    let model = match session.model_source() {
        ModelSource::Fixed(model) => model.clone(),
        ModelSource::Unset | ModelSource::Function(_) => ModelProfile::clone(&profile).into(),
    };
    models.rules(&model, &selection, &CallOptions::default()).options_in(state).model_options
}

pub(super) fn limits_of(profile: &ModelProfile, options: &CallOptions) -> ModelLimits {
    let facts = ModelFacts::with_options(profile, options);
    ModelLimits { window: facts.context_window, reply: facts.reply_limit }
}
