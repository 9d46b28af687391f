//! The options that choose sessions, which mean the same in every command.

use std::{collections::HashSet, fmt, num::NonZeroUsize, time::Duration};

use anyhow::{Result, bail};
use clap::ValueEnum;
use eve_instr_model::SessionId;
use eve_instr_runtime::{
    Error, FoundSession, Session, SessionPage, SessionQuery, SessionStatus, Tenant,
};
use eve_instr_store::ListedTenant;
use futures_util::{Stream, StreamExt, stream};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::{
    args,
    project::TenantSessions,
    ui::{progress::Progress, say, text},
};

/// The id of clap's group of these options.
pub(crate) const GROUP: &str = "selection";
pub(crate) const UNNAMED_TENANT: &str = "release 0.1.0 stored only a digest of each tenant's id; the id \
    shows once `sessions` has been run with that --tenant, or the tenant has had a turn";
const SESSIONS_AT_ONCE: usize = 16;

/// A session must meet every condition that is given.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[group(id = GROUP)]
pub(crate) struct SessionSelection {
    /// Only this session; may be repeated
    #[arg(long = "session", value_name = "ID")]
    pub(crate) ids: Vec<SessionId>,
    /// Only the latest N of the sessions that match
    #[arg(long, visible_alias = "limit", value_name = "N")]
    pub(crate) latest: Option<NonZeroUsize>,
    /// Only sessions with this status; may be repeated
    #[arg(long, value_name = "S", value_delimiter = ',')]
    pub(crate) status: Vec<StatusFilter>,
    /// Only sessions in which this caller has sent a turn
    #[arg(long, value_name = "ID", value_parser = args::caller_id)]
    pub(crate) caller: Option<String>,
    /// Only sessions in which this person has approved or denied something
    #[arg(long, value_name = "ID", value_parser = args::caller_id, conflicts_with = "caller")]
    pub(crate) decided_by: Option<String>,
    /// Only sessions that were written to within this time, such as 12h
    #[arg(long, value_name = "AGE", value_parser = args::age)]
    pub(crate) since: Option<Duration>,
    /// Only sessions that have been left alone for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = args::age)]
    pub(crate) older_than: Option<Duration>,
    /// Only sessions with this text in an input, a reply, a tool call or a result
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
    /// Only sessions that got this text from an instruction, a skill or a memory
    #[arg(long, value_name = "TEXT")]
    pub(crate) told: Option<String>,
    /// Look through every tenant's sessions
    #[arg(long)]
    pub(crate) all_tenants: bool,
}

/// A value of `--status`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum StatusFilter {
    /// The last turn has ended
    Idle,
    /// A turn waits for an approval or a result
    Parked,
    /// A turn was cut off, and `resume` carries it on
    Interrupted,
    /// A turn is running now
    Running,
    /// Any but idle
    Open,
}

impl StatusFilter {
    pub(crate) fn statuses(self) -> &'static [SessionStatus] {
        match self {
            Self::Idle => &[SessionStatus::Idle],
            Self::Parked => &[SessionStatus::Parked],
            Self::Interrupted => &[SessionStatus::Interrupted],
            Self::Running => &[SessionStatus::Running],
            Self::Open => &SessionStatus::OPEN,
        }
    }
}

impl SessionSelection {
    /// Whether any option but `--all-tenants` is given.
    pub(crate) fn has_conditions(&self) -> bool {
        *self != Self { all_tenants: self.all_tenants, ..Self::default() }
    }

    /// Whether `--session` is the only option.
    pub(crate) fn is_by_id(&self) -> bool {
        self.has_conditions() && *self == Self { ids: self.ids.clone(), ..Self::default() }
    }

    /// Builds the query for these options. The query has a limit only if `--latest` is given.
    pub(crate) fn query(&self) -> SessionQuery {
        let mut query = SessionQuery::default()
            .statuses(self.status.iter().flat_map(|status| status.statuses()).copied());
        if !self.ids.is_empty() {
            query = query.ids(self.ids.clone());
        }
        query = self.latest.iter().fold(query, |query, count| query.limit(count.get()));
        query = self.caller.iter().fold(query, SessionQuery::caller);
        query = self.decided_by.iter().fold(query, SessionQuery::decided_by);
        query = self.since.into_iter().fold(query, SessionQuery::since);
        query = self.older_than.into_iter().fold(query, SessionQuery::older_than);
        query = self.search.iter().fold(query, |query, text| query.text(text));
        self.told.iter().fold(query, |query, text| query.told(text))
    }

    /// Runs `query` on one tenant or on all, with a count on the terminal while sessions are read.
    pub(crate) async fn page(
        &self,
        sessions: &TenantSessions,
        query: SessionQuery,
    ) -> Result<SessionPage> {
        let progress = Progress::new("sessions read");
        let query = query.progress(progress.counter());
        Ok(match self.all_tenants {
            true => sessions.runtime.find_sessions_of_all_tenants(&query).await?,
            false => sessions.tenant.find_sessions(&query).await?,
        })
    }

    /// Like [`Self::matching`], but fails if a session that `--session` names does not exist.
    pub(crate) async fn all(&self, sessions: &TenantSessions) -> Result<Vec<SessionRef>> {
        if let Some(id) = self.missing(sessions).await?.into_iter().next() {
            self.hint_at_other_tenants(sessions, true).await?;
            return Err(Error::NotFound(id).into());
        }
        self.matching(sessions).await
    }

    /// The sessions that `--session` names and that do not exist.
    pub(crate) async fn missing(&self, sessions: &TenantSessions) -> Result<Vec<SessionId>> {
        let (mut missing, mut seen) = (Vec::new(), HashSet::new());
        if self.all_tenants && !self.ids.is_empty() {
            let named = SessionQuery::default().ids(self.ids.clone()).limit(usize::MAX);
            seen.extend(
                self.page(sessions, named).await?.sessions.into_iter().map(|it| it.session),
            );
        }
        for id in self.ids.iter().filter(|id| seen.insert((*id).clone())) {
            if !sessions.tenant.session(id.clone()).exists().await? {
                missing.push(id.clone());
            }
        }
        Ok(missing)
    }

    /// Every session that matches, latest first. If `--session` is the only option, the order is that of the ids.
    pub(crate) async fn matching(&self, sessions: &TenantSessions) -> Result<Vec<SessionRef>> {
        if self.is_by_id() {
            let mut seen = HashSet::new();
            let ids = self.ids.iter().filter(|id| seen.insert(*id));
            return Ok(ids.map(|id| SessionRef { tenant: None, id: id.clone() }).collect());
        }
        let query = self.query().limit(self.latest.map_or(usize::MAX, NonZeroUsize::get));
        self.names(sessions, query).await
    }

    /// Fails if the chosen tenants have no session at all, as when `--store` or `--tenant` is wrong.
    pub(crate) async fn require_any(&self, sessions: &TenantSessions) -> Result<()> {
        if self.page(sessions, SessionQuery::default().limit(1)).await?.sessions.is_empty() {
            self.hint_at_other_tenants(sessions, true).await?;
            anyhow::bail!(
                "--fail-on cannot pass, since there is no session; check --tenant and --store"
            );
        }
        Ok(())
    }

    fn name_of(&self, found: FoundSession) -> SessionRef {
        SessionRef { tenant: self.all_tenants.then_some(found.tenant), id: found.session }
    }

    /// The recorded sessions that meet every condition but `--caller`, since a recording names no caller.
    pub(crate) async fn recorded(&self, sessions: &TenantSessions) -> Result<Vec<SessionRef>> {
        self.names(sessions, self.query().recorded().limit(usize::MAX)).await
    }

    async fn names(
        &self,
        sessions: &TenantSessions,
        query: SessionQuery,
    ) -> Result<Vec<SessionRef>> {
        let found = self.page(sessions, query).await?.sessions;
        Ok(found.into_iter().map(|session| self.name_of(session)).collect())
    }

    /// Warns about the recorded sessions that `--caller` or `--decided-by` could not search.
    pub(crate) async fn warn_of_unsearched(&self, sessions: &TenantSessions) -> Result<()> {
        if let Some(query) = self.query().unsearched() {
            warn_of_unsearched(&self.names(sessions, query.limit(usize::MAX)).await?, "");
        }
        Ok(())
    }

    /// What `error` on one chosen session means for a command that has others to do. It is no failure if the
    /// session was deleted after it was listed. An error of the store ends the command.
    pub(crate) fn failure(
        &self,
        session: SessionRef,
        error: anyhow::Error,
    ) -> Result<Option<SessionFailure>> {
        match error.downcast_ref() {
            Some(Error::NotFound(id)) if *id == session.id && !self.is_by_id() => Ok(None),
            Some(Error::Store(_)) => Err(error),
            _ => Ok(Some(SessionFailure { session, error: format!("{error:#}") })),
        }
    }

    /// Says so if other tenants have sessions, unless the sessions were named by id and the command succeeded.
    pub(crate) async fn hint_at_other_tenants(
        &self,
        sessions: &TenantSessions,
        has_failed: bool,
    ) -> Result<()> {
        if (has_failed || !self.is_by_id()) && self.misses_tenants(sessions).await? {
            hint_at_all_tenants();
        }
        Ok(())
    }

    /// Whether the store has sessions of tenants that these options leave out.
    pub(crate) async fn misses_tenants(&self, sessions: &TenantSessions) -> Result<bool> {
        Ok(!self.all_tenants && sessions.has_other_tenants().await?)
    }
}

/// Warns that `--caller` could not search the `recorded` sessions. `place` says which store has them.
pub(crate) fn warn_of_unsearched(recorded: &[impl ToString], place: &str) {
    if !recorded.is_empty() {
        let recorded = text::some_sessions(recorded);
        say!(
            Warning,
            "could not search {recorded}{place}, since a recording from eve names no caller"
        );
        say!(Hint, "choose among those with --session or --search");
    }
}

/// Prints the hint that follows the removal of recorded sessions.
pub(crate) fn hint_at_recording() {
    say!(
        Hint,
        "remove a recorded session from its recording too, or the next import brings it back"
    );
}

pub(crate) fn hint_at_all_tenants() {
    say!(Hint, "other tenants have sessions here, which --all-tenants includes");
}

/// Runs `work` on the sessions with these `names`, several at a time. The results are in order.
pub(crate) fn each<'a, T>(
    sessions: &'a TenantSessions,
    names: &'a [SessionRef],
    work: impl AsyncFn(Session) -> Result<T, Error> + Copy + 'a,
) -> impl Stream<Item = (SessionRef, Result<T>)> {
    let one = move |name: &'a SessionRef| async move {
        (name.clone(), async { Ok(work(name.open(sessions)?).await?) }.await)
    };
    stream::iter(names).map(one).buffered(SESSIONS_AT_ONCE)
}

/// A session on which a command failed, while the command went on with the others.
#[derive(Serialize)]
pub(crate) struct SessionFailure {
    pub(crate) session: SessionRef,
    pub(crate) error: String,
}

/// A chosen session. It is shown as `ID`, or as `TENANT/ID` under `--all-tenants`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionRef {
    /// `None` stands for the command's own tenant.
    pub(crate) tenant: Option<ListedTenant>,
    pub(crate) id: SessionId,
}

impl SessionRef {
    pub(crate) fn open(&self, sessions: &TenantSessions) -> Result<Session> {
        Ok(self.open_tenant(sessions)?.session(self.id.clone()))
    }

    pub(crate) fn open_tenant(&self, sessions: &TenantSessions) -> Result<Tenant> {
        match self.tenant.as_ref().map(ListedTenant::id) {
            None => Ok(sessions.tenant.clone()),
            Some(Ok(id)) => Ok(sessions.runtime.tenant_or_none(id)),
            Some(Err(_)) => bail!("the tenant of session {self} is unknown: {UNNAMED_TENANT}"),
        }
    }
}

impl fmt::Display for SessionRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tenant.as_ref().map(text::tenant).filter(|tenant| !tenant.is_empty()) {
            Some(tenant) => write!(formatter, "{tenant}/{}", self.id),
            None => self.id.fmt(formatter),
        }
    }
}

/// Serializes as the id, or under `--all-tenants` as an object with `tenant` and `session`.
impl Serialize for SessionRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(tenant) = &self.tenant else { return self.id.serialize(serializer) };
        let (field, value) = tenant_field(tenant);
        json!({ field: value, "session": self.id }).serialize(serializer)
    }
}

/// A tenant's JSON key and value. The key is `tenant_digest` if the store has only a digest of the id.
pub(crate) fn tenant_field(tenant: &ListedTenant) -> (&'static str, Option<String>) {
    match tenant {
        ListedTenant::None => ("tenant", None),
        ListedTenant::Named(tenant) => ("tenant", Some(tenant.to_string())),
        ListedTenant::Unnamed(digest) => ("tenant_digest", Some(digest.to_string())),
    }
}
