//! The variables that `process.env` starts with.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::dotenv;

/// Environment variables, merged with those in a project's `.env` files. Cheap to clone.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<String, String>>,
}

impl Environment {
    /// Merges the `texts` of `.env` files and `variables`. A later text wins, and `variables` win over all.
    pub fn new(texts: &[String], variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let assigned = texts.iter().flat_map(|text| dotenv::parse(text));
        let mut merged = BTreeMap::new();
        merged.extend(assigned.chain(variables));
        Self { variables: Arc::new(merged) }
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

/// Leaves out the values, which are often secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
