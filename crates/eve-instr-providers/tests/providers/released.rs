//! Calls of the released formats. `released.jsonl` has each one's stored profile and prompt, and the
//! body that its release wrote: seven of format 1, and then those of format 2.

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
    assert_eq!(lines.len(), 20);
    for line in lines {
        let Recorded { profile, prompt, body } = serde_json::from_str(line).unwrap();
        assert_eq!(String::from_utf8(request_body(&profile, &prompt).unwrap()).unwrap(), body);
    }
}
