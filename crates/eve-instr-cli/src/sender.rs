//! Builds a turn's delivery from the command's options, input and files.

use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use eve_instr_loader::{decode_text, read_at_most};
use eve_instr_model::{
    Attachment, AttachmentError, CallOptions, Caller, Channel, DeliveryId, JsonText, SessionId,
    limits::PDF_BYTES,
};
use eve_instr_runtime::{Delivery, Session};
use serde::Deserialize;

use crate::{
    args::{self, InputArgs, TurnArgs},
    input,
    project::view_if_any,
    ui::{say, text},
};

/// A turn's input, whose files are read only when its delivery is built.
pub(crate) struct TurnInput {
    pub(crate) text: String,
    pub(crate) files: Vec<InputFile>,
    pub(crate) schema: Option<JsonText>,
    pub(crate) id: Option<DeliveryId>,
}

impl TurnInput {
    pub(crate) fn from_args(InputArgs { files, schema, text }: InputArgs) -> Result<Self> {
        let schema = schema.as_deref().map(read_schema).transpose()?;
        let files = files.into_iter().map(InputFile::Path).collect();
        Ok(Self { text: input::or_argument(text)?, files, schema, id: None })
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a file must be a path, or an object with `name` and `base64`")]
pub(crate) enum InputFile {
    Path(PathBuf),
    Inline { name: PathBuf, base64: String },
}

/// The caller, the channel and the predecessor that a command's turns carry.
#[derive(Clone)]
pub(crate) struct SenderIdentity {
    pub(crate) caller: Option<Caller>,
    pub(crate) predecessor: Option<SessionId>,
    pub(crate) channel: String,
}

impl SenderIdentity {
    /// Builds the sender from the options. `--continue` defaults to the session's last caller. `--session`
    /// assumes no caller, since a script may serve many callers.
    pub(crate) async fn new(turn: &TurnArgs, session: &Session) -> Result<Self> {
        let caller = match &turn.caller {
            Some(id) => Some(turn.details.caller(Some(id))),
            None if turn.is_for_new_session() => None,
            None => match view_if_any(session).await?.and_then(|view| view.caller) {
                Some(last) if !turn.latest => {
                    let id = text::shell_word(&last.principal_id);
                    say!(
                        Warning,
                        "the session's last turn was from {id}, and this one has no caller"
                    );
                    say!(Hint, "pass --caller {id} with its --attr, or use --continue");
                    None
                }
                last => last,
            },
        };
        Ok(Self { caller, predecessor: turn.predecessor.clone(), channel: turn.channel.clone() })
    }

    /// The caller who approves or denies tool calls, by default the user who runs the command.
    pub(crate) fn decider(&self) -> Caller {
        self.caller.clone().unwrap_or_else(|| args::caller(None))
    }

    pub(crate) fn delivery(&self, text: &str) -> Delivery {
        let channel = Channel { kind: Some(self.channel.clone()), ..Channel::default() };
        let mut delivery = Delivery::new(text).channel(channel);
        if let Some(caller) = &self.caller {
            delivery = delivery.caller(caller.clone());
        }
        match &self.predecessor {
            Some(predecessor) => delivery.predecessor(predecessor.clone()),
            None => delivery,
        }
    }

    /// Builds a delivery with `input`'s files. Text files are inlined, so that every model can read them.
    pub(crate) fn delivery_of(&self, input: TurnInput) -> Result<Delivery> {
        let TurnInput { mut text, files, schema, id } = input;
        let mut attachments = Vec::new();
        for file in files {
            let (content, path) = match file {
                InputFile::Path(path) => (read(&path)?, path),
                InputFile::Inline { name, base64 } => {
                    let content = BASE64_STANDARD.decode(base64);
                    (content.with_context(|| format!("{} is not base64", name.display()))?, name)
                }
            };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match Attachment::new(&*name, &content) {
                Ok(attachment) => attachments.push(attachment),
                Err(AttachmentError::UnknownFormat(_)) => {
                    let content = decode_text(&content).ok().with_context(|| {
                        format!(
                            "{} is not PNG, JPEG, GIF, WebP, PDF or UTF-8 text; convert it",
                            path.display()
                        )
                    })?;
                    text += &format!(
                        "\n\n<file name={name:?}>\n{}\n</file>",
                        content.trim_end_matches('\n')
                    );
                }
                Err(error) => return Err(error.into()),
            }
        }
        let delivery = attachments.into_iter().fold(self.delivery(&text), Delivery::attach);
        let delivery = id.into_iter().fold(delivery, Delivery::id);
        let Some(schema) = schema else { return Ok(delivery) };
        Ok(delivery.options(CallOptions::default().reply_schema(schema)))
    }
}

fn read_schema(path: &Path) -> Result<JsonText> {
    let schema = decode_text(&read(path)?).map_err(anyhow::Error::from);
    let schema = schema.and_then(|text| Ok(JsonText::parse(text.trim())?));
    schema.with_context(|| format!("{} is not JSON", path.display()))
}

/// Reads a file that the user supplies. Fails if the file is over the size limit.
fn read(path: &Path) -> Result<Vec<u8>> {
    match File::open(path).and_then(|file| read_at_most(file, PDF_BYTES as u64)) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            bail!("cannot read {}: {error}; scale it down or split it", path.display())
        }
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}
