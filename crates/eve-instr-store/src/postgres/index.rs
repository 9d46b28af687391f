//! The statements that find and index sessions.

use std::sync::Arc;

use eve_instr_model::Timestamp;
use tokio_postgres::Row;

use super::{
    database::Database,
    digest_column,
    failure::PostgresError,
    keyed,
    params::{Param, Params, add_row, params},
    revision_in, tenant_column, text_in,
};
use crate::{
    IndexEntry, IndexQuery, IndexUpdate, ListedSession, ListedTenant, StoreError, Tenants,
    columns::{column_number, entry_columns, status_in},
};

macro_rules! page {
    ($condition:literal) => {
        page!($condition, "($1 IS NULL OR tenant = $1) AND position < $2 ORDER BY position DESC")
    };
    ($condition:literal, $place:literal) => {
        // The planner sees the parameter values, so a filter that a parameter disables costs nothing.
        concat!(
            "(SELECT number, key, position, tenant, name, created, updated,
                standing, turns, caller, title
            FROM eve_instr_sessions
            WHERE ($3 IS NULL OR updated <= $3)
                AND ($4 = -1 OR standing IS NULL OR $4 >> standing::int & 1 = 1) AND ",
            $condition, " AND ", $place, " LIMIT $5)"
        )
    };
}

/// One tenant's sessions, phrased so that only the per-tenant index applies. Given `tenant = $1`, the planner
/// may scan all tenants' sessions newest first, which is slow for a long-inactive tenant.
const OF_TENANT: &str =
    page!("tenant >= $1", "(tenant, position) < ($1, $2) ORDER BY tenant DESC, position DESC");

const OF_CALLER: &str = concat!(
    page!(
        "standing IS NOT NULL AND id IN (SELECT session FROM eve_instr_callers WHERE digest = $6)"
    ),
    " UNION ALL ",
    page!("standing IS DISTINCT FROM 0 AND standing IS NULL"),
    " ORDER BY position DESC LIMIT $5"
);

/// Lists tenants with one index seek each, so the cost does not depend on their number of sessions.
const TENANTS: &str = "
    WITH RECURSIVE found AS (
        (SELECT tenant FROM eve_instr_sessions WHERE $1 IS NULL OR tenant > $1 ORDER BY 1 LIMIT 1)
        UNION ALL
        SELECT (SELECT tenant FROM eve_instr_sessions WHERE tenant > found.tenant ORDER BY 1 LIMIT 1)
        FROM found WHERE tenant IS NOT NULL
    )
    SELECT tenant FROM found WHERE tenant IS NOT NULL LIMIT $2";

/// Indexes the sessions that are still at their listed revision. $9 to $11 pair sessions with callers.
const UPDATE: &str = "
    WITH indexed AS (
        UPDATE eve_instr_sessions AS old SET standing = new.standing,
            turns = new.turns, caller = new.caller, title = coalesce(new.title, old.title)
        FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)
            AS new (tenant, name, number, key, standing, turns, caller, title)
        WHERE (old.tenant, old.name, old.number, old.key) = (new.tenant, new.name, new.number, new.key)
        RETURNING id, old.tenant, old.name
    )
    INSERT INTO eve_instr_callers
    SELECT id, digest FROM indexed JOIN unnest($9, $10, $11) AS callers (tenant, name, digest) USING (tenant, name)
    ON CONFLICT DO NOTHING";

fn tenant_in(row: &Row, column: usize) -> Result<ListedTenant, PostgresError> {
    let name = text_in(row, column)?.filter(|name| !name.is_empty());
    Ok(name.map(str::parse).transpose().map_err(|_| PostgresError::Damaged)?.into())
}

fn listed_in(row: &Row) -> Result<ListedSession, PostgresError> {
    let text = |column| text_in(row, column).map(|text| text.map(String::from));
    let (turns, caller, title) = (row.try_get::<_, i64>(8)?.cast_unsigned(), text(9)?, text(10)?);
    let entry = |status| IndexEntry { status, turns, caller, title };
    Ok(ListedSession {
        revision: revision_in(row)?,
        position: row.try_get::<_, i64>(2)?.cast_unsigned(),
        tenant: tenant_in(row, 3)?,
        session: text_in(row, 4)?.and_then(|id| id.parse().ok()).ok_or(PostgresError::Damaged)?,
        created: Timestamp(row.try_get(5)?),
        updated: Timestamp(row.try_get(6)?),
        entry: status_in(row.try_get(7)?).map(entry),
    })
}

pub(super) async fn find(
    database: &Arc<Database>,
    query: &IndexQuery,
) -> Result<Vec<ListedSession>, StoreError> {
    let sql = match &query.caller {
        Some(_) => OF_CALLER,
        None if query.excludes_idle() => page!("standing IS DISTINCT FROM 0"),
        None if query.tenants == Tenants::All => page!("true"),
        None => OF_TENANT,
    };
    let tenant = match &query.tenants {
        Tenants::One(tenant) => Some(tenant_column(tenant.as_ref()).to_vec()),
        Tenants::All => None,
    };
    let params = params![
        Param::Bytes(tenant),
        query.below.map_or(i64::MAX, column_number),
        Param::Number(query.updated_by.map(|time| time.0)),
        query.status_bits(),
        column_number(query.limit as u64),
        Param::Bytes(query.caller.as_deref().map(digest_column)),
    ];
    database.query(sql, params, listed_in).await
}

pub(super) async fn tenants(
    database: &Arc<Database>,
    after: Option<&ListedTenant>,
    limit: usize,
) -> Result<Vec<ListedTenant>, StoreError> {
    let after = after.map(|tenant| match tenant {
        ListedTenant::Named(tenant) => tenant.as_str(),
        ListedTenant::None | ListedTenant::Unnamed(_) => "",
    });
    let params = params![after, column_number(limit as u64)];
    database.query(TENANTS, params, |row| tenant_in(row, 0)).await
}

pub(super) async fn update(
    database: &Arc<Database>,
    updates: &[(ListedSession, IndexUpdate)],
) -> Result<(), StoreError> {
    let mut sessions = Params::new();
    let mut callers = Vec::from([(); 3].map(|()| Param::BytesArray(Vec::new())));
    for (listed, update) in updates {
        let Some(session) = listed.key() else { continue };
        let (number, key) = (column_number(listed.revision.number), &listed.revision.key.0[..]);
        let (status, turns, caller, title) = entry_columns(Some(update));
        add_row(
            &mut sessions,
            keyed(&session, params![number, key, Param::Number(status), turns, caller, title]),
        );
        for caller in &update.callers {
            add_row(&mut callers, keyed(&session, params![digest_column(caller)]));
        }
    }
    if !sessions.is_empty() {
        sessions.extend(callers);
        database.any(UPDATE, sessions).await?;
    }
    Ok(())
}
