//! Makes all that the compiler reads an input of the build, including what it does not find.

use std::{fs, io, path::Path};

use eve_instr_script::compiler::Files;

use crate::{
    Diagnostic,
    inputs::Input,
    project::Project,
    text::{decode_code, decode_text},
};

impl Files for Project {
    fn root(&self) -> &Path {
        &self.root
    }

    fn read_text(&self, path: &Path) -> Result<String, Diagnostic> {
        self.read_with(path, decode_text)
    }

    fn read_code(&self, path: &Path) -> Result<String, Diagnostic> {
        self.read_with(path, decode_code)
    }

    fn read_configuration(&self, path: &Path) -> io::Result<String> {
        self.inputs.note(Input::Content(path.into()));
        decode_text(&fs::read(path)?).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    fn probing(&self, path: &Path) {
        self.inputs.note(Input::Kind(path.into()));
    }
}
