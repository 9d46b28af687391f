//! Attributes each part of a recorded prompt to one of the agent's files.
//!
//! eve does not record sources, and its own wording changes between releases. So text is matched only against
//! the agent's files, and is attributed to eve only where it cannot have come from a file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use eve_instr_loader::{
    Build,
    manifest::{InstructionBody, Manifest, SkillBody, own_modules},
};
use eve_instr_model::{
    Digest, Origin, Role, Scope, Skill, Source, SystemPart, SystemText, ToolSpec, estimate_tokens,
    journal::RecordedFact, memory::MemorySlot,
};

/// eve's default tools. The names of its other tools start with `eve__`.
const DEFAULT_TOOLS: [&str; 7] =
    ["agent", "bash", "edit_file", "read_file", "web_fetch", "web_search", "write_file"];
/// The minimum length for a string in a resolver's code to match the start of a paragraph.
const SHORTEST_OPENING: usize = 6;
/// The minimum length for a string in a resolver's code to match anywhere in a paragraph.
const SHORTEST_PHRASE: usize = 24;

/// Labels recorded text with the agent's file that gave it. With no manifest, all text is unknown.
#[derive(Default)]
pub(super) struct AgentSources {
    manifest: Manifest,
    /// Whether `manifest` is the agent's, and not an empty default.
    is_known: bool,
    resolvers: Vec<ResolverStrings>,
    pub(super) resolver_versions: Option<BTreeMap<Source, Digest>>,
}

/// A dynamic instruction, whose text is known only by the strings in its code.
struct ResolverStrings {
    source: Source,
    scope: Scope,
    strings: Vec<String>,
}

/// A byte range of the system text, with its source and scope.
type SourceSpan = (Range<usize>, Source, Scope);

impl AgentSources {
    pub(super) fn of(build: Build) -> Self {
        let resolver_versions = build.agent().ok().map(|agent| agent.resolver_versions());
        Self { resolver_versions, ..Self::new(build.manifest().clone()) }
    }

    /// The agent's folder under the main agent's, with a slash at its end. Empty for the main agent.
    pub(super) fn folder(&self) -> String {
        let names = self.manifest.project.subagent.iter().flat_map(|path| path.split('/'));
        names.map(|name| format!("subagents/{name}/")).collect()
    }

    fn new(manifest: Manifest) -> Self {
        let resolvers = manifest.instructions.iter().filter_map(|entry| {
            let InstructionBody::Dynamic { module, scopes } = &entry.body else { return None };
            let modules = own_modules(&manifest.modules, module);
            let strings = modules.values().flat_map(|module| strings_in(&module.code)).collect();
            Some(ResolverStrings { source: entry.source.clone(), scope: *scopes.last()?, strings })
        });
        Self { resolvers: resolvers.collect(), resolver_versions: None, manifest, is_known: true }
    }

    /// The origin of a message that is neither a reply nor a result, from the `kind` that eve gave.
    pub(super) fn origin(&self, kind: Option<&str>, text: &str) -> Origin {
        let (source, scope) = match kind {
            // The turn number is filled in when the session is imported.
            Some("user") | None => return Origin::Delivery { turn: 0 },
            Some("context.compaction") => return Origin::Summary,
            Some("memory.load") => {
                return Origin::Memory { slot: self.slot(text).into(), id: None };
            }
            Some("context.instruction") => {
                let fixed = self
                    .fixed(Role::User)
                    .find(|(_, fixed)| RecordedFact::is_same_text(fixed, text));
                fixed.map_or_else(
                    || {
                        self.resolver(text)
                            .unwrap_or((RecordedFact::UNKNOWN.into(), Scope::Function))
                    },
                    |(source, _)| (source.clone(), Scope::Static),
                )
            }
            Some(_) => (RecordedFact::EVE.into(), Scope::Function),
        };
        Origin::Instruction { source, scope }
    }

    /// The `source` for a tool's spec. As in a native session, static tools and memory tools have `None`.
    pub(super) fn of_tool(&self, ToolSpec { name, .. }: &ToolSpec) -> Option<Source> {
        let Manifest { tools, memory, dynamic_tools, .. } = &self.manifest;
        if tools.iter().any(|tool| tool.body.spec.name == *name)
            || memory.iter().any(|it| MemorySlot::is_tool_of(&it.body.name, name))
        {
            return None;
        }
        if let Some(dynamic) = dynamic_tools.iter().find(|it| it.body.name == *name) {
            return Some(dynamic.source.clone());
        }
        let is_eves = ToolSpec::is_reserved(name) || DEFAULT_TOOLS.contains(&name.as_str());
        Some(if is_eves { RecordedFact::EVE } else { RecordedFact::UNKNOWN }.into())
    }

    /// Whether a labelled tool comes from no file that eve-instr loads.
    pub(super) fn is_added(&self, spec: &ToolSpec) -> bool {
        let mut dynamic = self.manifest.dynamic_tools.iter();
        spec.source.as_ref().is_some_and(|source| dynamic.all(|entry| entry.source != *source))
    }

    /// Splits the system `text` into parts by source. Joining the parts gives exactly `text`.
    pub(super) fn system(&self, text: &str) -> SystemText {
        let (mut spans, mut start, mut has_all_fixed) = (Vec::new(), 0, self.is_known);
        let mut fixed = Vec::new();
        for (source, content) in self.fixed(Role::System) {
            match find_paragraphs(text, start, content) {
                Some(found) => {
                    start = found.end;
                    fixed.push((found, source.clone(), Scope::Static));
                }
                None => has_all_fixed = false,
            }
        }
        let mut start = 0;
        for span @ (Range { start: found, end }, ..) in &fixed {
            // eve puts a heading of one line over each file.
            let heading = text[start..*found].rfind("\n\n").map_or(start, |at| start + at + 2);
            self.add_gap(&mut spans, text, start..heading, has_all_fixed.then_some(heading));
            let source = format!("{}{}", RecordedFact::HEADING_OF, span.1);
            spans.push((heading..*found, source.into(), span.2));
            spans.push(span.clone());
            start = *end;
        }
        // Dynamic text comes last, after the list of skills.
        let dynamic_start = match self.resolvers.is_empty() {
            true => text.len(),
            false => paragraphs(text, start..text.len())
                .find(|range| self.lists_skills(&text[range.clone()]))
                .map_or(start, |range| range.start),
        };
        self.add_gap(&mut spans, text, start..text.len(), has_all_fixed.then_some(dynamic_start));
        into_parts(text, spans).into()
    }

    /// The static system instructions whose text is not in `system`.
    pub(super) fn missing_from(&self, system: &SystemText) -> impl Iterator<Item = &Source> {
        let sources = self.fixed(Role::System).map(|(source, _)| source);
        sources.filter(|source| system.parts().iter().all(|part| part.source != **source))
    }

    /// Relabels a summary call's system text as eve's, unless some of it matched the agent's files.
    pub(super) fn for_summary(system: &SystemText) -> SystemText {
        match system.parts() {
            [SystemPart { source, text, .. }] if source.as_str() == RecordedFact::UNKNOWN => {
                vec![SystemPart {
                    source: RecordedFact::EVE.into(),
                    scope: Scope::Static,
                    text: text.clone(),
                }]
                .into()
            }
            _ => system.clone(),
        }
    }

    /// The estimated tokens of the system text that is eve's, less the skills that it lists.
    pub(super) fn added_tokens(&self, system: &SystemText) -> u64 {
        let is_eves = |part: &&SystemPart| {
            let name = RecordedFact::unnumbered(&part.source);
            [RecordedFact::EVE, RecordedFact::SKILL_LIST].contains(&name)
                || name.starts_with(RecordedFact::HEADING_OF)
        };
        let tokens = system.parts().iter().filter(is_eves).map(|part| estimate_tokens(&part.text));
        let listed = self.listed_in(system.as_str());
        let listed = listed.map(|it| estimate_tokens(&it.name) + estimate_tokens(&it.description));
        tokens.sum::<u64>().saturating_sub(listed.sum())
    }

    /// Labels each paragraph of `gap`, a range that matched no static file. Paragraphs before the byte offset
    /// `eves_until` cannot come from the agent's instructions, so they are attributed to eve.
    fn add_gap(
        &self,
        spans: &mut Vec<SourceSpan>,
        text: &str,
        gap: Range<usize>,
        eves_until: Option<usize>,
    ) {
        for range in paragraphs(text, gap) {
            let paragraph = &text[range.clone()];
            let (source, scope) = if self.lists_skills(paragraph) {
                (RecordedFact::SKILL_LIST.into(), Scope::Static)
            } else if eves_until.is_some_and(|end| range.start < end) {
                (RecordedFact::EVE.into(), Scope::Static)
            } else {
                self.resolver(paragraph).unwrap_or((RecordedFact::UNKNOWN.into(), Scope::Function))
            };
            match spans.last_mut() {
                Some((last, same, _)) if *same == source => last.end = range.end,
                _ => spans.push((range, source, scope)),
            }
        }
    }

    fn fixed(&self, role: Role) -> impl Iterator<Item = (&Source, &str)> {
        self.manifest.instructions.iter().filter_map(move |entry| match &entry.body {
            InstructionBody::Static(fixed) => Some((&entry.source, &**fixed.content_for(role)?)),
            InstructionBody::Dynamic { .. } => None,
        })
    }

    fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.manifest.skills.iter().filter_map(|entry| match &entry.body {
            SkillBody::Static(skill) => Some(skill),
            SkillBody::Dynamic { .. } => None,
        })
    }

    fn lists_skills(&self, paragraph: &str) -> bool {
        self.listed_in(paragraph).next().is_some()
    }

    /// The agent's skills that have an entry in `text`, below its first line.
    fn listed_in(&self, text: &str) -> impl Iterator<Item = &Skill> {
        let names: HashSet<_> = text.lines().skip(1).filter_map(RecordedFact::skill_in).collect();
        self.skills().filter(move |skill| names.contains(&*skill.name))
    }

    /// The resolver whose strings match `text`, or `None` unless exactly one resolver matches.
    fn resolver(&self, text: &str) -> Option<(Source, Scope)> {
        let is_in_text = |string: &String| {
            text.trim_start().starts_with(string)
                || (string.len() >= SHORTEST_PHRASE && text.contains(string))
        };
        let mut found = self.resolvers.iter().filter(|it| it.strings.iter().any(is_in_text));
        let ResolverStrings { source, scope, .. } =
            found.next().filter(|_| found.next().is_none())?;
        Some((source.clone(), *scope))
    }

    /// The agent's only memory slot, or else the one that the first line of `record` names.
    fn slot(&self, record: &str) -> &str {
        let slots = &self.manifest.memory;
        let words: Vec<_> = record.lines().next().unwrap_or_default().split(' ').collect();
        let mut names = slots.iter().map(|slot| slot.body.name.as_str());
        names
            .rfind(|name| slots.len() == 1 || words.last() == Some(name))
            .unwrap_or(RecordedFact::UNKNOWN)
    }
}

/// A rough list of the prose strings in `code`. Stray pieces of code are harmless, as they match no prompt.
fn strings_in(code: &str) -> Vec<String> {
    let code = code.replace("\\n", "\n").replace("${", "\n");
    let pieces = code.split(['"', '\'', '`', '\\', '\n', '}']).map(str::trim_start);
    let prose = pieces.filter(|piece| piece.len() >= SHORTEST_OPENING && piece.contains(' '));
    prose.map(String::from).collect()
}

/// Finds `content` in `text`, starting at byte `from`. A match must start a line and end a paragraph. The
/// returned range includes the blank line that follows.
fn find_paragraphs(text: &str, from: usize, content: &str) -> Option<Range<usize>> {
    let (first_line, lines) = (content.lines().next()?, content.lines().count());
    let starts = text[from..].match_indices(first_line).map(|(at, _)| from + at);
    starts.filter(|start| *start == 0 || text[..*start].ends_with('\n')).find_map(|start| {
        let found = text[start..].split('\n').take(lines);
        let end = start + found.map(|line| line.len() + 1).sum::<usize>() - 1;
        let is_whole = end == text.len() || text[end..].starts_with("\n\n");
        (is_whole && RecordedFact::is_same_text(content, &text[start..end]))
            .then(|| start..text.len().min(end + 2))
    })
}

/// The paragraphs within `range`, each with the blank line that follows it.
fn paragraphs(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut end = range.start;
    text[range].split_inclusive("\n\n").map(move |paragraph| {
        end += paragraph.len();
        end - paragraph.len()..end
    })
}

/// Converts spans to parts. Diffs match parts by source, so a repeated source gets a number as a suffix.
fn into_parts(text: &str, spans: Vec<SourceSpan>) -> Vec<SystemPart> {
    let mut counts = HashMap::<Source, u32>::new();
    let part = |(range, source, scope): SourceSpan| {
        let count = counts.entry(source.clone()).and_modify(|count| *count += 1).or_insert(1);
        let source = RecordedFact::numbered(source, *count);
        let (is_last, text) = (range.end == text.len(), &text[range]);
        // Joining puts the blank line back, unless a part ends in a line break.
        let trimmed = text.strip_suffix("\n\n").filter(|it| !is_last && !it.ends_with('\n'));
        SystemPart { source, scope, text: trimmed.unwrap_or(text).into() }
    };
    spans.into_iter().filter(|(range, ..)| !range.is_empty()).map(part).collect()
}

#[cfg(test)]
mod tests {
    use eve_instr_loader::manifest::Entry;
    use eve_instr_model::Instruction;

    use super::*;

    #[test]
    fn parts_join_to_the_same_bytes_and_have_distinct_sources() {
        let mut manifest = Manifest::default();
        for (source, text) in [("one.md", "é\n\none"), ("two.md", "two")] {
            let body = InstructionBody::Static(Instruction::system(text));
            manifest.instructions.push(Entry { source: source.into(), body });
        }
        let sources = AgentSources::new(manifest);
        let pieces = ["\n", "\n\n", "é\n\none", "two", "é\r\n\r\none", "x"];
        for mut choice in 0..pieces.len().pow(6) {
            let mut text = String::new();
            while choice > 0 {
                text += pieces[choice % pieces.len()];
                choice /= pieces.len();
            }
            let system = sources.system(&text);
            assert_eq!(system.as_str(), text);
            let names: HashMap<_, _> = system.parts().iter().map(|it| (&it.source, ())).collect();
            assert_eq!(names.len(), system.parts().len(), "{text:?}");
        }
    }
}
