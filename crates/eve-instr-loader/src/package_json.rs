//! What a project states in its `package.json`: its name, and the options under `"eve-instr"`.

use serde::Deserialize;
use serde_json::Value;

use crate::{Diagnostic, inputs::Input, manifest::EngineKind, project::Project};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub(crate) struct Options {
    pub(crate) restore_context: bool,
    pub(crate) engine: EngineKind,
    /// Comes from the dependencies, and cannot be stated.
    #[serde(skip)]
    pub(crate) depends_on_eve: bool,
    /// The package's name, which stands outside `"eve-instr"`.
    #[serde(skip)]
    pub(crate) name: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Package {
    #[serde(default)]
    name: Value,
    #[serde(default, rename = "eve-instr")]
    options: Options,
    #[serde(default)]
    dependencies: Value,
    #[serde(default, rename = "devDependencies")]
    dev_dependencies: Value,
    #[serde(default, rename = "peerDependencies")]
    peer_dependencies: Value,
}

pub(crate) fn read(project: &Project) -> Result<Options, Diagnostic> {
    let path = project.root.join("package.json");
    project.inputs.note(Input::Content(path.clone()));
    if !path.exists() {
        return Ok(Options::default());
    }
    match serde_json::from_str::<Package>(&project.read_text(&path)?) {
        Ok(Package { name, options, dependencies, dev_dependencies, peer_dependencies }) => {
            let lists = [dependencies, dev_dependencies, peer_dependencies];
            Ok(Options {
                depends_on_eve: lists.iter().any(|list| list.get("eve").is_some()),
                name: name.as_str().filter(|name| !name.trim().is_empty()).map(String::from),
                ..options
            })
        }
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
