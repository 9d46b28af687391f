//! A transcript as a stream that waits for more.

use eve_instr_store::Revision;
use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};

use super::{TranscriptCursor, TranscriptEvent, TranscriptItem};
use crate::{Error, Session, journal::SessionWatch};

const PAGE_EVENTS: usize = 256;

impl Session {
    /// The transcript from `cursor` on, and then each event as any process stores it. To reconnect,
    /// pass the [`cursor`](TranscriptItem::cursor) of the last item that arrived.
    ///
    /// The stream omits data meant only for the agent's code: state, and tools' full outputs. It waits for a
    /// session that does not exist yet, and ends only with an error, as when the session is deleted.
    pub fn follow(
        &self,
        cursor: TranscriptCursor,
    ) -> BoxStream<'static, Result<TranscriptItem, Error>> {
        let pages = stream::try_unfold((self.clone(), cursor), async |(session, cursor)| {
            let items = next_page(&session, cursor).await?;
            let next = items.last().map_or(cursor, |item| item.cursor);
            Ok::<_, Error>(Some((stream::iter(items).map(for_user).map(Ok), (session, next))))
        });
        pages.try_flatten().boxed()
    }
}

/// Waits until there are events after `cursor`.
async fn next_page(
    session: &Session,
    cursor: TranscriptCursor,
) -> Result<Vec<TranscriptItem>, Error> {
    let mut watch = SessionWatch::new(session.journal(), &session.key);
    loop {
        let revision = session.journal().revision(&session.key).await?;
        if revision != Revision::NONE || cursor != TranscriptCursor::default() {
            let items = session.page(cursor, PAGE_EVENTS, false).await?.items;
            if !items.is_empty() {
                return Ok(items);
            }
        }
        watch.changed_from(revision).await?;
    }
}

fn for_user(mut item: TranscriptItem) -> TranscriptItem {
    item.state.clear();
    if let TranscriptEvent::ToolResult { output, .. } = &mut item.event {
        output.full_output = None;
    }
    item
}
