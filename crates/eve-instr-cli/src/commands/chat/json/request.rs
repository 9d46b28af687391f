//! Parses a line of `chat --json` input into a request.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use eve_instr_model::{
    Caller, DeliveryId, JsonText, SessionId, TenantId, ToolOutput,
    limits::{ATTACHMENTS, ID_BYTES},
};
use eve_instr_review::SavedSizes;
use eve_instr_runtime::{Answer, Session};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Number, Value, value::RawValue};

use crate::{
    args,
    commands::{approvals::Decision, chat::state::Chat},
    sender::{InputFile, SenderIdentity, TurnInput},
};

const KINDS: &str = "a line needs one of `text`, `approve`, `result`, `resume`, `preview`, \
    `clear`, `compact` and `cancel`";

/// The id that the client program gives a request.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged, expecting = "an id must be a string or a number")]
pub(super) enum RequestId {
    Text(String),
    Number(Number),
}

impl RequestId {
    /// Extracts the id from `line`, even if the line is not a valid request.
    pub(super) fn in_line(line: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct IdOnly {
            id: RequestId,
        }
        let IdOnly { id } = serde_json::from_str(line).ok()?;
        Some(id).filter(Self::fits)
    }

    fn fits(&self) -> bool {
        !matches!(self, Self::Text(text) if text.len() > ID_BYTES)
    }
}

/// A field that takes either a boolean or a value.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`preview` takes text or true, and `cancel` an id or true")]
enum FlagOr<T> {
    Flag(bool),
    Value(T),
}

/// One request line. An absent `tenant` or `caller` defaults to the command's option; `null` means none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    id: Option<RequestId>,
    #[serde(default, deserialize_with = "given")]
    tenant: Option<Option<TenantId>>,
    session: Option<SessionId>,
    #[serde(default, deserialize_with = "given")]
    caller: Option<Option<String>>,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
    channel: Option<String>,
    /// Accepts any JSON type, since serde's error for a wrong type would quote the secret.
    #[serde(default)]
    secrets: Value,
    text: Option<String>,
    files: Option<Vec<InputFile>>,
    schema: Option<Box<RawValue>>,
    delivery_id: Option<DeliveryId>,
    approve: Option<bool>,
    #[serde(default)]
    accept_changed: bool,
    call: Option<String>,
    note: Option<String>,
    result: Option<String>,
    #[serde(default)]
    is_error: bool,
    #[serde(default)]
    resume: bool,
    #[serde(default)]
    clear: bool,
    #[serde(default)]
    compact: bool,
    preview: Option<FlagOr<String>>,
    cancel: Option<FlagOr<RequestId>>,
}

fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// What a request does to its session.
pub(super) enum RequestAction {
    Send(SenderIdentity, TurnInput),
    Preview {
        sender: SenderIdentity,
        input: TurnInput,
        sizes: SavedSizes,
        subagent: Option<String>,
    },
    Decide {
        decision: Decision,
        call: Option<String>,
        by: Caller,
    },
    Resume(Vec<Answer>),
    Clear,
    Compact,
    CancelTurn,
}

impl Request {
    pub(super) fn parse(line: &str) -> Result<Self> {
        let request: Self = serde_json::from_str(line)
            .context("the line is not a request, such as {\"text\": \"Hi\"}")?;
        let id_fits = request.id.as_ref().is_none_or(RequestId::fits);
        ensure!(id_fits, "the `id` is over the limit of {ID_BYTES} bytes");
        Ok(request)
    }

    /// The id of the request to cancel, if this line does nothing else and has no id of its own.
    pub(super) fn cancels(&self) -> Option<&RequestId> {
        let Some(FlagOr::Value(id)) = &self.cancel else { return None };
        Some(id).filter(|_| {
            self.id.is_none() && self.kinds() == 1 && self.refuse_stray_fields().is_ok()
        })
    }

    fn kinds(&self) -> usize {
        let kinds = [
            self.text.is_some(),
            self.approve.is_some(),
            self.result.is_some(),
            self.resume,
            self.clear,
            self.compact,
            matches!(self.preview, Some(FlagOr::Value(_))),
            matches!(self.cancel, Some(FlagOr::Value(_) | FlagOr::Flag(true))),
        ];
        kinds.into_iter().filter(|is_asked| *is_asked).count()
    }

    /// Refuses a field that this kind of request would ignore. A client could otherwise take an approval with
    /// a `delivery_id` to be safe to repeat, or a `cancel` with a `call` to end only that call.
    fn refuse_stray_fields(&self) -> Result<()> {
        let has_text = self.text.is_some() || matches!(self.preview, Some(FlagOr::Value(_)));
        let (approves, answers) = (self.approve.is_some(), self.result.is_some());
        let of_text = self.schema.is_some() || self.delivery_id.is_some();
        ensure!(has_text || !of_text, "`schema` and `delivery_id` need a `text`");
        let has_files = self.files.as_ref().is_some_and(|files| !files.is_empty());
        let previews = matches!(self.preview, Some(FlagOr::Flag(true)));
        ensure!(has_text || !(has_files || previews), "`files` and `preview` need a `text`");
        let has_caller = matches!(self.caller, Some(Some(_)));
        ensure!(has_caller || self.attributes.is_empty(), "`attributes` need a `caller`");
        ensure!(approves || answers || self.call.is_none(), "`call` needs `approve` or a `result`");
        // A client may pass on a form's fields whichever way the person decides.
        ensure!(approves || self.note.is_none(), "`note` needs `approve`");
        ensure!(approves || !self.accept_changed, "`accept_changed` needs `approve`");
        ensure!(answers || !self.is_error, "`is_error` needs a `result`");
        Ok(())
    }

    /// Opens the request's session on the current build, with the request's secrets.
    pub(super) fn session(&self, chat: &Chat<'_>) -> Result<Session> {
        let id = self.session.as_ref().unwrap_or(chat.session.id()).clone();
        let own_tenant = chat.session.tenant_id();
        let mut session = match (&self.tenant, own_tenant) {
            (Some(tenant), Some(own)) if tenant.as_ref() != Some(own) => {
                bail!("this command serves only the tenant `{own}`; start it with no --tenant")
            }
            // In the requested tenant, the id that `--continue` found may be another person's session.
            (Some(Some(_)), None) if self.session.is_none() && chat.is_continued => {
                bail!("with --continue, a request that has a `tenant` needs a `session`")
            }
            (Some(Some(tenant)), _) => chat.sessions.runtime.tenant(tenant.clone()).session(id),
            _ => chat.sessions.tenant.session(id),
        };
        let secrets = Option::<BTreeMap<String, String>>::deserialize(&self.secrets).ok();
        for (name, value) in
            secrets.context("`secrets` must be an object of strings")?.into_iter().flatten()
        {
            session = session.with_secret(name, value);
        }
        Ok(if self.accept_changed { session.accept_changed() } else { session })
    }

    fn sender(&mut self, chat: &Chat<'_>, session: &Session) -> Result<SenderIdentity> {
        let (own, mut sender) = (&chat.session, chat.sender.clone());
        // `--caller` and `--predecessor` apply only to the command's own session.
        if (session.tenant_id(), session.id()) != (own.tenant_id(), own.id()) {
            (sender.caller, sender.predecessor) = (None, None);
        }
        match self.caller.take() {
            Some(Some(id)) => {
                let id = args::caller_id(&id).map_err(anyhow::Error::msg)?;
                let attributes = std::mem::take(&mut self.attributes);
                sender.caller = Some(Caller { attributes, ..args::caller(Some(&id)) });
            }
            Some(None) => sender.caller = None,
            None => {}
        }
        if let Some(channel) = self.channel.take() {
            ensure!(!channel.is_empty(), "a `channel` cannot be blank");
            sender.channel = channel;
        }
        Ok(sender)
    }

    pub(super) fn action(mut self, chat: &Chat<'_>, session: &Session) -> Result<RequestAction> {
        ensure!(self.kinds() == 1, KINDS);
        self.refuse_stray_fields()?;
        let sender = self.sender(chat, session)?;
        let files = self.files.unwrap_or_default();
        let (text, is_preview) = match self.preview {
            Some(FlagOr::Value(text)) => (Some(text), true),
            flag => (self.text, matches!(flag, Some(FlagOr::Flag(true)))),
        };
        if let Some(text) = text {
            // Unlike a turn's own limit, this counts text files, so that one request cannot keep a server reading.
            ensure!(files.len() <= ATTACHMENTS, "a request may have {ATTACHMENTS} `files` at most");
            let schema = self.schema.map(|schema| JsonText::parse(schema.get())).transpose()?;
            let input = TurnInput { text, files, schema, id: self.delivery_id };
            return Ok(if is_preview {
                let (sizes, subagent) =
                    (chat.project.saved_sizes()?, chat.project.subagent().map(String::from));
                RequestAction::Preview { sender, input, sizes, subagent }
            } else {
                RequestAction::Send(sender, input)
            });
        }
        Ok(match (self.approve, self.result, self.cancel) {
            (Some(approve), ..) => RequestAction::Decide {
                decision: Decision::new(approve, self.note),
                call: self.call,
                by: sender.decider(),
            },
            (_, Some(text), _) => {
                let call = self.call.context("a `result` needs the id of its `call`")?;
                let output =
                    if self.is_error { ToolOutput::error(text) } else { ToolOutput::ok(text) };
                RequestAction::Resume(vec![Answer::Result { call, output }])
            }
            (.., Some(FlagOr::Value(_))) => {
                bail!("cancelling a request has no answer, so it takes no `id`")
            }
            _ if self.resume => RequestAction::Resume(Vec::new()),
            _ if self.clear => RequestAction::Clear,
            _ if self.compact => RequestAction::Compact,
            _ => RequestAction::CancelTurn,
        })
    }
}
