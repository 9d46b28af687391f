//! The routes to providers by which `replay` may send each past call.

use anyhow::Result;
use eve_instr_model::{Agent, ModelProfile};
use eve_instr_review::ReplayDestination;
use eve_instr_runtime::providers::{Route, RouteError, RouteOptions};

use super::model::{ModelSetup, Variables};

pub(crate) struct PastRoutes {
    /// The route of a `--model` that was typed.
    typed: Option<Route>,
    /// The model that a variable or `agent.ts` names, which redirects nothing.
    untyped: Option<Route>,
    options: RouteOptions,
    variables: Variables,
}

impl PastRoutes {
    pub(super) fn new(models: ModelSetup<'_>, agent: &Agent, is_model_typed: bool) -> Result<Self> {
        let is_untyped = !(is_model_typed || models.follows_dynamic_model(agent));
        Ok(Self {
            typed: if is_model_typed { models.route(agent)? } else { None },
            untyped: models.route(agent).ok().flatten().filter(|_| is_untyped),
            options: models.route_options(),
            variables: models.variables,
        })
    }

    pub(crate) fn typed_model(&self) -> Option<&ModelProfile> {
        self.typed.as_ref().map(Route::profile)
    }

    pub(crate) fn untyped_model(&self) -> Option<&ModelProfile> {
        self.untyped.as_ref().map(Route::profile)
    }

    pub(crate) fn to(
        &self,
        ReplayDestination { first, named, .. }: &ReplayDestination,
    ) -> Result<Route, RouteError> {
        match self.typed.as_ref().filter(|_| named.is_some()) {
            Some(typed) => typed.check_redirect(first).map(|()| typed.clone()),
            None => {
                Route::of_past_call(first, &self.options, |name| self.variables.get(name).cloned())
            }
        }
    }
}
