//! The trait that each model API implements.

use eve_instr_model::{CallOptions, Prompt};

use crate::{
    dialect::Dialect,
    reply::partial::Decoder,
    request::conversation::{ConversationRules, RequestMessage},
};

/// One model API: its address, its headers, its requests and its events.
pub(crate) trait Protocol: Sync {
    /// Adapts a new route's dialect to this API, before the profile is stored.
    fn adapt(&self, dialect: &mut Dialect);

    /// The path of a call, given that of the base URL without a final slash.
    fn path(&self, base: &str) -> String;

    /// The headers of every call, beside the key.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The header that turns on the features which `options` use, with a comma-separated list.
    fn feature_header(&self, _options: &CallOptions) -> Option<(&'static str, String)> {
        None
    }

    /// The header that carries a key.
    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    /// This API's rules for the order and content of messages.
    fn conversation_rules(&self, dialect: &Dialect, prompt: &Prompt) -> ConversationRules;

    /// The body of a request.
    fn encode(&self, dialect: &Dialect, prompt: &Prompt, entries: &[RequestMessage<'_>])
    -> Vec<u8>;

    /// A reader for one reply's events.
    fn decoder(&self, dialect: &Dialect) -> Box<dyn Decoder>;
}

/// `base` with `operation` added, as OpenAI's clients read a base URL. An empty path means `/v1`.
pub(crate) fn openai_path(base: &str, operation: &str) -> String {
    match base.trim_end_matches(operation) {
        "" => format!("/v1{operation}"),
        base => format!("{base}{operation}"),
    }
}
