//! What is sent to a session: input for a new turn, or answers for a parked one.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    Caller, Channel, DeliveryId, Hasher, Message, MessageRole, Origin, SessionId, TenantId,
    ToolOutput, Utterance,
    journal::TurnStart,
    limits::{ATTRIBUTE_DEPTH, IMPORT_BYTES, INPUT_BYTES},
};
use eve_instr_store::{CommitKey, SessionKey};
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

    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.caller.iter().try_for_each(|caller| check_attributes(&caller.attributes))?;
        check_attributes(&self.channel.metadata)?;
        let imported = self.imported.iter().map(|message| message.text().len()).sum();
        if imported > IMPORT_BYTES {
            return Err(Error::ImportTooLarge(imported));
        }
        let envelope =
            serde_json::to_vec(&(&self.caller, &self.channel)).map_or(0, |json| json.len());
        match self.text.len() + envelope {
            bytes if bytes > INPUT_BYTES => Err(Error::InputTooLarge(bytes)),
            _ if self.text.trim().is_empty() => Err(Error::BlankInput),
            _ => Ok(()),
        }
    }

    /// The turn's id follows from the delivery's, so a redelivery has the same one even if the
    /// first attempt died before it stored anything.
    pub(crate) fn turn_start(&self, key: &SessionKey) -> Arc<TurnStart> {
        let mut hasher = Hasher::default();
        hasher.field(key.tenant.as_ref().map_or("", TenantId::as_str)).field(key.session.as_str());
        match &self.id {
            Some(id) => hasher.field(id.as_str()),
            None => hasher.field(random().to_le_bytes()),
        };
        Arc::new(TurnStart {
            id: format!("turn_{:.20}", hasher.finish()).into(),
            delivery: self.id.clone(),
            caller: self.caller.clone(),
            channel: self.channel.clone(),
            input: self.text.clone(),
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

/// What a parked tool call was waiting for. The embedding program decides who may give it.
#[derive(Debug, Clone)]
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
            Self::Approve { call, .. } | Self::Deny { call, .. } | Self::Result { call, .. } => {
                call
            }
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Approve { by, .. } | Self::Deny { by, .. } => check_attributes(&by.attributes),
            Self::Result { .. } => Ok(()),
        }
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
