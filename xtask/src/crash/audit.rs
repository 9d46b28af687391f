//! What a session must look like after any number of kills.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::project::input;

/// Each message of a `history --json` report, as `role: content`.
fn messages(history: &Value) -> Vec<String> {
    let field = |part: &Value, name: &str| part[name].as_str().unwrap_or_default().to_owned();
    let parts = history["parts"].as_array().into_iter().flatten();
    parts.map(|part| format!("{}: {}", field(part, "role"), field(part, "content"))).collect()
}

/// How far `turn` had got in the store.
pub(super) fn stage(history: &Value, turn: usize) -> &'static str {
    match messages(history).last().and_then(|last| last.split(':').next()) {
        _ if history["turns"] != turn => "1. before the turn's first commit",
        _ if history["status"] == "idle" => "5. after the turn's last commit",
        Some("user") => "2. waiting for the first reply",
        Some("assistant") => "3. running tools",
        _ => "4. waiting for the last reply",
    }
}

pub(super) fn session(
    history: &Value,
    session: &str,
    turns: usize,
    tool_runs: &str,
    notes: &[String],
) -> Result<()> {
    let mut actual = messages(history);
    let marks: String = actual.extract_if(.., |part| part.starts_with("system: Marks:")).collect();
    let records: Vec<_> =
        actual.extract_if(.., |part| part.starts_with("user: Memory `notes`")).collect();
    let mut actual = actual.into_iter();
    let mut expect = |allowed: &dyn Fn(&str) -> bool, what: &str| {
        let found = actual.next().unwrap_or_default();
        ensure!(allowed(&found), "{session}: expected {what:?}, and found {found:?}");
        Ok(())
    };
    let is_unknown = |found: &str| found.starts_with("tool:") && found.contains("unknown");
    let mut expected = vec!["user: seed".to_owned(), "user: session".to_owned()];
    for turn in 1..=turns {
        let input = input(session, turn);
        expected.extend([
            "user: turn".to_owned(),
            format!("user: about {input}"),
            format!("user: {input}"),
            "assistant: ".to_owned(),
        ]);
        expected.drain(..).try_for_each(|text| expect(&|found| found == text, &text))?;
        for side in ["left", "right"] {
            let mark = format!("{input} {side}");
            let [runs, updates] =
                [tool_runs, &marks].map(|all| all.lines().filter(|line| *line == mark).count());
            let recorded = |found: &str| {
                (runs, updates) == (1, 1) && found == format!("tool: recorded {mark}")
            };
            let unknown = |found: &str| updates <= runs && runs <= 1 && is_unknown(found);
            expect(
                &|found| recorded(found) || unknown(found),
                &format!("{mark}, run {runs} times, and {updates} times in the state"),
            )?;
        }
        let saves = notes.iter().filter(|note| **note == input).count();
        expect(
            &|found| (saves == 1 && found == "tool: null") || (saves <= 1 && is_unknown(found)),
            &format!("the note {input}, saved {saves} times"),
        )?;
        expected.push(format!("assistant: done {input}"));
    }
    expected.push(String::new());
    expected.iter().try_for_each(|text| expect(&|found| found == text, text))?;

    let recalled = records.iter().flat_map(|record| record.lines().skip(2));
    let recalled: Vec<_> = recalled.filter_map(|line| Some(line.split_once(": ")?.1)).collect();
    let earlier: Vec<_> = notes.iter().filter(|note| **note != input(session, turns)).collect();
    ensure!(recalled == earlier, "{session}: recalled {recalled:?} of the notes {earlier:?}");
    Ok(())
}
