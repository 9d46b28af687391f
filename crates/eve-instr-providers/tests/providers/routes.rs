//! How an id and the keys present choose a route.

use eve_instr_runtime::providers::{Route, RouteError, RouteOptions};

/// Chooses with the named variables set, each to `secret-` and its name.
fn choose(id: &str, base_url: Option<&str>, set: &str) -> Result<Route, RouteError> {
    let options = RouteOptions { base_url: base_url.map(Into::into), ..Default::default() };
    Route::choose(id, &options, |name| set.contains(name).then(|| format!("secret-{name}\n")))
}

#[test]
fn the_id_and_the_keys_choose_the_api_and_the_spelling() {
    const CLAUDE: &str = "anthropic/claude-sonnet-4.5";
    let url = Some("http://localhost:1/v1");
    let cases = [
        // (id, base URL, variables, API, name)
        ("openai/gpt-5.5", None, "", "responses", "gpt-5.5"),
        ("openai/gpt-5.5", None, "ANTHROPIC_API_KEY", "responses", "gpt-5.5"),
        ("openai/gpt-5.5", None, "OPENAI_API_KEY AI_GATEWAY_API_KEY", "responses", "gpt-5.5"),
        ("openai/gpt-5.5", None, "VERCEL_OIDC_TOKEN", "gateway", "openai/gpt-5.5"),
        ("openai/Qwen/Qwen3:8b", url, "AI_GATEWAY_API_KEY", "chat", "Qwen/Qwen3:8b"),
        (CLAUDE, None, "", "messages", "claude-sonnet-4-5"),
        (CLAUDE, url, "", "messages", "claude-sonnet-4-5"),
        (CLAUDE, None, "AI_GATEWAY_API_KEY", "gateway", CLAUDE),
        ("anthropic/glm-4.6", url, "", "messages", "glm-4.6"),
        ("gateway/anthropic/claude-sonnet-4.5", None, "ANTHROPIC_API_KEY", "gateway", CLAUDE),
        ("openai-responses/gpt-5.5", url, "AI_GATEWAY_API_KEY", "responses", "gpt-5.5"),
        ("openai/a-fast", None, "OPENAI_API_KEY AI_GATEWAY_API_KEY", "gateway", "openai/a-fast"),
        ("google/gemini-3.5", None, "OPENAI_API_KEY", "chat", "gemini-3.5"),
        ("google/gemini-3.5", url, "GEMINI_API_KEY", "gateway", "google/gemini-3.5"),
        ("xai/grok-4", None, "XAI_API_KEY AI_GATEWAY_API_KEY", "gateway", "xai/grok-4"),
        ("openrouter/z-ai/glm-5", None, "AI_GATEWAY_API_KEY", "chat", "z-ai/glm-5"),
        ("ollama/qwen3:8b", None, "AI_GATEWAY_API_KEY", "chat", "qwen3:8b"),
        ("alibaba/qwen3", None, "", "gateway", "alibaba/qwen3"),
    ];
    for (id, base_url, set, api, name) in cases {
        let route = choose(id, base_url, set).unwrap();
        let profile = route.profile();
        assert_eq!(profile.id, id);
        assert_eq!(
            [&profile.parameters["api"], &profile.parameters["model"]],
            [api, name],
            "{set}"
        );
    }
}

#[test]
fn a_direct_id_never_goes_through_the_gateway() {
    for base_url in [None, Some("http://localhost/v1")] {
        let route = choose("direct/groq/a/b", base_url, "AI_GATEWAY_API_KEY").unwrap();
        let parameters = &route.profile().parameters;
        assert_eq!([&parameters["api"], &parameters["model"]], ["chat", "a/b"]);
    }
}

/// The engine turns a provider object of the AI SDK into an id, by that object's base URL.
#[cfg(feature = "http")]
#[test]
fn each_key_that_the_engine_expects_of_a_provider_connects_its_route() {
    use eve_instr_runtime::providers::sdk_provider;

    for (url, expected) in [
        ("https://ai-gateway.vercel.sh/v1/ai/", "gateway"),
        ("https://ai-gateway.vercel.sh/v14/ai/", "gateway"),
        ("https://api.anthropic.com/v1/", "anthropic"),
        ("https://api.deepseek.com/", "direct/deepseek"),
        ("https://api.deepseek.com/v1/", "direct/deepseek"),
        ("https://api.groq.com/openai/v1/", "direct/groq"),
        ("https://api.mistral.ai/v1/", "direct/mistral"),
        ("https://api.openai.com/v1/", "openai"),
        ("https://api.x.ai/v1/", "direct/xai"),
        ("https://generativelanguage.googleapis.com/v1beta/", "direct/google"),
        ("https://openrouter.ai/api/v1/", "openrouter"),
    ] {
        let (prefix, keys) = sdk_provider(url).expect(url);
        assert_eq!(prefix, expected);
        let id = format!("{prefix}/a/b");
        assert!(choose(&id, None, "").unwrap().connect().is_err(), "{id}");
        for key in keys {
            assert!(choose(&id, None, key).unwrap().connect().is_ok(), "{id} {key}");
        }
        assert_eq!(sdk_provider(&format!("{url}beta/")), None);
    }
    assert_eq!(sdk_provider("http://127.0.0.1:11434/v1/"), None);
}

#[test]
fn a_missing_key_is_named_and_no_other_provider_s_is_used() {
    let cases = [
        ("openai/x", "ANTHROPIC_API_KEY", "set OPENAI_API_KEY or AI_GATEWAY_API_KEY,"),
        ("anthropic/x", "OPENAI_API_KEY", "set ANTHROPIC_API_KEY or AI_GATEWAY_API_KEY,"),
        ("alibaba/x", "OPENAI_API_KEY ANTHROPIC_API_KEY", "set AI_GATEWAY_API_KEY,"),
        ("groq/x", "OPENAI_API_KEY XAI_API_KEY", "set GROQ_API_KEY or AI_GATEWAY_API_KEY,"),
        ("direct/groq/x", "AI_GATEWAY_API_KEY", "set GROQ_API_KEY,"),
        ("openai/x-fast", "OPENAI_API_KEY", "only the Vercel AI Gateway has openai/x-fast"),
    ];
    for (id, set, advice) in cases {
        let error = choose(id, None, set).unwrap().connect().err().unwrap().to_string();
        assert!(error.contains(advice), "{error}");
    }
    let blank = Route::choose("openai/x", &RouteOptions::default(), |_| Some(" ".into())).unwrap();
    assert!(matches!(blank.connect(), Err(RouteError::MissingKey { .. })));
}

#[test]
fn bad_ids_and_levels_are_refused() {
    for id in ["", "gpt-5", "openai/", "/x", "gateway/x", "openai/x\n", " openai/x"] {
        for set in ["", "AI_GATEWAY_API_KEY"] {
            assert!(matches!(choose(id, None, set), Err(RouteError::InvalidId(_))), "{id}");
        }
    }
    let options = RouteOptions { reasoning: Some("hard".into()), ..Default::default() };
    assert!(matches!(Route::openai("x", "", &options), Err(RouteError::InvalidReasoning(_))));
}

#[test]
fn a_route_shows_no_secret() {
    let url = "http://me:secret@localhost/v1";
    let options = RouteOptions { base_url: Some(url.into()), ..Default::default() };
    let shown = format!("{options:?} {:?}", choose("openai/x", Some(url), "OPENAI_API_KEY"));
    assert!(shown.contains("openai/x") && !shown.contains("secret"), "{shown}");
}

#[cfg(feature = "http")]
#[test]
fn a_bad_url_or_key_is_refused_without_being_quoted() {
    for url in ["localhost:8080/secret", "ftp://me:secret@localhost", "127.0.0.1:1/secret", ""] {
        let error = choose("openai/x", Some(url), "").unwrap().connect().err().unwrap();
        assert!(matches!(error, RouteError::InvalidBaseUrl(_)), "{url}");
        assert!(!format!("{error} {error:?}").contains("secret"));
    }
    let options = RouteOptions { base_url: Some("http://localhost".into()), ..Default::default() };
    for key in ["a\nb", "a…"] {
        let route = Route::openai("x", key, &options).unwrap();
        assert!(matches!(route.connect(), Err(RouteError::InvalidKey(_))));
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn each_api_is_sent_its_own_key_and_no_other() {
    let mock = eve_instr_mock::MockModel::builder().start().unwrap();
    let all = "OPENAI_API_KEY ANTHROPIC_API_KEY AI_GATEWAY_API_KEY VERCEL_OIDC_TOKEN";
    let cases: [(_, _, _, &[&str]); 6] = [
        ("ollama/x", mock.base_url(), all, &[]),
        ("openai/x", mock.base_url(), all, &["Bearer secret-OPENAI_API_KEY"]),
        ("anthropic/x", mock.base_url(), all, &["secret-ANTHROPIC_API_KEY"]),
        ("google/x", mock.gateway_url(), all, &["Bearer secret-AI_GATEWAY_API_KEY"]),
        ("google/x", mock.gateway_url(), "VERCEL_OIDC_TOKEN", &["Bearer secret-VERCEL_OIDC_TOKEN"]),
        ("anthropic/x", mock.base_url(), "OPENAI_API_KEY AI_GATEWAY_API_KEY", &[]),
    ];
    for (id, url, set, expected) in cases {
        let model = choose(id, Some(&url), set).unwrap().connect().unwrap();
        model.complete(&Default::default(), &mut |_| {}).await.unwrap();
        let headers = mock.requests().pop().unwrap().headers;
        let sent: Vec<_> = headers.values().filter(|value| value.contains("secret")).collect();
        assert_eq!(sent, expected, "{id}");
    }
}
