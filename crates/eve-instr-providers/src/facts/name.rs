//! A model's name, however an id spells it.

/// The words of a name, in lower case and without the creator.
pub(crate) struct Name(Vec<String>);

impl Name {
    pub(crate) fn new(id: &str) -> Self {
        let name = id.rsplit('/').next().unwrap_or_default().to_lowercase();
        // Bedrock writes `us.anthropic.claude-…`.
        let name = name.rsplit("anthropic.").next().unwrap_or_default();
        Self(name.split(['-', '.', '_', ':', '@']).map(Into::into).collect())
    }

    /// Whether it starts with the whole words of `family`, such as `gpt-4o`.
    pub(crate) fn is(&self, family: &str) -> bool {
        let mut words = self.0.iter();
        family.split('-').all(|word| words.next().is_some_and(|own| own == word))
    }

    pub(crate) fn is_any(&self, families: &[&str]) -> bool {
        families.iter().any(|family| self.is(family))
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }

    /// Reads `(4, 5)` from `claude-sonnet-4-5-20250929`, and `(5, 0)` from `gpt-5-2025-08-07`.
    pub(crate) fn version(&self, family: &str) -> Option<(u32, u32)> {
        let number = |word: &String| word.parse().ok().filter(|_| word.len() <= 2);
        let mut words = self.0.iter().skip_while(|word| word.parse::<u64>().is_err());
        let major = number(words.next().filter(|_| self.is(family))?)?;
        Some((major, words.next().and_then(number).unwrap_or(0)))
    }
}
