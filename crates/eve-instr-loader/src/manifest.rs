//! The result of building an agent folder. A manifest is enough to run the agent, and holds no secret.
//!
//! The same sources give the same bytes, wherever they are built.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
};

use eve_instr_model::{Digest, Settings, Source};
pub use eve_instr_script::{
    definitions::{
        ApprovalBody, DynamicToolsBody, FileMemoryOptions, InstructionBody, MemoryBackend,
        MemoryBody, MemoryParts, SessionSettings, SkillBody, ToolBody, UsageLimits,
    },
    module::{
        EngineKind, Import, Module, ModuleFormat, ModuleId, Target, file_of, is_installed,
        own_modules, path_in_packages,
    },
};
use serde::{Deserialize, Serialize};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 3;

/// A built agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The settings from `agent.ts`.
    pub settings: Settings,
    /// The instruction definitions, in source order.
    pub instructions: Vec<Entry<InstructionBody>>,
    /// The skill definitions, by name.
    pub skills: Vec<Entry<SkillBody>>,
    /// The tools, by name.
    pub tools: Vec<Entry<ToolBody>>,
    /// The definitions that give tools in sessions, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dynamic_tools: Vec<Entry<DynamicToolsBody>>,
    /// The memory slots, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memory: Vec<Entry<MemoryBody>>,
    /// The parts of `agent.ts` that take effect in sessions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_settings: Option<Entry<SessionSettings>>,
    /// The approval policies for every tool call: the agent's own and, for a subagent, the main agent's too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approval: Vec<ApprovalBody>,
    /// The code that dynamic definitions and tools need.
    pub modules: BTreeMap<ModuleId, Arc<Module>>,
    /// The engine that the manifest was built for. Node finds packages in the project's `node_modules`.
    #[serde(default, skip_serializing_if = "EngineKind::is_builtin")]
    pub engine: EngineKind,
    /// The tools, memory slots and settings that could not be loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Facts about the project that only reports use. They are not part of the [digest](Self::digest).
    #[serde(default, skip_serializing_if = "ProjectInfo::is_empty")]
    pub project: ProjectInfo,
    /// The format of the file that was read, if that is an older format. The manifest is written in
    /// the same format, so that its deployment id stays the same.
    #[serde(skip)]
    older_format: Option<u32>,
}

/// Facts about a project that change nothing in a session, but that a report must not overlook.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProjectInfo {
    /// The subagent that was built, if it was not the project's main agent.
    pub subagent: Option<String>,
    /// Whether `package.json` has eve as a dependency.
    pub depends_on_eve: bool,
    /// The version or the range of eve from which the rules were chosen, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eve: Option<String>,
    /// Whether `agent.ts` has `defaultTools: false`.
    pub omits_default_tools: bool,
    /// The parts of eve that the agent has and eve-instr does not load, such as `hooks`.
    pub other_parts: Vec<String>,
    /// The file that gives `modelOptions`, by its path from the project root.
    pub model_options_file: Option<String>,
    /// A digest of each source file, by its path from the project root. Only
    /// [`Loader::build`](crate::Loader::build) makes this list.
    pub files: Option<BTreeMap<String, Digest>>,
}

impl ProjectInfo {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A file that could not be loaded. The error is not stored, since it may hold a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The file's path from the project root.
    pub file: String,
    /// Whether the file holds the agent's settings, and not a tool or a memory slot.
    pub is_settings: bool,
    /// Whether the cause is the author's mistake, and not a feature that eve-instr lacks.
    pub is_mistake: bool,
}

/// Why bytes are not a manifest that this version can run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManifestError {
    /// A later version of eve-instr wrote the manifest.
    #[error(
        "this manifest has format {0}, and this version of eve-instr reads up to {FORMAT}; \
         upgrade eve-instr, or build the agent again with this version"
    )]
    Newer(u32),
    /// The file is truncated, or is not a manifest.
    #[error("this is not a whole eve-instr manifest; build the agent again")]
    Malformed(#[from] serde_json::Error),
}

#[derive(Serialize, Deserialize)]
struct ManifestFile<T> {
    format: u32,
    agent: T,
}

impl Manifest {
    /// The manifest as it is stored, which is JSON.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&ManifestFile {
            format: self.older_format.unwrap_or(FORMAT),
            agent: self,
        })
        .expect("plain data always serializes")
    }

    /// Parses bytes written by [`Manifest::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }

        // Shell redirection, as in PowerShell, may have saved the file as UTF-16.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(ManifestError::Malformed(serde::de::Error::custom("it is not text")));
        }
        match serde_json::from_str::<Version>(&text)?.format {
            format @ ..=FORMAT => {
                let mut manifest = serde_json::from_str::<ManifestFile<Self>>(&text)?.agent;
                // Format 3 is the first that keeps the agent's name.
                manifest.settings.is_name_unknown = format < 3;
                Ok(Self { older_format: (format < FORMAT).then_some(format), ..manifest })
            }
            newer => Err(ManifestError::Newer(newer)),
        }
    }

    /// Stores the manifest at `path` atomically, even across a crash. Refuses to replace a file
    /// that is not a manifest.
    pub fn write_to(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let replaced = fs::metadata(path).ok();
        if replaced.as_ref().is_some_and(|file| !file.is_file()) {
            // A pipe or a device must not be replaced.
            return fs::write(path, self.to_bytes());
        }
        if replaced.is_some() && !may_be_replaced(path)? {
            let why = "it exists, and is not a manifest; name another file, or remove that one";
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        // `create_new` gives the file default permissions. A plain temporary file would be owner-only.
        let mut file = tempfile::Builder::new()
            .make_in(path.parent().unwrap_or(&path), |name| fs::File::create_new(name))?;
        if let Some(replaced) = replaced {
            file.as_file().set_permissions(replaced.permissions())?;
        }
        file.write_all(&self.to_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    /// A digest of everything that affects a session. The deployment id is derived from this digest.
    pub fn digest(&self) -> Digest {
        let settings = Settings { name: None, ..self.settings.clone() };
        // Digested as format 2, so that a later format alone does not make a new deployment.
        let older_format = self.older_format.or(Some(2));
        let mut manifest =
            Self { settings, project: ProjectInfo::default(), older_format, ..self.clone() };
        manifest.tools.iter_mut().for_each(|tool| tool.body.never_asks = false);
        Digest::of(manifest.to_bytes())
    }
}

/// Whether the file is empty, or starts like a manifest of any format, even a pretty-printed one.
fn may_be_replaced(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    fs::File::open(path)?.take(256).read_to_end(&mut start)?;
    let start: String = encoding_rs::UTF_8.decode(&start).0.split_whitespace().collect();
    let after_format = start.strip_prefix(r#"{"format":"#).and_then(|rest| rest.split_once(','));
    Ok(start.is_empty() || after_format.is_some_and(|(_, rest)| rest.starts_with(r#""agent"#)))
}

/// One definition in a manifest, from one file of the agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry<Body> {
    /// The file's path from the agent folder.
    pub source: Source,
    /// The definition.
    pub body: Body,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_whatever_its_shape() {
        let error = Manifest::from_bytes(br#"{"format": 4, "agents": []}"#).unwrap_err();
        assert!(matches!(error, ManifestError::Newer(4)));
    }
}
