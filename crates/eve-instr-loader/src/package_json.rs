//! What a project states in its `package.json`: its name, and the options under `"eve-instr"`.

use std::collections::BTreeMap;

use eve_instr_model::{EveRule, EveRules};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::{
    Diagnostic, eve_version::EveVersion, inputs::BuildInput, manifest::EngineKind, project::Project,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub(crate) struct ProjectOptions {
    pub(crate) restore_context: bool,
    pub(crate) engine: EngineKind,
    /// The version of eve to follow. Defaults to the version that the project has installed or depends on.
    #[serde(deserialize_with = "stated_eve")]
    pub(crate) eve: Option<EveVersion>,
    /// The rules that are turned on or off, whatever the version of eve.
    rules: BTreeMap<EveRule, bool>,
    /// Whether the dependencies include eve. This is not an option under `"eve-instr"`.
    #[serde(skip)]
    pub(crate) depends_on_eve: bool,
    /// The top-level `name` of `package.json`.
    #[serde(skip)]
    pub(crate) name: Option<String>,
}

impl ProjectOptions {
    pub(crate) fn rules(&self) -> EveRules {
        let of_eve = self.eve.as_ref().map(|eve| eve.generation.rules()).unwrap_or_default();
        self.rules.iter().fold(of_eve, |rules, (rule, is_on)| match is_on {
            true => rules.with(*rule),
            false => rules.without(*rule),
        })
    }
}

fn stated_eve<'de, D: Deserializer<'de>>(stated: D) -> Result<Option<EveVersion>, D::Error> {
    let eve = EveVersion::parse(&String::deserialize(stated)?);
    eve.map(Some)
        .ok_or_else(|| de::Error::custom(r#"`eve` must name one version, such as "1.9.0""#))
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct PackageJson {
    #[serde(default)]
    name: Value,
    #[serde(default, rename = "eve-instr")]
    options: ProjectOptions,
    #[serde(default)]
    dependencies: Value,
    #[serde(default, rename = "devDependencies")]
    dev_dependencies: Value,
    #[serde(default, rename = "peerDependencies")]
    peer_dependencies: Value,
}

pub(crate) fn read(project: &Project) -> Result<ProjectOptions, Diagnostic> {
    let path = project.root.join("package.json");
    project.inputs.note(BuildInput::Content(path.clone()));
    let text = if path.exists() { project.read_text(&path)? } else { "{}".into() };
    match serde_json::from_str::<PackageJson>(&text) {
        Ok(PackageJson { name, options, dependencies, dev_dependencies, peer_dependencies }) => {
            let lists = [dependencies, dev_dependencies, peer_dependencies];
            let dependency = lists.iter().find_map(|list| list.get("eve"));
            let find = || EveVersion::find(project, dependency.and_then(Value::as_str));
            Ok(ProjectOptions {
                eve: options.eve.or_else(find),
                depends_on_eve: dependency.is_some(),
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
