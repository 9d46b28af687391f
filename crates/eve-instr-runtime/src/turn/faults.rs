//! Passing faults to the program's hook.

use eve_instr_model::{BoxError, describe_error};

use crate::{FailedWork, Fault, Session, rules::Draft};

/// Gives the hook the whole `error`, with the secrets of `draft` redacted. The log gets no text of the error.
pub(super) fn report(session: &Session, draft: &Draft, work: FailedWork, error: BoxError) {
    tracing::warn!("{work}");
    if let Some(hook) = &session.shared.options.on_fault {
        let told = describe_error(&*error);
        let redacted = draft.secrets.redact(told.clone());
        let error = if redacted == told { error } else { redacted.into() };
        let (tenant, session) = (session.key.tenant.clone(), session.id().clone());
        hook(Fault { tenant, session, work, error });
    }
}
