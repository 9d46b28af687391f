//! A whole turn in the background, built on stepping.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use eve_instr_model::{CancellationToken, Usage, is_blank};
use futures_util::{Stream, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{sync::mpsc, task::JoinHandle};
use tracing::Instrument;

use crate::{
    Error, Outcome, Session, Step, TurnEvent,
    journal::QueueTicket,
    model::ModelSource,
    step::end_with,
    turn::{TurnObserver, call_model},
};

/// A turn that runs on a task of its own. Await it for the [`Outcome`], after reading it as a
/// [`Stream`] of events if you want them.
///
/// Dropping it lets the turn finish, so a client that disconnects loses nothing.
#[derive(derive_more::Debug)]
#[debug("RunningTurn {{ is_finished: {}, .. }}", task.is_finished())]
pub struct RunningTurn {
    events: mpsc::UnboundedReceiver<TurnEvent>,
    cancellation: CancellationToken,
    usage: Arc<Mutex<Usage>>,
    task: JoinHandle<Result<Outcome, Error>>,
}

impl RunningTurn {
    pub(crate) fn spawn<First>(
        session: &Session,
        first: impl FnOnce(Session, QueueTicket, TurnObserver) -> First,
    ) -> Self
    where
        First: Future<Output = Result<Step, Error>> + Send + 'static,
    {
        let (sender, events) = mpsc::unbounded_channel();
        let observer = TurnObserver { events: Some(sender), ..TurnObserver::of_turn(session) };
        let (cancellation, usage) = (observer.cancellation.clone(), observer.usage.clone());
        let may_find_client = match session.model_source() {
            ModelSource::Unset => false,
            ModelSource::Fixed(model) => model.client.is_some(),
            ModelSource::Function(_) => true,
        };
        let first = session
            .queue()
            .map(|ticket| first(session.clone(), ticket.staying_first(), observer.clone()));
        let turn = async move {
            if !may_find_client {
                return Err(Error::NoModel);
            }
            let mut step = first?.await?;
            loop {
                step = match step {
                    Step::Done(outcome) => return Ok(outcome),
                    Step::Tools(tools) => tools.run().await?,
                    Step::Model(call) => {
                        let Some(model) = call.turn.evaluator.model.client.clone() else {
                            return end_with(call.turn, Error::NoModel).await;
                        };
                        let mut has_streamed = false;
                        let on_text = |text: &str| {
                            has_streamed |= !is_blank(text);
                            observer.tell(|| TurnEvent::Text(text.into()));
                        };
                        let (prompt, cancellation) = (call.prompt(), &observer.cancellation);
                        let answer =
                            call_model(&call.turn.log, &*model, prompt, cancellation, on_text);
                        match answer.instrument(call.span.clone()).await {
                            Ok(reply) => call.reply(reply).await?,
                            Err(error) => call.fail_after(error, has_streamed).await?,
                        }
                    }
                };
            }
        };
        Self { events, cancellation, usage, task: tokio::spawn(turn) }
    }

    /// A token that cancels the turn. Input that the model has not answered is then withdrawn, and
    /// the outcome is [`Error::Cancelled`] unless the turn finished first.
    pub fn cancellation(&self) -> CancellationToken {
        self.cancellation.clone()
    }

    /// Returns the outcome and the usage of this request's model calls, including summaries and failed calls.
    /// The usage is known however the turn stops, which suits displays and quotas. Bill from
    /// [`Session::charges`], which also outlasts a crash.
    pub async fn metered(self) -> (Result<Outcome, Error>, Usage) {
        let usage = self.usage.clone();
        let outcome = self.await;
        let usage = *usage.lock();
        (outcome, usage)
    }
}

impl Stream for RunningTurn {
    type Item = TurnEvent;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<TurnEvent>> {
        self.events.poll_recv(task)
    }
}

impl IntoFuture for RunningTurn {
    type Output = Result<Outcome, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let task = self.task;
        Box::pin(async move {
            task.await.unwrap_or_else(|stopped| match stopped.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_executor_shut_down) => Err(Error::Cancelled),
            })
        })
    }
}
