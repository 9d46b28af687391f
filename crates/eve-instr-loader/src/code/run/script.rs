//! One definition's module, which runs in the instance of whichever session calls it.

use std::sync::Arc;

use eve_instr_model::Context;
use eve_instr_script::engine::{Failure, Offer, Pool, Setup, requests::Request};

use crate::Diagnostic;

#[derive(Clone)]
pub(super) struct Script {
    pub(super) setup: Arc<Setup>,
    pub(super) pool: Arc<Pool>,
    pub(super) module: Arc<str>,
}

impl Script {
    /// The answer to `request`, or else the problem at its place in the author's source.
    pub(super) async fn ask<R: Request>(
        &self,
        request: &R,
        context: Context,
    ) -> Result<R::Answer, Diagnostic> {
        let answer = self.run(request, context).await;
        answer.map_err(|failure| failure.locate(&self.module, &*self.setup.modules))
    }

    /// Like [`ask`](Self::ask), for a request whose tools `offer` keeps.
    pub(super) async fn ask_for_offer<R: Request>(
        &self,
        request: &R,
        context: Context,
        offer: &Offer,
    ) -> Result<R::Answer, Diagnostic> {
        let answer = self
            .pool
            .run_for_offer(&self.setup, self.module.clone(), request, context, offer)
            .await;
        answer.map_err(|failure| failure.locate(&self.module, &*self.setup.modules))
    }

    pub(super) async fn run<R: Request>(
        &self,
        request: &R,
        context: Context,
    ) -> Result<R::Answer, Failure> {
        self.pool.run(&self.setup, self.module.clone(), request, context).await
    }
}
