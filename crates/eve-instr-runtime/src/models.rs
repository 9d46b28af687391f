//! Which model a turn calls, and on what terms. It is its handle's, its tenant's, the agent's choice or
//! the runtime's.

use std::{num::NonZeroUsize, sync::Arc};

use eve_instr_model::{
    Agent, BoxError, Dynamic, Hasher, Headers, JsonText, ModelProfile, ModelSelection, TenantId,
};
use eve_instr_providers::ModelFacts;
use lru::LruCache;
use parking_lot::Mutex;

use crate::{
    Error, LanguageModel, Session,
    rules::{Deployment, State, TurnRules, window::WindowSettings},
};

const KEPT_CLIENTS: NonZeroUsize = NonZeroUsize::new(64).expect("not zero");

/// The model of a turn.
#[derive(Clone)]
pub(crate) struct ModelChoice {
    pub(crate) profile: Arc<ModelProfile>,
    pub(crate) client: Option<Arc<dyn LanguageModel>>,
    /// The window that the program states.
    pub(crate) window: Option<u64>,
    /// What the agent said of it, if it was the agent that chose it.
    pub(crate) selection: Option<ModelSelection>,
    pub(crate) named_by: NamedBy,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NamedBy {
    Agent,
    Runtime,
    /// A session's handle, or its tenant.
    Handle,
}

impl ModelChoice {
    pub(crate) fn of(agent: &Agent) -> Self {
        let profile =
            ModelProfile::new(agent.settings().model.as_deref().unwrap_or(ModelProfile::UNNAMED));
        Self {
            profile: Arc::new(profile),
            client: None,
            window: None,
            selection: None,
            named_by: NamedBy::Agent,
        }
    }

    pub(crate) fn set_client(&mut self, client: Arc<dyn LanguageModel>, named_by: NamedBy) {
        self.profile = Arc::new(client.profile().clone());
        (self.client, self.named_by) = (Some(client), named_by);
    }

    /// The model's id, if it is a handle's or a tenant's in place of the runtime's.
    pub(crate) fn own_id(&self) -> Option<String> {
        (self.named_by == NamedBy::Handle).then(|| self.profile.id.clone())
    }
}

/// A model's profile, with its client unless it is not to be called.
type Found = (Arc<ModelProfile>, Option<Arc<dyn LanguageModel>>);
type Find = dyn Fn(&ModelSelection) -> Result<Found, BoxError> + Send + Sync;

/// Turns what an agent chose into a model. It keeps the clients, and so their connections.
pub(crate) struct ModelFinder {
    find: Box<Find>,
    found: Mutex<LruCache<String, Found>>,
}

impl ModelFinder {
    pub(crate) fn new(
        find: impl Fn(&ModelSelection) -> Result<Found, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { find: Box::new(find), found: Mutex::new(LruCache::new(KEPT_CLIENTS)) }
    }

    fn find(&self, selection: &ModelSelection) -> Result<Found, BoxError> {
        let key = serde_json::to_string(selection)?;
        if let Some(found) = self.found.lock().get(&key) {
            return Ok(found.clone());
        }
        let found = (self.find)(selection)?;
        let _dropped_outside_the_lock = self.found.lock().push(key, found.clone());
        Ok(found)
    }
}

impl Session {
    /// The agent's dynamic model, unless the program overrules it.
    pub(crate) fn dynamic_model<'a>(
        &self,
        agent: &'a Agent,
    ) -> Option<&'a Dynamic<Option<ModelSelection>>> {
        let is_followed = match self.model.named_by {
            NamedBy::Agent => true,
            NamedBy::Runtime => self.shared.options.models.is_some(),
            NamedBy::Handle => false,
        };
        agent.dynamic_model().filter(|_| is_followed)
    }

    /// What the program, the agent and the model's facts say, in that order.
    pub(crate) fn turn_rules(&self, deployment: &Deployment, model: &ModelChoice) -> TurnRules {
        let (program, agent) = (&self.shared.options, deployment.agent.settings());
        let facts = ModelFacts::of(&model.profile);
        let chosen = model.selection.as_ref();
        let mut options = program.call.clone();
        options.headers = Headers::default();
        let model_options = chosen.map_or(&agent.model_options, |chosen| &chosen.model_options);
        options.model_options = JsonText::laid_over(options.model_options, model_options);
        let tenant = self.key.tenant.as_ref().map_or("", TenantId::as_str);
        options.cache_key =
            Some(Hasher::default().field(tenant).field(self.id().as_str()).finish());
        let window = WindowSettings {
            stated: model
                .window
                .or(chosen.and_then(|chosen| chosen.context_window))
                .or(agent.context_window),
            of_family: facts.context_window,
            percent: agent.compaction_percent,
            result_budget: program.result_budget,
            usual_reply_limit: facts.reply_limit,
            restores_context: program.restore_context.unwrap_or(agent.restore_context),
        };
        TurnRules { model: model.profile.clone(), options, window, max_steps: program.max_steps }
    }

    /// What writes summaries in place of the turn's model. What a handle or a tenant keeps on a model
    /// of its own goes to none that the agent names.
    pub(crate) fn summarizer(
        &self,
        agent: &Agent,
    ) -> Result<Option<Arc<dyn LanguageModel>>, BoxError> {
        let (program, settings) = (&self.shared.options, agent.settings());
        match (&program.summarizer, &program.models, &settings.compaction_model) {
            (None, Some(models), Some(id)) if self.model.named_by != NamedBy::Handle => {
                let mut selection = ModelSelection::from(id.clone());
                selection.model_options = settings.model_options.clone();
                Ok(models.find(&selection)?.1)
            }
            (summarizer, ..) => Ok(summarizer.clone()),
        }
    }

    /// Whether a turn may come to have a client to call.
    pub(crate) fn may_find_client(&self) -> bool {
        self.model.client.is_some()
            || (self.shared.options.models.is_some()
                && self.deployment().agent.dynamic_model().is_some())
    }

    /// The model of a session in this state.
    pub(crate) fn model_for(&self, agent: &Agent, state: &State) -> Result<ModelChoice, Error> {
        let chosen = self
            .dynamic_model(agent)
            .and_then(|definition| Some((definition, state.choices.model(agent)?)));
        let Some((definition, mut selection)) = chosen else {
            return Ok(match self.model.named_by {
                // The agent may have been deployed since the runtime was built.
                NamedBy::Agent => {
                    ModelChoice { window: self.model.window, ..ModelChoice::of(agent) }
                }
                NamedBy::Runtime | NamedBy::Handle => self.model.clone(),
            });
        };
        let settings = agent.settings();
        selection.reasoning = selection.reasoning.or_else(|| settings.reasoning.clone());
        selection.model_options =
            JsonText::laid_over(selection.model_options, &settings.model_options);
        let (profile, client) = match &self.shared.options.models {
            None => (Arc::new(ModelProfile::new(&selection.id)), None),
            Some(models) => models.find(&selection).map_err(|cause| Error::ModelUnavailable {
                name: definition.source().clone(),
                model: selection.id.clone(),
                cause,
            })?,
        };
        Ok(ModelChoice { profile, client, selection: Some(selection), ..self.model.clone() })
    }
}
