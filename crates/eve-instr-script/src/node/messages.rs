//! What crosses the channel: one JSON value a line. `js/channel.mjs` declares the other side.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Observer, engine::Fact, module::ModuleId};

/// What Rust tells Node.
#[derive(Serialize)]
#[serde(tag = "kind")]
pub(super) enum Order<'a> {
    /// Calls `run` of the driver. `facts` are those that stay readable after the job has ended.
    Run { id: u32, module: &'a str, request: &'a str, facts: Option<BTreeMap<&'a str, String>> },
    /// Ends the wait that has this `number`, with JSON or an error's message.
    Settle { number: u64, json: Option<String>, error: Option<String> },
}

/// What Node asks, on a line that starts with `?`. It blocks until it has a line in return: `+` and
/// JSON, or `-` and an error's message as JSON.
#[derive(Deserialize)]
pub(super) enum Question {
    /// What the instance is set up with.
    Setup {},
    /// A [`Query`](crate::engine::Query).
    Ask(Box<RawValue>),
    /// A fact of a job that is running.
    Fact { job: u32, name: Fact },
    /// The URL that an import leads to, or null to leave it to Node.
    Resolve { parent: String, specifier: String },
    /// The source at `url`, or null to leave it to Node. A facade may first ask for `names`.
    Load { url: String, names: Option<Vec<String>> },
    /// Where a specifier leads, for `js/modules.js`.
    Target { importer: ModuleId, specifier: String, as_import: bool },
    /// The format, code and path of a module, for `js/modules.js`.
    Open(ModuleId),
    /// The id of the module at a path or a URL.
    ModuleAt(String),
    /// Tells a build of a read that is about to happen.
    Observe(Read),
}

/// What Node tells Rust, with no answer. What comes from an agent's code is parsed later, so that
/// it can fail only its own job.
#[derive(Deserialize)]
pub(super) enum Notice {
    /// A job's answer.
    Succeed(u32, Box<RawValue>),
    /// A job's [`Failure`](crate::engine::Failure).
    Fail(u32, Box<RawValue>),
    /// A [`Wait`](crate::engine::Wait), which is answered by [`Order::Settle`] with this number.
    Wait(u64, Box<RawValue>),
    /// Says nothing. Writing it fails once Rust has gone.
    Pulse {},
    /// The process is about to end, for this reason. Every running job is given the `message`, so
    /// whatever may hold one session's data is in the `detail`, which only the operator sees.
    Fatal { message: String, detail: Option<String>, stack: String },
}

/// One call of an [`Observer`].
#[derive(Deserialize)]
pub(super) enum Read {
    File(PathBuf),
    Path(PathBuf),
    Directory(PathBuf),
    Variable(String),
    NodeSetting(String),
    Variables,
    Network,
    Clock,
    Random,
    Unseen,
}

impl Read {
    pub(super) fn tell(&self, observer: &dyn Observer) {
        match self {
            Self::File(path) => observer.file_read(path),
            Self::Path(path) => observer.path_probed(path),
            Self::Directory(path) => observer.directory_listed(path),
            Self::Variable(name) => observer.variable_read(name),
            Self::NodeSetting(name) => observer.setting_read(name),
            Self::Variables => observer.variables_listed(),
            Self::Network => observer.network_used(),
            Self::Clock => observer.clock_read(),
            Self::Random => observer.random_read(),
            Self::Unseen => observer.unseen_read(),
        }
    }
}
