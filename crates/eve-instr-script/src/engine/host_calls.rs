//! The calls that JavaScript makes into Rust. `js/native.d.ts` declares the other side.

use eve_instr_model::{Caller, SessionEvent};
use eve_instr_node_apis::OutsideRead;
use serde::Deserialize;

use super::pins::FetchRequest;

/// A synchronous call into Rust. The result is JSON.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind")]
pub(crate) enum SyncCall {
    /// Claims the memo with the JSON `key`. Returns the saved result, or else the memo's number and
    /// idempotency key.
    ClaimMemo { job: u32, key: String },
    /// Saves the JSON `result` of the memo that has this `number`.
    SaveMemo { job: u32, number: usize, result: String },
    /// Always fails, with the error that memos cannot be nested.
    NestMemo,
    /// Returns the value of the state `name`, and the identity of the session that owns it.
    ReadState { job: u32, name: String },
    /// Replaces the value of the state `name` with `json`.
    WriteState { job: u32, name: String, json: String },
    /// The text at `path` in the skill `name`.
    SkillFile { job: u32, name: String, path: String },
    /// Returns the first of `paths` at which a module's skill may not have a file, or null.
    MisplacedFile { paths: Vec<String> },
    /// Returns why one of `names` cannot name a skill, or null.
    SkillNameError { names: Vec<String> },
    /// Returns the ids in `offers` whose tools will never be called again.
    Released { offers: Vec<u64> },
    /// The names that the stand-in for `module` exports.
    StandInNames { module: String },
    /// Returns the name and the module of each channel that `module` imports, directly or not.
    Channels { module: String },
    /// Returns the id prefix and the key variables of the provider that the AI SDK reaches at
    /// `url`, or null.
    SdkProvider { url: String },
    /// Returns the entry of `names` that `name` is probably a typo of, or null.
    Nearest { name: String, names: Vec<String> },
    /// Returns the memory scope of `caller`, or null.
    ScopeOf { caller: Caller },
    /// Returns the transcript of `events`, limited to `most` messages.
    Transcript { events: Vec<SessionEvent>, most: Option<usize> },
    /// Reports that code has used an unsupported API, and is about to get an error with `message`.
    Refused { message: String, stack: String },
    /// Returns the `code` of the error for an unsupported API.
    RefusalCode,
    /// Reports to a build a read that is about to happen.
    Observe { read: OutsideRead },
    /// Reports that the body of `module` starts, or has `finished`.
    Loading { module: String, finished: bool },
    /// Returns the names of the deployment's `EveRules`.
    Rules,
    /// Returns the random seed of the pins, and whether unpinned requests reach the network.
    Pins,
    /// The time on the pinned clock.
    PinnedTime,
    /// The seconds by which the zone of `TZ` is ahead of UTC at `time`.
    ZoneOffset { time: f64 },
    /// The pinned response to `request`, or null.
    PinnedFetch { request: FetchRequest },
    /// The part of `url` that a message may show.
    WithoutQuery { url: String },
}

/// An asynchronous call into Rust. The result is JSON.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind")]
pub(crate) enum AsyncCall {
    /// Resolves when `job` is cancelled.
    Cancelled { job: u32 },
    /// Returns the events of `session`, if the session of `job` may read them.
    Events { job: Option<u32>, session: String },
    /// Calls the function `name` of the stand-in for `module`, with a JSON array of `values`.
    StandIn { job: Option<u32>, module: String, name: String, values: String },
}
