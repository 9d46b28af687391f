//! The diagnostics of a prompt test.

use std::{error::Error, sync::Arc};

use eve_instr_loader::{Diagnostic, LoadError};
use eve_instr_model::BoxError;

use super::surroundings::Surroundings;

/// The error of a build that several scenarios share.
pub(crate) type SharedError = Arc<dyn Error + Send + Sync>;

/// A problem in the scenario. `PromptTest::locate` fills in its file.
pub(super) fn problem(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new("", message)
}

/// Attributes `problem` to step `number`, which starts on `line`.
pub(super) fn in_step(mut problem: Diagnostic, number: usize, line: u32) -> Diagnostic {
    problem.message = format!("step {number}: {}", problem.message);
    problem.at(line)
}

/// A problem for each unpinned request that has not been reported yet.
pub(super) fn unpinned(surroundings: &Surroundings) -> Vec<Diagnostic> {
    let of_request = |(method, url): (String, String)| {
        let message = format!("{method} {url} is not pinned, and was not sent");
        let method = if method == "GET" { "".into() } else { format!("method = {method:?}, ") };
        problem(message).fix(format!(
            "add `fetch = [{{ {method}url = {url:?}, body = \"…\" }}]`, or set `live = true`"
        ))
    };
    surroundings.take_unpinned().into_iter().map(of_request).collect()
}

/// `error` as a loader's error, whether or not it is shared.
pub(super) fn load_error(error: &BoxError) -> Option<&LoadError> {
    match error.downcast_ref::<SharedError>() {
        Some(shared) => shared.downcast_ref(),
        None => error.downcast_ref(),
    }
}
