//! Encodes appends and imports as calls of the SQL function `eve_instr_append`.

use std::{borrow::Cow, ops::Range};

use eve_instr_model::Digest;

use super::{
    batch::{self, SqlFunctionCall},
    database::Database,
    digest_column, documents,
    params::{Param, Params, params},
};
use crate::{
    Append, Document, DocumentKey, ImportItem, ImportItems, StoreError,
    columns::{OF_CHECKPOINT, SharedTextSplice, column_number, cut, entry_columns},
};

pub(super) const APPEND: &str = "SELECT * FROM eve_instr_append(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)";

/// An import of this many appends runs [`ANALYZE`], since stale statistics give list queries bad plans.
const ANALYZE_THRESHOLD: usize = 1000;
/// Refreshes the planner's statistics. Does nothing for a role that does not own the tables.
const ANALYZE: &str =
    "ANALYZE (SKIP_LOCKED) eve_instr_sessions, eve_instr_callers, eve_instr_splices";

/// Encodes `append`. `lease` is the writer's token for the session's lock, if it took the lock.
pub(super) fn call(append: &Append, lease: Option<Vec<u8>>) -> Result<SqlFunctionCall, StoreError> {
    let (old, new, (created, updated)) = (append.expected, append.revision(), append.times()?);
    let (status, turns, caller, title) = entry_columns(append.index.as_ref());
    let arguments = params![
        Param::Bytes(lease),
        column_number(old.number),
        &old.key.0[..],
        column_number(new.number),
        &new.key.0[..],
        created.0,
        updated.0,
        Param::Number(status),
        turns,
        caller,
        title,
    ];
    let mut parts = Vec::new();
    for caller in append.index.iter().flat_map(|update| &update.callers) {
        parts.push(part("caller", (0, 0), &digest_column(caller), Cow::default()));
    }
    for (revision, commit) in append.numbered() {
        let number = column_number(revision.number);
        let mut add = |kind, spliced_as, bytes: &[u8], shared: &[Range<usize>]| {
            let (rest, splices) = cut(bytes, shared);
            parts.push(part(kind, (number, 0), &commit.key.0, rest));
            for SharedTextSplice { offset, text } in splices {
                let digest = Digest::of(text);
                parts.push(part("splice", (spliced_as, offset), digest.as_ref(), text.into()));
            }
        };
        let kind = if commit.shared_in_entries.is_empty() { "commit" } else { "cut commit" };
        add(kind, number, &commit.entries, &commit.shared_in_entries);
        if let Some(state) = &commit.checkpoint {
            add("checkpoint", OF_CHECKPOINT, state, &commit.shared_in_checkpoint);
        }
        for delivery in &commit.deliveries {
            parts.push(part("delivery", (number, 0), delivery.as_str().as_bytes(), Cow::default()));
        }
    }
    Ok(SqlFunctionCall { session: append.session.clone(), arguments, parts })
}

fn part(kind: &str, (number, start): (i64, i64), key: &[u8], content: Cow<'_, [u8]>) -> Params {
    params![kind.as_bytes(), number, start, key, content.into_owned()]
}

/// Sends `items` in batches, within one transaction.
pub(super) async fn all_or_none(database: &Database, items: ImportItems) -> Result<(), StoreError> {
    let failed = |why| database.failed(why);
    let mut transaction = database.begin().await.map_err(failed)?;
    let (mut rest, mut sent) = (items, 0);
    loop {
        let read =
            tokio::task::spawn_blocking(move || (ImportBatch::take_from(&mut rest), rest)).await;
        let batch;
        (batch, rest) = read.map_err(|error| StoreError::Failed(error.into()))?;
        let ImportBatch { calls, documents } = batch?;
        if calls.is_empty() && documents.is_empty() {
            break;
        }
        for (key, document) in documents {
            let (sql, params) = documents::put(&key, None, &document);
            if transaction.query(sql, &params).await.map_err(failed)?.is_empty() {
                return Err(StoreError::DocumentConflict(key.name));
            }
        }
        if calls.is_empty() {
            continue;
        }
        sent += calls.len();
        let sessions: Vec<_> = calls.iter().map(|call| call.session.session.clone()).collect();
        let rows = transaction.query(APPEND, &batch::arrays(calls)).await.map_err(failed)?;
        let answers = batch::by_call(rows, sessions.len()).map_err(failed)?;
        if let Some((session, _)) =
            sessions.into_iter().zip(answers).find(|(_, rows)| rows.is_empty())
        {
            return Err(StoreError::Conflict { session });
        }
    }
    if sent >= ANALYZE_THRESHOLD {
        transaction.query(ANALYZE, &Params::new()).await.map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)
}

#[derive(Default)]
struct ImportBatch {
    calls: Vec<SqlFunctionCall>,
    documents: Vec<(DocumentKey, Document)>,
}

impl ImportBatch {
    fn take_from(items: &mut ImportItems) -> Result<Self, StoreError> {
        let (mut batch, mut bytes) = (Self::default(), 0);
        while !batch::is_full(batch.calls.len() + batch.documents.len(), bytes, 0)
            && let Some(item) = items.next()
        {
            match item.map_err(StoreError::Failed)? {
                ImportItem::Commits(append) => {
                    let call = call(&append, None)?;
                    bytes += call.size();
                    batch.calls.push(call);
                }
                ImportItem::Document(key, document) => {
                    bytes += document.content.len();
                    batch.documents.push((key, document));
                }
            }
        }
        Ok(batch)
    }
}
