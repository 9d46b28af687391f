//! Removing text so that no file keeps a copy, at a cost that follows the size of what is removed.
//!
//! `secure_delete` zeroes a row where it is, but not the copies that SQLite leaves when it
//! rebalances pages, which deleting rows makes it do. So texts are set to NULL, which moves nothing,
//! and their rows go only when the whole file is rewritten.

use rusqlite::{Connection, Params};

use super::{
    busy,
    failure::Problem,
    rows::{Address, execute, first},
};

/// Erases the texts whose ids the query `ids` gives.
fn texts(db: &Connection, ids: &str, params: impl Params + Copy) -> Result<(), Problem> {
    let size = format!("SELECT coalesce(sum(length(bytes)), 0) FROM texts WHERE id IN ({ids})");
    execute(db, &format!("UPDATE upkeep SET erased_bytes = erased_bytes + ({size})"), params)?;
    execute(db, &format!("UPDATE texts SET bytes = NULL WHERE id IN ({ids})"), params)
}

pub(super) fn checkpoint(db: &Connection, address: Address) -> Result<(), Problem> {
    let ids = "SELECT checkpoint_text FROM sessions WHERE tenant_digest = ? AND name_digest = ?";
    texts(db, ids, address.params())
}

/// Returns whether there was such a session. The log is emptied either way, so that a repeat
/// finishes a deletion that was interrupted.
pub(super) fn session(connection: &mut Connection, address: Address) -> Result<bool, Problem> {
    let db = connection.transaction()?;
    checkpoint(&db, address)?;
    let sql = "DELETE FROM sessions WHERE tenant_digest = ? AND name_digest = ? RETURNING id";
    let found: Option<i64> = first(&db, sql, address.params(), |row| row.get(0))?;
    if let Some(id) = found {
        texts(
            &db,
            "SELECT ?1 UNION ALL SELECT entries_text FROM commits WHERE session = ?1",
            [id],
        )?;
        execute(&db, "DELETE FROM commits WHERE session = ?", [id])?;
        execute(&db, "DELETE FROM deliveries WHERE session = ?", [id])?;
    }
    db.commit()?;

    let shrunk = shrink_if_sparse(connection);
    busy::retry(connection, empty_log)?;
    shrunk.map(|()| found.is_some())
}

/// Rewrites the file once a third of it has been erased. The count is reset last, so that after a
/// crash in between, the next deletion rewrites it again.
fn shrink_if_sparse(db: &Connection) -> Result<(), Problem> {
    let sql = "SELECT 1 FROM upkeep, pragma_page_count, pragma_page_size
        WHERE erased_bytes * 3 > page_count * page_size";
    if first(db, sql, [], |_| Ok(()))?.is_some() {
        db.execute_batch(
            "DELETE FROM texts WHERE bytes IS NULL; VACUUM; UPDATE upkeep SET erased_bytes = 0",
        )?;
    }
    Ok(())
}

fn empty_log(db: &Connection) -> Result<(), Problem> {
    let blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if blocked { Err(Problem::Busy) } else { Ok(()) }
}
