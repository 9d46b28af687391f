//! From the global options to a model.

use anyhow::Result;
use eve_instr_model::Agent;
use eve_instr_runtime::providers::{Route, RouteOptions};

use super::Project;
use crate::exit::Usage;

const NO_MODEL: &str = "no model is set: pass --model PROVIDER/NAME, set EVE_INSTR_MODEL, or name one \
    in agent.ts. `--model echo` is an offline stand-in";

impl Project {
    pub(crate) fn route(&self, agent: &Agent) -> Result<Option<Route>> {
        let settings = agent.settings();
        let Some(id) = self.options.model.as_deref().or(settings.model.as_deref()) else {
            return Ok(None);
        };
        let options = RouteOptions {
            base_url: self.options.base_url.clone(),
            reasoning: settings.reasoning.clone(),
            ..RouteOptions::default()
        };
        let variables = self.loader.variables()?;
        Ok(Some(Route::choose(id, &options, |name| variables.get(name).cloned())?))
    }

    pub(crate) fn required_route(&self, agent: &Agent) -> Result<Route> {
        Ok(self.route(agent)?.ok_or(Usage(NO_MODEL))?)
    }
}
