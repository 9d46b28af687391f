//! The result of building an agent folder: all that is needed to run it, and nothing private.
//!
//! The same sources give the same bytes, wherever they are built.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{Digest, Instruction, Scope, Settings, Skill, Source, ToolSpec};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// A built agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// What `agent.ts` asks for.
    pub settings: Settings,
    /// The instruction definitions, in source order.
    pub instructions: Vec<Entry<InstructionBody>>,
    /// The skill definitions, by name.
    pub skills: Vec<Entry<SkillBody>>,
    /// The tools, by name.
    pub tools: Vec<Entry<ToolBody>>,
    /// The code that dynamic definitions and tools need.
    pub modules: BTreeMap<ModuleId, Arc<Module>>,
}

/// Why bytes are not a manifest that this version can run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// A later version wrote it.
    #[error(
        "this manifest has format {0}, and this version of eve-instr reads up to {FORMAT}; \
         upgrade eve-instr, or build the agent again with this version"
    )]
    Newer(u32),
    /// It is cut short, or is some other file.
    #[error("this is not a whole eve-instr manifest ({0}); build the agent again")]
    Malformed(#[from] serde_json::Error),
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    agent: T,
}

impl Manifest {
    /// The manifest as it is stored, which is JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { format: FORMAT, agent: self })
            .expect("plain data always serializes")
    }

    /// Reads what [`Manifest::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }

        match serde_json::from_slice::<Version>(bytes)?.format {
            ..=FORMAT => Ok(serde_json::from_slice::<Versioned<Self>>(bytes)?.agent),
            newer => Err(ManifestError::Newer(newer)),
        }
    }

    /// The digest of the stored bytes.
    pub fn digest(&self) -> Digest {
        Digest::of(self.to_bytes())
    }
}

/// What one file of the agent defines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry<Body> {
    /// Its path in the agent folder.
    pub source: Source,
    /// The definition.
    pub body: Body,
}

/// An instruction definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InstructionBody {
    /// Text that is not blank.
    Static(Instruction),
    /// Code that runs in sessions.
    Dynamic {
        /// The module whose default export is the definition.
        module: ModuleId,
        /// When it runs: [`Scope::Function`] alone, or the scopes of its event handlers.
        scopes: Vec<Scope>,
    },
}

/// A skill definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillBody {
    /// One fixed skill.
    Static(Skill),
    /// Code that gives skills before each model call.
    Dynamic {
        /// The module whose default export is the definition.
        module: ModuleId,
        /// The name of the skill, if it gives just one.
        name: String,
    },
}

/// A tool definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolBody {
    /// The module whose default export is the definition.
    pub module: ModuleId,
    /// How it is offered.
    pub spec: ToolSpec,
    /// Whether its schema is code that checks input itself, as zod's is.
    pub checks_input: bool,
    /// Whether it has an approval policy.
    pub has_approval: bool,
}

/// A module's `/`-separated path from the project root. Imported as text, it ends in `?raw`.
pub type ModuleId = String;

/// One file of code or data, ready for an engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    /// How to read `code`.
    pub format: ModuleFormat,
    /// JavaScript source, JSON or text.
    pub code: String,
    /// What it imports, by specifier.
    pub imports: BTreeMap<String, Import>,
    /// What it requires, by specifier.
    pub requires: BTreeMap<String, Target>,
    /// The line of its default export in the author's source.
    pub export_line: Option<u32>,
    /// `[line, column, author's line]` wherever `code` moves on to another line of the source.
    /// Lines count from 1 and columns from 0. Installed packages have none.
    pub lines: Vec<[u32; 3]>,
}

impl Module {
    /// Where its imports and requires lead.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.imports.values().map(|import| &import.target).chain(self.requires.values())
    }
}

/// The kinds of module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleFormat {
    /// An ES module.
    Esm,
    /// A script that fills in `module.exports`.
    CommonJs,
    /// A JSON value.
    Json,
    /// A string.
    #[default]
    Text,
}

/// All that one module imports under one specifier.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    /// Where the specifier leads.
    pub target: Target,
    /// The exports that are asked for by name.
    pub names: BTreeSet<String>,
    /// Whether all exports are wanted, as by `import *` or `import()`.
    pub whole: bool,
    /// Whether `default` honours the `__esModule` mark of CommonJS, as in a bundler, unlike in Node.
    pub honours_mark: bool,
    /// The line of the statement in the author's source. `import()` has none.
    pub line: Option<u32>,
}

/// Where a specifier leads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// To a file.
    Module(ModuleId),
    /// To a module of Node's, with its `node:` prefix.
    Node(String),
    /// To a part of eve, or another module that the loader supplies. What it lacks fails when used.
    Provided(String),
    /// To a module for which the embedding program stands in.
    StandIn(String),
    /// Nowhere. Loading it fails with this message.
    Broken(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_survives_storage() {
        let body = InstructionBody::Static(Instruction::user("Hello."));
        let manifest = Manifest {
            instructions: vec![Entry { source: "instructions.ts".into(), body }],
            ..Manifest::default()
        };
        assert_eq!(Manifest::from_bytes(&manifest.to_bytes()).unwrap(), manifest);
    }

    #[test]
    fn a_newer_format_is_refused_whatever_its_shape() {
        let error = Manifest::from_bytes(br#"{"format": 2, "agents": []}"#).unwrap_err();
        assert!(matches!(error, ManifestError::Newer(2)));
    }
}
