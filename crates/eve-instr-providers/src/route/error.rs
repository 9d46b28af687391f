//! `RouteError`, for a model id, key, base URL or option from which no client can be made.

use eve_instr_model::BoxError;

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
    /// The provider's hosted API needs a key, and none is set.
    #[error("no API key for {id}: set {variables}, or give the base URL of your own server")]
    MissingKey {
        /// The id of the model whose provider needs a key.
        id: String,
        /// The names of the environment variables that can supply the key.
        variables: String,
    },
    /// The key cannot be sent in a header.
    #[error("{0} holds a line break or another character that no key has: copy it again")]
    InvalidKey(&'static str),
    /// This build or this machine cannot make the connection.
    #[error("could not set up an HTTP client")]
    Client(#[source] BoxError),
    /// The id names a `-fast` variant, which only the gateway serves.
    #[error(
        "only the Vercel AI Gateway has {0}: set AI_GATEWAY_API_KEY and use no `direct/`, or leave `-fast` off the id"
    )]
    GatewayOnly(String),
    /// A past call went to a server of the user's own, and would now go to a hosted API.
    #[error(
        "calls to {0} went to a server of your own, so they go to no hosted API: give that server's \
         base URL"
    )]
    OwnServer(String),
    /// A past call's profile does not record which server received the call.
    #[error("it is not stored which server got the calls to {0}: name a model, or give a base URL")]
    UnknownServer(String),
    /// The route cannot do what an option asks for.
    #[error("{id} cannot be called: {reason}")]
    Unsupported {
        /// The id of the model that cannot be called.
        id: String,
        /// The name of the unsupported option, and advice on what to do.
        reason: String,
    },
}
