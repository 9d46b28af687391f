//! Where `modelOptions` and a caller's own fields go, and which routes they forbid.

use eve_instr_model::{CallOptions, Timestamp};
use eve_instr_providers::{Prices, Route, RouteOptions, request_body};
use serde_json::{Value, json};

use crate::prompts::{agent, user};

fn route(id: &str) -> Route {
    Route::choose(id, &RouteOptions::default(), |_| None).unwrap()
}

fn for_providers(options: &Value) -> CallOptions {
    let mut call = CallOptions::default();
    call.model_options = Some(json!({ "providerOptions": options }).into());
    call
}

fn body(id: &str, options: CallOptions) -> Value {
    body_on(&route(id), options)
}

fn body_on(route: &Route, options: CallOptions) -> Value {
    let mut prompt = agent([user("Hi")]);
    prompt.options = options;
    serde_json::from_slice(&request_body(route.profile(), &prompt).unwrap()).unwrap()
}

#[test]
fn each_provider_gets_its_own_options_as_its_api_spells_them() {
    let options = json!({
        "gateway": { "order": ["bedrock"], "sessionAffinity": false },
        "openai": { "reasoningSummary": "auto", "serviceTier": "flex", "metadata": { "myId": "1" } },
        "anthropic": {
            "thinking": { "type": "enabled", "budgetTokens": 2000 },
            "metadata": { "userId": "u" },
            "cacheControl": { "type": "ephemeral", "ttl": "1h" },
            "disableParallelToolUse": true,
        },
        "google": { "thinkingConfig": { "includeThoughts": true } },
    });
    let gateway = json!({ "caching": "auto", "order": ["bedrock"] });
    let serial = json!({ "type": "auto", "disable_parallel_tool_use": true });
    let cases = [
        ("gateway/a/b", "/providerOptions/gateway", gateway),
        ("gateway/a/b", "/providerOptions/openai/serviceTier", json!("flex")),
        ("openai/x", "/reasoning/summary", json!("auto")),
        ("openai/x", "/service_tier", json!("flex")),
        ("openai/x", "/metadata", json!({ "myId": "1" })),
        ("anthropic/x", "/thinking/budget_tokens", json!(2000)),
        ("anthropic/x", "/metadata", json!({ "user_id": "u" })),
        ("anthropic/x", "/system/0/cache_control/ttl", json!("1h")),
        ("anthropic/x", "/tool_choice", serial),
        ("google/x", "/extra_body/google/thinking_config/include_thoughts", json!(true)),
    ];
    for (id, pointer, expected) in cases {
        assert_eq!(body(id, for_providers(&options)).pointer(pointer), Some(&expected), "{id}");
    }
    assert_eq!(body("groq/x", for_providers(&options)), body("groq/x", CallOptions::default()));
}

#[test]
fn an_option_that_the_api_lacks_is_reported_and_not_sent() {
    let cases = [
        ("anthropic/claude-opus-5", json!({ "thread": { "type": "create" }, "madeUp": 1 })),
        ("openai/gpt-5.6", json!({ "logprobs": true, "instructions": "x", "top_k": 1 })),
        ("openai/gpt-4o", json!({ "reasoningSummary": "auto" })),
        ("google/gemini-3.8-flash", json!({ "responseModalities": ["TEXT"] })),
        ("xai/grok-4.7", json!({ "previousResponseId": "r" })),
        ("openrouter/a/b", json!({ "messages": [] })),
    ];
    for (id, mut own) in cases {
        let provider = id.split('/').next().unwrap();
        let names = own.as_object().unwrap().keys();
        let mut paths: Vec<_> =
            names.map(|it| format!("providerOptions.{provider}.{it}")).collect();
        // These change nothing, and need no report.
        (own["includePings"], own["store"]) = (json!(true), Value::Null);
        let options = for_providers(&json!({ provider: own }));
        paths.sort();
        assert_eq!(route(id).unsupported_options(&options), paths);
        assert!(route("gateway/a/b").unsupported_options(&options).is_empty());
        assert_eq!(body(id, options), body(id, CallOptions::default()), "{id}");
    }
}

#[test]
fn a_server_of_one_s_own_gets_the_fields_that_are_spelled_as_it_spells_them() {
    let base_url = Some("http://localhost/v1".into());
    let route = Route::openai("x", "", &RouteOptions { base_url, ..Default::default() }).unwrap();
    let own = json!({ "chat_template_kwargs": { "myFlag": true }, "topK": 1 });
    let mut prompt = agent([user("Hi")]);
    prompt.options = for_providers(&json!({ "openai": own }));
    assert_eq!(route.unsupported_options(&prompt.options), ["providerOptions.openai.topK"]);
    let body = String::from_utf8(request_body(route.profile(), &prompt).unwrap()).unwrap();
    assert!(body.ends_with(r#"],"chat_template_kwargs":{"myFlag":true}}"#), "{body}");
}

#[test]
fn allowed_tools_become_a_choice_among_those_on_offer() {
    let look = json!([{ "type": "function", "name": "look" }]);
    let some = json!({ "type": "allowed_tools", "mode": "auto", "tools": look });
    for (names, choice) in [(json!(["gone", "look"]), some), (json!(["gone"]), json!("none"))] {
        let options = json!({ "openai": { "allowedTools": { "toolNames": names } } });
        assert_eq!(body("openai/gpt-5.6", for_providers(&options))["tool_choice"], choice);
    }
}

#[test]
fn a_restriction_that_the_route_cannot_honour_is_refused() {
    let retention = json!({ "gateway": { "zeroDataRetention": true } });
    let only = json!({ "gateway": { "only": ["anthropic"] } });
    let both_spellings = json!({ "openrouter": { "provider": { "data_collection": "deny", "dataCollection": "allow" } } });
    let cases = [
        ("gateway/openai/x", &retention, true),
        ("echo", &retention, true),
        ("openai/x", &retention, false),
        ("google/x", &retention, false),
        ("anthropic/x", &only, true),
        ("openai/x", &only, false),
        ("openrouter/a/b", &both_spellings, false),
        ("openai/x", &json!({ "gateway": { "zeroDataRetention": false, "sort": "cost" } }), true),
        ("openrouter/anthropic/x", &json!({ "anthropic": { "inferenceGeo": "us" } }), false),
        (
            "openai/x",
            &json!({ "openrouter": { "provider": { "data_collection": "deny" } } }),
            false,
        ),
        ("openai/x", &json!({ "openrouter": { "provider": { "dataCollection": "deny" } } }), false),
    ];
    for (id, options, allowed) in cases {
        assert_eq!(route(id).check(&for_providers(options)).is_ok(), allowed, "{id} {options}");
    }
}

#[test]
fn own_fields_add_to_a_request_but_cannot_replace_its_prompt() {
    let options = for_providers(&json!({ "openai": { "reasoningEffort": "low" } }))
        .body_field("reasoning", json!({ "summary": "auto" }))
        .body_field("include", Value::Null);
    let body = body("openai/x", options);
    assert_eq!(body["reasoning"], json!({ "effort": "low", "summary": "auto" }));
    assert_eq!(body.get("include"), None);
    assert!(route("openai/x").check(&CallOptions::default().body_field("input", "")).is_err());
}

#[test]
fn an_option_in_snake_case_is_the_same_option() {
    let cache = |name: &str| for_providers(&json!({ "anthropic": { name: { "ttl": "1h" } } }));
    assert_eq!(
        body("anthropic/x", cache("cache_control")),
        body("anthropic/x", cache("cacheControl"))
    );
    let options = for_providers(&json!({ "anthropic": { "inference_geo": "us" } }));
    let refusal = route("openai/x").check(&options).unwrap_err().to_string();
    assert!(refusal.contains("restricts where data goes"), "{refusal}");
}

#[test]
fn nested_options_and_restrictions_may_be_in_snake_case_too() {
    let thinking = |name: &str| {
        for_providers(&json!({ "anthropic": { "thinking": { "type": "enabled", name: 2000 } } }))
    };
    let sent = body("anthropic/claude-sonnet-4.5", thinking("budget_tokens"));
    assert_eq!(sent["thinking"]["budget_tokens"], 2000);
    for name in ["zero_data_retention", "disallow_prompt_training"] {
        let options = for_providers(&json!({ "gateway": { name: true } }));
        assert!(route("openai/x").check(&options).is_err(), "{name}");
    }
}

#[test]
fn two_spellings_of_an_option_must_agree() {
    let check = |other| {
        let both = json!({ "anthropic": { "inferenceGeo": "us", "inference_geo": other } });
        route("anthropic/x").check(&for_providers(&both)).map_err(|error| error.to_string())
    };
    assert_eq!(check("us"), Ok(()));
    assert!(check("global").unwrap_err().contains("anthropic.inferenceGeo` is also given"));
}

#[test]
fn claude_gets_no_temperature_with_authored_thinking_on_any_route() {
    for id in ["anthropic/claude-sonnet-4.5", "gateway/anthropic/claude-sonnet-4.5"] {
        for (mode, sent) in [("enabled", Value::Null), ("disabled", json!(0.25))] {
            let options = for_providers(&json!({ "anthropic": { "thinking": { "type": mode } } }));
            assert_eq!(body(id, options.temperature(0.25))["temperature"], sent, "{id} {mode}");
        }
    }
}

#[test]
fn another_makers_model_on_responses_keeps_its_temperature_while_it_reasons() {
    let options = RouteOptions {
        base_url: Some("http://localhost/v1".into()),
        reasoning: Some("low".into()),
        ..Default::default()
    };
    let route = Route::choose("openai-responses/qwen3", &options, |_| None).unwrap();
    let body = body_on(&route, CallOptions::default().temperature(0.25));
    assert_eq!(body["temperature"], 0.25);
}

#[test]
fn an_effort_among_the_options_decides_whether_a_temperature_is_sent() {
    for id in ["openai/gpt-5.2", "gateway/openai/gpt-5.2"] {
        for (effort, sent) in [("high", Value::Null), ("none", json!(0.25))] {
            let options = for_providers(&json!({ "openai": { "reasoningEffort": effort } }));
            assert_eq!(body(id, options.temperature(0.25))["temperature"], sent, "{id} {effort}");
        }
    }
}

#[test]
fn an_option_cannot_raise_the_limit_on_a_reply() {
    let base_url = Some("http://localhost/v1".into());
    let route = Route::openai("x", "", &RouteOptions { base_url, ..Default::default() }).unwrap();
    for (asked, sent) in [(9000, 500), (100, 100)] {
        let options = for_providers(&json!({ "openai": { "maxCompletionTokens": asked } }));
        let body = body_on(&route, options.max_output_tokens(500));
        let limits = ["max_completion_tokens", "max_tokens"].map(|name| body[name].as_u64());
        assert_eq!(limits.into_iter().flatten().next(), Some(sent));
        let options = for_providers(&json!({ "openrouter": { "maxTokens": asked } }));
        assert_eq!(
            self::body("openrouter/a/b", options.max_output_tokens(500))["max_tokens"],
            sent
        );
    }
}

#[test]
fn a_cache_is_priced_for_an_hour_only_where_an_hour_is_asked_for() {
    let mut options = CallOptions::default();
    options.model_options = Some(json!({ "promptCache": { "anthropic": { "ttl": "1h" } } }).into());
    for id in ["anthropic/claude-sonnet-4.5", "gateway/anthropic/claude-sonnet-4.5"] {
        let is_asked = body(id, options.clone()).to_string().contains(r#""ttl":"1h""#);
        let rates = Prices::default().rates(route(id).profile(), &options, Timestamp(0), 1000);
        assert_eq!(rates.unwrap().cache_write > 5.0, is_asked, "{id}");
    }
}
