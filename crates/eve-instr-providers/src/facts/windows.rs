//! The input windows of hosted models. Where a family's members differ, the least one counts.

use super::name::Name;

/// The first family that fits counts. Open models are absent: their host sets their window.
const WINDOWS: &[(&str, u64)] = &[
    ("gpt-3-5-turbo-instruct", 4_096),
    ("gpt-3-5", 16_385),
    ("gpt-4-1", 1_000_000),
    ("gpt-4-turbo", 128_000),
    ("gpt-4-0125", 128_000),
    ("gpt-4-1106", 128_000),
    ("gpt-4o", 128_000),
    ("gpt-4", 8_192),
    ("o1-mini", 128_000),
    ("o1-preview", 128_000),
    ("o1", 200_000),
    ("o3", 200_000),
    ("o4", 200_000),
    ("deepseek-v4", 1_000_000),
    ("deepseek-flash", 1_000_000),
    ("kimi-k3", 1_000_000),
    ("grok-4", 256_000),
    ("grok-code", 256_000),
];
/// Models for sound and pictures share their family's name, but not its window.
const SPECIALISTS: &[&str] =
    &["audio", "image", "live", "omni", "realtime", "robotics", "transcribe", "tts", "computer"];

pub(super) fn of(name: &Name) -> Option<u64> {
    if SPECIALISTS.iter().any(|word| name.has(word)) {
        return None;
    }
    if let Some(version) = name.version("claude") {
        return (version >= (3, 0)).then_some(if version >= (4, 6) { 1_000_000 } else { 200_000 });
    }
    if name.version("gemini") >= Some((2, 5)) {
        return Some(1_000_000);
    }
    if let Some(version) = name.version("gpt").filter(|version| (5..=6).contains(&version.0)) {
        let is_small = ["mini", "nano", "codex", "cyber"].iter().any(|word| name.has(word));
        return Some(match version {
            _ if name.has("chat") || name.has("instant") => 128_000,
            _ if is_small || version < (5, 4) => 272_000,
            _ => 922_000,
        });
    }
    WINDOWS.iter().find(|(family, _)| name.is(family)).map(|(_, tokens)| *tokens)
}
