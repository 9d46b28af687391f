//! What a broken prefix cost one call.

use eve_instr_model::Usage;
use eve_instr_runtime::{BreakCause, CallReport, Prompt, providers::Rates};

use super::CacheSaving;

/// A call whose prompt does not start with the previous prompt, and so misses the provider's cache.
pub(super) struct PrefixBreak<'a> {
    pub(super) report: &'a CallReport,
    pub(super) prompt: &'a Prompt,
    pub(super) usage: Usage,
    /// The size of the previous prompt, in the provider's tokens.
    pub(super) previous_input: u64,
}

impl PrefixBreak<'_> {
    /// The causes of the cache break, joined into one name.
    pub(super) fn causes(&self) -> String {
        let causes: Vec<_> = self.report.breaks.iter().map(|it| it.cause.to_string()).collect();
        causes.join(" + ")
    }

    /// Splits the call's usage into the tokens that the break kept out of the cache, and all other tokens.
    pub(super) fn split(&self) -> [Usage; 2] {
        let (again, mut rest) = (self.uncached_before(self.previous_input), self.usage);
        rest.input -= again.input;
        rest.cache_write = rest.cache_write.map(|all| all - again.cache_write.unwrap_or(0));
        [again, rest]
    }

    /// The saving if no file had changed this call's prefix. Other causes, such as compaction, still apply.
    pub(super) fn saving(&self, rates: Option<Rates>) -> Option<CacheSaving> {
        let (mut saving, mut reusable) = (CacheSaving::default(), self.previous_input);
        for cause in self.report.breaks.iter().map(|it| &it.cause) {
            let file = match cause {
                BreakCause::Source { source, .. }
                | BreakCause::Deployment { source }
                | BreakCause::DynamicTools { source }
                | BreakCause::DynamicModel { source } => source.to_string(),
                BreakCause::Memory { .. } => cause.to_string(),
                BreakCause::Model | BreakCause::Tools => return None,
                _ => {
                    reusable = reusable.min(self.ahead_of_new_history());
                    continue;
                }
            };
            if saving.files.is_empty() {
                saving.advice = cause.advice();
            }
            if !saving.files.contains(&file) {
                saving.files.push(file);
            }
        }
        let again = self.uncached_before(reusable);
        let cached = Usage { cache_read: Some(again.input), cache_write: None, ..again };
        let usd = rates.map(|rates| rates.usd(again) - rates.usd(cached));
        let is_saving = !saving.files.is_empty() && again.input > 0;
        is_saving.then_some(CacheSaving { calls: 1, tokens: again.input, usd, ..saving })
    }

    /// The tokens among the prompt's first `end` that the break kept out of the cache.
    fn uncached_before(&self, end: u64) -> Usage {
        let [read, written, _] = self.usage.input_by_kind().map(|kind| kind.input);
        let kept = (self.previous_input as f64 * self.report.prefix_kept.unwrap_or(0.0)) as u64;
        // A provider may cache system text as one block, so an edit can invalidate earlier text too.
        let is_in_system = self.report.breaks.first().is_some_and(|first| {
            matches!(first.cause, BreakCause::Source { .. } | BreakCause::Deployment { .. })
        });
        let start =
            if is_in_system && self.usage.cache_read.is_some() { read } else { read.max(kept) };
        let input = end.min(self.usage.input).saturating_sub(start);
        Usage { input, cache_write: Some(written.min(input)), ..Usage::default() }
    }

    /// The provider's tokens ahead of the first message that differs from the previous prompt's.
    fn ahead_of_new_history(&self) -> u64 {
        let (all, messages) = (self.prompt.tokens(), &self.prompt.messages);
        let ahead = all - messages.tokens() + messages.tokens_before(self.report.shared_messages);
        (self.usage.input as f64 * ahead as f64 / all.max(1) as f64) as u64
    }
}
