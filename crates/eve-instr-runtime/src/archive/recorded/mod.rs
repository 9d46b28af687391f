//! Storing sessions that ran elsewhere, of which only the model calls are known.

mod staging;

use std::collections::HashSet;

use eve_instr_model::{
    Digest, Hasher, Timestamp,
    journal::{
        Entry, RecordedCall, RecordedEvent, RecordedFact, RecordedSession, RecordingImportReport,
    },
};
use eve_instr_store::{Append, ImportItem, ImportItems};

use crate::{
    Error, Session, Tenant,
    journal::AppendBuilder,
    rules::{Draft, State},
};

impl Tenant {
    /// Adds recorded sessions to this tenant, all or none. They can be read, but not continued.
    ///
    /// Importing a session again appends only its new events, so a longer copy of a recording can be imported
    /// later. Fails with [`Error::AlreadyExists`] if a session that was not recorded has the same id.
    pub async fn import_recorded(
        &self,
        sessions: &[RecordedSession],
    ) -> Result<RecordingImportReport, Error> {
        let (mut report, mut appends) = (RecordingImportReport::default(), Vec::new());
        for session in sessions {
            let mut import = SessionImport::open(&self.session(session.id.clone())).await?;
            session.events.iter().for_each(|event| import.add(session, event, &mut report));
            appends.extend(import.finish());
        }
        // Append the oldest session first, since a store lists sessions in the order of their writes.
        appends.sort_by_key(|append| append.commits.last().map(|commit| commit.at));
        report.sessions = appends.iter().map(|append| append.session.session.clone()).collect();
        let items = appends.into_iter().map(|append| Ok(ImportItem::Commits(append)));
        self.shared.journal.import(ImportItems::new(items)).await?;
        Ok(report)
    }
}

/// One session's stored state, and the commits that the import adds to it.
struct SessionImport {
    draft: Draft,
    appending: AppendBuilder,
    /// The digests of the calls and answers that the journal has.
    imported: HashSet<Digest>,
    /// The digest of the latest call, while an answer can still follow it.
    unanswered: Option<Digest>,
    /// The time of the latest commit that an earlier import stored.
    stored_until: Option<Timestamp>,
}

impl SessionImport {
    async fn open(session: &Session) -> Result<Self, Error> {
        let (journal, key) = (session.journal(), &session.key);
        let head = journal.revision(key).await?;
        let mut reader = journal.read(key, 1, head);
        let (mut state, mut imported) = (State::default(), HashSet::new());
        let (mut unanswered, mut stored_until) = (None, None);
        while let Some(commit) = reader.next().await? {
            commit.apply_to(&mut state);
            if state.recorded.is_none() {
                return Err(Error::AlreadyExists(session.id().clone()));
            }
            (unanswered, stored_until) = (None, commit.at);
            for entry in &commit.entries {
                if let Entry::Recorded(RecordedFact::Imported(digest)) = entry {
                    imported.insert(*digest);
                    unanswered = Some(*digest);
                }
            }
        }
        let (draft, appending) = (Draft::new(state), AppendBuilder::new(key, head));
        Ok(Self { draft, appending, imported, unanswered, stored_until })
    }

    fn add(
        &mut self,
        session: &RecordedSession,
        event: &RecordedEvent,
        report: &mut RecordingImportReport,
    ) {
        match event {
            RecordedEvent::Call(call) => self.add_call(session, call, report),
            RecordedEvent::TurnEnded(turn, ending, at) => {
                if self.draft.state().unended_turn().is_some_and(|open| open.start.id == *turn) {
                    self.draft.stage(Entry::TurnEnded(*ending));
                    self.commit(None, *at);
                }
            }
        }
    }

    fn add_call(
        &mut self,
        session: &RecordedSession,
        call: &RecordedCall,
        report: &mut RecordingImportReport,
    ) {
        let digest = Hasher::default().field(&call.key).field(call.prompt.digest()).finish();
        let answer = call.answer.as_ref().map(|(answer, at)| {
            let json = serde_json::to_vec(answer).expect("plain data always serializes");
            (answer, Hasher::default().field(digest).field(json).finish(), *at)
        });
        if self.imported.contains(&answer.map_or(digest, |(_, digest, _)| digest)) {
            return;
        }
        if self.unanswered != Some(digest) {
            if self.stored_until.is_some_and(|time| call.at < time) {
                report.late_calls += 1;
                return;
            }
            if self.draft.state().recorded.is_none() {
                self.draft.stage(Entry::Recorded(RecordedFact::Session(session.agent.clone())));
                if let Some(versions) = &session.resolver_versions {
                    self.draft.stage(Entry::Versions(versions.clone()));
                }
            }
            // A call must end its commit, so the digest goes first.
            self.draft.stage(Entry::Recorded(RecordedFact::Imported(digest)));
            staging::call(&mut self.draft, call);
            self.commit(Some(digest), call.at);
            report.calls += 1;
        }
        if let Some((answer, digest, at)) = answer {
            self.draft.stage(Entry::Recorded(RecordedFact::Imported(digest)));
            staging::answer(&mut self.draft, call, answer);
            self.commit(Some(digest), at);
        }
    }

    fn commit(&mut self, digest: Option<Digest>, at: Timestamp) {
        self.appending.encode(&self.draft.take(), Some(at), at);
        self.imported.extend(digest);
        self.unanswered = digest;
    }

    fn finish(self) -> Option<Append> {
        Some(self.appending.finish(self.draft.state())).filter(|append| !append.commits.is_empty())
    }
}
