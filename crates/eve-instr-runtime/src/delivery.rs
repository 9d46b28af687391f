//! What is sent to a session: input for a new turn, or answers for a parked one.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    Attachment, CallOptions, Caller, Channel, Decision, DeliveryId, Hasher, Headers, Message,
    MessageRole, Origin, Schema, SessionId, TenantId, ToolOutput, Utterance,
    journal::TurnStart,
    limits::{ATTACHMENTS, ATTRIBUTE_DEPTH, IMPORT_BYTES, INPUT_BYTES},
};
use eve_instr_store::{CommitKey, SessionKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

/// The input of one turn. Plain text converts into one.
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
}

impl Delivery {
    /// Input from nobody in particular.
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
        }
    }

    /// Makes the delivery safe to repeat. Sent again, a finished turn returns its stored reply, an
    /// interrupted one carries on, and a failed one is tried again from its last kept step.
    pub fn id(self, id: DeliveryId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Says who it is from.
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller: Some(Arc::new(caller)), ..self }
    }

    /// Says how it came.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Shows the model an image or a PDF with the text.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// Sets options for this turn's model calls, over the runtime's. They are stored with the turn,
    /// apart from headers, which a resumed turn therefore lacks.
    pub fn options(self, options: CallOptions) -> Self {
        Self { options, ..self }
    }

    /// Starts the session as the successor of another, whose events its resolvers may then read.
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

    pub(crate) fn headers(&self) -> Headers {
        self.options.headers.clone()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some(caller) = &self.caller {
            check_attributes(&caller.attributes)?;
        }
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
            _ if self.text.trim().is_empty() && self.attachments.is_empty() => {
                Err(Error::BlankInput)
            }
            _ => Ok(()),
        }
    }

    /// The turn's id follows from the delivery's, so a redelivery has the same one even if the
    /// first attempt died before it stored anything.
    pub(crate) fn turn_start(&self, key: &SessionKey, own_model: Option<String>) -> Arc<TurnStart> {
        let mut hasher = Hasher::default();
        hasher.field(key.tenant.as_ref().map_or("", TenantId::as_str)).field(key.session.as_str());
        match &self.id {
            Some(id) => hasher.field(id.as_str()),
            None => hasher.field(random().to_le_bytes()),
        };
        let mut options = self.options.clone();
        options.headers = Headers::default();
        Arc::new(TurnStart {
            id: format!("turn_{:.20}", hasher.finish()).into(),
            delivery: self.id.clone(),
            caller: self.caller.clone(),
            channel: self.channel.clone(),
            input: self.text.clone(),
            attachments: self.attachments.clone(),
            options,
            own_model,
        })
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

/// What a parked tool call was waiting for. The embedding program decides who may give it, unless
/// the tool has a response policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// The call may run.
    Approve {
        /// The call's id.
        call: String,
        /// Who decided, which is stored.
        by: Caller,
    },
    /// The call must not run.
    Deny {
        /// The call's id.
        call: String,
        /// Who decided, which is stored.
        by: Caller,
    },
    /// The call must not run, and the model is told why.
    DenyWithNote {
        /// The call's id.
        call: String,
        /// Who decided, which is stored.
        by: Caller,
        /// That person's words.
        note: String,
    },
    /// The call ran elsewhere.
    Result {
        /// The call's id.
        call: String,
        /// What came of it.
        output: ToolOutput,
    },
}

impl Answer {
    pub(crate) fn call(&self) -> &str {
        match self {
            Self::Approve { call, .. }
            | Self::Deny { call, .. }
            | Self::DenyWithNote { call, .. }
            | Self::Result { call, .. } => call,
        }
    }

    /// What it decides, unless it is a result.
    pub(crate) fn decision(&self) -> Option<Decision> {
        match self {
            Self::Approve { by, .. } => Some(Decision::new(true, by.clone())),
            Self::Deny { by, .. } | Self::DenyWithNote { by, .. } => {
                Some(Decision::new(false, by.clone()))
            }
            Self::Result { .. } => None,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::DenyWithNote { note, .. } if note.len() > INPUT_BYTES => {
                Err(Error::InputTooLarge(note.len()))
            }
            Self::Approve { by, .. } | Self::Deny { by, .. } | Self::DenyWithNote { by, .. } => {
                check_attributes(&by.attributes)
            }
            Self::Result { .. } => Ok(()),
        }
    }
}

pub(crate) fn check_options(options: &CallOptions) -> Result<(), Error> {
    if options.temperature.is_some_and(|value| !(0.0..=f64::MAX).contains(&value)) {
        return Err(Error::InvalidOption("the temperature must be a number from 0 up"));
    }
    if options.top_p.is_some_and(|value| !(0.0..=1.0).contains(&value)) {
        return Err(Error::InvalidOption("top-p must be a number from 0 to 1"));
    }
    if options.max_output_tokens == Some(0) {
        return Err(Error::InvalidOption("the limit on a reply must be at least 1 token"));
    }
    match &options.reply_schema {
        Some(schema) => Schema::compile(schema).map(drop).map_err(Error::InvalidSchema),
        None => Ok(()),
    }
}

/// serde_json writes values that it will not read, and one in a journal would end its session.
fn check_attributes(attributes: &BTreeMap<String, Value>) -> Result<(), Error> {
    let reads_back = |value: &Value| {
        serde_json::from_str::<Value>(&value.to_string()).is_ok_and(|read| read == *value)
    };
    let is_storable = |value| nests_within(value, ATTRIBUTE_DEPTH) && reads_back(value);
    match attributes.iter().find(|(_, value)| !is_storable(value)) {
        Some((name, _)) => Err(Error::UnstorableAttribute(name.clone())),
        None => Ok(()),
    }
}

fn nests_within(value: &Value, levels: usize) -> bool {
    let fits = |inner| nests_within(inner, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(fields) => levels > 0 && fields.values().all(fits),
        _ => true,
    }
}

pub(crate) fn random() -> u128 {
    u128::from_le_bytes(CommitKey::random().0)
}
