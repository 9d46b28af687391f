//! Steps through a journal's entries, and gathers its calls on the way.

use std::collections::BTreeMap;

use eve_instr_model::{Digest, Source, journal::Entry};

use crate::{
    Error, Session,
    journal::{CommitReader, StoredCommit},
    rules::{
        State,
        folds::{CallRebuilder, PreviousCall, RebuiltCall},
    },
};

pub(super) struct JournalWalk<'a> {
    reader: CommitReader<'a>,
    state: State,
    calls: CallRebuilder,
    /// The commit and the index of the latest entry, which is not applied to `state` yet.
    latest: Option<(StoredCommit, usize)>,
}

impl<'a> JournalWalk<'a> {
    pub(super) async fn of(session: &'a Session) -> Result<Self, Error> {
        let reader = session.journal().read_from(&session.key, 1).await?;
        Ok(Self { reader, state: State::default(), calls: CallRebuilder::default(), latest: None })
    }

    /// The next entry, the state before that entry, and any call whose report the entry completes.
    pub(super) async fn next(
        &mut self,
    ) -> Result<Option<(&Entry, &State, Option<RebuiltCall>)>, Error> {
        if let Some((commit, index)) = &mut self.latest {
            if !commit.try_apply(&commit.entries[*index], &mut self.state) {
                return Err(self.reader.damage().await);
            }
            *index += 1;
        }
        while self.latest.as_ref().is_none_or(|(commit, index)| *index == commit.entries.len()) {
            self.latest = self.reader.next().await?.map(|commit| (commit, 0));
            if self.latest.is_none() {
                break;
            }
        }
        Ok(self.latest.as_ref().map(|(commit, index)| {
            let (entry, implied) = (&commit.entries[*index], commit.implied_at(*index));
            (entry, &self.state, self.calls.apply(&self.state, entry, implied))
        }))
    }

    /// Returns the last call, if `next` has not returned it yet.
    pub(super) fn finish(mut self) -> Option<RebuiltCall> {
        self.calls.settle()
    }

    /// Reads to the journal's end, and returns the latest ordinary call.
    pub(super) async fn previous_call(mut self) -> Result<Option<PreviousCall>, Error> {
        while self.next().await?.is_some() {}
        Ok(self.calls.into_previous())
    }
}

/// Updates `versions` for `entry`, so that it holds the resolver versions of the latest deployment.
pub(super) fn follow_versions(versions: &mut BTreeMap<Source, Digest>, entry: &Entry) {
    match entry {
        Entry::Deployed(_) => versions.clear(),
        Entry::Versions(known) => versions.clone_from(known),
        _ => {}
    }
}
