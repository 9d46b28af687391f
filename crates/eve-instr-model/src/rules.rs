//! The named rules in which versions of eve differ.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// One way in which a version of eve differs from 0.84.0, which has none of these rules.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, VariantArray,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EveRule {
    /// A static or dynamic user instruction is appended whenever history lacks its present text:
    /// after an edit, a clear or a summary.
    RenewUserInstructions,
    /// Static skills are listed in system text, and only dynamic skills are announced.
    SkillsInSystemText,
    /// The model is told when a static skill that it has loaded is edited.
    SkillEditNotice,
    /// A dynamic tool that has the name of a static tool is left out.
    StaticToolWins,
    /// One turn-ending tool call ends the turn, whatever the other tool calls in the same reply return.
    AnyCallEndsTurn,
    /// Each object in a schema from a library such as zod gets `additionalProperties: false`. This rule is
    /// applied to JavaScript modules at build time.
    ClosedSchemas,
    /// An instruction or a skill may have `markdown` in place of `content`. This rule is applied to
    /// JavaScript modules at build time.
    MarkdownField,
}

impl EveRule {
    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl fmt::Display for EveRule {
    /// The name that `package.json`, manifests and journals use.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The rules that a deployment follows. The default is none, as in eve 0.84.0.
///
/// ```
/// use eve_instr_model::{Agent, EveRule, EveRules, Settings};
///
/// let rules = EveRules::EVE_1.without(EveRule::SkillsInSystemText);
/// let agent = Agent::builder().settings(Settings { rules, ..Settings::default() });
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<EveRule>", into = "Vec<EveRule>")]
pub struct EveRules(u32);

impl EveRules {
    /// The rules of eve 0.84.0.
    pub const NONE: Self = Self(0);

    /// The rules of eve 1.x.
    pub const EVE_1: Self = Self::NONE
        .with(EveRule::RenewUserInstructions)
        .with(EveRule::SkillsInSystemText)
        .with(EveRule::SkillEditNotice)
        .with(EveRule::StaticToolWins)
        .with(EveRule::AnyCallEndsTurn)
        .with(EveRule::ClosedSchemas);

    /// These rules and `rule`.
    #[must_use]
    pub const fn with(self, rule: EveRule) -> Self {
        Self(self.0 | rule.bit())
    }

    /// These rules, but not `rule`.
    #[must_use]
    pub const fn without(self, rule: EveRule) -> Self {
        Self(self.0 & !rule.bit())
    }

    /// Whether `rule` applies.
    pub const fn has(self, rule: EveRule) -> bool {
        self.0 & rule.bit() != 0
    }

    /// Whether no rule applies.
    pub const fn is_empty(&self) -> bool {
        self.0 == 0
    }

    fn iter(self) -> impl Iterator<Item = EveRule> {
        EveRule::VARIANTS.iter().copied().filter(move |rule| self.has(*rule))
    }
}

impl From<Vec<EveRule>> for EveRules {
    fn from(rules: Vec<EveRule>) -> Self {
        rules.into_iter().fold(Self::default(), Self::with)
    }
}

impl From<EveRules> for Vec<EveRule> {
    fn from(rules: EveRules) -> Self {
        rules.iter().collect()
    }
}

impl fmt::Display for EveRules {
    /// The names with commas between them, or `none`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter().map(|rule| rule.to_string()).collect();
        formatter.write_str(&if names.is_empty() { "none".into() } else { names.join(", ") })
    }
}

impl fmt::Debug for EveRules {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.iter()).finish()
    }
}
