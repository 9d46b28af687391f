//! Writes the events of `chat --json` to standard output. A separate thread does the writing, so that a slow
//! reader cannot delay signal handling or cancellation.

use std::thread;

use eve_instr_model::JsonText;
use eve_instr_runtime::Error;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{
    exit,
    ui::{self, say, text},
};

/// The capacity of the event queue. When the queue is full, requests wait for the reader.
const QUEUED_EVENTS: usize = 1024;

/// An event's type, and its fields as an object.
pub(super) struct JsonEvent(pub(super) &'static str, pub(super) Value);

impl JsonEvent {
    /// Builds an `error` event. A request that is refused because an earlier turn is parked also gets
    /// `error`, since a `parked` event would seem to be about the request's own turn.
    pub(super) fn error(error: &anyhow::Error) -> Self {
        let mut report = exit::as_json(error);
        let mut fields = report["error"].take();
        if let Some(calls) = report.get("parked") {
            fields["calls"] = calls.clone();
        }
        if let Some(Error::Cancelled) = exit::session_error(error) {
            fields["cancelled"] = json!(true);
        }
        Self("error", fields)
    }

    /// Serializes the event as one line, adding the fields of `address`.
    pub(super) fn line(self, address: &Map<String, Value>) -> String {
        let Self(kind, mut fields) = self;
        fields["type"] = json!(kind);
        address.iter().for_each(|(name, value)| fields[name] = value.clone());
        // `escape_for_terminal` writes valid JSON escapes, so the parsed value is unchanged.
        text::escape_for_terminal(&JsonText::line(&fields).expect("a value is JSON"))
    }
}

/// A line, and a sender that is dropped once the line has been written.
type QueuedLine = (String, Option<oneshot::Sender<()>>);

/// A handle to standard output. Adds the `address` fields, such as `id` and `session`, to every event.
#[derive(Clone)]
pub(super) struct EventWriter {
    queue: mpsc::Sender<QueuedLine>,
    pub(super) address: Map<String, Value>,
}

impl EventWriter {
    pub(super) fn open() -> Self {
        let (queue, mut queued) = mpsc::channel::<QueuedLine>(QUEUED_EVENTS);
        thread::spawn(move || {
            let mut batch = Vec::new();
            while queued.blocking_recv_many(&mut batch, QUEUED_EVENTS) > 0 {
                let lines: String = batch.iter().map(|(line, _)| line.as_str()).collect();
                if let Err(error) = ui::print(&lines) {
                    queued.close();
                    return say!(Error, "cannot write standard output: {error}");
                }
                batch.clear();
            }
        });
        Self { queue, address: Map::new() }
    }

    /// Whether a write has failed. Turns still finish, and their events are dropped.
    pub(super) fn has_failed(&self) -> bool {
        self.queue.is_closed()
    }

    pub(super) async fn emit(&self, event: JsonEvent) {
        _ = self.queue.send((event.line(&self.address), None)).await;
    }

    /// Like `emit`, but waits until the event has been written.
    pub(super) async fn emit_last(&self, event: JsonEvent) {
        let (on_written, written) = oneshot::channel();
        _ = self.queue.send((event.line(&self.address), Some(on_written))).await;
        _ = written.await;
    }
}
