//! A finished build, and the agent that it describes.

use std::{fmt, path::PathBuf, sync::Arc};

use eve_instr_model::{
    Agent, DefinitionKind,
    manifest::{Entry, InstructionBody, Manifest, SkillBody},
};

use crate::{
    Inspection, LoadError, Note,
    inputs::{Inputs, Variables},
    script::{Program, Scripting},
};

/// An agent's files as they were at one moment.
pub struct Build {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) notes: Vec<Note>,
    pub(crate) inputs: Inputs,
    pub(crate) root: PathBuf,
    pub(crate) variables: Variables,
    pub(crate) scripting: Scripting,
}

impl Build {
    /// All that is needed to run the agent. [`Manifest::to_bytes`] gives the file to ship.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What was left out or frozen. A manifest file has no notes.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// What the build holds, with its notes.
    pub fn inspect(&self) -> Inspection {
        Inspection::new(&self.manifest, &self.notes)
    }

    /// Whether every file, folder and variable that the build read is unchanged. This costs about
    /// one `stat` for each. A build from a manifest file read none, so it is always current.
    pub fn is_current(&self) -> bool {
        self.inputs.are_unchanged()
    }

    /// The agent. None of its code runs until a session needs it.
    pub fn agent(&self) -> Result<Agent, LoadError> {
        let manifest = &self.manifest;
        let mut agent = Agent::builder()
            .version(manifest.digest().to_string())
            .settings(manifest.settings.clone());
        let program = Program::new(&self.root, manifest, &self.scripting, &self.variables)?;
        for Entry { source, body } in &manifest.instructions {
            let kind = match body {
                InstructionBody::Static(text) => DefinitionKind::Static(text.clone()),
                InstructionBody::Dynamic { module, scopes } => {
                    program.definition(module, scopes)?
                }
            };
            agent = agent.definition(source.clone(), kind);
        }
        for Entry { body, .. } in &manifest.skills {
            if let SkillBody::Static(skill) = body {
                agent = agent.skill(skill.clone());
            }
        }
        Ok(program.equip(agent, manifest).build()?)
    }
}

impl fmt::Debug for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Build").field("root", &self.root).finish_non_exhaustive()
    }
}
