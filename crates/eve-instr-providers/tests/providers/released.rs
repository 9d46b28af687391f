//! Calls that the release with journal format 1 made. `released.jsonl` has each one's stored profile
//! and prompt, and the body that its binary sent.

use eve_instr_model::{ModelProfile, Prompt};
use eve_instr_providers::request_body;
use serde::Deserialize;

#[derive(Deserialize)]
struct Recorded {
    profile: ModelProfile,
    prompt: Prompt,
    body: String,
}

#[test]
fn a_stored_call_is_rebuilt_byte_for_byte() {
    let lines: Vec<_> = include_str!("released.jsonl").lines().collect();
    assert_eq!(lines.len(), 7);
    for line in lines {
        let Recorded { profile, prompt, body } = serde_json::from_str(line).unwrap();
        assert_eq!(String::from_utf8(request_body(&profile, &prompt).unwrap()).unwrap(), body);
    }
}
