//! Chooses an API, a server and a key from a model's id and the keys that are set.

mod error;
mod options;
mod past;

use std::sync::Arc;

use eve_instr_model::{CallOptions, LanguageModel, ModelProfile};

pub use self::{error::RouteError, options::RouteOptions};
use crate::{
    dialect::{Api, Dialect, Effort, Quirk},
    echo::Echo,
    facts, protocols,
    provider::{
        ANTHROPIC, ApiKey, GATEWAY, GatewayUse, OPENAI_RESPONSES, Provider, is_fast_tier,
        strip_direct,
    },
    request::{checks, options::unsupported},
};

/// The API, server and key by which a model is called. `Debug` leaves out the server and the key.
#[derive(derive_more::Debug, Clone)]
#[debug("Route({profile:?})")]
pub struct Route {
    profile: ModelProfile,
    /// `None` for [`Echo`].
    remote: Option<HttpRoute>,
}

/// A model that is reached over HTTP.
#[derive(Clone)]
struct HttpRoute {
    provider: &'static Provider,
    dialect: Dialect,
    key: Option<ApiKey>,
    options: RouteOptions,
    /// Whether the gateway would have been chosen, had its key been set.
    may_relay: bool,
}

impl Route {
    /// Chooses a route for `id`, looking keys up with `env`. No key is needed yet.
    ///
    /// | Id | Goes to |
    /// |---|---|
    /// | `echo` | Nowhere |
    /// | `openai/NAME` | OpenAI by Responses, or the base URL by Chat Completions |
    /// | `openai-responses/NAME` | OpenAI or the base URL, by Responses |
    /// | `anthropic/NAME` | Anthropic or the base URL, by Messages |
    /// | `openrouter/`, `ollama/` | That provider or the base URL, by Chat Completions |
    /// | `google/`, `deepseek/`, `groq/`, `mistral/`, `xai/` | The Vercel AI Gateway if it has a key or a base URL is given, else that provider |
    /// | other `CREATOR/MODEL`, or `gateway/CREATOR/MODEL` | The gateway |
    /// | `direct/PROVIDER/NAME` | That provider, even if the gateway has a key, or the base URL in that provider's format |
    ///
    /// With no base URL, `openai/` and `anthropic/` use the gateway if only it has a key.
    pub fn choose(
        id: &str,
        options: &RouteOptions,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, RouteError> {
        if id == Echo::ID {
            return Ok(Self { profile: ModelProfile::new(id), remote: None });
        }
        let has_base_url = options.base_url.is_some();
        let direct = strip_direct(id);
        let id = direct.unwrap_or(id);
        let (prefix, name) = id.split_once('/').unwrap_or_default();
        let gateway_key = GATEWAY.find_key(&env).filter(|_| direct.is_none());
        if let Some(provider) = Provider::named(prefix, has_base_url) {
            let key = provider.find_key(&env);
            let relayed = match provider.gateway_use {
                GatewayUse::Never => false,
                GatewayUse::First => direct.is_none() && (has_base_url || gateway_key.is_some()),
                GatewayUse::AsFallback => {
                    !has_base_url && gateway_key.is_some() && (key.is_none() || is_fast_tier(name))
                }
            };
            if !relayed {
                let may_relay = direct.is_none() && provider.gateway_use != GatewayUse::Never;
                let Self { profile, remote } = Self::remote(id, provider, name, key, options)?;
                return Ok(Self {
                    profile,
                    remote: remote.map(|it| HttpRoute { may_relay, ..it }),
                });
            }
        }
        Self::remote(id, &GATEWAY, id, gateway_key, options)
    }

    /// The route to OpenAI's model `name` by Responses or, with a base URL, to a compatible
    /// server's by Chat Completions.
    pub fn openai(name: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        let provider = Provider::openai(options.base_url.is_some());
        Self::remote(&format!("openai/{name}"), provider, name, given(key), options)
    }

    /// The route to the model `name` by Responses, at OpenAI or at the base URL.
    pub fn openai_responses(
        name: &str,
        key: &str,
        options: &RouteOptions,
    ) -> Result<Self, RouteError> {
        let id = format!("openai-responses/{name}");
        Self::remote(&id, &OPENAI_RESPONSES, name, given(key), options)
    }

    /// The route to Anthropic's model `name`.
    pub fn anthropic(name: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        Self::remote(&format!("anthropic/{name}"), &ANTHROPIC, name, given(key), options)
    }

    /// The route to `creator/model` through the Vercel AI Gateway.
    pub fn gateway(id: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        Self::remote(id, &GATEWAY, id, given(key), options)
    }

    /// The profile of the client that [`connect`](Self::connect) returns.
    pub fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    /// Refuses options that this route cannot honour, such as zero data retention on a route that skips
    /// the gateway. The client checks each call too, but this reports the error before anything is stored.
    pub fn check(&self, options: &CallOptions) -> Result<(), RouteError> {
        let Some(remote) = &self.remote else { return Ok(()) };
        checks::check(&remote.dialect, options)
            .map_err(|reason| RouteError::Unsupported { id: self.profile.id.clone(), reason })
    }

    /// The `modelOptions` that are addressed to this route's provider and that no request will
    /// carry, as paths such as `providerOptions.openai.logprobs`.
    pub fn unsupported_options(&self, call: &CallOptions) -> Vec<String> {
        self.remote.as_ref().map_or_else(Vec::new, |remote| unsupported(&remote.dialect, call))
    }

    /// Creates the client, and sends nothing yet. Share one client to reuse its connections.
    pub fn connect(&self) -> Result<Arc<dyn LanguageModel>, RouteError> {
        let Some(remote) = &self.remote else { return Ok(Arc::new(Echo::default())) };
        let HttpRoute { provider, dialect, key, options, may_relay } = remote.clone();
        let id = self.profile.id.clone();
        if options.base_url.is_none() {
            if provider.gateway_use == GatewayUse::AsFallback && is_fast_tier(&dialect.model) {
                return Err(RouteError::GatewayOnly(id));
            }
            if key.is_none() && !provider.keys.is_empty() {
                return Err(RouteError::MissingKey {
                    id,
                    variables: provider.key_advice(may_relay),
                });
            }
        }
        #[cfg(feature = "http")]
        {
            use crate::client::{Client, Endpoint};
            let endpoint = Endpoint::new(provider, options.base_url.as_deref(), key)?;
            Ok(Arc::new(Client { profile: self.profile.clone(), dialect, endpoint, options }))
        }
        #[cfg(not(feature = "http"))]
        Err(RouteError::Client("eve-instr was built without its `http` feature".into()))
    }

    fn remote(
        id: &str,
        provider: &'static Provider,
        model: &str,
        key: Option<ApiKey>,
        options: &RouteOptions,
    ) -> Result<Self, RouteError> {
        let lacks_creator = !model.contains('/') || model.split('/').any(str::is_empty);
        let incomplete = model.is_empty() || (provider.api == Api::Gateway && lacks_creator);
        if incomplete || id.trim() != id || id.contains(char::is_control) {
            return Err(RouteError::InvalidId(id.into()));
        }
        let mut dialect = Dialect {
            api: provider.api,
            model: model.into(),
            effort: effort(options)?,
            max_tokens: None,
            thinking_budget: None,
            provider: provider.name.into(),
            own_server: options.base_url.is_some(),
            quirks: [
                Quirk::ObjectSchemas,
                Quirk::TranslatedOptions,
                Quirk::ResendsFiles,
                Quirk::KeepsRefTargets,
            ]
            .into(),
        };
        dialect.quirks.extend(provider.quirks);
        facts::adapt(&mut dialect);
        (protocols::of(dialect.api).adapt)(&mut dialect);
        dialect.add_if(dialect.has(Quirk::Claude), Quirk::ClaudeSchemaLimits);
        let profile = dialect.to_profile(id);
        Ok(Self {
            profile,
            remote: Some(HttpRoute {
                provider,
                dialect,
                key,
                options: options.clone(),
                may_relay: false,
            }),
        })
    }
}

fn given(key: &str) -> Option<ApiKey> {
    ApiKey::new("the API key", key)
}

fn effort(options: &RouteOptions) -> Result<Option<Effort>, RouteError> {
    match options.reasoning.as_deref() {
        None | Some("provider-default") => Ok(None),
        Some(level) => serde_json::from_value(level.into())
            .map_err(|_| RouteError::InvalidReasoning(level.into())),
    }
}
