//! Displays a running turn, and converts its outcome into the command's result.

use anyhow::{Result, bail};
use eve_instr_runtime::{Error, Outcome, RunningTurn, Session};
use serde_json::json;

use super::watch::watch;
use crate::{args::OutputFormat, exit::TurnFailed, project::Project, ui};

/// Displays the turn until it ends. Fails with `Error::Parked` if the turn parks, just as when the session
/// was already parked.
pub(super) async fn finish(
    project: &Project,
    session: &Session,
    turn: RunningTurn,
    format: OutputFormat,
) -> Result<()> {
    let (outcome, usage) = watch(project, turn, format).await?;
    let id = session.id().clone();
    let has_parked = matches!(outcome, Ok(Outcome::Parked(_)));
    let error = match outcome {
        Ok(Outcome::Replied(reply)) if format.json => {
            return ui::print_json(&json!({ "session": id, "reply": reply }));
        }
        Ok(Outcome::Replied(_)) => return Ok(()),
        Ok(Outcome::Parked(calls)) => Error::Parked { session: id.clone(), calls },
        Err(error) => error,
    };
    // The hints are about this command's turn. After a refusal, the session's state is an earlier turn's.
    let is_code_failure = matches!(error, Error::Resolver { .. } | Error::ResolverTimedOut { .. });
    let is_from_turn = is_code_failure
        || matches!(
            error,
            Error::Model(_)
                | Error::ModelUnavailable { .. }
                | Error::StepLimit(_)
                | Error::DoesNotFit(_)
                | Error::InvalidToolSchema { .. }
                | Error::Cancelled
        );
    let view = if is_from_turn { session.view().await.ok() } else { None };
    let is_stranded = view.as_ref().is_some_and(|view| view.is_stranded);
    let is_parked = is_code_failure && view.is_some_and(|view| !view.waiting.is_empty());
    bail!(TurnFailed { session: id, error, usage, is_stranded, is_parked, has_parked })
}
