//! One definition's module, which runs in the instance of whichever session calls it.

use std::sync::Arc;

use eve_instr_model::Context;
use parking_lot::Mutex;

use super::drift::{self, BuiltDefinition};
use crate::{
    diagnostic::Diagnostic,
    engine::{
        Failure, InstanceConfig, Pool, ToolOfferHandle,
        requests::{DescribeInstruction, DescribeMemory, DescribeSettings, DescribeTool, Request},
    },
};

/// Sends requests to one definition.
#[derive(Clone)]
pub(super) struct DefinitionHandle {
    pub(super) config: Arc<InstanceConfig>,
    pub(super) pool: Arc<Pool>,
    pub(super) module: Arc<str>,
    /// For dynamic tools, the handle that keeps their closures alive.
    pub(super) offer: Option<Arc<ToolOfferHandle>>,
    /// The build's record of the definition. The first request takes it, to check for drift.
    pub(super) unchecked: Arc<Mutex<Option<BuiltDefinition>>>,
}

impl DefinitionHandle {
    /// The response to `request`, or else the failure at its location in the author's source.
    pub(super) async fn ask<R: Request>(
        &self,
        request: &R,
        context: Context,
    ) -> Result<R::Response, Diagnostic> {
        self.warn_of_drift(&context).await;
        self.run(request, context).await.map_err(|failure| self.locate(failure))
    }

    pub(super) fn locate(&self, failure: Failure) -> Diagnostic {
        failure.locate(&self.module, &*self.config.modules)
    }

    /// Warns once if the definition differs from the build's. Errors are left for the real request.
    async fn warn_of_drift(&self, context: &Context) {
        let Some(recorded) = self.unchecked.lock().take() else { return };
        let context = context.clone();
        let is_same = match &recorded {
            BuiltDefinition::Instruction(scopes) => {
                (self.run(&DescribeInstruction {}, context).await)
                    .map(|it| drift::has_scopes(Some(&it.definition), scopes))
            }
            BuiltDefinition::Tools(scopes) => (self.run(&DescribeTool {}, context).await)
                .map(|it| drift::has_scopes(it.definition.as_ref(), scopes)),
            BuiltDefinition::Memory(parts) => {
                self.run(&DescribeMemory {}, context).await.map(|it| it.definition == *parts)
            }
            BuiltDefinition::Settings(settings, body) => {
                (self.run(&DescribeSettings {}, context).await)
                    .map(|it| drift::has_settings(&it.definition, settings, body))
            }
        };
        if is_same.is_ok_and(|is_same| !is_same) {
            let consequence = "the build's handlers and options apply";
            self.config.events.warn(drift::warning(&self.module, "the definition", consequence));
        }
    }

    pub(super) async fn run<R: Request>(
        &self,
        request: &R,
        context: Context,
    ) -> Result<R::Response, Failure> {
        self.pool
            .run(&self.config, self.module.clone(), request, context, self.offer.as_deref())
            .await
    }
}
