//! The callback for warnings that are not in a build's notes.

use std::sync::Arc;

use crate::Diagnostic;

#[derive(Clone)]
pub(crate) struct WarningCallback(Arc<dyn Fn(&Diagnostic) + Send + Sync>);

impl WarningCallback {
    pub(crate) fn new(report: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        Self(Arc::new(report))
    }

    pub(crate) fn report(&self, warning: &Diagnostic) {
        (self.0)(warning);
    }
}

impl Default for WarningCallback {
    fn default() -> Self {
        Self::new(|warning| {
            tracing::warn!("{}", eve_instr_model::escape_for_terminal(&warning.to_string()))
        })
    }
}
