//! The routes to providers by which `replay` may send each past call.

use std::sync::Arc;

use anyhow::Result;
use eve_instr_model::{Agent, ModelProfile};
use eve_instr_review::ReplayDestination;
use eve_instr_runtime::providers::{Route, RouteError};

use super::model::{ModelRouter, ModelSetup};

pub(crate) struct ReplayRoutes {
    /// The route of `--model`, if that was given on the command line.
    typed: Option<Route>,
    /// The route of the model that `EVE_INSTR_MODEL` or `agent.ts` names. Used only for a notice.
    untyped: Option<Route>,
    routes: Arc<ModelRouter>,
}

impl ReplayRoutes {
    pub(super) fn new(models: ModelSetup<'_>, agent: &Agent, is_model_typed: bool) -> Result<Self> {
        Ok(Self {
            typed: if is_model_typed { models.route(agent)? } else { None },
            untyped: models.fixed_route(agent).ok().flatten().filter(|_| !is_model_typed),
            routes: models.routes(None),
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
            None => self.routes.of_past_call(first),
        }
    }
}
