//! The policy for the context window, which `docs/window.md` describes in full.
//!
//! [`plan`] decides what must happen before the next call. It works in our own token estimates, and
//! [`TokenGauge`] converts limits from a provider's tokens to those estimates.

mod cut;
mod fit;
mod gauge;
mod learning;
mod results;
mod sources;
mod summary;
pub(crate) mod summary_prompt;

use eve_instr_model::{Agent, Prompt};

pub(crate) use self::{
    cut::{HistoryCut, requested_cut},
    fit::FitAttempts,
    gauge::TokenGauge,
    learning::notice_crowding,
    results::{page_tokens, shortened, whole_result},
    summary::{SummaryJob, SummaryStep, reject_summary, summary_as_written},
};
pub(super) use self::{
    fit::plan,
    learning::{drop_outdated_window, learn_from_refusal, notice_dropped_input},
    results::without_untried_files,
};
use super::State;

const DEFAULT_WINDOW: u64 = 128_000;
const DEFAULT_PERCENT: u8 = 90;
const LARGEST_DEFAULT_RESULT: u64 = 25_000;
/// A margin for the tokens that a provider adds to a prompt, which are unknown before its first count.
const PROVIDER_OVERHEAD: u64 = 256;
const SMALLEST_REPLY_LIMIT: u64 = 256;

/// The limits of calls to one model.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ModelLimits {
    /// The context window of its family.
    pub(crate) window: Option<u64>,
    /// The limit on a reply that the call's options set, or else that its client sends by default.
    pub(crate) reply: Option<u64>,
}

/// The context window's settings, from the program, the agent and the table of models.
#[derive(Debug, Clone)]
pub(crate) struct WindowSettings {
    /// Only the instructions that this agent still has can come back after a summary.
    pub(crate) agent: Agent,
    /// The window that the program or the agent configured.
    pub(crate) stated: Option<u64>,
    pub(crate) model: ModelLimits,
    /// The percentage of the window above which the prompt is shrunk.
    pub(crate) percent: Option<u8>,
    /// The tokens that are shown of one tool result.
    pub(crate) result_budget: Option<u64>,
    pub(crate) restores_context: bool,
}

impl WindowSettings {
    /// The window that applies to the session now.
    pub(crate) fn window(&self, state: &State) -> u64 {
        let assumed = self.stated.or(self.model.window).unwrap_or(DEFAULT_WINDOW);
        self.learned(state).map_or(assumed, |learned| learned.min(assumed))
    }

    /// The window that was learned from the server, unless another window has been stated since.
    fn learned(&self, state: &State) -> Option<u64> {
        let lowered = state.lowered_window?;
        (self.stated.is_none() || self.stated == lowered.stated).then_some(lowered.tokens)
    }

    fn threshold(&self, window: u64) -> u64 {
        scale(window, self.percent.unwrap_or(DEFAULT_PERCENT).clamp(1, 100).into(), 100)
    }

    /// The estimated tokens that are shown of one tool result.
    fn result_budget(&self, state: &State) -> u64 {
        let default = (self.window(state) / 4).min(LARGEST_DEFAULT_RESULT);
        let budget = state.gauge.estimate_of_new(self.result_budget.unwrap_or(default));
        budget.max(results::SMALLEST_RESULT)
    }

    /// A lower limit on the next reply, if the usual limit does not fit in the window.
    fn reply_limit(&self, state: &State) -> Option<u64> {
        let uncounted = state.gauge.uncounted(state.prompt.tokens());
        fit_reply(self.model.reply, self.window(state).saturating_sub(state.size()), uncounted)
    }
}

/// A reply limit below `wanted` that fits in `free`, even if the `uncounted` part of the prompt is 50% larger
/// than we estimate.
fn fit_reply(wanted: Option<u64>, free: u64, uncounted: u64) -> Option<u64> {
    let safe = free.saturating_sub(uncounted / 2 + PROVIDER_OVERHEAD);
    Some(safe.max(free / 2).max(SMALLEST_REPLY_LIMIT)).filter(|fits| Some(*fits) < wanted)
}

/// Applies the limit on the reply that a call recorded.
pub(crate) fn with_reply_limit(mut prompt: Prompt, reply_limit: Option<u64>) -> Prompt {
    prompt.options.max_output_tokens = reply_limit.or(prompt.options.max_output_tokens);
    prompt
}

/// The estimated tokens of system text and tools, which cannot be shortened or summarised.
fn fixed_tokens(state: &State) -> u64 {
    state.prompt.system.tokens() + state.prompt.tools.tokens()
}

/// `value * times / over`, without overflow or division by zero.
fn scale(value: u64, times: u64, over: u64) -> u64 {
    let exact = u128::from(value) * u128::from(times) / u128::from(over.max(1));
    exact.try_into().unwrap_or(u64::MAX)
}
