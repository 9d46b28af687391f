//! Journal entries that occur only in sessions recorded from eve.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Digest, Message, Source};

/// Separates a source's name from its number, when the source repeats in one prompt.
const REPEAT: &str = " #";

/// A fact about a session that was imported from a recording.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedFact {
    /// The session ran on eve, and cannot be continued here. This is the journal's first entry.
    Session(RecordedAgent),
    /// The commit holds the call or the answer with this digest, which a later import then skips.
    Imported(Digest),
    /// The messages in eve's next prompt differed from the history that the journal had so far.
    History {
        /// How many of the oldest messages stay as they are.
        shared: usize,
        /// The messages that follow the shared ones.
        rest: Vec<HistoryEdit>,
    },
}

impl RecordedFact {
    /// The source of eve's own text and tools.
    pub const EVE: &str = "eve";
    /// The source of what matches none of the agent's files, and may not be eve's either.
    pub const UNKNOWN: &str = "unknown";
    /// With a file's name appended, the source name of the heading that eve puts above that file's text.
    pub const HEADING_OF: &str = "eve's heading of ";
    /// The source of the paragraph in which eve lists the static skills.
    pub const SKILL_LIST: &str = "eve's list of skills";

    /// How the entry of the skill `name` begins in that paragraph. Its description follows.
    pub fn skill_entry(name: &str) -> String {
        format!("- {name}: ")
    }

    /// The name of the skill whose entry is `line`.
    pub fn skill_in(line: &str) -> Option<&str> {
        Some(line.strip_prefix("- ")?.split_once(": ")?.0)
    }

    /// Whether `recorded` is what eve sends for the `authored` text. eve keeps a file's own line endings.
    pub fn is_same_text(authored: &str, recorded: &str) -> bool {
        authored.trim().lines().eq(recorded.trim().lines())
    }

    /// The name of the `count`th part that `source` gives to one prompt, counted from 1.
    pub fn numbered(source: Source, count: u32) -> Source {
        if count == 1 { source } else { format!("{source}{REPEAT}{count}").into() }
    }

    /// The name of `source` without the number that [`numbered`](Self::numbered) gave it.
    pub fn unnumbered(source: &Source) -> &str {
        match source.as_str().rsplit_once(REPEAT) {
            Some((name, count)) if count.parse::<u32>().is_ok() => name,
            _ => source.as_str(),
        }
    }
}

/// The agent that a recorded session ran on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedAgent {
    /// The version of eve, if it was passed to the recorder.
    pub eve: Option<String>,
    /// eve's name for the agent, if another session delegated to this one.
    pub subagent: Option<String>,
}

impl RecordedAgent {
    /// eve's name for the subagent at `path`, such as `b` for `a/b`.
    pub fn name_of(path: &str) -> &str {
        path.rsplit('/').next().unwrap_or(path)
    }
}

/// A part of a changed history. Messages that were there before are not written again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryEdit {
    /// The messages at these indexes in the previous history.
    Keep(Range<usize>),
    /// A new message.
    Add(Message),
}
