//! Finding and indexing sessions.

use eve_instr_model::Timestamp;

use super::{CaseResult, Store, commit, push, same, session};
use crate::{
    Append, Commit, IndexEntry, IndexQuery, IndexUpdate, ListedTenant, SessionKey, Tenants,
    TurnStatus, Write,
};

pub(super) fn update(status: TurnStatus, caller: &str) -> IndexUpdate {
    let entry = IndexEntry { status, turns: 1, caller: Some(caller.into()), title: None };
    IndexUpdate { entry, callers: vec![caller.into()] }
}

/// Appends a commit with the timestamp `at` and an index update, at the session's current revision.
pub(super) async fn push_indexed(
    store: &Store,
    key: &SessionKey,
    at: i64,
    update: IndexUpdate,
) -> CaseResult {
    let commit = Commit { at: Timestamp(at), ..commit("text") };
    let plain = Append::new(key, store.revision(key).await?, commit);
    store.append(Append { index: Some(update), ..plain }.into()).await?;
    Ok(())
}

pub(super) fn everything() -> IndexQuery {
    IndexQuery::latest(Tenants::One(None), 100)
}

/// The ids that `query` finds, joined by spaces. Fetches two at a time, to test paging.
pub(super) async fn found(store: &Store, query: IndexQuery) -> CaseResult<String> {
    let (mut query, mut ids) = (IndexQuery { limit: 2, ..query }, Vec::new());
    loop {
        let page = store.find(&query).await?;
        same("whether a page is within its limit", page.len() <= 2, true)?;
        let Some(last) = page.last() else { return Ok(ids.join(" ")) };
        same("whether paging moves on", query.below.is_none_or(|old| last.position < old), true)?;
        query.below = Some(last.position);
        ids.extend(page.iter().map(|listed| listed.session.to_string()));
    }
}

pub(super) async fn sessions_are_found_in_the_order_of_their_writes(store: Store) -> CaseResult {
    let mut titled = update(TurnStatus::Open, "u\0");
    titled.entry.title = Some("A title\0".into());
    push_indexed(&store, &session("a")?, 50, titled.clone()).await?;
    // The clock steps back.
    for (name, at) in [("b", 40), ("c", 30), ("d", 20), ("b", 15), ("a", 10)] {
        push_indexed(&store, &session(name)?, at, update(TurnStatus::Parked, "v")).await?;
    }
    same("the order", found(&store, everything()).await?.as_str(), "a b d c")?;

    let latest = store.find(&everything()).await?.remove(0);
    let entry = IndexEntry { title: titled.entry.title, ..update(TurnStatus::Parked, "v").entry };
    same("the entry", &latest.entry, &Some(entry))?;
    same("the times", (latest.created.0, latest.updated.0), (50, 10))?;
    same("the revision", latest.revision, store.revision(&session("a")?).await?)
}

pub(super) async fn sessions_are_found_by_status_caller_and_age(store: Store) -> CaseResult {
    use TurnStatus::{Idle, Open, Parked};
    let writes = [
        ("a", Parked, "u"),
        ("a", Idle, "v"),
        ("b", Open, "u"),
        ("c", Parked, "v"),
        ("d", Idle, "u"),
        ("e", Parked, "U"),
    ];
    for ((name, status, caller), at) in writes.into_iter().zip(1..) {
        push_indexed(&store, &session(name)?, at, update(status, caller)).await?;
    }
    let cases = [
        (&[Idle][..], None, None, "d a"),
        (&[Parked], None, None, "e c"),
        (&[Open, Parked], None, None, "e c b"),
        (&[], Some("u"), None, "d b a"),
        (&[Idle], Some("v"), None, "a"),
        (&[], None, Some(4), "c b a"),
        (&[], Some("u"), Some(2), "a"),
        (&[], Some("nobody"), None, ""),
    ];
    for (statuses, caller, time, expected) in cases {
        let (caller, updated_by) = (caller.map(String::from), time.map(Timestamp));
        let query = IndexQuery { statuses: statuses.into(), caller, updated_by, ..everything() };
        same(&format!("the answer to {query:?}"), found(&store, query).await?.as_str(), expected)?;
    }
    Ok(())
}

pub(super) async fn an_unindexed_session_matches_until_it_is_indexed(store: Store) -> CaseResult {
    let (a, b) = (session("a")?, session("b")?);
    push_indexed(&store, &a, 1, update(TurnStatus::Idle, "u")).await?;
    push(&store, &a, commit("unindexed")).await?;
    push(&store, &b, commit("unindexed")).await?;
    let listed = store.find(&everything()).await?;
    push_indexed(&store, &b, 2, update(TurnStatus::Idle, "u")).await?;
    let parked = || IndexQuery { statuses: vec![TurnStatus::Parked], ..everything() };
    let of = |caller: &str| IndexQuery { caller: Some(caller.into()), ..everything() };
    for query in [parked(), of("u"), of("w")] {
        same("the unindexed sessions", found(&store, query).await?.as_str(), "b a")?;
    }

    let updates: Vec<_> =
        listed.into_iter().map(|it| (it, update(TurnStatus::Idle, "v"))).collect();
    store.append(Write::Index(updates)).await?;
    for query in [parked(), of("w")] {
        same("the one that moved on meanwhile", found(&store, query).await?.as_str(), "b")?;
    }
    same("the sessions of the indexed caller", found(&store, of("v")).await?.as_str(), "b a")
}

pub(super) async fn an_unindexed_session_keeps_its_title_and_callers(store: Store) -> CaseResult {
    let (a, mut titled) = (session("a")?, update(TurnStatus::Idle, "u"));
    titled.entry.title = Some("x".into());
    push_indexed(&store, &a, 1, titled).await?;
    push(&store, &a, commit("unindexed")).await?;
    push_indexed(&store, &a, 2, update(TurnStatus::Idle, "v")).await?;
    let listed = store.find(&everything()).await?.into_iter();
    store
        .append(Write::Index(listed.map(|it| (it, update(TurnStatus::Idle, "w"))).collect()))
        .await?;
    let of_v = IndexQuery { caller: Some("v".into()), ..everything() };
    let titles = store.find(&of_v).await?.into_iter().map(|it| it.entry?.title);
    same("the titles of a caller's sessions", titles.collect(), vec![Some("x".to_owned())])
}

pub(super) async fn an_index_update_needs_the_whole_revision(store: Store) -> CaseResult {
    // A commit's key is unique only within its session.
    let shared = commit("unindexed");
    for name in ["a", "b", "c"] {
        push(&store, &session(name)?, shared.clone()).await?;
    }
    let mut updates = Vec::new();
    for mut listed in store.find(&everything()).await? {
        let caller = listed.session.to_string();
        listed.revision.number += u64::from(caller == "c");
        updates.push((listed, update(TurnStatus::Idle, &caller)));
    }
    store.append(Write::Index(updates)).await?;
    let of_a = IndexQuery { caller: Some("a".into()), ..everything() };
    same("a caller's session, and the unindexed one", found(&store, of_a).await?.as_str(), "c a")
}

pub(super) async fn tenants_are_listed_and_searched_together(store: Store) -> CaseResult {
    let tenants = [None, Some("north".parse()?), Some("south\0".parse()?)];
    for (index, name) in [(1, "a"), (0, "b"), (2, "c"), (1, "d")] {
        let key = SessionKey { tenant: tenants[index].clone(), session: name.parse()? };
        push_indexed(&store, &key, 1, update(TurnStatus::Parked, "u")).await?;
    }
    let north = Tenants::One(tenants[1].clone());
    for (tenants, expected) in
        [(Tenants::All, "d c b a"), (north, "d a"), (Tenants::One(None), "b")]
    {
        let any = IndexQuery::latest(tenants, 9);
        let parked = IndexQuery { statuses: vec![TurnStatus::Parked], ..any.clone() };
        let of_caller = IndexQuery { caller: Some("u".into()), ..any.clone() };
        for query in [any, parked, of_caller] {
            same(
                &format!("the answer to {query:?}"),
                found(&store, query).await?.as_str(),
                expected,
            )?;
        }
    }
    let latest = store.find(&IndexQuery::latest(Tenants::All, 1)).await?.remove(0);
    same("the tenant of the latest", latest.tenant, tenants[1].clone().into())?;

    let mut listed = store.tenants(None, 2).await?;
    same("the size of a page of tenants", listed.len(), 2)?;
    listed.extend(store.tenants(listed.last(), 2).await?);
    listed.sort();
    same("the tenants", listed, tenants.map(ListedTenant::from).into())
}
