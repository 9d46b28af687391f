//! The estimate beside the counts of OpenAI's `o200k_base` tokenizer, which are recorded.

use eve_instr_model::estimate_tokens;

#[derive(serde::Deserialize)]
struct Sample {
    kind: String,
    o200k: f64,
    text: String,
}

#[test]
fn the_estimate_is_near_a_real_count_on_each_kind_of_text() {
    let samples: Vec<Sample> = serde_json::from_str(include_str!("token_counts.json")).unwrap();
    assert_eq!(samples.len(), 7);
    for Sample { kind, o200k, text } in samples {
        let ratio = estimate_tokens(&text) as f64 / o200k;
        assert!((1.0 / 1.5..=1.5).contains(&ratio), "{kind}: {ratio}");
    }
}
