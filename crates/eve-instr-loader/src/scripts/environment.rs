//! The environment variables that modules see as `process.env`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use eve_instr_script::Environment;

use crate::{
    Diagnostic,
    inputs::{CustomEnv, all_variables, variable},
    limits::FILE_BYTES,
    read_text,
};

/// The variable that chooses between the `.env` files for development and for production.
pub(super) const MODE: &str = "NODE_ENV";

/// The project's `.env` files, lowest priority first.
pub(super) fn env_files(root: &Path, variables: &CustomEnv) -> [PathBuf; 4] {
    let mode = variable(variables, MODE).unwrap_or_default();
    let mode = if mode == "production" { "production" } else { "development" };
    [".env", &format!(".env.{mode}"), ".env.local", &format!(".env.{mode}.local")]
        .map(|name| root.join(name))
}

pub(crate) fn environment(root: &Path, variables: &CustomEnv) -> Result<Environment, Diagnostic> {
    let files = env_files(root, variables);
    // A Python virtual environment is often a folder named `.env`.
    let texts = files.iter().filter(|path| path.is_file()).map(|path| read(path));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    let lossy = |text: OsString| text.to_string_lossy().into_owned();
    let all = all_variables(variables).into_iter();
    Ok(Environment::new(&texts, all.map(|(name, value)| (lossy(name), lossy(value)))))
}

fn read(path: &Path) -> Result<String, Diagnostic> {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    read_text(path, FILE_BYTES).map_err(|error| error.in_file(file.into()))
}
