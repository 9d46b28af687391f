//! Lets `eve-instr-script` read a project, and records each read as an input of the build.

use std::{
    io,
    path::{Path, PathBuf},
};

use eve_instr_script::{Environment, ProjectFiles};

use super::environment::environment;
use crate::{
    Diagnostic,
    inputs::BuildInput,
    project::Project,
    text::{decode_code, decode_text},
};

impl ProjectFiles for Project {
    fn root(&self) -> &Path {
        &self.root
    }

    fn stand_in_path(&self, name: &str) -> PathBuf {
        self.agent.join(name)
    }

    fn environment(&self) -> Result<Environment, Diagnostic> {
        environment(&self.root, &self.inputs.variables)
    }

    fn read_text(&self, path: &Path) -> Result<String, Diagnostic> {
        Project::read_text(self, path)
    }

    fn read_code(&self, path: &Path) -> Result<String, Diagnostic> {
        self.read_with(path, decode_code)
    }

    fn read_configuration(&self, path: &Path) -> io::Result<String> {
        decode_text(&self.inputs.read(path)?).map_err(|error| error.cause)
    }

    fn track(&self, input: BuildInput) {
        self.inputs.note(input);
    }
}
