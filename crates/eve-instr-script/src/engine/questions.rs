//! What an instance's code may ask of Rust. `js/native.d.ts` declares the other side.

use serde::Deserialize;

use super::pins::FetchRequest;

/// A question that is answered at once, in JSON.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Query {
    /// Uses the memo whose key is the JSON `key`. The answer has its saved result, or else its
    /// number and its idempotency key.
    ClaimMemo { job: u32, key: String },
    /// Saves the JSON `result` of the memo that has this `number`.
    SaveMemo { job: u32, number: usize, result: String },
    /// Always fails, with the rule that memos cannot be nested.
    NestMemo,
    /// The value of the state `name`, and whose it is.
    ReadState { job: u32, name: String },
    /// Replaces the value of the state `name` with `json`.
    WriteState { job: u32, name: String, json: String },
    /// The text at `path` in the skill `name`.
    SkillFile { job: u32, name: String, path: String },
    /// Those of `offers` whose tools will never be called again.
    Released { offers: Vec<u64> },
    /// The names that the stand-in for `module` exports.
    StandInNames { module: String },
    /// Tells that code is about to be thrown `message`, for using what is not provided.
    Refused { message: String, stack: String },
    /// Tells that the body of `module` starts, or has `finished`.
    Loading { module: String, finished: bool },
    /// The seed of the instance's pins, and whether they are live.
    Pins,
    /// The time on the pinned clock.
    PinnedTime,
    /// The pinned response to `request`, or null.
    PinnedFetch { request: FetchRequest },
}

/// A question whose answer, in JSON, takes time.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Wait {
    /// Is answered when the result of `job` is no longer wanted.
    Cancelled { job: u32 },
    /// The events of `session`, with the rights of `job` alone.
    Events { job: Option<u32>, session: String },
    /// Calls the function `name` of the stand-in for `module`, with a JSON array of `values`.
    StandIn { job: Option<u32>, module: String, name: String, values: String },
}
