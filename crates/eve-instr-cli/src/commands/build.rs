//! `build`: a fresh build, and its manifest as a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use eve_instr_loader::Note;

use super::inspect;
use crate::{
    args::OutputFormat,
    project::Project,
    ui::{self, text::counted},
};

/// Build the agent afresh, and report every error
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr build --out agent.json\n  \
        eve-instr --manifest agent.json send \"Hello\"")]
pub(crate) struct Args {
    /// Also write the self-contained manifest here
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Leave out a tool or agent.ts that has a mistake, and do not fail
    #[arg(long)]
    allow_broken: bool,
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) fn run(project: &Project, Args { out, allow_broken, format }: Args) -> Result<()> {
    let build = project.loader.clone().allow_broken(allow_broken).build()?;
    let agent = Project::agent(&build)?;
    project.warn_about_model_options(&build);
    for note in build.notes() {
        if let Note::Unsupported(about) | Note::Frozen(about) = note {
            ui::diagnostic(ui::MessageLevel::Warning, about);
        }
    }
    if let Some(path) = &out {
        for variable in build.frozen_variables() {
            ui::diagnostic(ui::MessageLevel::Warning, variable);
        }
        build
            .manifest()
            .write_to(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    if format.json {
        return inspect::print_json(&build, &agent);
    }
    Ok(ui::print(&format!(
        "Built deployment {:.12}: {}, {} and {}.\n",
        agent.deployment(),
        counted(agent.definitions().len(), "instruction"),
        counted(agent.skills().len() + agent.dynamic_skills().len(), "skill"),
        counted(agent.tools().len() + build.manifest().dynamic_tools.len(), "tool"),
    ))?)
}
