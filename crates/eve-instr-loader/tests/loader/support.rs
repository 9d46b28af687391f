//! Scratch projects, and builds as lines of text.

use std::{fs, path::PathBuf};

use eve_instr_loader::{Build, LoadError, Loader, Note};
use tempfile::TempDir;

/// Paths from the project root, with their content.
pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new(files: Files<'_>) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, content)| project.write(path, content));
        project
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[cfg(unix)]
    pub(crate) fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    /// `cargo xtask ci` sets `EVE_INSTR_TEST_ENGINE` to run most tests again on Node.
    pub(crate) fn loader(&self) -> Loader {
        #[cfg(feature = "typescript")]
        if let Ok(engine) = std::env::var("EVE_INSTR_TEST_ENGINE") {
            return Loader::new(self.0.path()).engine(engine.parse().unwrap());
        }
        Loader::new(self.0.path())
    }

    pub(crate) fn outline(&self) -> Vec<String> {
        outline(self.loader().allow_broken(true).load())
    }
}

/// A line for each definition, skill, tool and note, or else for each problem.
pub(crate) fn outline(loaded: Result<Build, LoadError>) -> Vec<String> {
    let inspection = match loaded {
        Ok(build) => build.inspect(),
        Err(LoadError::Invalid(problems)) => {
            return problems.iter().map(|problem| format!("error: {problem}")).collect();
        }
        Err(other) => panic!("{other:?}"),
    };
    let mut lines = Vec::new();
    for entry in inspection.instructions {
        lines.push(match entry.role.zip(entry.content) {
            Some((role, text)) => format!("{} {role:?}: {text}", entry.path),
            None => format!("{} {:?}", entry.path, entry.scopes),
        });
    }
    for skill in inspection.skills {
        let files: String = skill.files.iter().map(|file| format!(" +{file}")).collect();
        lines.push(format!("skill {}: {}{files}", skill.name, skill.description));
    }
    lines.extend(inspection.dynamic_skills.iter().map(|path| format!("skills from {path}")));
    lines.extend(inspection.tools.iter().map(|tool| format!("tool {}", tool.name)));
    lines.extend(inspection.settings.model.map(|model| format!("model {model}")));
    lines.extend(inspection.notes.iter().map(|note| match note {
        Note::Failed(about) => format!("failed: {about}"),
        Note::Unsupported(about) => format!("unsupported: {}", about.file),
        Note::Frozen(about) => format!("frozen: {about}"),
        Note::Incompatible(about) => format!("incompatible: {}: {}", about.file, about.message),
    }));
    lines
}

/// Compares results case by case, and fails when dropped with every case that differed.
#[derive(Default)]
pub(crate) struct Verdicts(Vec<String>);

impl Verdicts {
    pub(crate) fn compare<A, E>(&mut self, case: &str, actual: A, expected: E)
    where
        A: PartialEq<E> + std::fmt::Debug,
        E: std::fmt::Debug,
    {
        if actual != expected {
            self.0.push(format!("{case}\n  actual:   {actual:?}\n  expected: {expected:?}"));
        }
    }
}

impl Drop for Verdicts {
    fn drop(&mut self) {
        assert!(self.0.is_empty() || std::thread::panicking(), "\n{}", self.0.join("\n"));
    }
}

/// Builds each case's files, and compares the outline.
pub(crate) fn check_outlines(cases: &[(&str, Files<'_>, &[&str])]) {
    let mut verdicts = Verdicts::default();
    for (case, files, expected) in cases {
        verdicts.compare(case, Project::new(files).outline(), *expected);
    }
}
