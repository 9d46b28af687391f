//! Conditional, atomic and idempotent writes.

use futures_util::FutureExt;

use super::{
    CaseResult, Store, append, checkpoint_text, commit, delete, full_commit, list, log, push, race,
    same, session,
};
use crate::{Append, Commit, CommitKey, Record, Revision, SessionKey, StoreError};

/// The new revision, or `None` on a conflict.
async fn attempt(
    store: &Store,
    key: &SessionKey,
    expected: Revision,
    commit: &Commit,
) -> CaseResult<Option<Revision>> {
    match append(store, key, expected, commit).await {
        Err(StoreError::Conflict { session }) if session == key.session => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub(super) async fn commits_are_numbered_from_one(store: Store) -> CaseResult {
    let key = session("s")?;
    same("a missing session's revision", store.revision(&key).await?, Revision::NONE)?;
    let mut records = Vec::new();
    for number in 1..=3 {
        let commit = commit("equal text");
        let expected = Revision { number, key: commit.key };
        let record = push(&store, &key, commit).await?;
        same("the revision returned", record.revision, expected)?;
        same("the session's revision", store.revision(&key).await?, expected)?;
        records.push(record);
    }
    same("the log", log(&store, &key).await?, records)
}

pub(super) async fn a_conflict_writes_nothing(store: Store) -> CaseResult {
    let (key, missing, loser) = (session("s")?, session("missing")?, full_commit("loser")?);
    let first = push(&store, &key, commit("first")).await?;
    let second = push(&store, &key, commit("second")).await?;
    let wrong = [
        (&key, Revision::NONE),
        (&key, first.revision),
        (&key, Revision { number: 3, ..second.revision }),
        (&key, Revision { number: u64::MAX, ..second.revision }),
        (&key, Revision { key: CommitKey::random(), ..second.revision }),
        (&missing, first.revision),
        (&missing, Revision { number: 0, ..first.revision }),
    ];
    for (key, expected) in wrong {
        let what = format!("an append to `{}` at {expected:?}", key.session);
        same(&what, attempt(&store, key, expected, &loser).await?, None)?;
    }
    same("the log", log(&store, &key).await?, vec![first, second])?;
    same("the checkpoint", store.checkpoint(&key).await?, None)?;
    same("the delivery", store.find_delivery(&key, &"loser".parse()?).await?, None)?;
    same("the number of sessions", list(&store, None).await?.len(), 1)
}

pub(super) async fn a_retry_takes_effect_once(store: Store) -> CaseResult {
    let key = session("s")?;
    let commits = [full_commit("one")?, full_commit("two")?, full_commit("three")?];
    let mut revisions = vec![Revision::NONE];
    for (index, commit) in commits.iter().enumerate() {
        revisions.push(append(&store, &key, revisions[index], commit).await?);
        // Every commit so far is repeated, the oldest last.
        for earlier in (0..=index).rev() {
            let again = attempt(&store, &key, revisions[earlier], &commits[earlier]).await?;
            same("the answer to a retry", again, Some(revisions[earlier + 1]))?;
        }
    }
    same("the number of commits", log(&store, &key).await?.len(), commits.len())?;
    same("the checkpoint", checkpoint_text(&store, &key).await?.as_deref(), Some("three"))
}

pub(super) async fn one_of_racing_writers_wins(store: Store) -> CaseResult {
    let key = session("s")?;
    let mut winners = Vec::new();
    for round in 1..=10 {
        let expected = store.revision(&key).await?;
        let outcomes = race(|index| {
            let (store, key, commit) = (store.clone(), key.clone(), commit(index.to_string()));
            async move {
                let revision = attempt(&store, &key, expected, &commit).await?;
                Ok(revision.map(|revision| Record { revision, entries: commit.entries }))
            }
        });
        winners.extend(outcomes.await?.into_iter().flatten());
        same("the number of winners so far", winners.len(), round)?;
    }
    same("the log", log(&store, &key).await?, winners)
}

pub(super) async fn racing_retries_all_succeed(store: Store) -> CaseResult {
    let key = session("s")?;
    for number in 1..=5 {
        let (expected, commit) = (store.revision(&key).await?, commit("text"));
        let answers = race(|_| {
            let (store, key, commit) = (store.clone(), key.clone(), commit.clone());
            async move { attempt(&store, &key, expected, &commit).await }
        });
        for answer in answers.await? {
            same("the answer", answer, Some(Revision { number, key: commit.key }))?;
        }
    }
    same("the number of commits", log(&store, &key).await?.len(), 5)
}

pub(super) async fn a_recreated_session_refuses_old_writers(store: Store) -> CaseResult {
    let (key, late) = (session("s")?, commit("late"));
    let old = push(&store, &key, commit("old")).await?.revision;
    delete(&store, &key).await?;
    same("an append after the delete", attempt(&store, &key, old, &late).await?, None)?;
    let new = push(&store, &key, commit("new")).await?;
    same("the new session's first number", new.revision.number, 1)?;
    same("an old writer's append", attempt(&store, &key, old, &late).await?, None)?;
    same("the log", log(&store, &key).await?, vec![new])
}

pub(super) async fn any_bytes_and_large_commits_are_kept(store: Store) -> CaseResult {
    let key = session("s")?;
    let every_byte: Vec<u8> = (0..=u8::MAX).collect();
    for bytes in [Vec::new(), every_byte.clone(), every_byte.repeat((24 << 20) / 256)] {
        let commit = Commit { checkpoint: Some(bytes.clone()), ..commit(bytes.clone()) };
        let record = push(&store, &key, commit).await?;
        let read = store.read(&key, record.revision.number..u64::MAX).await?;
        let state = store.checkpoint(&key).await?.map(|checkpoint| checkpoint.state);
        if read != [record] || state.as_ref() != Some(&bytes) {
            return Err(format!("a commit of {} bytes came back changed", bytes.len()).into());
        }
    }
    // A fork names every delivery of the session that it copies.
    let deliveries = (0..40_000).map(|id| id.to_string().parse()).collect::<Result<_, _>>()?;
    push(&store, &key, Commit { deliveries, ..commit("fork") }).await?;
    same(
        "the last of many deliveries",
        store.find_delivery(&key, &"39999".parse()?).await?,
        Some(4),
    )
}

/// More callers than a pool has connections each start a write, and are then never polled again.
pub(super) async fn a_caller_that_stops_polling_blocks_nobody(store: Store) -> CaseResult {
    let (keys, write) = ((0..32).map(|index| session(&index.to_string())), commit("stalled"));
    let keys = keys.collect::<CaseResult<Vec<_>>>()?;
    let mut stalled: Vec<_> = keys
        .iter()
        .map(|key| store.append(Append::new(key, Revision::NONE, write.clone()).into()))
        .collect();
    stalled.retain_mut(|append| append.now_or_never().is_none());

    let other = session("other")?;
    let record = push(&store, &other, commit("goes on")).await?;
    same("the log of another session", log(&store, &other).await?, vec![record])
}
