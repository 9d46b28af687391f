//! What a model API must supply.

use eve_instr_model::{CallOptions, Prompt};

use crate::{
    reply::draft::Decoder,
    request::conversation::{Entry, Form},
    wire::Wire,
};

/// One model API: its address, its headers, its requests and its events.
pub(crate) trait Protocol: Sync {
    /// Settles what this API needs to know of the model, before the profile is stored.
    fn fit(&self, wire: &mut Wire);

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

    /// What this API asks of a conversation.
    fn form(&self, wire: &Wire, prompt: &Prompt) -> Form;

    /// The body of a request.
    fn encode(&self, wire: &Wire, prompt: &Prompt, entries: &[Entry<'_>]) -> Vec<u8>;

    /// A reader for one reply's events.
    fn decoder(&self, wire: &Wire) -> Box<dyn Decoder>;
}

/// `base` with `operation` added, as OpenAI's clients read a base URL. An empty one stands for `/v1`.
pub(crate) fn openai_path(base: &str, operation: &str) -> String {
    match base.trim_end_matches(operation) {
        "" => format!("/v1{operation}"),
        base => format!("{base}{operation}"),
    }
}
