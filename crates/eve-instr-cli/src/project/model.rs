//! From the global options to a model.

use std::{collections::BTreeMap, num::NonZeroUsize, sync::Arc};

use anyhow::Result;
use eve_instr_model::{Agent, BoxError, CallOptions, LanguageModel, ModelSelection, Settings};
use eve_instr_runtime::{
    Model, RuntimeBuilder,
    providers::{Route, RouteError, RouteOptions},
};
use lru::LruCache;
use parking_lot::Mutex;

use crate::{args::Options, exit::UsageError};

const NO_MODEL: &str = "no model is set: pass --model PROVIDER/NAME, set EVE_INSTR_MODEL, or name one \
    in agent.ts. `--model echo` is an offline stand-in";

const CACHED_CLIENTS: NonZeroUsize = NonZeroUsize::new(64).expect("not zero");

/// The process's environment variables, over those of the project's `.env` files.
pub(crate) type Variables = Arc<BTreeMap<String, String>>;

/// Works out an agent's models from its settings and the global options.
pub(super) struct ModelSetup<'a> {
    pub(super) options: &'a Options,
    pub(super) variables: Variables,
}

impl ModelSetup<'_> {
    pub(super) fn route(&self, agent: &Agent) -> Result<Option<Route>> {
        self.model_id(agent).map(|id| self.route_to(id, agent.settings())).transpose()
    }

    /// The model that the agent names for summaries. An offline run stays offline.
    fn summarizer(&self, agent: &Agent) -> Result<Option<Route>> {
        match &agent.settings().compaction_model {
            Some(id) if self.model_id(agent) != Some("echo") => {
                // The reasoning level was chosen for the agent's own model.
                let mut settings = agent.settings().clone();
                settings.reasoning = None;
                self.route_to(id, &settings).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn required_route(&self, agent: &Agent) -> Result<Route> {
        Ok(self.route(agent)?.ok_or(UsageError(NO_MODEL))?)
    }

    pub(super) fn model_id<'a>(&'a self, agent: &'a Agent) -> Option<&'a str> {
        self.options.model.as_deref().or(agent.settings().model.as_deref())
    }

    /// Has `builder` follow a dynamic model, with no clients and so with no need of keys.
    pub(super) fn with_dynamic_profiles(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        let routes = self.routes();
        builder.models(async move |_, chosen| Ok(routes.to(&chosen)?.profile().clone()))
    }

    /// A function that gives a builder the clients for `agent`. A missing key for a fixed model fails
    /// here, before the store is opened.
    pub(super) fn clients(
        &self,
        agent: &Agent,
    ) -> Result<impl FnOnce(RuntimeBuilder) -> RuntimeBuilder + use<>> {
        let fixed = match self.follows_dynamic_model(agent) {
            true => None,
            false => Some(self.required_route(agent)?.connect()?),
        };
        let summarizer = self.summarizer(agent)?.map(|route| route.connect()).transpose()?;
        let with_summarizer = move |client| match summarizer {
            Some(summarizer) => Model::new(client).summarizer(summarizer),
            None => Model::new(client),
        };
        let routes = self.routes();
        Ok(move |builder: RuntimeBuilder| match fixed {
            Some(client) => builder.model(with_summarizer(client)),
            None => {
                builder.models(async move |_, chosen| routes.client(&chosen).map(with_summarizer))
            }
        })
    }

    /// Whether the agent chooses its model call by call, and no option overrules it.
    pub(super) fn follows_dynamic_model(&self, agent: &Agent) -> bool {
        agent.dynamic_model().is_some() && self.options.model.is_none()
    }

    fn route_to(&self, id: &str, settings: &Settings) -> Result<Route> {
        let mut selection = ModelSelection::from(id);
        selection.reasoning = settings.reasoning.clone();
        selection.model_options = settings.model_options.clone();
        Ok(self.routes().to(&selection)?)
    }

    fn routes(&self) -> Arc<Routes> {
        let options = RouteOptions {
            base_url: self.options.base_url.clone(),
            call_timeout: self.options.model_timeout,
            ..RouteOptions::default()
        };
        let clients = Mutex::new(LruCache::new(CACHED_CLIENTS));
        Arc::new(Routes { options, variables: self.variables.clone(), clients })
    }
}

/// The one way from a model's id to its route, whether the id is fixed or chosen during a turn.
struct Routes {
    options: RouteOptions,
    variables: Variables,
    /// The clients of dynamic models by their selections, so that turns share connections.
    clients: Mutex<LruCache<String, Arc<dyn LanguageModel>>>,
}

impl Routes {
    fn client(&self, model: &ModelSelection) -> Result<Arc<dyn LanguageModel>, BoxError> {
        let key = serde_json::to_string(model)?;
        Ok(self.clients.lock().try_get_or_insert(key, || self.to(model)?.connect())?.clone())
    }

    fn to(&self, model: &ModelSelection) -> Result<Route, RouteError> {
        let options = RouteOptions { reasoning: model.reasoning.clone(), ..self.options.clone() };
        let route = Route::choose(&model.id, &options, |name| self.variables.get(name).cloned())?;
        let mut call = CallOptions::default();
        call.model_options = model.model_options.clone();
        route.check(&call)?;
        Ok(route)
    }
}
