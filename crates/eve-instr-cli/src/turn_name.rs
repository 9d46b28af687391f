//! `--turn`: a turn of a stored session, by its number or by its id.

use std::str::FromStr;

use anyhow::{Result, bail};
use eve_instr_runtime::{Session, TranscriptEvent};

use crate::exit::UsageError;

/// A turn as the user named it.
#[derive(Clone)]
pub(crate) enum TurnRef {
    /// Counted from 1.
    Number(u64),
    /// A turn's id, as in the `turn` field of a JSON reply.
    Id(String),
}

impl FromStr for TurnRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(number) => Ok(Self::Number(number)),
            Err(_) if text.starts_with("turn_") => Ok(Self::Id(text.into())),
            Err(_) => Err("give a turn's number, or the id that starts with turn_"),
        }
    }
}

/// The number of `turn` in `session`, if a turn is named.
pub(crate) async fn turn_number(turn: Option<TurnRef>, session: &Session) -> Result<Option<u64>> {
    let id = match turn {
        None => return Ok(None),
        Some(TurnRef::Number(0)) => bail!(UsageError("turns count from 1")),
        Some(TurnRef::Number(number)) => return Ok(Some(number)),
        Some(TurnRef::Id(id)) => id,
    };
    let mut found = None;
    // A redelivery reuses the failed turn's id. Keep the last match, since that turn gave the reply.
    let visited = session.visit_transcript(|item| {
        if matches!(item.event, TranscriptEvent::Input(start) if start.id.as_str() == id) {
            found = Some(item.turn);
        }
    });
    visited.await?;
    if found.is_none() {
        bail!(
            "session `{}` has no turn `{id}`; name the session that gave the reply",
            session.id()
        );
    }
    Ok(found)
}
