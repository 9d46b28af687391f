//! `build`: a fresh build, and its manifest as a file.

use std::path::Path;

use anyhow::{Context, Result};

use super::inspect;
use crate::{
    args::Format,
    project::Project,
    ui::{self, text::count},
};

pub(super) fn run(project: &Project, out: Option<&Path>, format: Format) -> Result<()> {
    let build = project.loader.build()?;
    let agent = Project::agent(&build)?;
    if let Some(path) = out {
        std::fs::write(path, build.manifest().to_bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if format.json {
        return inspect::print_json(&build, &agent);
    }
    Ok(ui::print(&format!(
        "Built deployment {:.12}: {}, {} and {}.\n",
        agent.deployment(),
        count(agent.definitions().len(), "instruction"),
        count(agent.skills().len() + agent.dynamic_skills().len(), "skill"),
        count(agent.tools().len(), "tool"),
    ))?)
}
