//! Large tool results that a state leaves in the journal, so that a session opens without reading them.
//!
//! History omits the original text of a shortened result, and the view omits the result itself. No prompt
//! depends on the omitted data.

use std::{
    collections::{HashMap, HashSet},
    iter,
    sync::Arc,
};

use eve_instr_model::{
    Digest, Hasher, JsonText, Message, ToolOutput, View,
    host::UnreadResult,
    journal::{Entry, Shortening},
};

use super::State;

/// A result under this size stays in the state, since that costs less than reading the journal again.
const LARGE_BYTES: usize = 32 << 10;

/// The digests of results that are to be read from the journal.
pub(crate) type WantedResults = HashSet<Digest>;
/// The text and the full output of results, by their digests.
pub(crate) type FoundResults = HashMap<Digest, (Arc<str>, Option<JsonText>)>;

/// Whether `entry` shortens a result by so much that the state can then omit the original text.
pub(crate) fn hides_much(entry: &Entry) -> bool {
    matches!(entry, Entry::Shortened(cuts) if cuts.iter().any(|cut| cut.omitted.len() >= LARGE_BYTES))
}

/// Moves each digest that matches `stored` from `wanted` to `found`. History's digest covers only a result's
/// text, while the view's digest also covers its full output.
pub(crate) fn take_if_wanted(
    stored: &ToolOutput,
    wanted: &mut WantedResults,
    found: &mut FoundResults,
) {
    for full_output in iter::once(None).chain(stored.full_output.clone().map(Some)) {
        if let Some(unread) = unread(&stored.text, full_output.as_ref())
            && wanted.remove(&unread.digest)
        {
            found.insert(unread.digest, (stored.text.clone(), full_output));
        }
    }
}

fn unread(text: &str, full_output: Option<&JsonText>) -> Option<Box<UnreadResult>> {
    let full_output = full_output.map_or("", JsonText::as_str);
    (text.len() + full_output.len() >= LARGE_BYTES).then(|| {
        let digest = Hasher::default().field(text).field(full_output).finish();
        Box::new(UnreadResult { digest, characters: text.chars().count() })
    })
}

impl State {
    pub(crate) fn leave_out_large_results(&mut self) {
        self.replace_results(|output| {
            // A result with files keeps its text: `learn_from` may shorten it, and cannot read the journal.
            let whole = output.whole.as_ref().filter(|_| output.attachments.is_empty())?;
            let unread = unread(whole, None)?;
            let mut output = output.clone();
            (output.whole, output.unread) = (None, Some(unread));
            Some(output)
        });
        replace_viewed(&mut self.view, |output| {
            let unread = unread(&output.text, output.full_output.as_ref())?;
            let mut output = output.clone();
            (output.text, output.full_output, output.unread) = ("".into(), None, Some(unread));
            Some(output)
        });
    }

    /// The digests of all results that history and the view have omitted.
    pub(crate) fn unread_results(&self) -> WantedResults {
        self.history().iter().filter_map(unread_digest).chain(unread_in(&self.view)).collect()
    }

    /// The results that must be filled in before `cuts` can be made.
    pub(crate) fn unread_among(&self, cuts: &[Shortening]) -> WantedResults {
        cuts.iter().filter_map(|cut| unread_digest(self.history().get(cut.message)?)).collect()
    }

    pub(crate) fn fill_in(&mut self, found: &FoundResults) {
        if found.is_empty() {
            return;
        }
        self.replace_results(|output| {
            let (whole, _) = found.get(&output.unread.as_ref()?.digest)?.clone();
            let mut output = output.clone();
            (output.whole, output.unread) = (Some(whole), None);
            Some(output)
        });
        fill_in_view(&mut self.view, found);
    }

    /// Replaces each result in history for which `replacement` returns `Some`.
    fn replace_results(&mut self, replacement: impl Fn(&ToolOutput) -> Option<ToolOutput>) {
        let replaced = |(index, message): (usize, &Message)| {
            Some((index, replacement(message.tool_result()?.1)?))
        };
        self.put_results(self.history().iter().enumerate().filter_map(replaced).collect());
    }
}

fn unread_digest(message: &Message) -> Option<Digest> {
    Some(message.tool_result()?.1.unread.as_ref()?.digest)
}

pub(crate) fn unread_in(view: &View) -> impl Iterator<Item = Digest> {
    view.calls().filter_map(|viewed| Some(viewed.result.as_ref()?.unread.as_ref()?.digest))
}

pub(crate) fn fill_in_view(view: &mut View, found: &FoundResults) {
    replace_viewed(view, |output| {
        let (text, full_output) = found.get(&output.unread.as_ref()?.digest)?.clone();
        let mut output = output.clone();
        (output.text, output.full_output, output.unread) = (text, full_output, None);
        Some(output)
    });
}

fn replace_viewed(view: &mut View, replacement: impl Fn(&ToolOutput) -> Option<ToolOutput>) {
    for turn in [&mut view.previous_turn, &mut view.latest_turn].into_iter().flatten() {
        for viewed in &mut Arc::make_mut(turn).calls {
            if let Some(result) = viewed.result.as_ref().and_then(&replacement) {
                Arc::make_mut(viewed).result = Some(result);
            }
        }
    }
}
