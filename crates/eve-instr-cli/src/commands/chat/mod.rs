//! `chat`: many turns, from a terminal or from a pipe.

mod json;

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result, bail};
use eve_instr_loader::Build;
use eve_instr_model::{Message, Origin};
use eve_instr_runtime::{Error, Runtime, Session, SessionStatus, WaitingCall, WaitingFor};

use super::{approvals, controls, explain, history, outcome, preview};
use crate::{
    args::{Format, TurnArgs},
    exit,
    input::PipedText,
    project::{Access, Project},
    sender::Sender,
    ui::{
        self, Level,
        terminal::{Terminal, Typed, Verdict},
        text,
    },
};

const HELP: &str = "\
/preview [TEXT]  the prompt that TEXT would make
/history         what the model sees now
/explain [N]     past calls and their cache, or call N
/clear           empty the model's history
/compact         replace finished turns with a summary
/new             start another session
/quit            leave, as Ctrl-D does
End a line with \\ to go on in the next, and start one with // to send a leading /.";
const COMMANDS: &[&str] =
    &["/clear", "/compact", "/explain", "/help", "/history", "/new", "/preview", "/quit"];

/// Talk to the agent, picking up edits between turns
#[derive(clap::Args)]
#[command(after_help = "With piped input, each line is one turn.\n\n\
        Examples:\n  eve-instr chat --continue\n  eve-instr chat --session demo < questions.txt\n  \
        echo '{\"text\": \"Hello\"}' | eve-instr chat --json")]
pub(crate) struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    /// Read requests and print events, each one JSON object on a line
    #[arg(long = "json")]
    speaks_json: bool,
}

pub(super) async fn run(project: &Project, Args { turn, speaks_json }: Args) -> Result<()> {
    let ended = talk(project, &turn, speaks_json).await;
    if let (Err(error), true) = (&ended, speaks_json) {
        json::emit("error", None, json::failure(error))?;
    }
    ended
}

async fn talk(project: &Project, turn: &TurnArgs, speaks_json: bool) -> Result<()> {
    let build = project.load()?;
    let variables = project.loader.variables()?;
    let runtime = project.connected(&build, Access::Create).await?;
    let session = project.session_for(&runtime, turn).await?;
    let sender = Sender::new(turn, &session).await?;
    let chat = Chat { project, turn, sender, build, variables, runtime, session };
    if io::stdin().is_terminal() && !speaks_json {
        chat.at_terminal().await
    } else {
        chat.on_pipe(speaks_json).await
    }
}

struct Chat<'a> {
    project: &'a Project,
    turn: &'a TurnArgs,
    build: Build,
    variables: BTreeMap<String, String>,
    sender: Sender,
    runtime: Runtime,
    session: Session,
}

impl Chat<'_> {
    /// Each line is a turn, whatever it starts with. Later lines follow on from earlier ones, so the
    /// first failure ends the chat, unless a program is there to be told of it in JSON.
    async fn on_pipe(mut self, speaks_json: bool) -> Result<()> {
        if self.turn.session.is_none() && !speaks_json {
            ui::say(Level::Note, format!("session {}", self.session.id()));
        }
        let mut input = PipedText::new();
        for number in 1_u64.. {
            let reading = tokio::task::spawn_blocking(move || (input.next_line(), input));
            let line;
            (line, input) = tokio::select! {
                read = reading => read?,
                Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted"),
            };
            let Some(line) = line.with_context(|| format!("stopped at line {number}"))? else {
                break;
            };
            if !line.trim().is_empty() {
                if ui::output_is_closed() {
                    bail!(
                        "standard output is closed, so line {number} and those after it were not sent"
                    );
                }
                self.pick_up_edits().await;
                let sent = if speaks_json {
                    self.answer_json(&line).await
                } else {
                    self.send(&line).await
                };
                sent.with_context(|| format!("stopped at line {number}"))?;
            }
        }
        Ok(())
    }

    async fn at_terminal(mut self) -> Result<()> {
        let id = self.session.id();
        ui::say(Level::Note, format!("session {id} (/help lists commands, and Ctrl-D leaves)"));
        self.recap().await?;
        let mut terminal = Terminal::open(COMMANDS)?;
        loop {
            if let Err(error) = self.ask_for_approvals(&mut terminal).await {
                exit::show(&error);
            }
            let line = match terminal.read_message().await? {
                Typed::Line(line) if line.trim().is_empty() => continue,
                Typed::Line(line) if matches!(line.trim(), "/quit" | "/exit") => {
                    return self.leave().await;
                }
                Typed::Line(line) => line,
                Typed::Interrupt => continue,
                Typed::End => return self.leave().await,
            };
            self.pick_up_edits().await;
            let result = match line.strip_prefix('/') {
                Some(command) if !command.starts_with('/') => self.command(command).await,
                escaped => self.send(escaped.unwrap_or(&line)).await,
            };
            if let Err(error) = ignoring_parking(result) {
                exit::show(&error);
            }
        }
    }

    /// Shows where a session that is taken up again was left.
    async fn recap(&self) -> Result<()> {
        let view = match self.session.view().await {
            Err(Error::NotFound(_)) => return Ok(()),
            view => view?,
        };
        ui::say(Level::Note, format!("{} so far.", text::count(view.turns, "turn")));
        let messages: Vec<_> = view.prompt.messages.iter().collect();
        let is_input = |message: &&Message| matches!(message.origin, Origin::Delivery { .. });
        let Some(input) = messages.iter().rposition(is_input) else { return Ok(()) };
        let columns = ui::width() - 4;
        ui::say(Level::Note, format!("> {}", text::excerpt(&messages[input].text(), columns)));
        if let Some(reply) =
            messages[input..].iter().rfind(|message| message.origin == Origin::Model)
        {
            ui::say(Level::Note, text::excerpt(&reply.text(), columns));
        }
        Ok(())
    }

    /// A call that still waits is work left undone.
    async fn leave(&self) -> Result<()> {
        match self.session.view().await.map(|view| view.status) {
            Ok(SessionStatus::Parked(calls)) => {
                bail!(Error::Parked { session: self.session.id().clone(), calls })
            }
            _ => Ok(()),
        }
    }

    async fn send(&self, text: &str) -> Result<()> {
        let running = self.session.send(self.sender.delivery(text));
        outcome::finish(self.project, &self.session, running, Format::default()).await
    }

    async fn command(&mut self, line: &str) -> Result<()> {
        let (session, format) = (&self.session, Format::default());
        let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
        let result = match (name, argument.trim()) {
            ("help", _) => Ok(ui::print(&format!("{HELP}\n"))?),
            ("preview", text) => {
                let text = if text.is_empty() { "(your next message)" } else { text };
                preview::show(&session.preview(self.sender.delivery(text)).await?, format)
            }
            ("history", "") => history::show(session, format).await,
            ("explain", "") => explain::show(session, None, false, format).await,
            ("explain", call) => {
                let call = call.parse().ok().context("/explain takes the number of a call")?;
                explain::show(session, Some(call), false, format).await
            }
            ("new", "") => {
                self.session = self.project.new_session(&self.runtime)?;
                self.sender.predecessor = None;
                ui::say(Level::Note, format!("session {}", self.session.id()));
                Ok(())
            }
            ("clear", "") => controls::clear(session).await,
            ("compact", "") => tokio::select! {
                result = controls::compact(session) => result,
                Ok(()) = tokio::signal::ctrl_c() => bail!("the compaction was cancelled"),
            },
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

    /// Asks about each waiting call and resumes, until none waits or the user breaks off.
    async fn ask_for_approvals(&self, terminal: &mut Terminal) -> Result<()> {
        loop {
            let asked = match approvals::awaiting_approval(&self.session).await {
                Err(Error::NotFound(_)) => Vec::new(),
                asked => asked?,
            };
            let mut answers = Vec::new();
            for waiting in &asked {
                ui::say(Level::Parked, text::waiting_call(waiting));
                let (approve, note) =
                    match terminal.confirm("Run it? [y/n], or n and why: ").await? {
                        Some(Verdict::Yes) => (true, None),
                        Some(Verdict::No(note)) => (false, note),
                        None => return Ok(()),
                    };
                answers.push(approvals::decide(waiting, approve, self.sender.decider(), note));
            }
            if answers.is_empty() {
                return Ok(());
            }
            let running = self.session.resume(answers);
            ignoring_parking(
                outcome::finish(self.project, &self.session, running, Format::default()).await,
            )?;
        }
    }

    async fn pick_up_edits(&mut self) {
        if !self.build.is_current()
            && let Err(error) = self.redeploy().await
        {
            exit::show(&error);
            ui::say(Level::Note, "Carrying on with the last good build.");
        }
    }

    async fn redeploy(&mut self) -> Result<()> {
        let (build, variables) = (self.project.load_strict()?, self.project.loader.variables()?);
        // Deploying resets module variables, so an edit that changes nothing must not.
        if build.manifest().digest() != self.build.manifest().digest()
            || build.notes() != self.build.notes()
            || variables != self.variables
        {
            let runtime = self.project.connected(&build, Access::Create).await?;
            self.session = self.project.session(&runtime, self.session.id().clone());
            let deployment = runtime.agent().deployment();
            self.runtime = runtime;
            ui::say(Level::Note, format!("Picked up edits: deployment {deployment:.12}."));
        }
        (self.build, self.variables) = (build, variables);
        Ok(())
    }
}

/// A call that needs approval is asked about in place, so it is no failure here.
fn ignoring_parking(result: Result<()>) -> Result<()> {
    let asks = |call: &WaitingCall| call.waiting_for == WaitingFor::Approval;
    result.or_else(|error| match exit::session_error(&error) {
        Some(Error::Parked { calls, .. }) if calls.iter().any(asks) => Ok(()),
        _ => Err(error),
    })
}
