//! What a project states under `"eve-instr"` in its `package.json`.

use serde::Deserialize;

use crate::{Diagnostic, inputs::Input, manifest::EngineKind, project::Project};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub(crate) struct Options {
    pub(crate) restore_context: bool,
    pub(crate) engine: EngineKind,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Package {
    #[serde(default, rename = "eve-instr")]
    options: Options,
}

pub(crate) fn read(project: &Project) -> Result<Options, Diagnostic> {
    let path = project.root.join("package.json");
    project.inputs.note(Input::Content(path.clone()));
    if !path.exists() {
        return Ok(Options::default());
    }
    match serde_json::from_str::<Package>(&project.read_text(&path)?) {
        Ok(package) => Ok(package.options),
        Err(error) => {
            let fix = if error.is_data() {
                r#"write it as `"eve-instr": { "engine": "node", "restoreContext": true }`"#
            } else {
                "correct the syntax there"
            };
            let problem = project.problem(&path, format!("cannot be used: {error}"));
            Err(problem.at(u32::try_from(error.line()).ok()).fix(fix))
        }
    }
}
