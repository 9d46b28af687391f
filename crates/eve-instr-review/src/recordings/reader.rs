//! Reading a recording into sessions, whose lines may be interleaved.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io::{self, BufRead},
    ops::Range,
    sync::Arc,
};

use eve_instr_loader::Build;
use eve_instr_model::{
    Digest, JsonText, Origin, Prompt, SessionId, Timestamp, ToolList, ToolSpec,
    journal::{Ending, RecordedAgent, RecordedCall, RecordedEvent, RecordedFact, RecordedSession},
};

use super::{
    content,
    lines::{self, FORMAT, LineVersion, RecordingLine, parse},
    sizes::{AddedSizes, SavedSizes},
    sources::AgentSources,
};

/// The size limit of a recording, which is held in memory so that its sessions are imported together.
const MOST_BYTES: u64 = 1 << 30;
/// The most messages in a history. With no limit, ranges could double the history on every line.
const MOST_MESSAGES: usize = 200_000;
/// How each line starts, after any spacing.
const OPENING: &[u8] = br#"{"recording":"#;

/// The sessions of a recording, with each part of each prompt labelled by its source.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Recording {
    /// The sessions, for [`Tenant::import_recorded`](eve_instr_runtime::Tenant::import_recorded).
    pub sessions: Vec<RecordedSession>,
    /// What eve added to the first call of each agent's latest session.
    pub sizes: SavedSizes,
    /// The numbers, from 1, of the skipped lines: truncated or corrupt lines, and calls whose base is
    /// missing.
    pub skipped_lines: Vec<u64>,
    /// The static system instructions that some session's first call lacks, as after an edit. Their
    /// recorded text is labelled as unknown.
    pub unmatched: BTreeSet<String>,
}

/// Why a recording cannot be read at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// Reading the input failed.
    #[error("cannot read the recording")]
    Read(#[from] io::Error),
    /// The recording was made by a newer release's recorder.
    #[error(
        "the recording has format {0}, and this release reads up to {FORMAT}; upgrade eve-instr"
    )]
    Newer(u32),
    /// The recording is over the limit of 1 GiB.
    #[error("the recording is over the limit of 1 GiB; split it by the `session` of its lines")]
    TooLarge,
}

impl Recording {
    /// Whether a file that starts with these bytes is a recording. Its first line may be cut short.
    pub fn starts(start: &[u8]) -> bool {
        start.split(|byte| *byte == b'\n').any(|line| line.trim_ascii_start().starts_with(OPENING))
    }

    /// Reads UTF-8 `input`. `build` is called at most once for the main agent, with `None`, and for each
    /// subagent, with its name. Text that matches no file of the build is labelled as eve's or as unknown.
    pub fn read(
        input: impl BufRead,
        build: impl FnMut(Option<&str>) -> Option<Build>,
    ) -> Result<Self, RecordingError> {
        let agents = AgentSourcesCache { build, sources: HashMap::new(), tools: HashMap::new() };
        let mut reader =
            RecordingReader { agents, sessions: BTreeMap::new(), recording: Self::default() };
        let (mut input, mut seen) = (input.take(MOST_BYTES + 1), HashSet::new());
        for (bytes, number) in (&mut input).split(b'\n').zip(1..) {
            let bytes = bytes?;
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            // Skip duplicate lines, which appear when copies of a recording are concatenated.
            if bytes.is_empty() || !seen.insert(Digest::of(bytes)) {
                continue;
            }
            let line = match serde_json::from_slice(bytes) {
                Ok(LineVersion { recording: FORMAT }) => serde_json::from_slice(bytes).ok(),
                Ok(LineVersion { recording }) if recording > FORMAT => {
                    return Err(RecordingError::Newer(recording));
                }
                _ => None,
            };
            if line.and_then(|line| reader.add(line)).is_none() {
                reader.recording.skipped_lines.push(number);
            }
        }
        if input.limit() == 0 {
            return Err(RecordingError::TooLarge);
        }
        let sessions =
            reader.sessions.into_iter().map(|(id, PartialSession { agent, events, .. })| {
                let agent = agent.unwrap_or_default();
                let resolver_versions =
                    reader.agents.sources(&agent.subagent).resolver_versions.clone();
                RecordedSession { id, agent, resolver_versions, events }
            });
        Ok(Self { sessions: sessions.collect(), ..reader.recording })
    }
}

struct RecordingReader<Load> {
    agents: AgentSourcesCache<Load>,
    sessions: BTreeMap<SessionId, PartialSession>,
    /// The result so far, without its sessions.
    recording: Recording,
}

#[derive(Default)]
struct PartialSession {
    /// `None` until the session's first call.
    agent: Option<RecordedAgent>,
    events: Vec<RecordedEvent>,
    /// The prompts that a later call may build on, by the ids of their lines.
    bases: HashMap<String, BasePrompt>,
}

/// A prompt that later calls refer to. A recorded message can become several messages of history, so `ends`
/// has the history index at which each recorded message ends.
#[derive(Default)]
struct BasePrompt {
    prompt: Prompt,
    ends: Vec<usize>,
}

impl<Load: FnMut(Option<&str>) -> Option<Build>> RecordingReader<Load> {
    /// Adds the line to its session. Returns `None` if the line cannot be used.
    fn add(
        &mut self,
        RecordingLine { session: id, at, call, answer, end }: RecordingLine,
    ) -> Option<()> {
        if let Some(call) = call {
            return self.add_call(id, at, call);
        }
        let events = &mut self.sessions.entry(id).or_default().events;
        if let Some(lines::TurnEndLine { turn, outcome }) = end {
            let ending = match outcome.as_str() {
                "completed" => Ending::Completed,
                "cancelled" => Ending::Cancelled,
                _ => Ending::Failed,
            };
            events.push(RecordedEvent::TurnEnded(turn, ending, at));
            return Some(());
        }
        let answer = answer?;
        let call = events.iter_mut().rev().find_map(|event| match event {
            RecordedEvent::Call(call) if call.key == answer.key => Some(call),
            _ => None,
        })?;
        call.answer.get_or_insert((content::answer(answer), at));
        Some(())
    }

    fn add_call(&mut self, id: SessionId, at: Timestamp, call: lines::CallLine) -> Option<()> {
        let lines::CallLine { key, eve, subagent, turn, model, .. } = call;
        let session = self.sessions.entry(id).or_default();
        // The recorder names each base at most once, so no later line needs it, even if this one is bad.
        let mut base =
            call.base.map_or(Some(BasePrompt::default()), |id| session.bases.remove(&id))?;
        if let Some(tools) = &call.tools {
            base.prompt.tools = self.agents.tools(&subagent, tools)?;
        }
        let sources = self.agents.sources(&subagent);
        if let Some(system) = &call.system {
            base.prompt.system = sources.system(&content::system_text(system));
        }
        base.set_messages(&call.messages, &sources)?;
        let mut prompt = base.prompt.clone();
        session.bases.insert(call.id, base);

        // eve's summary requests end in a `context.compaction` message, and may come in or between turns.
        let is_summary = prompt.messages.last().is_some_and(|last| last.origin == Origin::Summary);
        let turn = turn.filter(|_| !is_summary);
        if is_summary {
            prompt.system = AgentSources::for_summary(&prompt.system);
        }
        if session.agent.is_none() && turn.is_some() {
            self.recording
                .sizes
                .set(subagent.clone(), AddedSizes::of(&prompt, &sources, eve.clone()));
            // Skip a subagent with no folder of its own, since it may not use the main agent's instructions.
            if let Some(own) = self.agents.load(&subagent) {
                let folder = own.folder();
                self.recording
                    .unmatched
                    .extend(own.missing_from(&prompt.system).map(|it| format!("{folder}{it}")));
            }
        }
        session.agent.get_or_insert(RecordedAgent { eve, subagent });
        let model = Arc::new(content::model(model));
        let call = RecordedCall { key, at, turn, model, prompt, answer: None };
        session.events.push(RecordedEvent::Call(Box::new(call)));
        Some(())
    }
}

impl BasePrompt {
    /// Replaces the messages with `items`. The shared prefix is reused, so only the changes cost time.
    fn set_messages(&mut self, items: &[JsonText], sources: &AgentSources) -> Option<()> {
        let (shared, items) = match items.first().and_then(parse::<[usize; 2]>) {
            Some([0, end]) if end <= self.ends.len() => (end, &items[1..]),
            _ => (0, items),
        };
        let (old, later_ends) = (self.prompt.messages.clone(), self.ends.split_off(shared));
        let history = &mut self.prompt.messages;
        history.split_off(self.ends.last().copied().unwrap_or_default());
        for item in items {
            let Some([start, end]) = parse::<[usize; 2]>(item) else {
                content::messages(parse(item)?, sources)?
                    .into_iter()
                    .for_each(|it| history.push(it));
                self.ends.push(history.len());
                continue;
            };
            for index in start..end {
                for at in span(&self.ends[..shared], &later_ends, index)? {
                    history.push(old.get(at)?.clone());
                }
                self.ends.push(history.len());
            }
            if self.ends.len() > MOST_MESSAGES {
                return None;
            }
        }
        Some(())
    }
}

/// The history indexes of recorded message `index`. `earlier` and `later` are the two halves of `ends`.
fn span(earlier: &[usize], later: &[usize], index: usize) -> Option<Range<usize>> {
    let end = |index: usize| earlier.iter().chain(later).nth(index).copied();
    Some(index.checked_sub(1).map_or(Some(0), end)?..end(index)?)
}

/// The files of each agent, loaded when a session first needs them.
struct AgentSourcesCache<Load> {
    build: Load,
    /// By subagent name. The value is `None` if the project has no such subagent.
    sources: HashMap<Option<String>, Option<Arc<AgentSources>>>,
    /// Tool lists by subagent and digest, so that sessions with the same tools share one copy.
    tools: HashMap<(Option<String>, Digest), ToolList>,
}

impl<Load: FnMut(Option<&str>) -> Option<Build>> AgentSourcesCache<Load> {
    fn load(&mut self, subagent: &Option<String>) -> Option<Arc<AgentSources>> {
        let load = || (self.build)(subagent.as_deref()).map(AgentSources::of).map(Arc::new);
        self.sources.entry(subagent.clone()).or_insert_with(load).clone()
    }

    /// The sources of `subagent`. A subagent with no folder falls back to the main agent, which it may copy.
    fn sources(&mut self, subagent: &Option<String>) -> Arc<AgentSources> {
        self.load(subagent).or_else(|| self.load(&None)).unwrap_or_default()
    }

    fn tools(&mut self, subagent: &Option<String>, json: &JsonText) -> Option<ToolList> {
        let key = (subagent.clone(), Digest::of(json.as_str()));
        if let Some(tools) = self.tools.get(&key) {
            return Some(tools.clone());
        }
        let sources = self.sources(subagent);
        let labelled = |tool| {
            let spec = content::tool(tool);
            let mut source = sources.of_tool(&spec);
            let child = format!("subagents/{}", spec.name);
            if source == Some(RecordedFact::UNKNOWN.into())
                && let Some(named) = self.load(&Some(spec.name.clone()))
                && named.folder() == format!("{}{child}/", sources.folder())
            {
                source = Some(child.into());
            }
            ToolSpec { source, ..spec }
        };
        let specs: Arc<[_]> = parse::<Vec<_>>(json)?.into_iter().map(labelled).collect();
        Some(self.tools.entry(key).or_insert(specs.into()).clone())
    }
}
