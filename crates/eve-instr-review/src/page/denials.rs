//! Who denied which tool calls, which only the transcript tells.

use eve_instr_model::ToolCall;
use eve_instr_runtime::{Error, Session, TranscriptEvent};

/// A tool call that a person denied.
pub(super) struct Denial {
    pub(super) call: ToolCall,
    /// The person's principal id.
    pub(super) by: String,
    /// The person's reason, which may be empty.
    pub(super) note: String,
}

/// For each reply of the session in order, the denials of its tool calls.
pub(super) async fn of_each_reply(session: &Session) -> Result<Vec<Vec<Denial>>, Error> {
    let (mut replies, mut asked) = (Vec::<Vec<Denial>>::new(), Vec::new());
    let visited = session.visit_transcript(|item| match item.event {
        TranscriptEvent::Reply { tool_calls, .. } => {
            asked = tool_calls;
            replies.push(Vec::new());
        }
        TranscriptEvent::Decision { call, approved: false, by, note } => {
            let call = asked.iter().find(|asked| asked.id == call);
            if let (Some(call), Some(denials)) = (call, replies.last_mut()) {
                denials.push(Denial { call: call.clone(), by: by.principal_id, note });
            }
        }
        _ => {}
    });
    visited.await?;
    Ok(replies)
}
