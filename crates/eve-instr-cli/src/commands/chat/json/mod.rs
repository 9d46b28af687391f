//! `chat --json`: JSON Lines requests on stdin and events on stdout, for a client in any language.

mod handler;
mod output;
mod request;
mod scheduler;

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, json};

pub(super) use self::scheduler::MAX_REQUESTS;
use self::{
    output::{EventWriter, JsonEvent},
    request::{Request, RequestId},
    scheduler::Scheduler,
};
use super::{pipe, state::Chat};
use crate::{
    exit::AlreadyReported,
    input::{self, InputError, InputLine},
    project::Project,
    selection::SessionRef,
    ui::{self, say},
};

/// How long cancelled requests get to end after the shutdown timeout expires. This bounds the wait for a
/// client that has stopped reading standard output.
const TIME_TO_END: Duration = Duration::from_secs(5);

/// Prints the event for a failure of the whole chat.
pub(crate) fn emit_error(error: &anyhow::Error) -> Result<()> {
    Ok(ui::print(&JsonEvent::error(error).line(&Map::new()))?)
}

/// Serves requests until input ends or SIGTERM arrives, then lets the accepted requests finish.
pub(super) async fn serve(chat: Chat<'_>, concurrency: u32) -> Result<()> {
    let (project, scheduler, output) =
        (chat.project, Scheduler::new(concurrency), EventWriter::open());
    let served = async {
        let taken = take_requests(chat, &scheduler, &output).await;
        scheduler.drain().await;
        ensure!(!output.has_failed(), AlreadyReported);
        taken
    };
    let interrupted = async {
        loop {
            project.shutdown().interruption().await;
            let had_requests = scheduler.cancel_all();
            if project.shutdown().is_overdue() {
                tokio::time::sleep(TIME_TO_END).await;
                bail!(AlreadyReported);
            }
            ensure!(had_requests, "interrupted");
        }
    };
    let (mut served, mut interrupted) = (pin!(served), pin!(interrupted));
    loop {
        let result = tokio::select! {
            result = &mut served => Some(result),
            result = &mut interrupted => Some(result),
            () = scheduler.request_ended.notified() => None,
        };
        log_faults(project);
        if let Some(result) = result {
            return result;
        }
    }
}

/// Logs faults to standard error. They are not events, since the session's user must not see causes.
fn log_faults(project: &Project) {
    for fault in project.faults() {
        let session =
            SessionRef { tenant: Some(fault.tenant.clone().into()), id: fault.session.clone() };
        say!(Warning, "session {session}: {fault}");
    }
}

async fn take_requests(
    mut chat: Chat<'_>,
    scheduler: &Arc<Scheduler>,
    output: &EventWriter,
) -> Result<()> {
    let (shutdown, mut lines) = (chat.project.shutdown(), input::lines());
    while let Some(InputLine { number, text }) = pipe::next_line(shutdown, &mut lines).await? {
        let bytes = text.as_ref().map_or(0, String::len);
        let mut id = text.as_deref().ok().and_then(RequestId::in_line);
        let mut request = match text {
            Ok(text) => Request::parse(&text),
            Err(error @ InputError::Unreadable(_)) => return Err(error.into()),
            Err(error) => Err(error).with_context(|| format!("line {number} was not sent")),
        };
        if let Some(target) = request.as_ref().ok().and_then(Request::cancels) {
            scheduler.cancel(target);
            continue;
        }
        // Drop a duplicate id, or this error would look like the final event of the earlier request.
        if let Some(id) = id.take_if(|id| scheduler.has(id)) {
            request = Err(anyhow!("line {number} was not sent: the id {} is in use", json!(id)));
        }

        let mut output = output.clone();
        output.address.extend(id.as_ref().map(|id| ("id".into(), json!(id))));
        let Some(admission) = shutdown.unless_requested(scheduler.admit(id, bytes)).await else {
            return Err(pipe::unsent("SIGTERM came", number));
        };
        if ui::output_is_closed() || output.has_failed() {
            return Err(pipe::unsent("standard output is closed", number));
        }
        chat.pick_up_edits().await;
        let prepared = request.and_then(|request| {
            let session = request.session(&chat)?;
            output.address.insert("session".into(), json!(session.id()));
            output.address.extend(session.tenant_id().map(|id| ("tenant".into(), json!(id))));
            Ok((request.action(&chat, &session)?, session))
        });
        match prepared {
            Ok((action, session)) => scheduler.clone().start(admission, session, action, output),
            Err(error) => {
                output.address.insert("line".into(), json!(number));
                Scheduler::refuse(admission, &error, output);
            }
        }
    }
    Ok(())
}
