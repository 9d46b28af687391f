//! What differs between two prompts or two agents, by source.

use std::{collections::BTreeMap, fmt};

use eve_instr_model::{CallOptions, EveRule, EveRules, JsonText, Message, ModelProfile};
use eve_instr_providers::reasoning_of;
use serde::{Deserialize, Serialize};

use crate::{
    Prompt, PromptPart,
    rules::folds::{ListDiff, PromptDiff},
};

/// The source of a change that only reorders others.
const ORDER: &str = "(order)";

/// Follows the name of a deferred tool or skill.
pub(super) const DEFERRED: &str = " (deferred)";

/// Pairs of a source's name and its text.
pub(super) type SourceTexts = Vec<(String, String)>;

fn labelled(part: PromptPart) -> (String, String) {
    (part.label(), part.text)
}

pub(super) fn named(message: &Message) -> (String, String) {
    labelled(PromptPart::of_message(message))
}

/// One text for each source, in the order of their names.
pub(super) fn joined_by_source(texts: impl IntoIterator<Item = (String, String)>) -> SourceTexts {
    let mut by_source = BTreeMap::<_, Vec<_>>::new();
    for (source, text) in texts {
        by_source.entry(source).or_default().push(text);
    }
    by_source.into_iter().map(|(source, texts)| (source, texts.join("\n"))).collect()
}

/// Text that one source adds, changes or no longer gives.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The kind of text that changed.
    pub kind: ChangeKind,
    /// The definition, tool, skill or setting.
    pub source: String,
    /// The old text, or `None` if the source is new.
    pub before: Option<String>,
    /// The new text, or `None` if the source is removed.
    pub after: Option<String>,
}

/// The kind of text that a [`Change`] affects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// The model, or another setting.
    Setting,
    /// A tool's description or schema.
    Tool,
    /// System text.
    System,
    /// Static user text or `session.started` text, which reaches only new sessions.
    Seed,
    /// Text that is appended to history, where the earlier text stays.
    User,
    /// A skill's description, body or files.
    Skill,
    /// When a definition's code runs.
    Resolver,
    /// The source of a module, or the version of a tool's code.
    Code,
    /// Whether a tool, or the whole agent, has an approval policy.
    Approval,
    /// A file that is known only by its digest.
    File,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Change {
    /// How the tools and system text of `new` differ from those of `old`.
    pub fn between(old: &Prompt, new: &Prompt) -> Vec<Self> {
        let PromptDiff { tools, system } = PromptDiff::between(old, new);
        let mut changes = Self::of(ChangeKind::Tool, tools, |it| labelled(PromptPart::of_tool(it)));
        changes
            .extend(Self::of(ChangeKind::System, system, |it| labelled(PromptPart::of_system(it))));
        changes
    }

    /// Compares two lists of `(source name, text)` pairs. Removals come last.
    pub fn among(kind: ChangeKind, old: SourceTexts, new: SourceTexts) -> Vec<Self> {
        let diff = ListDiff::new([&old, &new], |(name, _)| name, |(_, text)| text);
        Self::of(kind, ListDiff { reordered: None, ..diff }, Clone::clone)
    }

    /// Like [`Change::among`], with one more change if the sources are in another order.
    pub(super) fn among_ordered(kind: ChangeKind, old: SourceTexts, new: SourceTexts) -> Vec<Self> {
        let diff = ListDiff::new([&old, &new], |(name, _)| name, |(_, text)| text);
        Self::of(kind, diff, Clone::clone)
    }

    /// The change to the setting `name`, if its values differ.
    pub(super) fn of_setting(name: &str, [before, after]: [Option<String>; 2]) -> Option<Self> {
        let (kind, source) = (ChangeKind::Setting, name.into());
        (before != after).then_some(Self { kind, source, before, after })
    }

    /// The changes of a model's id and of its reasoning. Other parameters are ignored, since they can differ
    /// between releases and servers.
    pub fn of_models(old: &ModelProfile, new: &ModelProfile) -> Vec<Self> {
        let id = Self::of_setting("model", [old, new].map(|it| Some(it.id.clone())));
        let both = reasoning_of(old).zip(reasoning_of(new));
        let reasoning =
            both.and_then(|(old, new)| Self::of_setting("reasoning", [old, new].map(Some)));
        id.into_iter().chain(reasoning).collect()
    }

    pub(super) fn of_rules(old: EveRules, new: EveRules) -> Option<Self> {
        Self::of_setting("rules", [old, new].map(|it| Some(it.to_string())))
    }

    /// The changes to static user text. If the rules renew that text, an edit reaches live sessions too.
    pub(super) fn of_seeds(old: SourceTexts, new: SourceTexts, rules: EveRules) -> Vec<Self> {
        let mut changes = Self::among_ordered(ChangeKind::Seed, old, new);
        let renewed = changes.iter_mut().filter(|it| it.after.is_some() && it.source != ORDER);
        for change in renewed.filter(|_| rules.has(EveRule::RenewUserInstructions)) {
            change.kind = ChangeKind::User;
        }
        changes
    }

    /// The change from the `modelOptions` of the `stored` options to `present`, if they differ.
    pub(super) fn of_model_options(
        stored: &CallOptions,
        present: &Option<JsonText>,
    ) -> Option<Self> {
        // No cache key means that no options were stored, as in format 1, so there is nothing to compare.
        stored.cache_key?;
        let canonical = |options: &Option<JsonText>| {
            JsonText::laid_over(options.clone(), options).map(|it| it.as_str().to_owned())
        };
        Self::of_setting("model options", [&stored.model_options, present].map(canonical))
    }

    /// Converts a list diff to changes. `describe` returns an item's source and text.
    fn of<T>(
        kind: ChangeKind,
        diff: ListDiff<'_, T>,
        describe: impl Fn(&T) -> (String, String),
    ) -> Vec<Self> {
        let edit = |edit: [Option<&T>; 2]| {
            let [(old_source, before), (source, after)] = edit.map(|it| it.map(&describe).unzip());
            Self { kind, source: source.or(old_source).unwrap_or_default(), before, after }
        };
        let reordering = diff.reordered.map(|orders| {
            let [before, after] = orders.map(|items| {
                Some(items.into_iter().map(|it| describe(it).0).collect::<Vec<_>>().join("\n"))
            });
            Self { kind, source: ORDER.into(), before, after }
        });
        diff.edits.into_iter().map(edit).chain(reordering).collect()
    }

    /// A remark to follow the [verb](Self::verb), and the old and new texts that are worth showing.
    #[doc(hidden)]
    pub fn for_display(&self) -> (Option<&'static str>, [&Option<String>; 2]) {
        let texts = [&self.before, &self.after];
        match self.kind {
            // Hide the texts, which are digests. A "removed" file may still exist but no longer be imported.
            ChangeKind::File => (self.after.is_none().then_some("from the build"), [&None; 2]),
            ChangeKind::Seed => (Some("for new sessions only"), texts),
            _ => (None, texts),
        }
    }

    /// The source, without the remark that a tool or a skill is deferred.
    pub fn bare_source(&self) -> &str {
        self.source.strip_suffix(DEFERRED).unwrap_or(&self.source)
    }

    /// `added`, `changed` or `removed`.
    pub fn verb(&self) -> &'static str {
        Self::verb_between(&self.before, &self.after)
    }

    /// The [verb](Self::verb) of a change from `before` to `after`.
    pub fn verb_between(before: &Option<String>, after: &Option<String>) -> &'static str {
        match (before, after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        }
    }
}
