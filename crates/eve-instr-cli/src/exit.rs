//! Converts a command's result into a message and an exit status.

use std::{fmt, process::ExitCode};

use eve_instr_loader::LoadError;
use eve_instr_model::{SessionId, Usage};
use eve_instr_runtime::{Error, FailureKind, TooLargeCause, WaitingCall, WaitingFor};
use serde_json::{Value, json};

use crate::ui::{self, say, text};

const EARLIER_TURN: &str =
    "nothing was sent, since an earlier turn is parked; answer its calls first";

/// A usage error that the argument parser cannot detect. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub(crate) &'static str);

/// A failure whose details the command has already printed.
#[derive(Debug, thiserror::Error)]
#[error("problems were found")]
pub(crate) struct AlreadyReported;

/// A turn that gave no reply.
#[derive(Debug)]
pub(crate) struct TurnFailed {
    pub(crate) session: SessionId,
    pub(crate) error: Error,
    pub(crate) usage: Usage,
    /// Whether `resume` can continue the turn.
    pub(crate) is_stranded: bool,
    /// Whether the session is still parked, because the answer to its tool calls could not be applied.
    pub(crate) is_parked: bool,
    /// Whether the turn ran until it parked. An `Error::Parked` is otherwise a refusal.
    pub(crate) has_parked: bool,
}

impl fmt::Display for TurnFailed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for TurnFailed {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

/// Prints a failure on standard output, for the program that reads a command's JSON.
pub(crate) type FailurePrinter = fn(&anyhow::Error) -> anyhow::Result<()>;

pub(crate) fn print_as_json(error: &anyhow::Error) -> anyhow::Result<()> {
    ui::print_json(&as_json(error))
}

pub(crate) fn report(result: anyhow::Result<()>, printer: Option<FailurePrinter>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.is::<AlreadyReported>() {
        return ExitCode::FAILURE;
    }
    show(&error);
    if let Some(print) = printer {
        // If printing fails too, the exit status still reports the failure.
        let _ = print(&error);
    }
    ExitCode::from(match session_error(&error) {
        Some(Error::Parked { .. }) => 3,
        Some(Error::BlankInput) => 2,
        _ if error.is::<UsageError>() => 2,
        _ => 1,
    })
}

pub(crate) fn session_error(error: &anyhow::Error) -> Option<&Error> {
    error.downcast_ref().or(error.downcast_ref::<TurnFailed>().map(|failed| &failed.error))
}

pub(crate) fn show(error: &anyhow::Error) {
    match (error.downcast_ref(), session_error(error)) {
        (Some(LoadError::Invalid(problems)), _) => {
            problems.iter().for_each(|problem| ui::diagnostic(ui::MessageLevel::Error, problem));
        }
        (_, Some(Error::Parked { session, calls })) => {
            explain_refusal(error);
            show_parked(session, calls);
            if let Some(context) = error.downcast_ref::<String>() {
                say!(Note, "{context}");
            }
        }
        (_, cause) => {
            say!(Error, "{error:#}");
            if let Some(hint) = cause.and_then(hint) {
                say!(Hint, "{hint}");
            }
            if let Some(TurnFailed { session, is_stranded: true, .. }) = error.downcast_ref() {
                let session = text::shell_word(session.as_str());
                say!(
                    Hint,
                    "its steps are kept, and `eve-instr resume {session}` carries on from them"
                );
            }
            if let Some(TurnFailed { session, is_parked: true, .. }) = error.downcast_ref() {
                let session = text::shell_word(session.as_str());
                say!(
                    Hint,
                    "the call still waits; answer it again once the code works, refuse it with \
                     --deny, or give the turn up with `eve-instr clear {session}`"
                );
            }
        }
    }
}

/// Whether the calls of an `Error::Parked` are an earlier turn's, which kept this command's from starting.
fn is_refused(error: &anyhow::Error) -> bool {
    !error.downcast_ref::<TurnFailed>().is_some_and(|failed| failed.has_parked)
}

/// Says that nothing was sent, if an earlier turn's calls are the cause of an `Error::Parked`.
pub(crate) fn explain_refusal(error: &anyhow::Error) {
    if is_refused(error) {
        say!(Error, "{EARLIER_TURN}");
    }
}

pub(crate) fn as_json(error: &anyhow::Error) -> Value {
    let mut report = match session_error(error) {
        Some(Error::Parked { session, calls }) if is_refused(error) => {
            json!({ "session": session, "parked": calls, "error": { "message": EARLIER_TURN } })
        }
        Some(Error::Parked { session, calls }) => json!({ "session": session, "parked": calls }),
        _ => json!({ "error": { "message": format!("{error:#}") } }),
    };
    if let Some(Error::Model(failure)) = session_error(error) {
        report["error"]["status"] = json!(failure.status);
    }
    if let Some(LoadError::Invalid(problems)) = error.downcast_ref() {
        report["error"]["problems"] = json!(problems);
    }
    if let Some(TurnFailed { session, usage, .. }) = error.downcast_ref() {
        (report["session"], report["usage"]) = (json!(session), json!(usage));
    }
    report
}

fn hint(error: &Error) -> Option<String> {
    const WINDOW: &str = "if the model's window is larger, --context-window states it";
    Some(match error {
        Error::NotFound(_) => "`eve-instr sessions` lists those that exist".into(),
        Error::ToolChanged { .. } => {
            "`eve-instr resume ID --approve --accept-changed` runs the call on the new code".into()
        }
        Error::StepLimit(_) => "--max-steps sets the limit".into(),
        Error::ResolverTimedOut { .. } => "--resolver-timeout sets the limit".into(),
        Error::Damaged { session, last_whole_turn: Some(turn), .. } => {
            let session = text::shell_word(session.as_str());
            format!("`eve-instr fork {session} NEW --turn {turn}` saves what is whole")
        }
        Error::DoesNotFit(why) if why.cause == TooLargeCause::History => {
            format!("`eve-instr compact ID` tries the summary again; {WINDOW}")
        }
        Error::DoesNotFit(_) => WINDOW.into(),
        Error::Model(failure) if failure.kind == FailureKind::Overflow => {
            "--context-window states the model's window, and `eve-instr preview` shows what fills it".into()
        }
        _ => return None,
    })
}

fn show_parked(session: &SessionId, calls: &[WaitingCall]) {
    let several = calls.len() > 1;
    for waiting in calls {
        let id =
            if several { text::one_line(&format!(" ({})", waiting.call.id)) } else { "".into() };
        say!(Parked, "{}", text::waiting_call(waiting) + &id);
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
    say!(Hint, "{hint}");
}
