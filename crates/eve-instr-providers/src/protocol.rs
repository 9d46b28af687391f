//! `Protocol`: the path, headers, request encoder and reply decoder of one model API.

use eve_instr_model::{CallOptions, Prompt};

use crate::{
    dialect::Dialect,
    reply::partial::Decoder,
    request::conversation::{ConversationRules, RequestMessage},
};

/// The name and the value of a header.
pub(crate) type Header = (&'static str, String);

/// One model API: its address, its headers, its requests and its events.
pub(crate) struct Protocol {
    /// Adapts a new route's dialect to this API, before the profile is stored.
    pub(crate) adapt: fn(&mut Dialect),
    /// Builds a call's path from the base URL's path, which has no trailing slash.
    pub(crate) path: fn(&str) -> String,
    /// The fixed headers of every call, apart from the API key.
    pub(crate) headers: &'static [(&'static str, &'static str)],
    /// Builds the header that enables the features which the options need, as a comma-separated list.
    pub(crate) feature_header: fn(&CallOptions) -> Option<Header>,
    /// Builds the header that carries an API key.
    pub(crate) key_header: fn(&str) -> Header,
    /// This API's rules for the order and content of messages.
    pub(crate) conversation_rules: fn(&Dialect, &Prompt) -> ConversationRules,
    /// Serializes the body of a request.
    pub(crate) encode: fn(&Dialect, &Prompt, &[RequestMessage<'_>]) -> Vec<u8>,
    /// Creates a decoder for one reply's events.
    pub(crate) decoder: fn() -> Box<dyn Decoder>,
}

pub(crate) fn bearer(key: &str) -> Header {
    ("authorization", format!("Bearer {key}"))
}

/// `base` with `operation` added, as OpenAI's clients read a base URL. An empty path means `/v1`.
pub(crate) fn openai_path(base: &str, operation: &str) -> String {
    match base.trim_end_matches(operation) {
        "" => format!("/v1{operation}"),
        base => format!("{base}{operation}"),
    }
}
