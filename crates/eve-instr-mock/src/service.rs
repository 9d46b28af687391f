//! Decides the response to a request.

use std::{
    collections::{HashSet, VecDeque},
    sync::atomic::{AtomicUsize, Ordering},
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Api, Builder, Reply, Request,
    events::EventWriter,
    http::{HttpRequest, HttpResponse},
    prefix::PromptPrefixes,
    reply::ReplyKind,
    request::text,
    rules,
};

/// The Chat Completions providers that have their own rules. Each is served under `/NAME/v1`.
const PROVIDERS: [&str; 6] = ["deepseek", "google", "groq", "mistral", "openrouter", "xai"];

pub(crate) struct RequestHandler {
    settings: Builder,
    cache: Mutex<HashSet<u64>>,
    pub(crate) script: Mutex<VecDeque<Reply>>,
    pub(crate) requests: Mutex<Vec<Request>>,
    pub(crate) refusals: Mutex<Vec<String>>,
    pub(crate) calls: AtomicUsize,
}

impl RequestHandler {
    pub(crate) fn new(settings: Builder) -> Self {
        Self {
            settings,
            cache: Mutex::default(),
            script: Mutex::default(),
            requests: Mutex::default(),
            refusals: Mutex::default(),
            calls: AtomicUsize::new(0),
        }
    }

    /// Returns the response, and the scripted reply, which sets the response's timing and any interruption.
    pub(crate) fn answer(&self, received: HttpRequest) -> (HttpResponse, Reply) {
        let HttpRequest { target, headers, body } = received;
        let is_named = |name: &&str| target == format!("POST /{name}/v1/chat/completions");
        let provider = PROVIDERS.into_iter().find(is_named);
        let api = match target.as_str() {
            _ if provider.is_some() => Api::Chat,
            "POST /v1/chat/completions" => Api::Chat,
            "POST /v1/responses" => Api::Responses,
            "POST /v1/messages" => Api::Messages,
            "POST /gateway/v1/chat/completions" => Api::Gateway,
            _ => {
                let reason = format!("no such endpoint: {target}");
                return (self.refuse(Api::Chat, 404, reason), Reply::default());
            }
        };
        let json = serde_json::from_slice(&body).unwrap_or_default();
        let provider = provider.unwrap_or("openai");
        let request = Request { api, provider, headers, body, json };
        let prefixes = PromptPrefixes::of(&request);
        let refusal = self.refusal(&request, &prefixes);
        if self.settings.recording {
            self.requests.lock().push(request.clone());
        }
        let serial = self.calls.fetch_add(1, Ordering::SeqCst);
        if let Some(response) = refusal {
            return (response, Reply::default());
        }
        let scripted = self.script.lock().pop_front();
        let reply = scripted.unwrap_or_else(|| (self.settings.replies)(&request));
        (self.respond(&request, &prefixes, &reply, serial), reply)
    }

    /// The error response if the request breaks a rule, or `None` if the request is accepted.
    fn refusal(&self, request: &Request, prefixes: &PromptPrefixes) -> Option<HttpResponse> {
        if let Some(key) = &self.settings.key
            && let Err(reason) = rules::check_key(request, key)
        {
            return Some(self.refuse(request.api, 401, reason));
        }
        if let Err(reason) = rules::check(request, prefixes) {
            return Some(self.refuse(request.api, 400, reason));
        }
        let (tokens, window) = (prefixes.whole().tokens, self.settings.context_window);
        (tokens > window).then(|| {
            let reason = format!("{tokens} tokens are over the context window of {window}");
            self.refusals.lock().push(reason);
            overflow(request.api, tokens, window)
        })
    }

    fn refuse(&self, api: Api, status: u16, reason: String) -> HttpResponse {
        let response = error(api, status, &reason, None);
        self.refusals.lock().push(reason);
        response
    }

    fn respond(
        &self,
        request: &Request,
        prefixes: &PromptPrefixes,
        reply: &Reply,
        serial: usize,
    ) -> HttpResponse {
        let (api, prompt) = (request.api, prefixes.whole());
        let stream = |events: &[String]| {
            HttpResponse::Events(events.iter().map(|data| frame(api, data)).collect())
        };
        match &reply.body {
            ReplyKind::Blocks => {
                let shortest = self.settings.min_cached_tokens;
                let cache = prefixes.use_cache(request, &mut self.cache.lock(), shortest);
                stream(&EventWriter { request, reply, prompt, cache, serial }.events())
            }
            ReplyKind::Events(events) => stream(events),
            ReplyKind::Status(status, Some(body)) => HttpResponse::Json(*status, body.clone()),
            ReplyKind::Status(status, None) => error(api, *status, "a scripted error", None),
            ReplyKind::Overflow => overflow(api, prompt.tokens, prompt.tokens.saturating_sub(1)),
            ReplyKind::Silence => HttpResponse::Silence,
        }
    }
}

fn frame(api: Api, data: &str) -> String {
    if matches!(api, Api::Chat | Api::Gateway) {
        return format!("data: {data}\n\n");
    }
    let event: Value = serde_json::from_str(data).unwrap_or_default();
    let kind = text(&event["type"]);
    format!("event: {}\ndata: {data}\n\n", if kind.ends_with("_error") { "error" } else { kind })
}

fn overflow(api: Api, tokens: usize, window: usize) -> HttpResponse {
    let message = match api {
        Api::Messages => format!("prompt is too long: {tokens} tokens > {window} maximum"),
        _ => format!("{tokens} tokens were sent, of at most {window}"),
    };
    error(api, 400, &message, Some("context_length_exceeded"))
}

fn error(api: Api, status: u16, message: &str, code: Option<&str>) -> HttpResponse {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = match api {
        Api::Messages => json!({ "type": "error", "error": { "type": kind, "message": message } }),
        _ => json!({ "error": { "type": kind, "message": message, "code": code } }),
    };
    HttpResponse::Json(status, body.to_string())
}
