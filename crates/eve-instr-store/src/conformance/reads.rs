//! Ranges, checkpoints, the delivery index, summaries and deletion.

use std::ops::Range;

use eve_instr_model::Timestamp;

use super::{
    CaseResult, Store, checkpoint_text, commit, delete, full_commit, list, log, push, same, session,
};
use crate::{Checkpoint, Commit, Revision};

pub(super) async fn ranges_are_half_open(store: Store) -> CaseResult {
    let key = session("s")?;
    same("a missing session's log", log(&store, &key).await?, vec![])?;
    let mut records = Vec::new();
    // More than 256 commits, to catch a store that sorts numbers as text or as little-endian bytes.
    for number in 1..=260 {
        records.push(push(&store, &key, commit(number.to_string())).await?);
    }
    let end = u64::MAX;
    let ranges =
        [(0, 1), (0, 2), (1, 2), (2, 12), (3, 3), (5, 2), (250, end), (261, end), (end, end)];
    for (start, end) in ranges {
        let range = Range { start, end };
        let within = records.iter().filter(|record| range.contains(&record.revision.number));
        let expected = within.cloned().collect();
        same(&format!("the range {range:?}"), store.read(&key, range).await?, expected)?;
    }
    same("the log", log(&store, &key).await?, records)
}

pub(super) async fn the_latest_checkpoint_is_kept(store: Store) -> CaseResult {
    let key = session("s")?;
    same("a missing session's checkpoint", store.checkpoint(&key).await?, None)?;
    let mut latest = None;
    for state in [None, Some("first"), None, Some("second"), None] {
        let commit = Commit { checkpoint: state.map(Into::into), ..commit("text") };
        let revision = push(&store, &key, commit).await?.revision;
        latest = state.map(|state| Checkpoint { revision, state: state.into() }).or(latest);
        same("the checkpoint", &store.checkpoint(&key).await?, &latest)?;
    }
    same("the number of commits", log(&store, &key).await?.len(), 5)
}

pub(super) async fn deliveries_lead_to_their_latest_commit(store: Store) -> CaseResult {
    let (key, other) = (session("s")?, session("other")?);
    for ids in [&["a", "b"][..], &[], &["b", "c", "c"]] {
        let deliveries = ids.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
        push(&store, &key, Commit { deliveries, ..commit("text") }).await?;
    }
    push(&store, &key, full_commit("with a checkpoint")?).await?;
    push(&store, &other, full_commit("d")?).await?;
    for (id, expected) in [("a", Some(1)), ("b", Some(3)), ("c", Some(3)), ("d", None)] {
        let found = store.find_delivery(&key, &id.parse()?).await?;
        same(&format!("the commit of delivery `{id}`"), found, expected)?;
    }
    Ok(())
}

pub(super) async fn a_summary_has_the_first_and_the_last_time(store: Store) -> CaseResult {
    let late = 4_000_000_000_000;
    for (name, at) in [("b", 10), ("a", 20), ("b", 30), ("b", late)] {
        push(&store, &session(name)?, Commit::new(Timestamp(at), "text")).await?;
    }
    let times = store.summary(&session("b")?).await?.map(|it| (it.created.0, it.updated.0));
    same("the times", times, Some((10, late)))?;
    same("a missing session's summary", store.summary(&session("d")?).await?, None)
}

pub(super) async fn delete_removes_one_session_wholly(store: Store) -> CaseResult {
    let (key, other, delivery) = (session("s")?, session("other")?, "text".parse()?);
    let kept = push(&store, &other, full_commit("text")?).await?;
    push(&store, &key, full_commit("text")?).await?;
    for _retry in 0..2 {
        delete(&store, &key).await?;
    }
    same("the revision", store.revision(&key).await?, Revision::NONE)?;
    same("the log", log(&store, &key).await?, vec![])?;
    same("the number of sessions", list(&store, None).await?.len(), 1)?;

    // Recreate the session: rows that the delete left behind would reappear under the same name.
    push(&store, &key, commit("new")).await?;
    same("the checkpoint", store.checkpoint(&key).await?, None)?;
    same("the delivery", store.find_delivery(&key, &delivery).await?, None)?;

    same("the other log", log(&store, &other).await?, vec![kept])?;
    same("the other checkpoint", checkpoint_text(&store, &other).await?.as_deref(), Some("text"))?;
    same("the other delivery", store.find_delivery(&other, &delivery).await?, Some(1))
}
