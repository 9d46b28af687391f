//! The token counts of what eve adds to a prompt. A project saves the counts, and none of the text.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use eve_instr_loader::read_text;
use eve_instr_model::{
    Origin, Prompt, ToolList,
    journal::{RecordedAgent, RecordedFact},
};
use eve_instr_runtime::SourceSize;
use serde::{Deserialize, Serialize};

use super::sources::AgentSources;

const LARGEST_FILE: u64 = 8 << 20;

/// The estimated tokens that eve adds to the prompts of a project's agents, as saved in the project.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SavedSizes {
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<AddedSizes>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subagents: BTreeMap<String, AddedSizes>,
}

/// The estimated tokens that eve adds to the first call of one agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AddedSizes {
    /// The version of eve that was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    eve: Option<String>,
    /// The tokens of eve's own system text and messages.
    text: u32,
    /// The tokens of each tool that is not the agent's own, by name.
    tools: BTreeMap<String, u32>,
}

/// Why a project's sizes cannot be read or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SavedSizesError {
    /// The file system failed.
    #[error("cannot use {}", .0.display())]
    File(PathBuf, #[source] io::Error),
    /// The file is not valid JSON of saved sizes.
    #[error("{} is not as `import --save-sizes` wrote it; remove it, and save it again", .0.display())]
    Malformed(PathBuf, #[source] serde_json::Error),
}

impl SavedSizes {
    /// The name of the file, in the project's root.
    pub const FILE: &str = "eve-sizes.json";

    /// The sizes of the project at `root`, which are empty if it has saved none.
    pub fn read(root: impl AsRef<Path>) -> Result<Self, SavedSizesError> {
        let path = root.as_ref().join(Self::FILE);
        match read_text(&path, LARGEST_FILE).map_err(|error| error.cause) {
            Ok(text) => {
                serde_json::from_str(&text).map_err(|error| SavedSizesError::Malformed(path, error))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(SavedSizesError::File(path, error)),
        }
    }

    /// Saves these sizes in the project at `root`, keeping any sizes that are saved for other agents.
    pub fn save(&self, root: impl AsRef<Path>) -> Result<(), SavedSizesError> {
        let (path, mut saved) = (root.as_ref().join(Self::FILE), Self::read(root)?);
        saved.agent = self.agent.clone().or(saved.agent);
        saved.subagents.extend(self.subagents.clone());
        let json = serde_json::to_string_pretty(&saved).expect("plain data always serializes");
        fs::write(&path, json + "\n").map_err(|error| SavedSizesError::File(path, error))
    }

    /// Returns the size of each source in `prompt` and in eve's additions, largest first, and the total of
    /// eve's additions if they are saved. `subagent` is `None` for the main agent.
    pub fn sources(
        &self,
        subagent: Option<&str>,
        prompt: &Prompt,
    ) -> (Vec<SourceSize>, Option<u64>) {
        let name = subagent.map(RecordedAgent::name_of);
        let saved = name.map_or(self.agent.as_ref(), |name| self.subagents.get(name));
        let added = saved.map(|saved| saved.beyond(prompt)).unwrap_or_default();
        let sum = saved.map(|_| added.iter().map(|size| size.tokens).sum());
        let mut sources = [SourceSize::of(prompt), added].concat();
        sources.sort_by_key(|size| Reverse(size.tokens));
        (sources, sum)
    }

    pub(super) fn set(&mut self, subagent: Option<String>, sizes: AddedSizes) {
        match subagent {
            Some(name) => drop(self.subagents.insert(name, sizes)),
            None => self.agent = Some(sizes),
        }
    }
}

impl AddedSizes {
    pub(super) fn of(prompt: &Prompt, sources: &AgentSources, eve: Option<String>) -> Self {
        let Prompt { system, tools, messages, .. } = prompt;
        let narrow = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
        let eves = messages.iter().enumerate().filter(|(_, message)| {
            matches!(&message.origin, Origin::Instruction { source, .. }
                if source.as_str() == RecordedFact::EVE)
        });
        let in_messages: u64 = eves.map(|(index, _)| messages.tokens_at(index)).sum();
        let tools = tools.specs().iter().filter(|spec| sources.is_added(spec));
        Self {
            eve,
            text: narrow(sources.added_tokens(system) + in_messages),
            tools: tools.map(|it| (it.name.clone(), narrow(ToolList::tokens_of(it)))).collect(),
        }
    }

    /// What eve would add to `prompt`: its text, and each tool that `prompt` lacks.
    fn beyond(&self, prompt: &Prompt) -> Vec<SourceSize> {
        let is_missing = |name: &str| prompt.tools.specs().iter().all(|spec| spec.name != name);
        let tools = self.tools.iter().filter(|(name, _)| is_missing(name));
        let tools = tools.map(|(name, tokens)| (format!("tool {name} (on eve)"), *tokens));
        let sizes = tools.chain([("eve's own text".into(), self.text)]);
        sizes.map(|(source, tokens)| SourceSize::new(source, tokens.into())).collect()
    }
}
