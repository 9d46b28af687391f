//! Lines typed at a terminal, with editing, history and completion.

use anyhow::{Context, Result};
use rustyline::{
    CompletionType, Config, Editor, Helper, completion::Completer, error::ReadlineError,
    highlight::Highlighter, hint::Hinter, history::DefaultHistory, validate::Validator,
};

use crate::{commands::approvals::Decision, shutdown::Shutdown};

/// What the user did at a prompt.
pub(super) enum TerminalInput {
    Line(String),
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D, or SIGTERM.
    End,
}

/// Reads what the user types at a chat's prompt.
pub(super) struct LineEditor<'a> {
    /// Moved to a blocking thread for each read, so that the async thread keeps serving connections.
    editor: Option<Editor<SlashCompleter, DefaultHistory>>,
    shutdown: &'a Shutdown,
}

impl<'a> LineEditor<'a> {
    /// Creates an editor in which Tab completes any of `commands` at the start of a line.
    pub(super) fn open(commands: &'static [&'static str], shutdown: &'a Shutdown) -> Result<Self> {
        let mut editor =
            Editor::with_config(Config::builder().completion_type(CompletionType::List).build())?;
        editor.set_helper(Some(SlashCompleter(commands)));
        Ok(Self { editor: Some(editor), shutdown })
    }

    /// Reads one message, which continues while lines end in a backslash. A multi-line paste is one message.
    pub(super) async fn read_message(&mut self) -> Result<TerminalInput> {
        let mut message = String::new();
        loop {
            let line = match self.read(if message.is_empty() { "> " } else { "… " }).await? {
                TerminalInput::Line(line) => line,
                other => return Ok(other),
            };
            match line.strip_suffix('\\') {
                Some(start) => message += &format!("{start}\n"),
                None => break message += &line,
            }
        }
        if let Some(editor) = &mut self.editor {
            editor.add_history_entry(&message)?;
        }
        Ok(TerminalInput::Line(message))
    }

    async fn read(&mut self, prompt: &'static str) -> Result<TerminalInput> {
        let lent = self.editor.take();
        #[cfg(unix)]
        let mode = TerminalMode::save();
        let reading = async {
            let mut editor = lent.context("the terminal was lost")?;
            let read = tokio::task::spawn_blocking(move || (editor.readline(prompt), editor));
            anyhow::Ok(read.await?)
        };
        let Some(read) = self.shutdown.unless_requested(reading).await else {
            #[cfg(unix)]
            mode.restore();
            return Ok(TerminalInput::End);
        };
        let (line, editor) = read?;
        self.editor = Some(editor);
        Ok(match line {
            Ok(line) => TerminalInput::Line(line),
            Err(ReadlineError::Interrupted) => TerminalInput::Interrupt,
            Err(ReadlineError::Eof) => TerminalInput::End,
            Err(error) => return Err(error.into()),
        })
    }

    /// Asks until the answer is yes or no. Returns `None` on Ctrl-C or Ctrl-D.
    pub(super) async fn confirm(&mut self, question: &'static str) -> Result<Option<Decision>> {
        while let TerminalInput::Line(answer) = self.read(question).await? {
            let answer = answer.trim();
            let (word, reason) = answer.split_once([' ', ',', ':']).unwrap_or((answer, ""));
            match (word.to_lowercase().as_str(), reason.trim()) {
                ("y" | "yes", "") => return Ok(Some(Decision::Approve)),
                ("n" | "no", reason) => return Ok(Some(Decision::Deny(reason.into()))),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// The terminal's settings, saved before a read, since an abandoned read leaves the terminal in raw mode.
#[cfg(unix)]
struct TerminalMode(nix::Result<nix::sys::termios::Termios>);

#[cfg(unix)]
impl TerminalMode {
    fn save() -> Self {
        Self(nix::sys::termios::tcgetattr(std::io::stdin()))
    }

    /// Restores the settings. Errors are ignored, since they mean that the terminal is gone.
    fn restore(self) {
        use nix::sys::termios::{SetArg, tcsetattr};

        const END_BRACKETED_PASTE: &str = "\x1b[?2004l\n";
        let _ = self.0.and_then(|mode| tcsetattr(std::io::stdin(), SetArg::TCSANOW, &mode));
        let _ = crate::ui::print(END_BRACKETED_PASTE);
    }
}

/// The slash commands that Tab completes.
struct SlashCompleter(&'static [&'static str]);

impl Completer for SlashCompleter {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = line.get(..cursor).unwrap_or(line);
        let matching =
            self.0.iter().filter(|command| !typed.is_empty() && command.starts_with(typed));
        Ok((0, matching.map(ToString::to_string).collect()))
    }
}

impl Hinter for SlashCompleter {
    type Hint = String;
}

impl Highlighter for SlashCompleter {}
impl Validator for SlashCompleter {}
impl Helper for SlashCompleter {}
