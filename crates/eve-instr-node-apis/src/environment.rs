//! The variables that `process.env` starts with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use super::dotenv;

/// A set of variables laid over a project's `.env` files. Cheap to clone.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<String, String>>,
}

/// A `.env` file is there but cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {source}", path.display())]
pub struct EnvironmentError {
    /// The file.
    pub path: PathBuf,
    /// Why it cannot be read.
    pub source: io::Error,
}

impl Environment {
    /// This process's variables, laid over the `.env` `files` that exist. A later file wins.
    pub fn from_process(files: &[PathBuf]) -> Result<Self, EnvironmentError> {
        let variables = std::env::vars_os().map(|(name, value)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        });
        Self::from_variables(files, variables)
    }

    /// `variables`, laid over the `.env` `files` that exist. A later file wins.
    pub fn from_variables(
        files: &[PathBuf],
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, EnvironmentError> {
        let mut merged = BTreeMap::new();
        // A Python virtual environment is often a folder named `.env`.
        for path in files.iter().filter(|path| path.is_file()) {
            let text =
                read(path).map_err(|source| EnvironmentError { path: path.clone(), source })?;
            merged.extend(dotenv::parse(&text));
        }
        merged.extend(variables);
        Ok(Self { variables: Arc::new(merged) })
    }

    /// Sets the variable `name`, replacing any value.
    pub fn set(&mut self, name: &str, value: &str) {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
    }

    /// The value of `name`, if it is set.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The names that are set, in byte order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    /// Every variable that is set, with its value.
    pub fn into_variables(self) -> BTreeMap<String, String> {
        Arc::unwrap_or_clone(self.variables)
    }
}

fn read(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "it is not UTF-8; save it as UTF-8",
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Leaves out the values, which are often secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
