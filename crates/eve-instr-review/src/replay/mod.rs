//! What a model would have answered in past calls, under the agent as it now stands.

mod ask;
mod comparison;
mod effect;

use std::{
    collections::{BTreeSet, HashMap},
    num::NonZeroUsize,
    sync::Arc,
};

use eve_instr_model::{Digest, ModelProfile, Origin, TenantId};
use eve_instr_runtime::{Change, Error, ReplayCaveat, ReplayOptions, ReplayedCall, Session};
use serde::Serialize;

pub use self::{
    ask::ReplayDestination,
    comparison::{AnswerSample, CallComparison, SampledToolCall},
    effect::EffectOnAnswer,
};
use crate::{CostCaveats, PricedTokens};

/// A replay of past calls. [`add`](Self::add) finds the calls that an edit changes,
/// [`estimate`](Self::estimate) says what asking would cost, and [`ask`](Self::ask) asks.
///
/// ```
/// # use std::sync::Arc;
/// # use eve_instr_model::LanguageModel;
/// # use eve_instr_runtime::{ReplayOptions, Session, providers::Prices};
/// use eve_instr_review::{EffectOnAnswer, Replay};
///
/// # async fn run(session: Session, model: Arc<dyn LanguageModel>) -> Result<(), eve_instr_model::BoxError> {
/// let mut replay = Replay::new(ReplayOptions::default());
/// replay.add(&session).await?;
/// replay.ask(|_destination| Ok(model.clone()), &Prices::default(), || ()).await?;
/// for call in replay.calls.iter().filter(|call| call.effect == EffectOnAnswer::Action) {
///     println!("turn {}: {} became {}", call.turn, call.stored, call.edited[0]);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// How many sessions were read to their end.
    pub sessions: u64,
    /// The calls whose prompt or model changes, in the order in which they were added.
    pub calls: Vec<CallComparison>,
    /// Each change to a prompt, once. A call names its changes by their indexes here.
    pub edits: Vec<Change>,
    /// The calls that are not asked again.
    pub skipped: SkippedCalls,
    /// The models that answered the original calls.
    #[serde(skip)]
    pub first_models: Vec<Arc<ModelProfile>>,
    /// The ways in which the edited prompts may be inaccurate.
    pub caveats: BTreeSet<ReplayCaveat>,
    /// What asking has cost so far.
    pub spent: PricedTokens,
    /// What `spent` leaves out or assumes.
    #[serde(flatten)]
    pub cost_caveats: CostCaveats,
    #[serde(skip)]
    options: ReplayOptions,
    /// How often each of the two prompts is asked, if more than once.
    #[serde(skip)]
    samples: Option<NonZeroUsize>,
    #[serde(skip)]
    edit_indexes: HashMap<Change, usize>,
    /// Each call's index in `calls`, keyed by tenant, time and prompt digest, which a fork's copy shares.
    #[serde(skip)]
    call_indexes: HashMap<(Option<TenantId>, i64, Digest), usize>,
}

/// How many calls are not asked again, by reason.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkippedCalls {
    /// Neither the prompt nor the model changes.
    pub unchanged: u64,
    /// The call asked for a summary.
    pub summaries: u64,
    /// No model's answer is stored, as when the call failed.
    pub unanswered: u64,
    /// A fork copied the call from another of the sessions.
    pub copies: u64,
}

impl SkippedCalls {
    /// The counts in words, unless all are zero.
    pub fn sentence(&self) -> Option<String> {
        let reasons = [
            (self.unchanged, "unchanged"),
            (self.summaries, "for a summary"),
            (self.unanswered, "with no stored answer"),
            (self.copies, "copied by a fork"),
        ];
        let given = reasons.into_iter().filter(|(count, _)| *count > 0);
        let given: Vec<_> = given.map(|(count, reason)| format!("{count} {reason}")).collect();
        (!given.is_empty()).then(|| format!("Calls that are not asked: {}.", given.join(", ")))
    }
}

impl Replay {
    /// A replay with no sessions yet.
    pub fn new(options: ReplayOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Asks `count` times under the stored prompt and as often under the edited one, so that chance
    /// is not taken for an effect. By default, and with 1, the edited prompt is asked once.
    #[must_use]
    pub fn samples(self, count: NonZeroUsize) -> Self {
        Self { samples: Some(count).filter(|count| count.get() > 1), ..self }
    }

    /// Adds the calls of `session` that would differ under the runtime's current agent. This runs edited
    /// resolvers and calls no model. After an error, the calls before the failure stay in the replay.
    pub async fn add(&mut self, session: &Session) -> Result<(), Error> {
        let options = self.options.clone();
        session.replay_calls(&options, |call| self.add_call(session, call)).await?;
        self.sessions += 1;
        Ok(())
    }

    fn add_call(&mut self, session: &Session, mut call: ReplayedCall) {
        if call.report.is_summary {
            self.skipped.summaries += 1;
            return;
        }
        let Some(reply) = call.report.reply.take().filter(|it| it.origin == Origin::Model) else {
            self.skipped.unanswered += 1;
            return;
        };
        if !self.first_models.contains(&call.stored.model) {
            self.first_models.push(call.stored.model.clone());
        }
        self.caveats.extend(call.caveats.drain(..));
        let mut changes = std::mem::take(&mut call.changes);
        let first = &*call.stored.model;
        changes.splice(..0, self.options.model.iter().flat_map(|it| Change::of_models(first, it)));
        if changes.is_empty() && call.edited.digest() == call.stored.prompt.digest() {
            self.skipped.unchanged += 1;
            return;
        }
        let edits = changes.into_iter().map(|change| self.index_of(change)).collect();
        self.push_once(CallComparison::new(session, call, &reply, edits));
    }

    /// Adds `call`, keeping only one of a call and its copies in forks. The original replaces a copy.
    fn push_once(&mut self, call: CallComparison) {
        let ReplayedCall { report, stored, .. } = &call.prompts;
        let key = (call.tenant.clone(), report.at.0, stored.prompt.digest());
        let index = *self.call_indexes.entry(key).or_insert(self.calls.len());
        match self.calls.get_mut(index) {
            Some(_) if report.is_copy => self.skipped.copies += 1,
            Some(copy) if copy.prompts.report.is_copy => {
                self.skipped.copies += 1;
                *copy = call;
            }
            _ => self.calls.push(call),
        }
    }

    fn index_of(&mut self, change: Change) -> usize {
        *self.edit_indexes.entry(change).or_insert_with_key(|change| {
            self.edits.push(change.clone());
            self.edits.len() - 1
        })
    }
}
