//! The statements that find and index sessions.

use eve_instr_model::{Digest, TenantId, Timestamp};
use rusqlite::{Connection, Row, named_params};

use super::{
    failure::SqliteError,
    statement::{
        HashedKey, all, execute, first, head, listed_tenant_digest, revision_in, tenant_digest,
    },
};
use crate::{
    IndexEntry, IndexQuery, IndexUpdate, ListedSession, ListedTenant, Tenants,
    columns::{column_number, entry_columns, status_in},
};

pub(super) fn note_tenant(db: &Connection, tenant: &TenantId) -> Result<(), SqliteError> {
    let digest = tenant_digest(Some(tenant));
    execute(db, "INSERT OR IGNORE INTO tenants VALUES (?, ?)", (digest.as_ref(), tenant.as_str()))
}

pub(super) fn note_callers(
    db: &Connection,
    session: i64,
    update: &IndexUpdate,
) -> Result<(), SqliteError> {
    for caller in &update.callers {
        let digest = Digest::of(caller);
        execute(db, "INSERT OR IGNORE INTO callers VALUES (?, ?)", (session, digest.as_ref()))?;
    }
    Ok(())
}

pub(super) fn find(db: &Connection, query: &IndexQuery) -> Result<Vec<ListedSession>, SqliteError> {
    let (tenant, of_tenant, index) = match &query.tenants {
        Tenants::One(tenant) => {
            (Some(tenant_digest(tenant.as_ref())), "tenant_digest = :tenant", "sessions_of_tenant")
        }
        Tenants::All => (None, ":tenant IS NULL", "sessions_of_all"),
    };
    let page = |source: &str, condition: &str| {
        format!(
            "SELECT * FROM (
                SELECT last_number, last_key, position, tenant_digest, name, created, updated,
                    standing, turns, caller, title
                FROM {source} WHERE {condition} AND {of_tenant} AND position < :below
                    AND updated <= :updated_by AND (standing IS NULL OR :standings >> standing & 1)
                ORDER BY position DESC LIMIT :limit
            )"
        )
    };
    let not_idle = "sessions INDEXED BY sessions_not_idle";
    let in_order = format!("sessions INDEXED BY {index}");
    let caller = query.caller.as_ref().map(Digest::of);
    let pages = if let Some(caller) = caller {
        if has_many_sessions(db, caller)? {
            let of_caller =
                "EXISTS (SELECT 1 FROM callers WHERE session = id AND digest = :caller)";
            page(&in_order, &format!("(standing IS NULL OR {of_caller})"))
        } else {
            let of_caller = "digest = :caller AND standing IS NOT NULL";
            let indexed = page("callers CROSS JOIN sessions ON id = session", of_caller);
            format!(
                "{indexed} UNION ALL {}",
                page(not_idle, "standing IS NOT 0 AND standing IS NULL")
            )
        }
    } else if query.excludes_idle() {
        page(not_idle, "standing IS NOT 0 AND :caller IS NULL")
    } else {
        page(&in_order, ":caller IS NULL")
    };
    let sql = format!(
        "SELECT page.*, (SELECT name FROM tenants WHERE digest = page.tenant_digest)
        FROM ({pages}) AS page ORDER BY position DESC LIMIT :limit"
    );
    let params = named_params! {
        ":tenant": tenant.as_ref().map(Digest::as_ref),
        ":caller": caller.as_ref().map(Digest::as_ref),
        ":standings": query.status_bits(),
        ":updated_by": query.updated_by.map_or(i64::MAX, |time| time.0),
        ":below": query.below.map_or(i64::MAX, column_number),
        ":limit": column_number(query.limit as u64),
    };
    let mut found = all(db, &sql, params, listed_in)?;

    if let Tenants::One(Some(tenant)) = &query.tenants
        && found.first().is_some_and(|listed| listed.key().is_none())
    {
        note_tenant(db, tenant)?;
        found.iter_mut().for_each(|listed| listed.tenant = ListedTenant::Named(tenant.clone()));
    }
    Ok(found)
}

/// Whether the caller has so many sessions that scanning the main index beats fetching and sorting them.
fn has_many_sessions(db: &Connection, caller: Digest) -> Result<bool, SqliteError> {
    let sql = "SELECT 1 FROM callers WHERE digest = ? LIMIT 1 OFFSET 500";
    Ok(first(db, sql, [caller.as_ref()], |_| Ok(()))?.is_some())
}

fn listed_in(row: &Row<'_>) -> Result<ListedSession, SqliteError> {
    let (turns, caller, title) = (row.get::<_, i64>(8)?.cast_unsigned(), row.get(9)?, row.get(10)?);
    Ok(ListedSession {
        revision: revision_in(row)?,
        position: row.get::<_, i64>(2)?.cast_unsigned(),
        tenant: tenant_of(row.get(3)?, row.get(11)?)?,
        session: row.get::<_, String>(4)?.parse().map_err(|_| SqliteError::Damaged)?,
        created: Timestamp(row.get(5)?),
        updated: Timestamp(row.get(6)?),
        entry: status_in(row.get(7)?).map(|status| IndexEntry { status, turns, caller, title }),
    })
}

fn tenant_of(digest: [u8; 16], name: Option<String>) -> Result<ListedTenant, SqliteError> {
    Ok(match name {
        Some(name) => ListedTenant::Named(name.parse().map_err(|_| SqliteError::Damaged)?),
        None if Digest::from(digest) == tenant_digest(None) => ListedTenant::None,
        None => ListedTenant::Unnamed(digest.into()),
    })
}

/// Lists tenants with one index seek each, so the cost does not depend on their number of sessions.
pub(super) fn tenants(
    db: &Connection,
    after: Option<ListedTenant>,
    limit: usize,
) -> Result<Vec<ListedTenant>, SqliteError> {
    let sql = "SELECT tenant_digest, (SELECT name FROM tenants WHERE digest = tenant_digest)
        FROM sessions WHERE tenant_digest > ? ORDER BY tenant_digest LIMIT 1";
    let mut found = Vec::new();
    while found.len() < limit {
        let last = found.last().or(after.as_ref()).map(listed_tenant_digest);
        let last = last.as_ref().map_or(&[][..], Digest::as_ref);
        match first(db, sql, [last], |row| Ok((row.get(0)?, row.get(1)?)))? {
            Some((digest, name)) => found.push(tenant_of(digest, name)?),
            None => break,
        }
    }
    Ok(found)
}

pub(super) fn update(
    db: &Connection,
    updates: &[(ListedSession, IndexUpdate)],
) -> Result<(), SqliteError> {
    for (listed, update) in updates {
        let address = HashedKey::new(listed_tenant_digest(&listed.tenant), listed.session.as_str());
        if let Some((session, revision)) = head(db, address)?
            && revision == listed.revision
        {
            let (status, turns, caller, title) = entry_columns(Some(update));
            let sql = "UPDATE sessions SET standing = ?, turns = ?, caller = ?,
                title = coalesce(?, title) WHERE id = ?";
            execute(db, sql, (status, turns, caller, title, session))?;
            note_callers(db, session, update)?;
        }
    }
    Ok(())
}
