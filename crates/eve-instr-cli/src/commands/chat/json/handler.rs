//! Runs one request of `chat --json`, and reports its progress as events.

use anyhow::Result;
use eve_instr_model::CancellationToken;
use eve_instr_runtime::{Error, Outcome, RunningTurn, Session, TurnEvent};
use futures_util::StreamExt;
use serde_json::json;

use super::{
    output::{EventWriter, JsonEvent},
    request::RequestAction,
};
use crate::commands::{approvals, preview};

/// Runs one request on its session, and emits the request's events.
pub(super) struct RequestHandler<'a> {
    pub(super) session: &'a Session,
    pub(super) output: &'a EventWriter,
    pub(super) cancellation: &'a CancellationToken,
}

impl RequestHandler<'_> {
    /// Runs `action` and emits its events, except the final event, which is returned.
    pub(super) async fn run(&self, action: RequestAction) -> Result<JsonEvent> {
        let session = self.session;
        Ok(match action {
            RequestAction::Send(sender, input) => {
                self.stream(session.send(sender.delivery_of(input)?)).await
            }
            RequestAction::Resume(answers) => self.stream(session.resume(answers)).await,
            RequestAction::Decide { decision, call, by } => {
                let asked = approvals::to_decide(session, call.as_deref()).await?;
                let answers = asked.iter().map(|call| decision.answer(call, by.clone())).collect();
                self.stream(session.resume(answers)).await
            }
            RequestAction::Preview { sender, input, sizes, subagent } => {
                let delivery = sender.delivery_of(input)?;
                let shown = self.unless_cancelled(session.preview(delivery)).await?;
                JsonEvent(
                    "preview",
                    json!(preview::PreviewReport::new(&shown, &sizes, subagent.as_deref())),
                )
            }
            RequestAction::Clear => {
                self.unless_cancelled(session.clear()).await?;
                JsonEvent("done", json!({}))
            }
            RequestAction::Compact => {
                if let Some(compaction) = self.unless_cancelled(session.compact()).await? {
                    self.emit(TurnEvent::Compacted(compaction)).await;
                }
                JsonEvent("done", json!({}))
            }
            RequestAction::CancelTurn => JsonEvent(
                "done",
                json!({ "cancelled": self.unless_cancelled(session.cancel()).await? }),
            ),
        })
    }

    async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.cancellation.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled))
    }

    async fn stream(&self, mut turn: RunningTurn) -> JsonEvent {
        let of_turn = turn.cancellation();
        {
            let mut events = std::pin::pin!(async {
                while let Some(event) = turn.next().await {
                    self.emit(event).await;
                }
            });
            if self.cancellation.run_until_cancelled(&mut events).await.is_none() {
                of_turn.cancel();
                events.await;
            }
        }
        match turn.metered().await {
            (Ok(Outcome::Replied(reply)), _) => JsonEvent("reply", json!(reply)),
            (Ok(Outcome::Parked(calls)), usage) => {
                JsonEvent("parked", json!({ "calls": calls, "usage": usage }))
            }
            (Err(error), usage) => {
                let mut event = JsonEvent::error(&error.into());
                event.1["usage"] = json!(usage);
                event
            }
        }
    }

    /// Emits a turn's event as JSON. Failure causes are omitted, since a backend may forward events to users.
    async fn emit(&self, event: TurnEvent) {
        let (kind, fields) = match event {
            TurnEvent::Text(text) => ("text", json!({ "text": text })),
            TurnEvent::Usage(usage) => ("usage", json!(usage)),
            TurnEvent::ToolCalled(call) => ("tool_call", json!({ "call": call })),
            TurnEvent::ToolFinished(call, output) => (
                "tool_result",
                json!({ "call": call, "text": output.text, "is_error": output.is_error }),
            ),
            TurnEvent::Compacted(compaction) => ("compacted", json!(compaction)),
            TurnEvent::Warning(warning) => ("warning", json!({ "message": warning.to_string() })),
            _ => return,
        };
        self.output.emit(JsonEvent(kind, fields)).await;
    }
}
