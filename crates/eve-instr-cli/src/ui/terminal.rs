//! Lines typed at a terminal, with editing and history.

use anyhow::{Context, Result};
use rustyline::{DefaultEditor, error::ReadlineError};

pub(crate) enum Typed {
    Line(String),
    Interrupt,
    End,
}

/// The line editor, which is lent to another thread for each read so that connections stay served.
pub(crate) struct Terminal(Option<DefaultEditor>);

impl Terminal {
    pub(crate) fn open() -> Result<Self> {
        Ok(Self(Some(DefaultEditor::new()?)))
    }

    pub(crate) async fn read(&mut self, prompt: &'static str, remember: bool) -> Result<Typed> {
        let mut editor = self.0.take().context("the terminal was lost")?;
        let (line, editor) =
            tokio::task::spawn_blocking(move || (editor.readline(prompt), editor)).await?;
        let editor = self.0.insert(editor);
        Ok(match line {
            Ok(line) => {
                if remember {
                    editor.add_history_entry(&line)?;
                }
                Typed::Line(line)
            }
            Err(ReadlineError::Interrupted) => Typed::Interrupt,
            Err(ReadlineError::Eof) => Typed::End,
            Err(error) => return Err(error.into()),
        })
    }

    /// `None` if the user breaks off.
    pub(crate) async fn confirm(&mut self, question: &'static str) -> Result<Option<bool>> {
        while let Typed::Line(answer) = self.read(question, false).await? {
            match answer.trim().to_lowercase().as_str() {
                "y" | "yes" => return Ok(Some(true)),
                "n" | "no" => return Ok(Some(false)),
                _ => {}
            }
        }
        Ok(None)
    }
}
