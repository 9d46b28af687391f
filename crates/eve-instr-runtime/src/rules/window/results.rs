//! Showing only a part of a tool result.

use eve_instr_model::{Origin, ToolOutput, journal::Shortening};

use super::WindowSettings;
use crate::{
    builtins::{
        excerpt::{end_within, start_within},
        paging::how_to_read_on,
    },
    rules::State,
};

/// An upper bound on the tokens of a notice and the framing of its message.
const NOTICE_TOKENS: u64 = 110;
/// The tokens kept from the start of an old result, so that the model can recognise the result.
const OLD_START_TOKENS: u64 = 16;
/// No result is made smaller than this.
pub(super) const SMALLEST_RESULT: u64 = NOTICE_TOKENS + 2 * OLD_START_TOKENS;

/// A tool result in history.
#[derive(Clone, Copy)]
pub(super) struct IndexedToolResult<'a> {
    pub(super) index: usize,
    pub(super) call: &'a str,
    pub(super) output: &'a ToolOutput,
    /// The current estimated size of the result's message.
    pub(super) tokens: u64,
}

impl<'a> IndexedToolResult<'a> {
    pub(super) fn among(state: &'a State, indexes: impl Iterator<Item = usize>) -> Vec<Self> {
        let history = state.history();
        let result = |index| {
            let (call, output) = history.get(index)?.tool_result()?;
            Some(Self { index, call, output, tokens: history.tokens_at(index) })
        };
        indexes.filter_map(result).collect()
    }

    pub(super) fn attachment_tokens(&self) -> u64 {
        self.output.attachments.iter().map(|attachment| attachment.tokens()).sum()
    }

    /// Whether shortening would make the result smaller. A very long call id makes the notice large.
    pub(super) fn can_shrink(&self) -> bool {
        let reduced = self.reduced(None);
        reduced.drops_attachments
            || reduced.omitted.start + reduced.notice.len() < self.output.text.len()
    }

    /// Keeps the result's start and end. Text and attachments together fit in `share`, and the text
    /// fits in `budget`.
    pub(super) fn cut_to(&self, share: u64, budget: u64) -> Option<Shortening> {
        let beside_attachments = share.saturating_sub(self.attachment_tokens());
        let drops_attachments =
            beside_attachments < SMALLEST_RESULT && !self.output.attachments.is_empty();
        let share = if drops_attachments { share } else { beside_attachments };
        let shown = share.min(budget).max(SMALLEST_RESULT) - NOTICE_TOKENS;
        let whole = self.output.whole_text();
        let start = start_within(whole, shown - shown / 3);
        let end = end_within(&whole[start.len()..], shown / 3);
        let cut = self.omitting(start, end, drops_attachments);
        let shows_less = start.len() + cut.notice.len() + end.len() < self.output.text.len();
        (shows_less || drops_attachments).then_some(cut)
    }

    /// Keeps only the first words. The body of a `skill` becomes a notice that the skill is no longer loaded.
    pub(super) fn reduced(&self, skill: Option<&str>) -> Shortening {
        let Some(skill) = skill else {
            let start = start_within(self.output.whole_text(), OLD_START_TOKENS);
            return self.omitting(start, "", !self.output.attachments.is_empty());
        };
        let notice =
            format!("[The skill `{skill}` is no longer loaded. Load it again if need be.]");
        Shortening { notice, ..self.omitting("", "", false) }
    }

    fn omitting(&self, start: &str, end: &str, drops_attachments: bool) -> Shortening {
        let whole = self.output.whole_text();
        let omitted = start.len()..whole.len() - end.len();
        let mut notice = String::new();
        if !omitted.is_empty() {
            let count = whole[omitted.clone()].chars().count();
            notice = how_to_read_on(self.call, start.chars().count(), count);
        }
        if drops_attachments {
            notice += "\n[Its images and PDFs are left out, for lack of room.]\n";
        }
        Shortening { message: self.index, omitted, notice, drops_attachments }
    }
}

/// Applies `cut` to `output`. A range outside the text, which no release writes, is ignored.
pub(crate) fn shortened(output: &ToolOutput, cut: &Shortening) -> ToolOutput {
    let whole = output.whole_text();
    let mut shown = output.clone();
    if let (Some(start), Some(end)) = (whole.get(..cut.omitted.start), whole.get(cut.omitted.end..))
    {
        shown.text = [start, &cut.notice, end].concat().into();
        shown.whole = Some(whole.clone());
    }
    if cut.drops_attachments {
        shown.attachments.clear();
    }
    shown
}

/// The whole text of the latest result of `call` in history. `None` if only the journal has that text.
pub(crate) fn whole_result<'a>(state: &'a State, call: &str) -> Option<&'a str> {
    let mut results = state.history().iter().rev().filter_map(|message| message.tool_result());
    let (_, output) = results.find(|(id, _)| *id == call)?;
    output.unread.is_none().then(|| &**output.whole_text())
}

/// The estimated tokens in one page of a result.
pub(crate) fn page_tokens(state: &State, settings: &WindowSettings) -> u64 {
    settings.result_budget(state) - NOTICE_TOKENS
}

/// Removes the files from each result whose turn ended before a model answered it. Files stay in history, so
/// a file that the provider refuses would otherwise fail every later call.
pub(in crate::rules) fn without_untried_files(state: &State) -> Vec<Shortening> {
    let (mut untried, mut unanswered) = (Vec::new(), Vec::new());
    for (index, message) in state.history().iter().enumerate() {
        match message.origin {
            Origin::Model => unanswered.clear(),
            Origin::Delivery { .. } => untried.append(&mut unanswered),
            _ if message.attachments().next().is_some() => unanswered.push(index),
            _ => {}
        }
    }
    let without_files = |result: IndexedToolResult<'_>| {
        let (text, whole) = (&result.output.text, &result.output.whole);
        let shown = whole.as_ref().map_or(&**text, |whole| start_within(whole, OLD_START_TOKENS));
        let mut cut = result.omitting(shown, "", false);
        cut.notice += "\n[Its images and PDFs are left out, since a call with them was refused.]\n";
        Shortening { drops_attachments: true, ..cut }
    };
    IndexedToolResult::among(state, untried.into_iter()).into_iter().map(without_files).collect()
}

/// The largest size per result at which all the results fit in `allowance`. A smaller result stays whole, and
/// its unused share goes to the larger results.
pub(super) fn fair_share(mut sizes: Vec<u64>, mut allowance: u64) -> u64 {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = allowance / (sizes.len() - index) as u64;
        if *size > share {
            return share;
        }
        allowance -= size;
    }
    u64::MAX
}
