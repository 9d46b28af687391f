//! Lines typed at a terminal, with editing, history and completion.

use anyhow::{Context, Result};
use rustyline::{
    CompletionType, Config, Editor, Helper, completion::Completer, error::ReadlineError,
    highlight::Highlighter, hint::Hinter, history::DefaultHistory, validate::Validator,
};

pub(crate) enum Typed {
    Line(String),
    Interrupt,
    End,
}

pub(crate) enum Verdict {
    Yes,
    /// With the reason, if one was given.
    No(Option<String>),
}

/// The line editor, which is lent to another thread for each read so that connections stay served.
pub(crate) struct Terminal(Option<Editor<Commands, DefaultHistory>>);

impl Terminal {
    /// Tab completes any of `commands` at the start of a line.
    pub(crate) fn open(commands: &'static [&'static str]) -> Result<Self> {
        let mut editor =
            Editor::with_config(Config::builder().completion_type(CompletionType::List).build())?;
        editor.set_helper(Some(Commands(commands)));
        Ok(Self(Some(editor)))
    }

    /// Reads lines for as long as they end in a backslash. Pasted lines come as one.
    pub(crate) async fn read_message(&mut self) -> Result<Typed> {
        let mut message = String::new();
        loop {
            let line = match self.read(if message.is_empty() { "> " } else { "… " }).await? {
                Typed::Line(line) => line,
                other => return Ok(other),
            };
            match line.strip_suffix('\\') {
                Some(start) => message += &format!("{start}\n"),
                None => break message += &line,
            }
        }
        if let Some(editor) = &mut self.0 {
            editor.add_history_entry(&message)?;
        }
        Ok(Typed::Line(message))
    }

    async fn read(&mut self, prompt: &'static str) -> Result<Typed> {
        let mut editor = self.0.take().context("the terminal was lost")?;
        let (line, editor) =
            tokio::task::spawn_blocking(move || (editor.readline(prompt), editor)).await?;
        self.0 = Some(editor);
        Ok(match line {
            Ok(line) => Typed::Line(line),
            Err(ReadlineError::Interrupted) => Typed::Interrupt,
            Err(ReadlineError::Eof) => Typed::End,
            Err(error) => return Err(error.into()),
        })
    }

    /// `None` if the user breaks off.
    pub(crate) async fn confirm(&mut self, question: &'static str) -> Result<Option<Verdict>> {
        while let Typed::Line(answer) = self.read(question).await? {
            let answer = answer.trim();
            let (word, reason) = answer.split_once([' ', ',', ':']).unwrap_or((answer, ""));
            match (word.to_lowercase().as_str(), reason.trim()) {
                ("y" | "yes", "") => return Ok(Some(Verdict::Yes)),
                ("n" | "no", "") => return Ok(Some(Verdict::No(None))),
                ("n" | "no", reason) => return Ok(Some(Verdict::No(Some(reason.into())))),
                _ => {}
            }
        }
        Ok(None)
    }
}

struct Commands(&'static [&'static str]);

impl Completer for Commands {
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

impl Hinter for Commands {
    type Hint = String;
}

impl Highlighter for Commands {}
impl Validator for Commands {}
impl Helper for Commands {}
