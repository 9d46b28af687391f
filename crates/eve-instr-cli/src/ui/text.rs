//! Helpers that escape, wrap, shorten and list text for the terminal.

use eve_instr_model::{Origin, Timestamp};
pub(crate) use eve_instr_model::{counted, escape_for_terminal};
use eve_instr_runtime::{Compaction, WaitingCall, WaitingFor};
use eve_instr_store::ListedTenant;
use jiff::tz::TimeZone;

/// `text`, escaped for a terminal, on one line.
pub(crate) fn one_line(text: &str) -> String {
    escape_for_terminal(text).replace(['\n', '\t'], " ")
}

/// Like [`one_line`], cut to `columns`.
pub(crate) fn excerpt(text: &str, columns: usize) -> String {
    let start = &text[..text.floor_char_boundary(8 * columns)];
    console::truncate_str(&one_line(start), columns, "…").into_owned()
}

/// Wraps `text` to `columns`, with `indent` before each line. With an indent, long words are split so that
/// they stay indented. Without an indent they stay whole, since they may be paths to copy.
pub(crate) fn wrap(text: &str, columns: usize, indent: &str) -> String {
    let options = textwrap::Options::new(columns)
        .initial_indent(indent)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(!indent.is_empty());
    let lines = textwrap::wrap(text, options);
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// Quotes `text` as one shell argument, for a command that is shown for the user to run.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:@".contains(c);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// The error for a turn number that is not among a session's `turns`.
pub(crate) fn no_such_turn(turn: u64, turns: u64) -> String {
    format!("there is no turn {turn}; turns count from 1, and the session has had {turns}")
}

/// How many sessions there are, with the first few of their ids.
pub(crate) fn some_sessions(ids: &[impl ToString]) -> String {
    const NAMED: usize = 10;
    match ids.len() {
        0 => "no sessions".into(),
        number => format!("{} ({})", counted(number, "session"), first_few(ids, NAMED)),
    }
}

/// A list of the first `most` of `items`, which ends in `…` if there are more.
pub(crate) fn first_few(items: &[impl ToString], most: usize) -> String {
    let named = items.iter().take(most).map(|item| one_line(&item.to_string()));
    Vec::from_iter(named.chain((items.len() > most).then(|| "…".into()))).join(", ")
}

pub(crate) fn holdings(sessions: &[impl ToString], memories: u64) -> String {
    let sessions = some_sessions(sessions);
    match memories {
        0 => sessions,
        1 => format!("{sessions} and 1 memory"),
        _ => format!("{sessions} and {memories} memories"),
    }
}

/// The tenant's id, or nothing for sessions that have no tenant.
pub(crate) fn tenant(tenant: &ListedTenant) -> String {
    match tenant {
        ListedTenant::None => String::new(),
        ListedTenant::Named(tenant) => tenant.to_string(),
        ListedTenant::Unnamed(digest) => format!("(unknown {digest:.8})"),
    }
}

pub(crate) fn local_time(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Describes a waiting tool call. Its arguments are never truncated, since someone must approve them.
pub(crate) fn waiting_call(waiting: &WaitingCall) -> String {
    let need = match waiting.waiting_for {
        WaitingFor::Approval => "needs approval",
        WaitingFor::Result => "waits for its result",
    };
    format!("{} {need}", one_line(&waiting.call.to_string()))
}

/// A report's closing line on instructions that a clear or a summary removed. Empty if there are none.
pub(crate) fn removed_instructions(removed: &[Origin]) -> String {
    if removed.is_empty() {
        return String::new();
    }
    let names = removed.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    format!(
        "\nRemoved by a clear or a summary: {names}. A turn with --restore-context brings them back, \
         as does \"eve-instr\": {{ \"restoreContext\": true }} in package.json."
    )
}

/// A share as a percentage. Rounds down, so that only a share of 1 shows as 100%.
pub(crate) fn percent(share: f64) -> String {
    // The margin is for products such as 0.29 * 100, which is just under 29.
    match (share * 100.0 + 1e-9) as u64 {
        0 if share > 0.0 => "<1%".into(),
        percent => format!("{percent}%"),
    }
}

pub(crate) fn compaction(done: &Compaction) -> String {
    let (messages, before, after) =
        (counted(done.messages, "message"), done.tokens_before, done.tokens_after);
    format!("Summarised {messages}: about {before} tokens before, and {after} now.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_all_is_100_percent_and_only_none_is_0() {
        assert_eq!(
            [0.0, 0.004, 0.29, 0.999, 1.0].map(percent),
            ["0%", "<1%", "29%", "99%", "100%"]
        );
    }

    #[test]
    fn a_shell_word_is_one_argument() {
        assert_eq!(shell_word("demo-1"), "demo-1");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
