//! List prices, and a file of prices over them.

use eve_instr_model::{CallOptions, ModelProfile, Timestamp, Usage};
use eve_instr_providers::Prices;
use serde_json::{Value, json};

/// Noon on 1 November 2026, UTC.
const NOON: Timestamp = Timestamp(1_793_534_400_000);

/// The rates of input, cache reads, cache writes and output, to a tenth of a cent.
fn rates(prices: &Prices, id: &str, options: Value, at: Timestamp, input: u64) -> Option<[f64; 4]> {
    let mut call = CallOptions::default();
    call.model_options = Some(options.into());
    let rates = prices.rates(&ModelProfile::new(id), &call, at, input)?;
    let all = [rates.input, rates.cache_read, rates.cache_write, rates.output];
    Some(all.map(|rate| (rate * 1000.0).round() / 1000.0))
}

fn listed(id: &str) -> Option<[f64; 4]> {
    rates(&Prices::default(), id, json!({}), NOON, 1000)
}

#[test]
fn each_way_of_naming_a_model_finds_its_list_price() {
    for id in ["anthropic/", "gateway/anthropic/", "openrouter/anthropic/"] {
        assert_eq!(listed(&format!("{id}claude-sonnet-4.5")), Some([3.0, 0.3, 3.75, 15.0]), "{id}");
    }
    for id in ["openai/gpt-4o", "openai-responses/gpt-4o"] {
        assert_eq!(listed(id), Some([2.5, 1.25, 2.5, 10.0]), "{id}");
    }
    for id in ["google/gemini-2.5-pro", "xai/grok-4", "mistral/mistral-large-latest"] {
        assert!(listed(id).is_some(), "{id}");
    }
}

#[test]
fn a_model_that_the_table_cannot_price_is_not_free() {
    let ids = "echo openai/test ollama/llama3 google/gemma-3 anthropic/claude-sonnet-4.5-fast";
    for id in ids.split(' ') {
        assert_eq!(listed(id), None, "{id}");
    }
    let fast = json!({ "providerOptions": { "anthropic": { "speed": "fast" } } });
    assert_eq!(rates(&Prices::default(), "anthropic/claude-sonnet-4.5", fast, NOON, 1000), None);
    assert_eq!(listed("mistral/mistral-nemo:free"), Some([0.0; 4]));
}

#[test]
fn a_list_price_follows_the_size_the_time_and_the_options_of_a_call() {
    let (prices, claude) = (Prices::default(), "anthropic/claude-sonnet-4.5");
    assert_eq!(rates(&prices, claude, json!({}), NOON, 300_000), Some([6.0, 0.6, 7.5, 22.5]));
    let hour = json!({ "promptCache": { "anthropic": { "ttl": "1h" } } });
    assert_eq!(rates(&prices, claude, hour, NOON, 1000), Some([3.0, 0.3, 6.0, 15.0]));

    let input = |id, options, at| rates(&prices, id, options, at, 1000).unwrap()[0];
    let flex = json!({ "providerOptions": { "openai": { "serviceTier": "flex" } } });
    assert_eq!([json!({}), flex].map(|options| input("openai/o3", options, NOON)), [2.0, 1.0]);
    let in_may_2025 = Timestamp(1_746_100_000_000);
    assert_eq!(input("openai/o3", json!({}), in_may_2025), 10.0);
}

#[test]
fn a_file_overrules_the_list_and_its_cache_rates_default_to_input() {
    let prices = "['openai/gpt-4o']\ninput = 2\ncache_read = 0.5\noutput = 10.0";
    let prices = Prices::from_toml(prices).unwrap();
    for id in ["openai/gpt-4o", "gateway/openai/gpt-4o", "openai-responses/gpt-4o"] {
        assert_eq!(rates(&prices, id, json!({}), NOON, 1), Some([2.0, 0.5, 2.0, 10.0]));
    }
    let rates = prices
        .rates(&ModelProfile::new("openai/gpt-4o"), &CallOptions::default(), NOON, 1000)
        .unwrap();
    let usage = Usage { input: 1000, output: 50, cache_read: Some(400), cache_write: Some(100) };
    assert!((rates.usd(usage) - 0.0019).abs() < 1e-12);
    let only_cached = Usage { input: 0, ..usage };
    assert!((rates.usd(only_cached) - 0.0009).abs() < 1e-12);
}

#[test]
fn a_mistake_in_a_file_is_named_with_its_line() {
    let mistakes = [
        ("input = -1\noutput = 1", "line 2", "a price is from 0"),
        ("input = 1\noutput = nan", "line 3", "a price is from 0"),
        ("input = 1\noutput = 1\ncached = 1", "line 4", "unknown field `cached`"),
        ("input = 1", "line 1", "missing field `output`"),
    ];
    for (fields, line, reason) in mistakes {
        let error = Prices::from_toml(&format!("['a/b']\n{fields}")).unwrap_err().to_string();
        assert!(error.contains(line) && error.contains(reason), "{error}");
    }
}
