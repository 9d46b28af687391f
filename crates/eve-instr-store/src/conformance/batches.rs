//! Shared text, multi-commit appends, imports and batch deletions.

use super::{
    CaseResult, Store, checkpoint_text, commit, delete, full_commit,
    index::{everything, found, push_indexed, update},
    list, log, push, same, session,
};
use crate::{
    Append, Commit, Deletion, ImportItem, ImportItems, IndexQuery, IndexUpdate, Revision,
    SessionKey, StoreError, TurnStatus, Write,
};

pub(super) fn first_append(session: SessionKey, commits: impl Into<Vec<Commit>>) -> Append {
    let index = Some(IndexUpdate::default());
    Append { session, expected: Revision::NONE, commits: commits.into(), index }
}

pub(super) async fn shared_text_reads_back_and_outlasts_other_sessions(store: Store) -> CaseResult {
    let text = |name: &str| format!("common{name}\0more{name}common");
    let sharing = |name: &str| -> CaseResult<Commit> {
        let (shared_in_entries, shared_in_checkpoint) =
            (vec![0..6, 7..12, 13..19], vec![0..3, 3..6]);
        Ok(Commit { shared_in_entries, shared_in_checkpoint, ..full_commit(&text(name))? })
    };
    for name in ["a", "b"] {
        let append = first_append(session(name)?, [sharing(name)?, commit("plain")]);
        store.append(append.into()).await?;
    }
    delete(&store, &session("a")?).await?;
    let key = session("b")?;
    let entries: Vec<_> =
        log(&store, &key).await?.into_iter().map(|record| record.entries).collect();
    same("the log", entries, vec![text("b").into(), b"plain".into()])?;
    same("the checkpoint", checkpoint_text(&store, &key).await?, Some(text("b")))?;

    push(&store, &key, full_commit("later")?).await?;
    same("the next checkpoint", checkpoint_text(&store, &key).await?.as_deref(), Some("later"))?;
    delete(&store, &key).await?;
    let anew = push(&store, &key, commit("anew")).await?;
    same("the log of a later namesake", log(&store, &key).await?, vec![anew])
}

pub(super) async fn many_commits_are_appended_as_one(store: Store) -> CaseResult {
    let key = session("s")?;
    let commits = [full_commit("one")?, full_commit("two")?, commit("three")];
    let append = first_append(key.clone(), commits);
    for _retry in 0..2 {
        store.append(append.clone().into()).await?;
        same("the revision", store.revision(&key).await?, append.revision())?;
    }
    let rival = first_append(key.clone(), [commit("rival")]);
    let lost = store.append(rival.into()).await;
    same("whether a rival conflicts", matches!(lost, Err(StoreError::Conflict { .. })), true)?;
    let revisions = log(&store, &key).await?.into_iter().map(|record| record.revision);
    let expected: Vec<_> = append.numbered().map(|(revision, _)| revision).collect();
    same("the revisions", revisions.collect(), expected)?;
    same("the delivery", store.find_delivery(&key, &"two".parse()?).await?, Some(2))?;
    same("the checkpoint", checkpoint_text(&store, &key).await?.as_deref(), Some("two"))
}

pub(super) async fn an_import_is_whole_or_absent(store: Store) -> CaseResult {
    let new = |name: &str| {
        let index = Some(update(TurnStatus::Idle, if name == "taken" { "v" } else { "u" }));
        CaseResult::Ok(Append { index, ..first_append(session(name)?, [commit(name)]) })
    };
    let mut many =
        (0..600).map(|number| new(&number.to_string())).collect::<CaseResult<Vec<_>>>()?;
    many.push(Append { expected: many[0].revision(), ..new("0")? });
    let ending_in = |last| {
        let items = many.clone().into_iter().map(ImportItem::Commits).map(Ok).chain(last);
        Write::Import(ImportItems::new(items))
    };
    let taken = new("taken")?;
    store.append(taken.clone().into()).await?;

    let refused = store.append(ending_in(Some(Ok(ImportItem::Commits(taken))))).await;
    same("whether a repeat conflicts", matches!(refused, Err(StoreError::Conflict { .. })), true)?;
    let broken = store.append(ending_in(Some(Err("cut short".into())))).await;
    same("the source's error", broken.map_err(|why| why.to_string()), Err("cut short".into()))?;
    same("what is left of both", found(&store, everything()).await?.as_str(), "taken")?;

    store.append(ending_in(None)).await?;
    same("the number of sessions", list(&store, None).await?.len(), 601)?;
    let of_caller = IndexQuery { caller: Some("u".into()), limit: 1000, ..everything() };
    same("the number of one caller's", store.find(&of_caller).await?.len(), 600)?;
    let entries = log(&store, &session("0")?).await?.into_iter().map(|record| record.entries);
    same("the commits of a session in two appends", entries.collect(), vec![b"0".to_vec(); 2])
}

pub(super) async fn only_unchanged_sessions_are_deleted(store: Store) -> CaseResult {
    for name in ["unchanged", "changed", "gone"] {
        push_indexed(&store, &session(name)?, 1, update(TurnStatus::Idle, "u")).await?;
    }
    let listed = store.find(&everything()).await?.into_iter();
    let deletions: Vec<_> =
        listed.filter_map(|it| Some(Deletion::Session(it.key()?, it.revision))).collect();
    push_indexed(&store, &session("changed")?, 2, update(TurnStatus::Idle, "v")).await?;
    delete(&store, &session("gone")?).await?;
    same("which are gone", store.delete(&deletions).await?, vec![true, false, true])?;
    same("the log", log(&store, &session("unchanged")?).await?, vec![])?;
    let changed = session("changed")?;
    let misnumbered = Revision { number: 1, ..store.revision(&changed).await? };
    let answer = store.delete(&[Deletion::Session(changed, misnumbered)]).await?;
    same("the answer for the right key with another number", answer, vec![false])?;

    push_indexed(&store, &session("unchanged")?, 3, update(TurnStatus::Idle, "v")).await?;
    let of_caller = IndexQuery { caller: Some("u".into()), ..everything() };
    same("the caller's sessions", found(&store, of_caller).await?.as_str(), "changed")
}
