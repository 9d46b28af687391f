//! The diffs of many sessions, grouped so that each change is reported once.

use std::{cmp::Reverse, collections::HashMap, hash::Hash};

use eve_instr_model::SessionId;
use serde::Serialize;

use crate::{Change, Diff};

/// How a deployment affects many sessions. Each list is sorted by the number of sessions, largest first.
///
/// `Id` names a session. Across tenants, use a type that holds the tenant too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Impact<Id = SessionId> {
    /// The sessions that were compared.
    pub sessions: Vec<Id>,
    /// The sessions that move to another deployment.
    pub redeployed: Vec<Id>,
    /// What is added, changed and removed.
    pub changes: Vec<SessionGroup<Change, Id>>,
    /// The definitions whose saved memos are dropped.
    pub dropped_memos: Vec<SessionGroup<String, Id>>,
    /// The tools whose waiting calls are refused.
    pub refused_tools: Vec<SessionGroup<String, Id>>,
    /// The definitions whose `session.started` text has changed, though these sessions keep the old text.
    pub kept_from_start: Vec<SessionGroup<String, Id>>,
    /// The first cause of a cache break in each session.
    pub broken_by: Vec<SessionGroup<String, Id>>,
    /// The estimated tokens that stay cached in the sessions whose prefix breaks.
    pub tokens_kept: u64,
    /// The estimated tokens that miss the cache in the next calls of the sessions whose prefix breaks.
    pub tokens_afresh: u64,
}

/// One effect of a deployment, and the sessions that it applies to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionGroup<T, Id = SessionId> {
    /// The effect that the sessions of this group share.
    pub what: T,
    /// The ids of the sessions that have this effect.
    pub sessions: Vec<Id>,
}

impl<Id: Clone> Impact<Id> {
    /// Groups the sessions by the effects in their diffs.
    pub fn of(diffs: &[(Id, Diff)]) -> Self {
        let broken = || diffs.iter().filter_map(|(_, diff)| diff.broken_prefix());
        let first_cause =
            |diff: &Diff| Some(diff.prefix.as_ref()?.breaks.first()?.cause.to_string());
        Self {
            sessions: diffs.iter().map(|(session, _)| session.clone()).collect(),
            redeployed: diffs
                .iter()
                .filter(|(_, diff)| diff.changes_deployment)
                .map(|(id, _)| id.clone())
                .collect(),
            changes: group(diffs, |diff| diff.changes.clone()),
            dropped_memos: group(diffs, |diff| diff.dropped_memos.clone()),
            refused_tools: group(diffs, |diff| diff.refused_tools.clone()),
            kept_from_start: group(diffs, |diff| diff.kept_from_start.clone()),
            broken_by: group(diffs, |diff| Vec::from_iter(first_cause(diff))),
            tokens_kept: broken().map(|prefix| prefix.kept).sum(),
            tokens_afresh: broken().map(|prefix| prefix.afresh).sum(),
        }
    }
}

fn group<T: Clone + Eq + Hash, Id: Clone>(
    diffs: &[(Id, Diff)],
    items_of: impl Fn(&Diff) -> Vec<T>,
) -> Vec<SessionGroup<T, Id>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (session, diff) in diffs {
        for what in items_of(diff) {
            let place = *places.entry(what.clone()).or_insert(groups.len());
            if place == groups.len() {
                groups.push(SessionGroup { what, sessions: Vec::new() });
            }
            groups[place].sessions.push(session.clone());
        }
    }
    groups.sort_by_key(|group| Reverse(group.sessions.len()));
    groups
}
