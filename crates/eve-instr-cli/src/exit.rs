//! Turns how a command ended into a message and an exit status.

use std::{io, process::ExitCode};

use eve_instr_loader::LoadError;
use eve_instr_model::SessionId;
use eve_instr_runtime::{Error, WaitingCall, WaitingFor};

use crate::ui::{self, text};

/// The command was given wrongly, in a way that parsing alone cannot tell.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) &'static str);

pub(crate) fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    show(&error);
    ExitCode::from(match error.downcast_ref() {
        Some(Error::Parked { .. }) => 3,
        Some(Error::BlankInput) => 2,
        _ if error.is::<Usage>() => 2,
        _ => 1,
    })
}

pub(crate) fn show(error: &anyhow::Error) {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(LoadError::Invalid(problems)), _) => {
            problems.iter().for_each(|problem| ui::diagnostic(ui::Level::Error, problem));
        }
        (_, Some(Error::Parked { session, calls })) => show_parked(session, calls),
        (_, runtime_error) => {
            ui::say(ui::Level::Error, format!("{error:#}"));
            if let Some(hint) = runtime_error.and_then(hint) {
                ui::say(ui::Level::Hint, hint);
            }
        }
    }
}

fn hint(error: &Error) -> Option<&'static str> {
    match error {
        Error::NotFound(_) => Some("`eve-instr sessions` lists those that exist"),
        Error::StepLimit(_) => Some("--max-steps sets the limit"),
        Error::Model(eve_instr_runtime::ModelError::Overflow(_)) => {
            Some("send less at a time, or clear the session; --context-window states the window")
        }
        _ => None,
    }
}

fn show_parked(session: &SessionId, calls: &[WaitingCall]) {
    let several = calls.len() > 1;
    for waiting in calls {
        let id =
            if several { text::one_line(&format!(" ({})", waiting.call.id)) } else { "".into() };
        ui::say(ui::Level::Parked, text::waiting_call(waiting) + &id);
    }
    let session = text::shell_word(session.as_str());
    let hint = if calls.iter().any(|call| call.waiting_for == WaitingFor::Approval) {
        let one = if several { "; --call ID decides on one" } else { "" };
        format!(
            "run `eve-instr resume {session} --approve` or --deny, with the same global options{one}"
        )
    } else {
        format!("the program that runs the tool resumes it; `eve-instr clear {session}` gives up")
    };
    ui::say(ui::Level::Hint, hint);
}
