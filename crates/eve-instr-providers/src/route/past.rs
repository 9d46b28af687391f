//! Routes for resending a past call. The prompt holds users' text, so its destination is never guessed.

use eve_instr_model::ModelProfile;

use super::{HttpRoute, Route, RouteError, RouteOptions};
use crate::{
    dialect::{Api, Dialect},
    echo::Echo,
    provider::{ANTHROPIC, GATEWAY, OPENAI_COMPATIBLE, OPENAI_RESPONSES, Provider},
};

/// The parameter of a recorded call's profile that holds the AI SDK's name for the client.
const RECORDED_CLIENT: &str = "recorded_provider";

/// The server that got a past call. A profile never holds an address.
#[derive(PartialEq)]
enum PastServer {
    /// The provider's hosted API.
    Hosted,
    /// A user's own server, given by a base URL.
    Own,
    /// The profile is from format 1, from a recording or from another client.
    Unknown,
}

impl Route {
    /// The profile of a call in a recording from eve. Its id has the form that [`choose`](Self::choose) accepts.
    /// `client` is the AI SDK's provider name. It names no host, so a replay must be told where to send the call.
    pub fn recorded_profile(client: &str, model: &str) -> ModelProfile {
        let id = vendor_of(client).map_or(model.into(), |vendor| format!("{vendor}/{model}"));
        ModelProfile { id, parameters: [(RECORDED_CLIENT.into(), client.into())].into() }
    }

    /// The route that a past call with `profile` took, regardless of which keys `env` has now.
    ///
    /// A call that went to a provider's hosted API goes there again, even if a base URL is given. Any
    /// other call needs a base URL.
    pub fn of_past_call(
        profile: &ModelProfile,
        options: &RouteOptions,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, RouteError> {
        let (id, mut options) = (profile.id.clone(), options.clone());
        let dialect = Dialect::from_profile(profile);
        match (server_of(dialect.as_ref()), &options.base_url) {
            _ if id == Echo::ID => {}
            (PastServer::Hosted, _) => options.base_url = None,
            (PastServer::Own, None) => return Err(RouteError::OwnServer(id)),
            (PastServer::Unknown, None) => return Err(RouteError::UnknownServer(id)),
            (_, Some(_)) => {}
        }
        let Some((provider, dialect)) = dialect.and_then(|it| Some((provider_of(&it)?, it))) else {
            return match recorded_vendor(profile) {
                None => Self::choose(&id, &options, env),
                Some((vendor, _)) if Provider::named(vendor, true).is_some() => {
                    Self::choose(&format!("direct/{id}"), &options, env)
                }
                // Send no key: this vendor has no known key variable, and another's key must not leak.
                Some((_, model)) => Self::remote(&id, &OPENAI_COMPATIBLE, model, None, &options),
            };
        };
        let remote =
            HttpRoute { provider, dialect, key: provider.find_key(env), options, may_relay: false };
        Ok(Self { profile: profile.clone(), remote: Some(remote) })
    }

    /// Fails if this route leads to a hosted API, and the past call `first` went to a user's own server.
    pub fn check_redirect(&self, first: &ModelProfile) -> Result<(), RouteError> {
        let dialect = Dialect::from_profile(first);
        let is_local = |provider: &Provider| provider.keys.is_empty();
        let was_private = server_of(dialect.as_ref()) == PastServer::Own
            || dialect.as_ref().and_then(provider_of).is_some_and(is_local);
        let is_hosted = |it: &HttpRoute| it.options.base_url.is_none() && !is_local(it.provider);
        if was_private && self.remote.as_ref().is_some_and(is_hosted) {
            return Err(RouteError::OwnServer(first.id.clone()));
        }
        Ok(())
    }

    /// The host, and any port, that gets this route's calls. `echo` has none.
    #[cfg(feature = "http")]
    pub fn host(&self) -> Result<Option<String>, RouteError> {
        let Some(HttpRoute { provider, options, .. }) = &self.remote else { return Ok(None) };
        let endpoint = crate::client::Endpoint::new(provider, options.base_url.as_deref(), None)?;
        Ok(Some(endpoint.host()))
    }
}

/// The vendor and the model of a recorded call that eve did not send through the gateway.
fn recorded_vendor(profile: &ModelProfile) -> Option<(&str, &str)> {
    vendor_of(profile.parameters.get(RECORDED_CLIENT)?.as_str()?)?;
    profile.id.split_once('/')
}

/// The vendor that the AI SDK's `client` calls, or `None` for the gateway.
fn vendor_of(client: &str) -> Option<&str> {
    client.split('.').next().filter(|vendor| *vendor != GATEWAY.name)
}

fn server_of(dialect: Option<&Dialect>) -> PastServer {
    match dialect {
        Some(it) if it.went_to_own_server() => PastServer::Own,
        Some(it) if !it.provider.is_empty() && provider_of(it).is_some() => PastServer::Hosted,
        _ => PastServer::Unknown,
    }
}

fn provider_of(dialect: &Dialect) -> Option<&'static Provider> {
    match dialect.api {
        Api::Gateway => Some(&GATEWAY),
        Api::Responses => Some(&OPENAI_RESPONSES),
        Api::Messages => Some(&ANTHROPIC),
        Api::Chat if dialect.provider.is_empty() => Some(&OPENAI_COMPATIBLE),
        Api::Chat => Provider::named(&dialect.provider, true),
    }
}
