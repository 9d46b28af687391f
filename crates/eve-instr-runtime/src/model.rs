//! A language model with its profile, and the source from which a runtime gets its models.

use std::sync::Arc;

use eve_instr_model::{
    BoxError, CallOptions, LanguageModel, ModelProfile, ModelSelection, TenantId,
};
use futures_util::future::BoxFuture;

/// A model, with its own call options and summariser.
///
/// A client converts into a `Model`. So does a [`ModelProfile`], which names a model without a client and is
/// enough for stepping and previews.
#[derive(derive_more::Debug, Clone)]
#[must_use]
#[debug("Model({:?})", profile.id)]
pub struct Model {
    pub(crate) profile: Arc<ModelProfile>,
    pub(crate) client: Option<Arc<dyn LanguageModel>>,
    pub(crate) options: Arc<CallOptions>,
    pub(crate) summarizer: Option<Arc<Model>>,
}

impl Model {
    /// The model that `client` calls.
    pub fn new(client: Arc<dyn LanguageModel>) -> Self {
        let named = Self::from(client.profile().clone());
        Self { client: Some(client), ..named }
    }

    /// Sets options, such as secret headers, for this model's calls. They override the runtime's.
    pub fn options(self, options: CallOptions) -> Self {
        Self { options: Arc::new(options), ..self }
    }

    /// Sets the model that writes summaries for the sessions that use this model. Only a model that is set
    /// here uses its temperature, top-p and limit on output for a summary.
    pub fn summarizer(self, summarizer: impl Into<Self>) -> Self {
        Self { summarizer: Some(Arc::new(summarizer.into())), ..self }
    }
}

impl From<ModelProfile> for Model {
    fn from(profile: ModelProfile) -> Self {
        Self { profile: Arc::new(profile), client: None, options: Arc::default(), summarizer: None }
    }
}

impl From<Arc<dyn LanguageModel>> for Model {
    fn from(client: Arc<dyn LanguageModel>) -> Self {
        Self::new(client)
    }
}

impl<Client: LanguageModel> From<Arc<Client>> for Model {
    fn from(client: Arc<Client>) -> Self {
        Self::new(client)
    }
}

type FindModelFn = dyn Fn(Option<TenantId>, ModelSelection) -> BoxFuture<'static, Result<Model, BoxError>>
    + Send
    + Sync;

/// Where a session's models come from.
#[derive(Clone)]
pub(crate) enum ModelSource {
    /// No source is set. The journal names the model that the agent chose, but no client can call it.
    Unset,
    /// One model, whatever the agent would choose.
    Fixed(Model),
    /// A callback that returns the model for a tenant and the agent's selection.
    Function(Arc<FindModelFn>),
}
