//! Chooses and connects the agent's models from the global options.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
    sync::Arc,
};

use anyhow::Result;
use eve_instr_model::{
    Agent, BoxError, CallOptions, LanguageModel, ModelProfile, ModelSelection, Settings,
};
use eve_instr_runtime::{
    Model, RuntimeBuilder,
    providers::{Echo, Route, RouteError, RouteOptions},
};
use lru::LruCache;
use parking_lot::Mutex;

use crate::{args::GlobalOptions, exit::UsageError, ui::say};

const NO_MODEL: &str = "no model is set: pass --model PROVIDER/NAME, set EVE_INSTR_MODEL, or name one \
    in agent.ts. `--model echo` is an offline stand-in";

const CACHED_CLIENTS: NonZeroUsize = NonZeroUsize::new(64).expect("not zero");

/// The process's environment variables merged with the project's `.env` files. The process's values win.
pub(crate) type EnvVariables = Arc<BTreeMap<String, String>>;

/// Works out an agent's models from its settings and the global options.
pub(super) struct ModelSetup<'a> {
    pub(super) options: &'a GlobalOptions,
    pub(super) variables: EnvVariables,
}

impl ModelSetup<'_> {
    pub(super) fn route(&self, agent: &Agent) -> Result<Option<Route>> {
        let named = self.selection(agent.settings());
        Ok(named.map(|selection| self.routes(None).to(&selection)).transpose()?)
    }

    pub(super) fn profile(&self, agent: &Agent) -> Option<ModelProfile> {
        let named = self.selection(agent.settings())?;
        let routed = self.routes(None).to(&named).map(|route| route.profile().clone());
        Some(routed.unwrap_or_else(|_| ModelProfile::new(&named.id)))
    }

    /// The route of the agent's summary model, if any. `None` under `echo`, so an offline run stays offline.
    fn summarizer(&self, agent: &Agent) -> Result<Option<Route>> {
        let named = agent.settings().summarizer().filter(|_| !self.is_offline(agent));
        Ok(named.map(|selection| self.routes(None).to(&selection)).transpose()?)
    }

    pub(super) fn is_offline(&self, agent: &Agent) -> bool {
        self.model_id(agent.settings()) == Some(Echo::ID) && !self.follows_dynamic_model(agent)
    }

    /// The route that all calls use. `None` if the agent chooses a model per call, or no model is set.
    pub(super) fn fixed_route(&self, agent: &Agent) -> Result<Option<Route>> {
        if self.follows_dynamic_model(agent) { Ok(None) } else { self.route(agent) }
    }

    /// Fails unless the options or the agent choose a model.
    pub(super) fn require(&self, agent: &Agent) -> Result<()> {
        let has_model = self.follows_dynamic_model(agent) || self.route(agent)?.is_some();
        if has_model { Ok(()) } else { Err(UsageError(NO_MODEL).into()) }
    }

    fn model_id<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        self.options.model.as_deref().or(settings.model.as_deref())
    }

    fn selection(&self, settings: &Settings) -> Option<ModelSelection> {
        self.model_id(settings).map(|id| settings.fill_in(id.into()))
    }

    /// Returns a function that gives a runtime builder its source of models for `agent`. If it `connects`, a
    /// missing key for a fixed model fails here, before the store is opened. If not, the models are only
    /// profiles, and need no key.
    pub(super) fn source(
        &self,
        agent: &Agent,
        connects: bool,
    ) -> Result<impl FnOnce(RuntimeBuilder) -> RuntimeBuilder + use<>> {
        let mut fixed = None;
        if let Some(route) = self.fixed_route(agent)? {
            fixed = Some(if connects {
                route.connect()?.into()
            } else {
                route.profile().clone().into()
            });
        }
        let summarizer = if connects { self.summarizer(agent)? } else { None };
        let summarizer = summarizer.map(|route| route.connect()).transpose()?;
        let with_summarizer =
            move |model: Model| summarizer.into_iter().fold(model, Model::summarizer);
        let routes = self.follows_dynamic_model(agent).then(|| self.routes(dynamic_file(agent)));
        Ok(move |builder: RuntimeBuilder| match (fixed, routes) {
            (Some(model), _) => builder.model(with_summarizer(model)),
            (None, Some(routes)) => builder.models(async move |_, chosen| {
                Ok(with_summarizer(match connects {
                    true => routes.client(&chosen)?.into(),
                    false => routes.to(&chosen)?.profile().clone().into(),
                }))
            }),
            (None, None) => builder,
        })
    }

    /// Whether the agent chooses its model call by call, and no option overrules it.
    fn follows_dynamic_model(&self, agent: &Agent) -> bool {
        agent.dynamic_model().is_some() && self.options.model.is_none()
    }

    /// Warns about the options in `file` that the agent's model or its summariser will not be sent.
    pub(super) fn warn_about_options(&self, file: &str, settings: &Settings) {
        for model in self.selection(settings).into_iter().chain(settings.summarizer()) {
            _ = self.routes(Some(file)).to(&model);
        }
    }

    pub(super) fn routes(&self, options_file: Option<&str>) -> Arc<ModelRouter> {
        let options = self.options;
        let options = RouteOptions {
            base_url: options.base_url.clone(),
            call_timeout: options.model_timeout.map(|it| it.0),
            retries: options.model_retries.into(),
            stall_timeout: options.model_stall_timeout.0,
            ..RouteOptions::default()
        };
        let clients = Mutex::new(LruCache::new(CACHED_CLIENTS));
        let (variables, options_file) = (self.variables.clone(), options_file.map(Into::into));
        Arc::new(ModelRouter { options, variables, options_file, clients })
    }
}

/// The file that chooses the agent's model during a turn, if one does.
fn dynamic_file(agent: &Agent) -> Option<&str> {
    agent.dynamic_model().map(|definition| definition.source().as_str())
}

/// Maps a model's id to its route, whether the id is fixed or chosen during a turn.
pub(super) struct ModelRouter {
    options: RouteOptions,
    variables: EnvVariables,
    /// The file to name in warnings about unsupported options. With none, there are no warnings.
    options_file: Option<String>,
    /// A cache of dynamic models' clients, keyed by serialized selection, so that turns share connections.
    clients: Mutex<LruCache<String, Arc<dyn LanguageModel>>>,
}

impl ModelRouter {
    fn client(&self, model: &ModelSelection) -> Result<Arc<dyn LanguageModel>, BoxError> {
        let key = serde_json::to_string(model)?;
        Ok(self.clients.lock().try_get_or_insert(key, || self.to(model)?.connect())?.clone())
    }

    pub(super) fn of_past_call(&self, model: &ModelProfile) -> Result<Route, RouteError> {
        Route::of_past_call(model, &self.options, |name| self.variables.get(name).cloned())
    }

    fn to(&self, model: &ModelSelection) -> Result<Route, RouteError> {
        let options = RouteOptions { reasoning: model.reasoning.clone(), ..self.options.clone() };
        let route = Route::choose(&model.id, &options, |name| self.variables.get(name).cloned())?;
        let mut call = CallOptions::default();
        call.model_options = model.model_options.clone();
        if let Some(file) = &self.options_file {
            for option in route.unsupported_options(&call) {
                warn_once(file, &model.id, &option);
            }
        }
        route.check(&call)?;
        Ok(route)
    }
}

/// Warns about an unsupported option once per process, since a dynamic model is routed in every turn.
fn warn_once(file: &str, id: &str, option: &str) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let warning = format!("`modelOptions.{option}` is left out of requests to {id}");
    if WARNED.lock().insert(warning.clone()) {
        say!(Warning, "{file}: {warning}");
        say!(Hint, "remove it, or use a `gateway/` id, which gets every option");
    }
}
