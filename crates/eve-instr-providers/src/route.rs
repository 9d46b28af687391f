//! How a model's id and the keys that are present choose an API, a server and a key.

use std::{fmt, sync::Arc, time::Duration};

use eve_instr_model::{BoxError, ModelProfile};

use super::{
    Echo,
    wire::{Api, Effort, Wire},
};
use eve_instr_model::LanguageModel;

/// What can be said of a model beside its id.
#[derive(Clone)]
pub struct RouteOptions {
    /// A server to use in the provider's place, such as `http://localhost:8080/v1`.
    pub base_url: Option<String>,
    /// How hard the model should think: `none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max`
    /// or `provider-default`.
    pub reasoning: Option<String>,
    /// How often a call that failed for a passing reason is sent again. The default is 2.
    pub retries: usize,
    /// How long the server may send nothing. The default is ten minutes, as some think in silence.
    pub stall_timeout: Duration,
}

impl Default for RouteOptions {
    fn default() -> Self {
        let stall_timeout = Duration::from_secs(600);
        Self { base_url: None, reasoning: None, retries: 2, stall_timeout }
    }
}

/// Leaves out the base URL, which may hold a password.
impl fmt::Debug for RouteOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RouteOptions")
            .field("reasoning", &self.reasoning)
            .field("retries", &self.retries)
            .field("stall_timeout", &self.stall_timeout)
            .finish_non_exhaustive()
    }
}

/// Why there is no client for a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RouteError {
    /// The id is not of the form `creator/model`.
    #[error("{0:?} is not a model id: write CREATOR/MODEL, such as openai/gpt-5.5, or echo")]
    InvalidId(String),
    /// The reasoning level is not one that any provider has.
    #[error(
        "{0:?} is not a reasoning level: use none, minimal, low, medium, high, xhigh, max or \
         provider-default"
    )]
    InvalidReasoning(String),
    /// The base URL cannot be used.
    #[error("the base URL {0}: write it like http://localhost:8080/v1")]
    InvalidBaseUrl(String),
    /// A provider's own server needs a key.
    #[error("no API key for {id}: set {variables}, or give the base URL of your own server")]
    MissingKey {
        /// The model.
        id: String,
        /// The environment variables that would do.
        variables: &'static str,
    },
    /// The key cannot be sent in a header.
    #[error("{0} holds a line break or another character that no key has: copy it again")]
    InvalidKey(&'static str),
    /// This build or this machine cannot make the connection.
    #[error("could not set up an HTTP client")]
    Client(#[source] BoxError),
}

/// A secret, with the name by which errors refer to it.
#[derive(Clone)]
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only a client reads a key"))]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) secret: String,
}

impl Key {
    fn new(name: &'static str, secret: &str) -> Option<Self> {
        let secret = secret.trim();
        (!secret.is_empty()).then(|| Self { name, secret: secret.into() })
    }

    fn find(api: Api, env: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let names: &[_] = match api {
            Api::Chat => &["OPENAI_API_KEY"],
            Api::Messages => &["ANTHROPIC_API_KEY"],
            Api::Gateway => &["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
        };
        names.iter().find_map(|name| Self::new(name, &env(name)?))
    }
}

/// A model that is reached over HTTP.
#[derive(Clone)]
pub(super) struct Remote {
    pub(super) wire: Wire,
    pub(super) key: Option<Key>,
    pub(super) options: RouteOptions,
}

/// The way to a model: which API, which server and which key.
#[derive(Clone)]
pub struct Route {
    profile: ModelProfile,
    /// `None` for [`Echo`].
    remote: Option<Remote>,
}

impl Route {
    /// Chooses a route for `id`, looking keys up with `env`. No key is needed yet.
    ///
    /// | Id | API | Key |
    /// |---|---|---|
    /// | `echo` | none | none |
    /// | `openai/NAME` | Chat Completions | `OPENAI_API_KEY` |
    /// | `anthropic/NAME` | Messages | `ANTHROPIC_API_KEY` |
    /// | other `CREATOR/MODEL`, or `gateway/CREATOR/MODEL` | Vercel AI Gateway | `AI_GATEWAY_API_KEY`, else `VERCEL_OIDC_TOKEN` |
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
        let (api, model) = match id.split_once('/') {
            Some(("openai", name)) => (Api::Chat, name),
            Some(("anthropic", name)) => (Api::Messages, name),
            Some(("gateway", gateway_id)) => (Api::Gateway, gateway_id),
            _ => (Api::Gateway, id),
        };
        let key = Key::find(api, &env);
        if key.is_none()
            && options.base_url.is_none()
            && let Some(key) = Key::find(Api::Gateway, &env)
        {
            return Self::remote(id, Api::Gateway, id, Some(key), options);
        }
        Self::remote(id, api, model, key, options)
    }

    /// The route to OpenAI's model `name`, or to a compatible server's.
    pub fn openai(name: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        Self::remote(&format!("openai/{name}"), Api::Chat, name, Self::given(key), options)
    }

    /// The route to Anthropic's model `name`.
    pub fn anthropic(name: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        Self::remote(&format!("anthropic/{name}"), Api::Messages, name, Self::given(key), options)
    }

    /// The route to `creator/model` through the Vercel AI Gateway.
    pub fn gateway(id: &str, key: &str, options: &RouteOptions) -> Result<Self, RouteError> {
        Self::remote(id, Api::Gateway, id, Self::given(key), options)
    }

    /// The profile of the client that [`connect`](Self::connect) gives.
    pub fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    /// Makes the client. Nothing is sent until its first call; share it to share its connections.
    pub fn connect(&self) -> Result<Arc<dyn LanguageModel>, RouteError> {
        let Some(remote) = &self.remote else { return Ok(Arc::new(Echo::default())) };
        if remote.key.is_none() && remote.options.base_url.is_none() {
            let variables = match remote.wire.api {
                Api::Chat => "OPENAI_API_KEY or AI_GATEWAY_API_KEY",
                Api::Messages => "ANTHROPIC_API_KEY or AI_GATEWAY_API_KEY",
                Api::Gateway => "AI_GATEWAY_API_KEY",
            };
            return Err(RouteError::MissingKey { id: self.profile.id.clone(), variables });
        }
        #[cfg(feature = "http")]
        return Ok(Arc::new(super::http::Client::new(self.profile.clone(), remote.clone())?));
        #[cfg(not(feature = "http"))]
        Err(RouteError::Client("eve-instr-runtime was built without its `http` feature".into()))
    }

    fn given(key: &str) -> Option<Key> {
        Key::new("the API key", key)
    }

    fn remote(
        id: &str,
        api: Api,
        model: &str,
        key: Option<Key>,
        options: &RouteOptions,
    ) -> Result<Self, RouteError> {
        let complete = match api {
            Api::Gateway => model.contains('/') && !model.split('/').any(str::is_empty),
            Api::Chat | Api::Messages => !model.is_empty(),
        };
        if !complete || id.trim() != id || id.contains(char::is_control) {
            return Err(RouteError::InvalidId(id.into()));
        }
        let wire = Wire::new(api, model, effort(options.reasoning.as_deref())?);
        let profile = wire.to_profile(id);
        Ok(Self { profile, remote: Some(Remote { wire, key, options: options.clone() }) })
    }
}

/// Leaves out the key and the base URL.
impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Route").field("profile", &self.profile).finish_non_exhaustive()
    }
}

fn effort(reasoning: Option<&str>) -> Result<Option<Effort>, RouteError> {
    let parse = |level: &str| {
        serde_json::from_value(level.into()).map_err(|_| RouteError::InvalidReasoning(level.into()))
    };
    reasoning.filter(|level| *level != "provider-default").map(parse).transpose()
}
