//! Writing commits. A plain commit touches four pages: the end of `commits`, its index, the session, and
//! the index of open turns.

use std::{ops::Range, sync::Arc};

use eve_instr_model::Digest;
use rusqlite::Connection;

use super::{
    documents,
    failure::SqliteError,
    index,
    statement::{HashedKey, execute, first, head, revision_in, transaction},
};
use crate::{
    Append, ImportItem, ImportItems, Revision, StoreError,
    columns::{OF_CHECKPOINT, SharedTextSplice, column_number, cut, entry_columns},
};

/// `Ok(true)` if an append is now stored, and `Ok(false)` on a conflict.
/// Appends that fail together share the cause.
pub(super) type AppendResult = Result<bool, Arc<SqliteError>>;

/// Writes all of `appends` in one transaction, so that they share one fsync.
pub(super) fn write_batch(
    connection: &mut Connection,
    appends: &[Arc<Append>],
) -> Vec<AppendResult> {
    let land = |db: &Connection, append| Ok(write(db, append)? || was_written(db, append)?);
    let land_all = |db: &Connection| appends.iter().map(|append| land(db, append)).collect();
    match transaction::<Vec<bool>>(connection, land_all) {
        Ok(landed) => landed.into_iter().map(Ok).collect(),
        Err(why) if why.is_transient() || appends.len() == 1 => {
            vec![Err(Arc::new(why)); appends.len()]
        }
        // Retry one by one, so that a bad append, such as one too large for the disk, fails alone.
        Err(_) => appends.chunks(1).flat_map(|one| write_batch(connection, one)).collect(),
    }
}

/// Imports `items` in one transaction. The inner error is a conflict, or an error among the items.
pub(super) fn all_or_none(
    connection: &mut Connection,
    items: ImportItems,
) -> Result<Result<(), StoreError>, SqliteError> {
    let db = connection.transaction()?;
    for item in items {
        let refusal = match item {
            Ok(ImportItem::Commits(append)) => match append.times() {
                Ok(_) => (!write(&db, &append)?).then(|| append.conflict()),
                Err(error) => Some(error),
            },
            Ok(ImportItem::Document(key, document)) => {
                let is_stored = documents::put(&db, &key, None, &document)?;
                (!is_stored).then_some(StoreError::DocumentConflict(key.name))
            }
            Err(error) => Some(StoreError::Failed(error)),
        };
        if let Some(refusal) = refusal {
            return Ok(Err(refusal));
        }
    }
    db.commit()?;
    Ok(Ok(()))
}

fn was_written(db: &Connection, append: &Append) -> Result<bool, SqliteError> {
    let Some((session, _)) = head(db, HashedKey::of(&append.session))? else { return Ok(false) };
    let revision = append.revision();
    let sql = "SELECT number, key FROM commits WHERE session = ? AND number = ?";
    Ok(first(db, sql, (session, column_number(revision.number)), revision_in)? == Some(revision))
}

/// Writes nothing, and returns false, unless the session is at the expected revision.
fn write(db: &Connection, append: &Append) -> Result<bool, SqliteError> {
    let Some(session) = advance(db, append)? else { return Ok(false) };
    if let Some(tenant) = &append.session.tenant {
        index::note_tenant(db, tenant)?;
    }
    if let Some(update) = &append.index {
        index::note_callers(db, session, update)?;
    }
    for (revision, commit) in append.numbered() {
        let number = column_number(revision.number);
        let entries = share(db, (session, number), &commit.entries, &commit.shared_in_entries)?;
        let row = (
            session,
            number,
            commit.key.0,
            commit.at.0,
            &*entries,
            entries.len() < commit.entries.len(),
        );
        execute(db, "INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?)", row)?;
        for delivery in &commit.deliveries {
            let digest = Digest::of(delivery.as_str());
            let row = (session, digest.as_ref(), number);
            execute(db, "REPLACE INTO deliveries VALUES (?, ?, ?)", row)?;
        }
        if let Some(state) = &commit.checkpoint {
            let row = (session, OF_CHECKPOINT);
            execute(db, "DELETE FROM splices WHERE session = ? AND number = ?", row)?;
            let state = share(db, row, state, &commit.shared_in_checkpoint)?;
            execute(db, "REPLACE INTO checkpoints VALUES (?, ?, ?)", (session, number, &*state))?;
        }
    }
    Ok(true)
}

/// Inserts or updates the session's row, and returns its id. Returns `None` on a revision conflict.
fn advance(db: &Connection, append: &Append) -> Result<Option<i64>, SqliteError> {
    let address = HashedKey::of(&append.session);
    let (created, updated) = append.times().unwrap_or_default();
    let revision = append.revision();
    let (number, key) = (column_number(revision.number), revision.key.0);
    let (status, turns, caller, title) = entry_columns(append.index.as_ref());
    match head(db, address)? {
        Some((session, current)) if current == append.expected => {
            let sql = "UPDATE sessions SET last_number = ?, last_key = ?, updated = ?,
                    standing = iif(standing IS NULL, NULL, ?), turns = ?, caller = ?,
                    title = coalesce(?, title)
                WHERE id = ?";
            execute(db, sql, (number, key, updated.0, status, turns, caller, title, session))?;
            // A separate statement, so that the session that is already the latest leaves two indexes untouched.
            let sql = "UPDATE sessions SET position = (SELECT max(position) + 1 FROM sessions)
                WHERE id = ? AND position < (SELECT max(position) FROM sessions)";
            execute(db, sql, [session])?;
            Ok(Some(session))
        }
        None if append.expected == Revision::NONE => {
            let sql =
                "INSERT INTO sessions (tenant_digest, name_digest, name, last_number, last_key,
                    created, updated, standing, turns, caller, title, position)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
                    coalesce((SELECT max(position) FROM sessions), 0) + 1)";
            let ((tenant, digest), name) = (address.params(), append.session.session.as_str());
            let (created, updated) = (created.0, updated.0);
            let row =
                (tenant, digest, name, number, key, created, updated, status, turns, caller, title);
            execute(db, sql, row)?;
            Ok(Some(db.last_insert_rowid()))
        }
        _ => Ok(None),
    }
}

/// Stores the `shared` parts of `bytes` for a session's commit, and returns the rest.
fn share<'a>(
    db: &Connection,
    (session, number): (i64, i64),
    bytes: &'a [u8],
    shared: &[Range<usize>],
) -> Result<std::borrow::Cow<'a, [u8]>, SqliteError> {
    let (rest, splices) = cut(bytes, shared);
    for SharedTextSplice { offset, text } in splices {
        let digest = Digest::of(text);
        let sql = "SELECT id, content = ? FROM texts WHERE digest = ?";
        let found = first(db, sql, (text, digest.as_ref()), |row| Ok((row.get(0)?, row.get(1)?)))?;
        let id: i64 = match found {
            Some((id, true)) => id,
            // The stored copy is damaged. Repair it, or every new session that shares it would be corrupt.
            Some((id, false)) => {
                execute(db, "UPDATE texts SET content = ? WHERE id = ?", (text, id))?;
                id
            }
            None => {
                let sql = "INSERT INTO texts (digest, content) VALUES (?, ?)";
                execute(db, sql, (digest.as_ref(), text))?;
                db.last_insert_rowid()
            }
        };
        execute(db, "INSERT INTO splices VALUES (?, ?, ?, ?)", (session, number, offset, id))?;
    }
    Ok(rest)
}
