//! `chat` at a terminal: line editing, slash commands and questions about approvals.

use anyhow::{Context, Result, bail};
use eve_instr_model::{Message, Origin, is_blank};
use eve_instr_runtime::Error;

use super::{
    line_editor::{LineEditor, TerminalInput},
    state::Chat,
};
use crate::{
    args::OutputFormat,
    commands::{approvals::needs_approval, controls, explain, history, outcome, preview},
    exit,
    project::view_if_any,
    ui::{self, say, text},
};

const HELP: &str = "\
/preview [TEXT]  the prompt that TEXT would make
/history         what the model sees now
/explain [N]     past calls and their cache, or call N
/clear           empty the model's history
/compact         replace finished turns with a summary
/new             start another session
/quit            leave, as /exit and Ctrl-D do
End a line with \\ to go on in the next, and start one with // to send a leading /.";
const COMMANDS: &[&str] =
    &["/clear", "/compact", "/explain", "/help", "/history", "/new", "/preview", "/quit"];

pub(super) async fn run(mut chat: Chat<'_>) -> Result<()> {
    let id = chat.session.id();
    say!(Note, "session {id} (/help lists commands, and Ctrl-D leaves)");
    recap(&chat).await?;
    let mut terminal = LineEditor::open(COMMANDS, chat.project.shutdown())?;
    loop {
        if let Err(error) = ask_for_approvals(&chat, &mut terminal).await {
            exit::show(&error);
        }
        let line = match terminal.read_message().await? {
            TerminalInput::Line(line) if is_blank(&line) => continue,
            TerminalInput::Line(line) if matches!(line.trim(), "/quit" | "/exit") => {
                return leave(&chat).await;
            }
            TerminalInput::Line(line) => line,
            TerminalInput::Interrupt => continue,
            TerminalInput::End => return leave(&chat).await,
        };
        chat.pick_up_edits().await;
        let result = match line.strip_prefix('/') {
            Some(command) if !command.starts_with('/') => run_command(&mut chat, command).await,
            escaped => chat.send(escaped.unwrap_or(&line)).await,
        };
        if let Err(error) = ignoring_parking(result) {
            exit::show(&error);
        }
    }
}

/// Shows the last exchange of a session that already has turns.
async fn recap(chat: &Chat<'_>) -> Result<()> {
    let Some(view) = view_if_any(&chat.session).await? else { return Ok(()) };
    say!(Note, "{} so far.", text::counted(view.turns, "turn"));
    let messages: Vec<_> = view.prompt.messages.iter().collect();
    let is_input = |message: &&Message| matches!(message.origin, Origin::Delivery { .. });
    let Some(input) = messages.iter().rposition(is_input) else { return Ok(()) };
    let columns = ui::width() - 4;
    say!(Note, "> {}", text::excerpt(&messages[input].text(), columns));
    if let Some(reply) = messages[input..].iter().rfind(|message| message.origin == Origin::Model) {
        say!(Note, "{}", text::excerpt(&reply.text(), columns));
    }
    Ok(())
}

/// Ends the chat, with the parked exit status if a call still waits.
async fn leave(chat: &Chat<'_>) -> Result<()> {
    match chat.session.view().await.map(|view| view.waiting) {
        Ok(calls) if !calls.is_empty() => {
            let session = chat.session.id().clone();
            let error = Error::Parked { session: session.clone(), calls };
            let (usage, is_stranded, is_parked) = Default::default();
            bail!(exit::TurnFailed {
                session,
                error,
                usage,
                is_stranded,
                is_parked,
                has_parked: true
            })
        }
        _ => Ok(()),
    }
}

async fn run_command(chat: &mut Chat<'_>, line: &str) -> Result<()> {
    let (session, format) = (&chat.session, OutputFormat::default());
    let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
    let result = match (name, argument.trim()) {
        ("help", _) => Ok(ui::print(&format!("{HELP}\n"))?),
        ("preview", text) => {
            let text = if text.is_empty() { "(your next message)" } else { text };
            preview::show(
                chat.project,
                &session.preview(chat.sender.delivery(text)).await?,
                format,
            )?;
            Ok(ui::on_eve::show(ui::on_eve::notice(&chat.build), false)?)
        }
        ("history", "") => history::show(session, format).await,
        ("explain", "") => explain::all_calls(session, &Default::default(), format).await,
        ("explain", call) => {
            let call = call.parse().ok().context("/explain takes the number of a call")?;
            explain::one_call(session, &Default::default(), call, format).await
        }
        ("new", "") => {
            chat.session = chat.sessions.fresh()?;
            chat.sender.predecessor = None;
            say!(Note, "session {}", chat.session.id());
            Ok(())
        }
        ("clear", "") => controls::clear(chat.project, session).await,
        ("compact", "") => controls::compact(chat.project, session).await,
        _ => {
            bail!("`/{line}` is not a command; /help lists them, and // sends a leading slash")
        }
    };
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Error::NotFound(_))) => {
            bail!("this session has no turns yet")
        }
        result => result,
    }
}

/// Asks about each waiting call and resumes the turn, until no call waits or the user cancels.
async fn ask_for_approvals(chat: &Chat<'_>, terminal: &mut LineEditor<'_>) -> Result<()> {
    loop {
        let Some(view) = view_if_any(&chat.session).await? else { return Ok(()) };
        let mut answers = Vec::new();
        for waiting in view.waiting.into_iter().filter(needs_approval) {
            say!(Parked, "{}", text::waiting_call(&waiting));
            let Some(decision) = terminal.confirm("Run it? [y/n], or n and why: ").await? else {
                return Ok(());
            };
            answers.push(decision.answer(&waiting, chat.sender.decider()));
        }
        if answers.is_empty() {
            return Ok(());
        }
        let running = chat.session.resume(answers);
        ignoring_parking(
            outcome::finish(chat.project, &chat.session, running, OutputFormat::default()).await,
        )?;
    }
}

/// Drops the error of a turn that parked for approval, since the chat asks for that approval next.
fn ignoring_parking(result: Result<()>) -> Result<()> {
    result.or_else(|error| match exit::session_error(&error) {
        Some(Error::Parked { calls, .. }) if calls.iter().any(needs_approval) => {
            exit::explain_refusal(&error);
            Ok(())
        }
        _ => Err(error),
    })
}
