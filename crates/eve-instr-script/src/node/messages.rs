//! The messages between Rust and Node: one JSON value on each line. `js/channel.mjs` declares the
//! other side.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    engine::{SessionFact, SyncCall},
    module::ModuleId,
};

/// A message from Rust to Node.
#[derive(Serialize)]
#[serde(tag = "kind")]
pub(super) enum Command<'a> {
    /// Calls `run` of the driver. `facts` holds the session data that stays readable after the job
    /// has ended.
    Run { id: u32, module: &'a str, request: &'a str, facts: Option<Value> },
    /// Completes the asynchronous call with this `number`, with JSON or an error's message.
    Settle { number: u64, json: Option<String>, error: Option<String> },
}

/// A call from Node, on a line that starts with `?`. Node blocks until Rust sends a line back: `+`
/// and JSON, or `-` and an error's message as JSON.
#[derive(Deserialize)]
pub(super) enum BlockingCall {
    /// Returns the instance's configuration.
    InstanceConfig {},
    /// A call that both engines have.
    Ask(SyncCall),
    /// Returns one field of a running job's session data.
    SessionFact { job: u32, name: SessionFact },
    /// Returns the URL that an import resolves to, or null to let Node resolve it.
    Resolve { parent: String, specifier: String },
    /// Returns the source at `url`, or null to let Node load it. A facade may first ask for
    /// `names`.
    Load { url: String, names: Option<Vec<String>> },
    /// Where a specifier leads, for `js/modules.js`.
    Target { importer: ModuleId, specifier: String, as_import: bool },
    /// The format, code and path of a module, for `js/modules.js`.
    Open(ModuleId),
    /// The id of the module at a path or a URL.
    ModuleAt(String),
}

/// A message from Node that needs no reply. Payloads from an agent's code are parsed later, so a
/// malformed one fails only its own job.
#[derive(Deserialize)]
pub(super) enum Notification {
    /// A job's response.
    Succeed(u32, Box<RawValue>),
    /// A job's [`Failure`](crate::engine::Failure).
    Fail(u32, Box<RawValue>),
    /// An `AsyncCall`, which is answered by [`Command::Settle`] with this number.
    AsyncCall(u64, Box<RawValue>),
    /// A heartbeat. Writing it fails once the Rust process has gone.
    Pulse {},
    /// Node is about to exit. Every running job fails with `message`. Text that may hold one
    /// session's data is in `detail`, which only the operator sees.
    Fatal { message: String, detail: Option<String>, stack: String },
}
