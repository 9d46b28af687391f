//! A client that is connected to a mock of its own.

use std::sync::Arc;

use eve_instr_mock::{Api, Builder, MockModel};
use eve_instr_runtime::{
    Chunk, LanguageModel, ModelError, Prompt, Reply,
    providers::{Route, RouteOptions, request_body},
};

use crate::prompts::{prompt, user};

pub(crate) const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Messages, Api::Gateway];
pub(crate) const KEY: &str = "sk-very-secret";

pub(crate) struct Client {
    pub(crate) mock: MockModel,
    pub(crate) model: Arc<dyn LanguageModel>,
}

impl Client {
    pub(crate) fn new(api: Api) -> Self {
        Self::with(api, MockModel::builder().key(KEY), RouteOptions::default())
    }

    /// A client that does not retry, and so does not wait.
    pub(crate) fn once(api: Api) -> Self {
        Self::with(api, MockModel::builder(), RouteOptions { retries: 0, ..Default::default() })
    }

    pub(crate) fn with(api: Api, mock: Builder, options: RouteOptions) -> Self {
        let mock = mock.start().unwrap();
        Self { model: connect(&mock, api, "claude-sonnet-5", options), mock }
    }

    pub(crate) fn of_model(api: Api, name: &str) -> Self {
        let mock = MockModel::builder().start().unwrap();
        Self { model: connect(&mock, api, name, RouteOptions::default()), mock }
    }

    /// The body that the mock accepted for `prompt`, which can also be rebuilt.
    pub(crate) async fn sent(&self, prompt: &Prompt) -> serde_json::Value {
        self.stream(prompt).await.0.unwrap();
        let request = self.mock.requests().pop().unwrap();
        assert_eq!(Some(request.body), request_body(self.model.profile(), prompt));
        request.json
    }

    /// The outcome, and the text that was passed on.
    pub(crate) async fn stream(&self, prompt: &Prompt) -> (Result<Reply, ModelError>, String) {
        let mut streamed = String::new();
        let outcome = self.model.complete(prompt, &mut collect_text(&mut streamed)).await;
        (outcome, streamed)
    }

    /// Says hello, and has the mock answer with `replies`.
    pub(crate) async fn hello(
        &self,
        replies: impl IntoIterator<Item = eve_instr_mock::Reply>,
    ) -> Result<Reply, ModelError> {
        self.mock.script(replies);
        self.stream(&prompt([user("Hello")])).await.0
    }
}

pub(crate) fn collect_text(streamed: &mut String) -> impl FnMut(Chunk<'_>) + Send {
    |chunk| {
        if let Chunk::Text(text) = chunk {
            streamed.push_str(text);
        }
    }
}

pub(crate) fn failure(outcome: Result<Reply, ModelError>) -> ModelError {
    outcome.expect_err("the call succeeded")
}

pub(crate) fn connect(
    mock: &MockModel,
    api: Api,
    name: &str,
    options: RouteOptions,
) -> Arc<dyn LanguageModel> {
    let base_url = Some(if api == Api::Gateway { mock.gateway_url() } else { mock.base_url() });
    let options = RouteOptions { base_url, ..options };
    let route = match api {
        Api::Chat => Route::openai(name, KEY, &options),
        Api::Responses => Route::openai_responses(name, KEY, &options),
        Api::Messages => Route::anthropic(name, KEY, &options),
        Api::Gateway => Route::gateway(&format!("anthropic/{name}"), KEY, &options),
    };
    route.unwrap().connect().unwrap()
}
