//! Where a past call may be sent again. Only routes are made here, and nothing is sent.

use eve_instr_model::ModelProfile;
use eve_instr_providers::{Route, RouteError, RouteOptions};

const OWN: Option<&str> = Some("http://user:secret@127.0.0.1:9/v1?key=secret");

fn options(base_url: Option<&str>) -> RouteOptions {
    RouteOptions { base_url: base_url.map(String::from), ..RouteOptions::default() }
}

fn route(id: &str, base_url: Option<&str>, key: &str) -> Route {
    Route::choose(id, &options(base_url), |name| (name == key).then(|| "key".into())).unwrap()
}

fn host_again(
    first: &ModelProfile,
    base_url: Option<&str>,
    key: &str,
) -> Result<String, RouteError> {
    let route =
        Route::of_past_call(first, &options(base_url), |name| (name == key).then(|| "key".into()))?;
    assert_eq!(route.profile().id, first.id);
    Ok(route.host()?.unwrap_or_default())
}

#[test]
fn a_hosted_call_returns_to_its_host_whichever_keys_and_base_url_there_are_now() {
    let cases = [
        ("openai/gpt-5.5", "OPENAI_API_KEY", "api.openai.com"),
        ("openai/gpt-5.5", "AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
        ("anthropic/claude-sonnet-5", "ANTHROPIC_API_KEY", "api.anthropic.com"),
        ("direct/groq/llama", "AI_GATEWAY_API_KEY", "api.groq.com"),
        ("ollama/llama", "", "127.0.0.1:11434"),
        ("echo", "", ""),
    ];
    for (id, key, host) in cases {
        let first = route(id, None, key);
        for (base_url, key) in [(None, "AI_GATEWAY_API_KEY"), (None, "OPENAI_API_KEY"), (OWN, "")] {
            assert_eq!(host_again(first.profile(), base_url, key).unwrap(), host, "{id}");
        }
    }
}

#[test]
fn any_other_call_needs_a_base_url() {
    for id in ["openai/local", "anthropic/local", "google/local", "openrouter/a/b"] {
        let mut first = route(id, OWN, "").profile().clone();
        assert!(matches!(
            host_again(&first, None, "AI_GATEWAY_API_KEY"),
            Err(RouteError::OwnServer(_))
        ));
        assert_eq!(host_again(&first, OWN, "").unwrap(), "127.0.0.1:9");
        // Format 1 stored neither of these.
        first.parameters.retain(|name, _| !matches!(name.as_str(), "provider" | "own_server"));
        assert!(host_again(&first, None, "AI_GATEWAY_API_KEY").is_err());
        assert_eq!(host_again(&first, OWN, "").unwrap(), "127.0.0.1:9");
    }
    let foreign = ModelProfile::new("openai/gpt-5.5");
    assert!(matches!(
        host_again(&foreign, None, "OPENAI_API_KEY"),
        Err(RouteError::UnknownServer(_))
    ));
}

#[test]
fn another_model_does_not_take_a_private_call_to_a_hosted_api() {
    let hosted = route("anthropic/claude-sonnet-5", None, "ANTHROPIC_API_KEY");
    for first in [route("openai/local", OWN, ""), route("ollama/llama", None, "")] {
        assert!(hosted.check_redirect(first.profile()).is_err());
        for private in [
            route("openai/other", OWN, ""),
            route("ollama/other", None, ""),
            route("echo", None, ""),
        ] {
            private.check_redirect(first.profile()).unwrap();
        }
    }
    hosted.check_redirect(route("openai/gpt-5.5", None, "OPENAI_API_KEY").profile()).unwrap();
}
