//! From the global options to a model.

use anyhow::Result;
use eve_instr_model::{Agent, CallOptions, Settings};
use eve_instr_runtime::providers::{Route, RouteOptions};

use super::Project;
use crate::exit::Usage;

const NO_MODEL: &str = "no model is set: pass --model PROVIDER/NAME, set EVE_INSTR_MODEL, or name one \
    in agent.ts. `--model echo` is an offline stand-in";

impl Project {
    pub(crate) fn route(&self, agent: &Agent) -> Result<Option<Route>> {
        self.model_id(agent).map(|id| self.route_to(id, agent.settings())).transpose()
    }

    /// The model that the agent names for summaries. An offline run stays offline.
    pub(crate) fn summarizer(&self, agent: &Agent) -> Result<Option<Route>> {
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

    pub(crate) fn required_route(&self, agent: &Agent) -> Result<Route> {
        Ok(self.route(agent)?.ok_or(Usage(NO_MODEL))?)
    }

    pub(super) fn model_id<'a>(&'a self, agent: &'a Agent) -> Option<&'a str> {
        self.options.model.as_deref().or(agent.settings().model.as_deref())
    }

    fn route_to(&self, id: &str, settings: &Settings) -> Result<Route> {
        let options = RouteOptions {
            base_url: self.options.base_url.clone(),
            reasoning: settings.reasoning.clone(),
            call_timeout: self.options.model_timeout,
            ..RouteOptions::default()
        };
        let variables = self.loader.variables()?;
        let route = Route::choose(id, &options, |name| variables.get(name).cloned())?;
        let mut call = CallOptions::default();
        call.model_options = settings.model_options.clone();
        route.check(&call)?;
        Ok(route)
    }
}
