//! The sessions that a command works on.

use anyhow::{Result, bail};
use eve_instr_model::SessionId;
use eve_instr_runtime::{Error, Runtime, Session, SessionView, Tenant};
use eve_instr_store::ListedTenant;

use crate::args::TurnArgs;

/// A runtime, with the part of its store that `--tenant` names.
pub(crate) struct TenantSessions {
    pub(crate) runtime: Runtime,
    pub(crate) tenant: Tenant,
}

impl TenantSessions {
    /// Whether any other tenant has sessions in the store.
    pub(crate) async fn has_other_tenants(&self) -> Result<bool> {
        let own = ListedTenant::from(self.tenant.id().cloned());
        Ok(self.runtime.tenants(None, 2).await?.iter().any(|tenant| *tenant != own))
    }

    pub(crate) async fn named_or_latest(&self, id: Option<SessionId>) -> Result<Session> {
        if let Some(id) = id {
            return Ok(self.tenant.session(id));
        }
        match self.tenant.latest_session().await? {
            Some(latest) => Ok(latest),
            None if self.has_other_tenants().await? => bail!(
                "only other tenants have sessions here; check --tenant, or list them with \
                 `eve-instr sessions --all-tenants`"
            ),
            None => bail!("there are no sessions yet; `eve-instr send` starts one"),
        }
    }

    pub(crate) fn fresh(&self) -> Result<Session> {
        Ok(self.tenant.session(format!("{:012x}", fastrand::u64(..1 << 48)).parse()?))
    }

    /// The session that `--session` or `--continue` selects, or else a new session.
    pub(crate) async fn for_turn(&self, turn: &TurnArgs) -> Result<Session> {
        if turn.is_for_new_session() {
            return self.fresh();
        }
        self.named_or_latest(turn.session.clone()).await
    }
}

/// Returns the session's view, or `None` if the session has had no turn yet.
pub(crate) async fn view_if_any(session: &Session) -> Result<Option<SessionView>, Error> {
    match session.view().await {
        Err(Error::NotFound(_)) => Ok(None),
        view => view.map(Some),
    }
}
