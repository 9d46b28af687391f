//! What modules see as `process.env`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use eve_instr_script::{Environment, EnvironmentError};

use crate::{Diagnostic, inputs::Variables};

/// The variable that chooses between the `.env` files for development and for production.
pub(super) const MODE: &str = "NODE_ENV";

/// The project's `.env` files, lowest priority first.
pub(super) fn env_files(root: &Path, variables: &Variables) -> [PathBuf; 4] {
    let mode = match variables {
        Some(variables) => variables.get(MODE).cloned(),
        None => std::env::var(MODE).ok(),
    };
    let mode = if mode.as_deref() == Some("production") { "production" } else { "development" };
    [".env", &format!(".env.{mode}"), ".env.local", &format!(".env.{mode}.local")]
        .map(|name| root.join(name))
}

pub(crate) fn environment(root: &Path, variables: &Variables) -> Result<Environment, Diagnostic> {
    let files = env_files(root, variables);
    let environment = match variables {
        Some(variables) => Environment::from_variables(&files, BTreeMap::clone(variables)),
        None => Environment::from_process(&files),
    };
    environment.map_err(|EnvironmentError { path, source }| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Diagnostic::with_fix_in(file, &format!("cannot be read: {source}"))
    })
}
