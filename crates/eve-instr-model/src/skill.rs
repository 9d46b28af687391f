//! Procedures that a model loads when it needs them.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::AgentError;

/// A procedure for the model. The model sees the name and description, and loads the content on request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The name by which the model loads the skill.
    pub name: String,
    /// Tells the model when to use the skill.
    pub description: String,
    /// The body, without any header.
    pub content: Arc<str>,
    /// Supporting files by their `/`-separated path. A file that is not text is `None`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Option<Arc<str>>>,
    /// Whether the skill is left out of the skill list, for the model to find with `eve__search`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
}

impl Skill {
    /// A skill with no supporting files.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        content: impl Into<Arc<str>>,
    ) -> Self {
        let (name, description) = (name.into(), description.into());
        Self { name, description, content: content.into(), files: BTreeMap::new(), deferred: false }
    }

    /// Leaves the skill out of the skill list, for the model to find with `eve__search`.
    #[must_use]
    pub fn deferred(self) -> Self {
        Self { deferred: true, ..self }
    }

    /// Adds a supporting file.
    #[must_use]
    pub fn file(mut self, path: impl Into<String>, text: impl Into<Arc<str>>) -> Self {
        self.files.insert(path.into(), Some(text.into()));
        self
    }

    /// Normalizes `path` to a key of [`files`](Self::files). `None` for the body (an empty path or
    /// `SKILL.md`).
    pub fn supporting_path(path: &str) -> Option<&str> {
        let path = path.trim_start_matches("./");
        (!path.is_empty() && !path.eq_ignore_ascii_case("SKILL.md")).then_some(path)
    }

    /// The text of the supporting file `path`, or an error message if the file is missing or is not text.
    pub fn text_of(&self, path: &str) -> Result<Arc<str>, String> {
        let Some(file) = self.files.get(path) else {
            let files = Vec::from_iter(self.files.keys().map(String::as_str)).join(", ");
            let files = if files.is_empty() { "none" } else { &files };
            return Err(format!("`{}` has no `{path}`. Files: {files}", self.name));
        };
        file.clone().ok_or_else(|| format!("`{path}` cannot be read as text."))
    }

    /// Checks the name, and the size of the body.
    pub fn validate(&self) -> Result<(), AgentError> {
        AgentError::check_name("skill", &self.name)?;
        AgentError::check_size(&self.name, &self.content)
    }
}
