//! The input for a new turn.

use std::sync::Arc;

use eve_instr_model::{
    Attachment, CallOptions, Caller, Channel, DeliveryId, Headers, Message, MessageRole, Origin,
    SessionId, Utterance,
    host::Secrets,
    is_blank,
    journal::TurnStart,
    limits::{ATTACHMENTS, IMPORT_BYTES, INPUT_BYTES},
};
use eve_instr_store::CommitKey;

use crate::{
    Error, Session,
    checks::{check_attributes, check_caller, check_options},
};

/// The input of one turn. A string converts into a `Delivery`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Delivery {
    pub(crate) text: Arc<str>,
    pub(crate) id: Option<DeliveryId>,
    pub(crate) caller: Option<Arc<Caller>>,
    channel: Channel,
    attachments: Vec<Attachment>,
    options: CallOptions,
    pub(crate) predecessor: Option<SessionId>,
    pub(crate) imported: Vec<Message>,
    secrets: Secrets,
}

impl Delivery {
    /// A delivery with no caller.
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self {
            text: text.into(),
            id: None,
            caller: None,
            channel: Channel::default(),
            attachments: Vec::new(),
            options: CallOptions::default(),
            predecessor: None,
            imported: Vec::new(),
            secrets: Secrets::default(),
        }
    }

    /// Makes the delivery idempotent. If it is sent again, a finished turn returns its stored reply, an
    /// interrupted turn resumes, and a failed turn is retried from its last stored step.
    pub fn id(self, id: DeliveryId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Sets the caller.
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller: Some(Arc::new(caller)), ..self }
    }

    /// Sets the channel by which the input came.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Short for sending this one delivery through [`Session::with_secret`]. It overrides a secret
    /// of the same name that the handle has.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.secrets.insert(name, value);
        self
    }

    /// Shows the model an image or a PDF with the text.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// Sets options for this turn's model calls, overriding the runtime's. They are stored with the turn,
    /// except for headers, so a resumed turn does not have the headers.
    pub fn options(self, options: CallOptions) -> Self {
        Self { options, ..self }
    }

    /// Starts the session as the successor of `session`, whose events resolvers may then read.
    pub fn predecessor(self, session: SessionId) -> Self {
        Self { predecessor: Some(session), ..self }
    }

    /// Starts the session from a conversation that took place elsewhere.
    pub fn imported(self, conversation: impl IntoIterator<Item = Utterance>) -> Self {
        let message = |Utterance { role, text }| match role {
            MessageRole::Assistant => Message::new(Origin::ImportedReply, text),
            MessageRole::User | MessageRole::Tool => Message::new(Origin::ImportedInput, text),
        };
        Self { imported: conversation.into_iter().map(message).collect(), ..self }
    }

    /// The handle that runs this delivery's turn: `session`, with each [`secret`](Self::secret).
    pub(crate) fn handle(&self, session: Session) -> Session {
        self.secrets.iter().fold(session, |session, (name, value)| session.with_secret(name, value))
    }

    pub(crate) fn headers(&self) -> Headers {
        self.options.headers.clone()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        check_options(&self.options)?;
        if self.attachments.len() > ATTACHMENTS {
            return Err(Error::TooManyAttachments(self.attachments.len()));
        }
        check_attributes(&self.channel.metadata)?;
        let imported = self.imported.iter().map(|message| message.text().len()).sum();
        if imported > IMPORT_BYTES {
            return Err(Error::ImportTooLarge(imported));
        }
        let envelope =
            serde_json::to_vec(&(&self.caller, &self.channel)).map_or(0, |json| json.len());
        match self.text.len() + envelope {
            bytes if bytes > INPUT_BYTES => Err(Error::InputTooLarge(bytes)),
            _ if is_blank(&self.text) && self.attachments.is_empty() => Err(Error::BlankInput),
            _ => Ok(()),
        }
    }

    /// The turn's id is derived from the delivery's id, so a redelivery gets the same turn id even
    /// if the first attempt died before it stored anything.
    pub(crate) fn turn_start(
        &self,
        session: &Session,
        own_model: Option<String>,
    ) -> Result<Arc<TurnStart>, Error> {
        self.caller.iter().try_for_each(|caller| check_caller(caller, &session.secrets))?;
        let mut hasher = session.hasher();
        match &self.id {
            Some(id) => hasher.field(id.as_str()),
            None => hasher.field(CommitKey::random().0),
        };
        let mut options = self.options.clone();
        let headers = std::mem::take(&mut options.headers);
        Ok(session.secrets.redact(Arc::new(TurnStart {
            id: format!("turn_{:.20}", hasher.finish()).into(),
            delivery: self.id.clone(),
            caller: self.caller.clone(),
            channel: self.channel.clone(),
            input: self.text.clone(),
            attachments: self.attachments.clone(),
            options,
            own_model,
            had_credentials: headers.iter().chain(session.secrets.iter()).next().is_some(),
        })))
    }
}

impl From<&str> for Delivery {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Delivery {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
