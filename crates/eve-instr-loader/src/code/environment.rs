//! What modules see as `process.env`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use eve_instr_script::{Environment, EnvironmentError};

use crate::{Diagnostic, inputs::Variables};

/// The files that eve reads, weakest first.
pub(super) fn env_files(root: &Path) -> [PathBuf; 4] {
    [".env", ".env.development", ".env.local", ".env.development.local"].map(|name| root.join(name))
}

pub(crate) fn environment(root: &Path, variables: &Variables) -> Result<Environment, Diagnostic> {
    let environment = match variables {
        Some(variables) => {
            Environment::from_variables(&env_files(root), BTreeMap::clone(variables))
        }
        None => Environment::from_process(&env_files(root)),
    };
    environment.map_err(|EnvironmentError { path, source }| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Diagnostic::with_fix_in(file, &format!("cannot be read: {source}"))
    })
}
