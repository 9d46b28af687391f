//! The catalog: shared text, imports, and finding, filing and deleting many sessions.

use eve_instr_model::Timestamp;

use super::{
    Outcome, Store, checkpoint_text, commit,
    documents::{document, named},
    full_commit, log, push, same, session,
};
use crate::{
    Addition, Append, Catalog, CatalogQuery, Commit, Document, Filing, Heading, ListedTenant,
    Revision, SessionKey, SharingCommit, Standing, StoreError, Tenants,
};

fn catalog(store: &Store) -> Result<&dyn Catalog, StoreError> {
    store.catalog().ok_or(StoreError::Unsupported("catalog"))
}

fn filing(standing: Standing, caller: &str) -> Filing {
    let heading = Heading { standing, turns: 1, caller: Some(caller.into()), title: None };
    Filing { heading, callers: vec![caller.into()] }
}

fn first_append(key: SessionKey, commits: impl IntoIterator<Item = SharingCommit>) -> Append {
    let (commits, filing) = (commits.into_iter().collect(), Some(Filing::default()));
    Append { session: key, expected: Revision::NONE, commits, filing }
}

/// Appends a commit of this time at whatever revision the session has.
async fn push_filed(store: &Store, key: &SessionKey, at: i64, filing: Filing) -> Outcome {
    let commit = Commit { at: Timestamp(at), ..commit("text") };
    let plain = Append::plain(key, store.revision(key).await?, &commit);
    catalog(store)?.append_filed(Append { filing: Some(filing), ..plain }.into()).await?;
    Ok(())
}

fn everything() -> CatalogQuery {
    CatalogQuery::latest(Tenants::One(None), 100)
}

/// The ids that `query` finds, two to a page.
async fn found(store: &Store, query: CatalogQuery) -> Outcome<String> {
    let (mut query, mut ids) = (CatalogQuery { limit: 2, ..query }, Vec::new());
    loop {
        let page = catalog(store)?.find(&query).await?;
        same("whether a page is within its limit", page.len() <= 2, true)?;
        let Some(last) = page.last() else { return Ok(ids.join(" ")) };
        same("whether paging moves on", query.below.is_none_or(|old| last.position < old), true)?;
        query.below = Some(last.position);
        ids.extend(page.iter().map(|listed| listed.session.to_string()));
    }
}

pub(super) async fn shared_text_reads_back_and_outlasts_other_sessions(store: Store) -> Outcome {
    let text = |name: &str| format!("common{name}\0more{name}common");
    let sharing = |name: &str| -> Outcome<SharingCommit> {
        let (in_entries, in_checkpoint) = (vec![0..6, 7..12, 13..19], vec![0..3, 3..6]);
        Ok(SharingCommit { commit: full_commit(&text(name))?, in_entries, in_checkpoint })
    };
    for name in ["a", "b"] {
        let append = first_append(session(name)?, [sharing(name)?, commit("plain").into()]);
        catalog(&store)?.append_filed(append.into()).await?;
    }
    store.delete(&session("a")?).await?;
    let key = session("b")?;
    let entries: Vec<_> =
        log(&store, &key).await?.into_iter().map(|record| record.entries).collect();
    same("the log", entries, vec![text("b").into(), b"plain".into()])?;
    same("the checkpoint", checkpoint_text(&store, &key).await?, Some(text("b")))?;

    push(&store, &key, full_commit("later")?).await?;
    same("the next checkpoint", checkpoint_text(&store, &key).await?.as_deref(), Some("later"))?;
    store.delete(&key).await?;
    let anew = push(&store, &key, commit("anew")).await?;
    same("the log of a later namesake", log(&store, &key).await?, vec![anew])
}

pub(super) async fn many_commits_are_appended_as_one(store: Store) -> Outcome {
    let key = session("s")?;
    let commits = [full_commit("one")?, full_commit("two")?, commit("three")].map(Into::into);
    let append = first_append(key.clone(), commits);
    for _retry in 0..2 {
        let revision = catalog(&store)?.append_filed(append.clone().into()).await?;
        same("the revision", revision, append.revision())?;
    }
    let rival = first_append(key.clone(), [commit("rival").into()]);
    let lost = catalog(&store)?.append_filed(rival.into()).await;
    same("whether a rival conflicts", matches!(lost, Err(StoreError::Conflict { .. })), true)?;
    let revisions = log(&store, &key).await?.into_iter().map(|record| record.revision);
    let expected: Vec<_> = append.numbered().map(|(revision, _)| revision).collect();
    same("the revisions", revisions.collect(), expected)?;
    same("the delivery", store.find_delivery(&key, &"two".parse()?).await?, Some(2))?;
    same("the checkpoint", checkpoint_text(&store, &key).await?.as_deref(), Some("two"))
}

pub(super) async fn an_import_is_whole_or_absent(store: Store) -> Outcome {
    let catalog = catalog(&store)?;
    let new = |name: &str| {
        let filing = Some(filing(Standing::Idle, if name == "taken" { "v" } else { "u" }));
        Outcome::Ok(Append { filing, ..first_append(session(name)?, [commit(name).into()]) })
    };
    let mut many = (0..600).map(|number| new(&number.to_string())).collect::<Outcome<Vec<_>>>()?;
    many.push(Append { expected: many[0].revision(), ..new("0")? });
    let ending_in =
        |last| Box::new(many.clone().into_iter().map(Addition::Commits).map(Ok).chain(last));
    let taken = new("taken")?;
    catalog.append_filed(taken.clone().into()).await?;

    let refused = catalog.import(ending_in(Some(Ok(Addition::Commits(taken))))).await;
    same("whether a repeat conflicts", matches!(refused, Err(StoreError::Conflict { .. })), true)?;
    let broken = catalog.import(ending_in(Some(Err("cut short".into())))).await;
    same("the source's error", broken.map_err(|why| why.to_string()), Err("cut short".into()))?;
    same("what is left of both", found(&store, everything()).await?.as_str(), "taken")?;

    catalog.import(ending_in(None)).await?;
    same("the number of sessions", store.list(None).await?.len(), 601)?;
    let of_caller = CatalogQuery { caller: Some("u".into()), limit: 1000, ..everything() };
    same("the number of one caller's", catalog.find(&of_caller).await?.len(), 600)?;
    same("the commits of one in two appends", log(&store, &session("0")?).await?.len(), 2)
}

pub(super) async fn documents_are_imported_with_their_sessions(store: Store) -> Outcome {
    let (catalog, [kept, other, new]) =
        (catalog(&store)?, ["kept", "other", "new"].map(|text| document(None, text)));
    store.put_document(&named("taken"), None, &kept).await?;
    let import = async |taken: &Document| -> Outcome<_> {
        let additions = [
            Addition::Commits(first_append(session("s")?, [commit("text").into()])),
            Addition::Document(named("new"), new.clone()),
            Addition::Document(named("taken"), taken.clone()),
        ];
        Ok(catalog.import(Box::new(additions.into_iter().map(Ok))).await)
    };
    let refused =
        matches!(import(&other).await?, Err(StoreError::DocumentExists(name)) if name == "taken");
    same("whether another version is refused", refused, true)?;
    same(
        "what is left",
        (store.list(None).await?, store.document(&named("new")).await?),
        (vec![], None),
    )?;
    import(&kept).await??;
    same("the new document", store.document(&named("new")).await?.as_ref(), Some(&new))?;
    same("the old document", store.document(&named("taken")).await?, Some(kept))
}

pub(super) async fn sessions_are_found_in_the_order_of_their_writes(store: Store) -> Outcome {
    let mut titled = filing(Standing::Open, "u\0");
    titled.heading.title = Some("A title\0".into());
    push_filed(&store, &session("a")?, 50, titled.clone()).await?;
    // The clock steps back.
    for (name, at) in [("b", 40), ("c", 30), ("d", 20), ("b", 15), ("a", 10)] {
        push_filed(&store, &session(name)?, at, filing(Standing::Parked, "v")).await?;
    }
    same("the order", found(&store, everything()).await?.as_str(), "a b d c")?;

    let latest = catalog(&store)?.find(&everything()).await?.remove(0);
    let heading = Heading { title: titled.heading.title, ..filing(Standing::Parked, "v").heading };
    same("the heading", &latest.heading, &Some(heading))?;
    same("the times", (latest.created.0, latest.updated.0), (50, 10))?;
    same("the revision", latest.revision, store.revision(&session("a")?).await?)?;
    let records = catalog(&store)?.read_listed(&latest, 1..9).await?;
    same("the listed session's log", records, log(&store, &session("a")?).await?)
}

pub(super) async fn sessions_are_found_by_standing_caller_and_age(store: Store) -> Outcome {
    use Standing::{Idle, Open, Parked};
    let writes = [
        ("a", Parked, "u"),
        ("a", Idle, "v"),
        ("b", Open, "u"),
        ("c", Parked, "v"),
        ("d", Idle, "u"),
        ("e", Parked, "U"),
    ];
    for ((name, standing, caller), at) in writes.into_iter().zip(1..) {
        push_filed(&store, &session(name)?, at, filing(standing, caller)).await?;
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
    for (standings, caller, time, expected) in cases {
        let (caller, updated_by) = (caller.map(String::from), time.map(Timestamp));
        let query =
            CatalogQuery { standings: standings.into(), caller, updated_by, ..everything() };
        same(&format!("the answer to {query:?}"), found(&store, query).await?.as_str(), expected)?;
    }
    Ok(())
}

pub(super) async fn an_unfiled_session_matches_until_it_is_filed(store: Store) -> Outcome {
    let (catalog, a, b) = (catalog(&store)?, session("a")?, session("b")?);
    push_filed(&store, &a, 1, filing(Standing::Idle, "u")).await?;
    push(&store, &a, commit("unfiled")).await?;
    push(&store, &b, commit("unfiled")).await?;
    let listed = catalog.find(&everything()).await?;
    push_filed(&store, &b, 2, filing(Standing::Idle, "u")).await?;
    let parked = || CatalogQuery { standings: vec![Standing::Parked], ..everything() };
    let of = |caller: &str| CatalogQuery { caller: Some(caller.into()), ..everything() };
    for query in [parked(), of("u"), of("w")] {
        same("the unfiled sessions", found(&store, query).await?.as_str(), "b a")?;
    }

    let filings: Vec<_> = listed.into_iter().map(|it| (it, filing(Standing::Idle, "v"))).collect();
    catalog.file(&filings).await?;
    for query in [parked(), of("w")] {
        same("the one that moved on meanwhile", found(&store, query).await?.as_str(), "b")?;
    }
    same("the sessions of the filed caller", found(&store, of("v")).await?.as_str(), "b a")
}

pub(super) async fn tenants_are_listed_and_searched_together(store: Store) -> Outcome {
    let catalog = catalog(&store)?;
    let tenants = [None, Some("north".parse()?), Some("south\0".parse()?)];
    for (index, name) in [(1, "a"), (0, "b"), (2, "c"), (1, "d")] {
        let key = SessionKey { tenant: tenants[index].clone(), session: name.parse()? };
        push_filed(&store, &key, 1, filing(Standing::Parked, "u")).await?;
    }
    let north = Tenants::One(tenants[1].clone());
    for (tenants, expected) in
        [(Tenants::All, "d c b a"), (north, "d a"), (Tenants::One(None), "b")]
    {
        let any = CatalogQuery::latest(tenants, 9);
        let parked = CatalogQuery { standings: vec![Standing::Parked], ..any.clone() };
        let of_caller = CatalogQuery { caller: Some("u".into()), ..any.clone() };
        for query in [any, parked, of_caller] {
            same(
                &format!("the answer to {query:?}"),
                found(&store, query).await?.as_str(),
                expected,
            )?;
        }
    }
    let latest = catalog.find(&CatalogQuery::latest(Tenants::All, 1)).await?.remove(0);
    same("the tenant of the latest", latest.tenant, tenants[1].clone().into())?;

    let mut listed = catalog.tenants(None, 2).await?;
    same("the size of a page of tenants", listed.len(), 2)?;
    listed.extend(catalog.tenants(listed.last(), 2).await?);
    listed.sort();
    same("the tenants", listed, tenants.map(ListedTenant::from).into())
}

pub(super) async fn only_unchanged_sessions_are_deleted(store: Store) -> Outcome {
    for name in ["unchanged", "changed", "gone"] {
        push_filed(&store, &session(name)?, 1, filing(Standing::Idle, "u")).await?;
    }
    let listed = catalog(&store)?.find(&everything()).await?;
    push_filed(&store, &session("changed")?, 2, filing(Standing::Idle, "v")).await?;
    store.delete(&session("gone")?).await?;
    same(
        "which are gone",
        catalog(&store)?.delete_listed(&listed).await?,
        vec![true, false, true],
    )?;
    same("the log", log(&store, &session("unchanged")?).await?, vec![])?;

    push_filed(&store, &session("unchanged")?, 3, filing(Standing::Idle, "v")).await?;
    let of_caller = CatalogQuery { caller: Some("u".into()), ..everything() };
    same("the caller's sessions", found(&store, of_caller).await?.as_str(), "changed")
}
