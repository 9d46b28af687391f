//! A row of the table of models: which models it is about, and the facts that it states.

use std::ops::Range;

use crate::dialect::{Effort, Quirk};

/// A model's major and minor version, such as `(4, 5)`.
type ModelVersion = (u32, u32);

/// A model's provider and parsed name, which rows are matched against.
pub(super) struct ParsedModelId<'a> {
    /// The provider that serves the model.
    provider: &'a str,
    /// The words of its name, in lower case and without the creator.
    words: Vec<String>,
    version: Option<ModelVersion>,
}

impl<'a> ParsedModelId<'a> {
    pub(super) fn new(provider: &'a str, id: &str) -> Self {
        let name = id.rsplit('/').next().unwrap_or_default().to_lowercase();
        // Bedrock writes `us.anthropic.claude-…`.
        let name = name.rsplit("anthropic.").next().unwrap_or_default();
        let words: Vec<_> = name.split(['-', '.', '_', ':', '@']).map(String::from).collect();
        Self { provider, version: version(&words), words }
    }

    /// Whether the name starts with the whole words of `family`, such as `gpt-4o`.
    fn is_of(&self, family: &str) -> bool {
        let mut words = self.words.iter();
        family.split('-').all(|word| words.next().is_some_and(|own| own == word))
    }
}

/// Reads `(4, 5)` from `claude-sonnet-4-5-20250929`, and `(5, 0)` from `gpt-5-2025-08-07`.
fn version(words: &[String]) -> Option<ModelVersion> {
    let number = |word: &String| word.parse().ok().filter(|_| word.len() <= 2);
    let mut words = words.iter().skip_while(|word| word.parse::<u64>().is_err());
    Some((number(words.next()?)?, words.next().and_then(number).unwrap_or(0)))
}

/// How a model is told how hard to think.
#[derive(Clone, Copy)]
pub(super) enum ReasoningControl {
    /// By one of these levels, lowest first. An empty list means that the model accepts no effort.
    Efforts(&'static [Effort]),
    /// By a number of tokens.
    Budget,
}

/// The providers at which a row applies.
enum ProviderFilter {
    All,
    /// All but the gateway and OpenRouter, which adapt a request to the model themselves.
    NoRelays,
    Only(&'static str),
}

/// A filter on models, and facts about the models that match. A fact that is `None` is left to later rows.
pub(super) struct FactsRow {
    families: &'static str,
    words: &'static str,
    versions: Option<Range<ModelVersion>>,
    providers: ProviderFilter,
    /// `Some(None)` states that the window is not known.
    pub(super) window: Option<Option<u64>>,
    pub(super) reasoning: Option<ReasoningControl>,
    /// The output token limits for an API that requires one: the default, and for efforts from `xhigh` up.
    pub(super) reply_limits: Option<(u64, u64)>,
    pub(super) quirks: Option<&'static [Quirk]>,
}

/// A row for all models.
pub(super) const fn any() -> FactsRow {
    family("")
}

/// A row for the names that start with one of `families`, which are separated by spaces.
pub(super) const fn family(families: &'static str) -> FactsRow {
    FactsRow {
        families,
        words: "",
        versions: None,
        providers: ProviderFilter::All,
        window: None,
        reasoning: None,
        reply_limits: None,
        quirks: None,
    }
}

impl FactsRow {
    pub(super) fn matches(&self, model: &ParsedModelId<'_>) -> bool {
        let is_served = match self.providers {
            ProviderFilter::All => true,
            ProviderFilter::NoRelays => !matches!(model.provider, "gateway" | "openrouter"),
            ProviderFilter::Only(provider) => provider == model.provider,
        };
        let has_word = |word: &str| model.words.iter().any(|own| own == word);
        is_served
            && (self.families.is_empty() || self.families.split(' ').any(|it| model.is_of(it)))
            && (self.words.is_empty() || self.words.split(' ').any(has_word))
            && (self.versions.as_ref())
                .is_none_or(|range| model.version.is_some_and(|own| range.contains(&own)))
    }

    /// Matches only names that contain one of `words`, which are separated by spaces.
    pub(super) const fn with(self, words: &'static str) -> Self {
        Self { words, ..self }
    }

    /// Matches only versions before this one.
    pub(super) const fn before(self, major: u32, minor: u32) -> Self {
        Self { versions: Some((0, 0)..(major, minor)), ..self }
    }

    /// Matches only this version and later ones.
    pub(super) const fn since(self, major: u32, minor: u32) -> Self {
        Self { versions: Some((major, minor)..(u32::MAX, 0)), ..self }
    }

    /// Matches only this version.
    pub(super) const fn version(self, major: u32, minor: u32) -> Self {
        Self { versions: Some((major, minor)..(major, minor + 1)), ..self }
    }

    /// Matches only models that `provider` serves.
    pub(super) const fn at(self, provider: &'static str) -> Self {
        Self { providers: ProviderFilter::Only(provider), ..self }
    }

    /// Excludes models that are reached through the gateway or OpenRouter.
    pub(super) const fn direct(self) -> Self {
        Self { providers: ProviderFilter::NoRelays, ..self }
    }

    pub(super) const fn window(self, tokens: u64) -> Self {
        Self { window: Some(Some(tokens)), ..self }
    }

    pub(super) const fn unknown_window(self) -> Self {
        Self { window: Some(None), ..self }
    }

    pub(super) const fn efforts(self, efforts: &'static [Effort]) -> Self {
        Self { reasoning: Some(ReasoningControl::Efforts(efforts)), ..self }
    }

    pub(super) const fn thinking_budget(self) -> Self {
        Self { reasoning: Some(ReasoningControl::Budget), ..self }
    }

    pub(super) const fn reply_limits(self, usual: u64, from_xhigh: u64) -> Self {
        Self { reply_limits: Some((usual, from_xhigh)), ..self }
    }

    pub(super) const fn quirks(self, quirks: &'static [Quirk]) -> Self {
        Self { quirks: Some(quirks), ..self }
    }
}
