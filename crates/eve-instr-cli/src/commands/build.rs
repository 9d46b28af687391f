//! `build`: a fresh build, and its manifest as a file.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::inspect;
use crate::{
    args::Format,
    project::Project,
    ui::{self, text::count},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also write the self-contained manifest here
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(project: &Project, Args { out, format }: Args) -> Result<()> {
    let build = project.loader.build()?;
    let agent = Project::agent(&build)?;
    if let Some(path) = &out {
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
