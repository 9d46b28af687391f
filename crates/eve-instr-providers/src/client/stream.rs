//! Reads a stream of events into a partial reply, whatever the protocol.

use std::{num::NonZeroUsize, time::Duration};

use eve_instr_http::{ErrorKind, Response};
use eve_instr_model::{FailureKind, limits::REPLY_BYTES};
use sse_core::{SseDecoder, SseEvent};
use tokio::time::{Instant, timeout};

use super::surrogates::SurrogateJoiner;
use crate::reply::{
    failure::AttemptError,
    partial::{Decoder, PartialReply},
};

const EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(2 * REPLY_BYTES).expect("a positive limit");
/// Limits a stream that never adds to the reply. It far exceeds `REPLY_BYTES`, as most bytes are framing.
const STREAM_BYTES: usize = 32 * REPLY_BYTES;
/// How long to wait for the body to end after the last event, so that the connection can be reused.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

pub(super) async fn read(
    mut response: Response,
    mut decoder: Box<dyn Decoder>,
    reply: &mut PartialReply<'_>,
    stall_timeout: Duration,
) -> Result<(), AttemptError> {
    let mut events = SseDecoder::with_limit(EVENT_BYTES);
    let mut surrogates = SurrogateJoiner::default();
    let (mut received, mut last_progress) = (0, Instant::now());
    loop {
        if reply.take_progress() {
            last_progress = Instant::now();
        }
        let left = stall_timeout.checked_sub(last_progress.elapsed()).ok_or_else(stalled)?;
        let Some(mut chunk) = timeout(left, response.chunk()).await.map_err(|_| stalled())?? else {
            return decoder.finish(false, reply);
        };
        received += chunk.len();
        if received > STREAM_BYTES {
            return Err(AttemptError::too_large());
        }
        while let Some(event) = events.next(&mut chunk) {
            let SseEvent::Message(event) = event.map_err(|_| AttemptError::too_large())? else {
                continue;
            };
            if event.event == "error" {
                return Err(AttemptError::of_event(&event.data));
            }
            let data = surrogates.join(&event.data);
            if data.is_empty() {
                continue;
            }
            let counted = reply.received.usage;
            let flow = decoder.event(&data, reply)?;
            if reply.received.usage != counted {
                reply.report_usage();
            }
            if flow.is_break() {
                let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
                // The reply is already complete. A timeout only prevents reuse of the connection.
                _ = timeout(DRAIN_TIMEOUT, drain).await;
                return decoder.finish(true, reply);
            }
        }
    }
}

pub(super) fn stalled() -> AttemptError {
    AttemptError::new(FailureKind::TimedOut, "the server sent nothing for too long").transient()
}

impl From<eve_instr_http::Error> for AttemptError {
    fn from(error: eve_instr_http::Error) -> Self {
        let message = match error.kind() {
            // These errors already name the setting to change, so they need no advice.
            ErrorKind::Tls | ErrorKind::Proxy => format!("could not connect: {error}"),
            _ if error.is_connect() => {
                format!("could not connect: {error}; check the address, and that the server is up")
            }
            _ => format!("the reply was cut off: {error}"),
        };
        Self { is_transient: error.is_transient(), ..Self::new(FailureKind::Unavailable, message) }
    }
}
