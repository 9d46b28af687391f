//! The requests of a replay: where they go, what they would cost, and making them.

use std::{num::NonZeroUsize, sync::Arc};

use eve_instr_model::{
    BoxError, Chunk, LanguageModel, Message, ModelProfile, Origin, Prompt, TenantId, Usage,
    estimate_tokens,
};
use eve_instr_runtime::{Change, providers::Prices};
use futures_util::{StreamExt, stream};

use super::{AnswerSample, CallComparison, EffectOnAnswer, Replay};
use crate::{CallCost, CostCaveats, PricedTokens, cost::uncached};

const REQUESTS_AT_ONCE: usize = 8;

/// The tenant and the model that a group of a replay's requests share.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ReplayDestination {
    /// The tenant whose text the requests hold.
    pub tenant: Option<TenantId>,
    /// The model that answered the original calls.
    pub first: Arc<ModelProfile>,
    /// The model that the replay's options substitute for `first`, if any.
    pub named: Option<ModelProfile>,
}

impl ReplayDestination {
    /// The id of the model that gets the requests.
    pub fn model(&self) -> &str {
        &self.profile().id
    }

    fn profile(&self) -> &ModelProfile {
        self.named.as_ref().unwrap_or(&self.first)
    }
}

/// One request to a model, with the indexes of its call and its destination.
#[derive(Clone, Copy)]
struct ReplayRequest {
    call: usize,
    destination: usize,
    is_edited: bool,
}

impl Replay {
    /// What [`ask`](Self::ask) would send to each destination, and the caveats of the prices. It assumes
    /// that nothing is cached, and that each answer is as long as the stored one.
    pub fn estimate(
        &self,
        prices: &Prices,
    ) -> (Vec<(ReplayDestination, PricedTokens)>, CostCaveats) {
        let mut caveats = CostCaveats::default();
        let (destinations, requests) = self.requests();
        let mut plan: Vec<_> =
            destinations.into_iter().map(|it| (it, PricedTokens::default())).collect();
        for ReplayRequest { call, destination, is_edited } in requests {
            let (call, (destination, sum)) = (&self.calls[call], &mut plan[destination]);
            let prompt = call.prompt(is_edited);
            let usage = call.expected_usage(prompt);
            let cost =
                CallCost::now(prices, destination.profile(), &prompt.options, Some(usage), None);
            *sum += cost.amount;
            caveats.add(destination.model(), &cost);
        }
        (plan, caveats)
    }

    /// Asks the models, several requests at a time, and calls `on_answer` after each request.
    ///
    /// `connect` returns the client for each destination. Nothing is sent if any client's model differs from
    /// its destination's. If the future is dropped, the answers so far stay in the replay.
    pub async fn ask(
        &mut self,
        mut connect: impl FnMut(&ReplayDestination) -> Result<Arc<dyn LanguageModel>, BoxError>,
        prices: &Prices,
        mut on_answer: impl FnMut(),
    ) -> Result<(), BoxError> {
        let (destinations, requests) = self.requests();
        let mut clients = Vec::new();
        for destination in &destinations {
            let (client, wanted) = (connect(destination)?, destination.model());
            let id = &client.profile().id;
            if id != wanted {
                return Err(format!(
                    "calls for {wanted} are not sent to {id}; name it in the replay's options"
                )
                .into());
            }
            clients.push(client);
        }
        let prompts = Vec::from_iter(
            requests.iter().map(|it| self.calls[it.call].prompt(it.is_edited).clone()),
        );
        let send = async |(request, prompt): (ReplayRequest, Prompt)| {
            let mut reported = None;
            let mut on_chunk = |chunk: Chunk<'_>| {
                if let Chunk::Usage(usage) = chunk {
                    reported = Some(usage)
                }
            };
            let answer = clients[request.destination].complete(&prompt, &mut on_chunk).await;
            (request, answer.map_err(|error| error.or_usage(reported)))
        };
        let mut answers = stream::iter(requests.into_iter().zip(prompts))
            .map(send)
            .buffer_unordered(REQUESTS_AT_ONCE);
        while let Some((ReplayRequest { call, destination, is_edited }, answer)) =
            answers.next().await
        {
            let call = &mut self.calls[call];
            let (usage, retried) = match answer {
                Ok(reply) => {
                    let reply = reply.consistent();
                    let sample = AnswerSample::of(
                        &Message { origin: Origin::Model, parts: reply.parts },
                        &call.prompts,
                        is_edited,
                    );
                    if is_edited { &mut call.edited } else { &mut call.unedited }.push(sample);
                    (reply.usage, reply.retry_usage)
                }
                Err(error) => {
                    call.failures.push(error.message);
                    (error.usage, None)
                }
            };
            call.effect =
                EffectOnAnswer::of(&call.sides(), if self.samples.is_some() { 2 } else { 1 });
            let (model, options) =
                (clients[destination].profile(), &call.prompt(is_edited).options);
            let cost = CallCost::now(prices, model, options, usage, retried);
            self.spent += cost.amount;
            self.cost_caveats.add(&model.id, &cost);
            on_answer();
        }
        Ok(())
    }

    /// The destinations, and the requests that have no answer yet. Requests are ordered by call, so that an
    /// interrupted replay has complete comparisons.
    fn requests(&self) -> (Vec<ReplayDestination>, Vec<ReplayRequest>) {
        let (mut destinations, mut requests) = (Vec::new(), Vec::new());
        let samples = self.samples.map_or(0, NonZeroUsize::get);
        for (index, call) in self.calls.iter().enumerate() {
            let missing = [(true, samples.max(1), &call.edited), (false, samples, &call.unedited)]
                .map(|(is_edited, wanted, answers)| {
                    (is_edited, wanted.saturating_sub(answers.len()))
                });
            for (is_edited, count) in missing.into_iter().filter(|(_, count)| *count > 0) {
                let first = call.prompts.stored.model.clone();
                let named = self
                    .options
                    .model
                    .clone()
                    .filter(|it| is_edited || Change::of_models(&first, it).is_empty());
                let wanted = ReplayDestination { tenant: call.tenant.clone(), first, named };
                // Search from the end: calls are grouped by session, so a match is usually recent.
                let destination =
                    destinations.iter().rposition(|it| *it == wanted).unwrap_or_else(|| {
                        destinations.push(wanted);
                        destinations.len() - 1
                    });
                requests.extend(std::iter::repeat_n(
                    ReplayRequest { call: index, destination, is_edited },
                    count,
                ));
            }
        }
        (destinations, requests)
    }
}

impl CallComparison {
    fn prompt(&self, is_edited: bool) -> &Prompt {
        if is_edited { &self.prompts.edited } else { &self.prompts.stored.prompt }
    }

    /// The provider's count for the stored call, with an estimate for what `prompt` changes.
    fn expected_usage(&self, prompt: &Prompt) -> Usage {
        let report = &self.prompts.report;
        let input = report
            .input_tokens()
            .saturating_add(prompt.tokens())
            .saturating_sub(report.estimated_tokens);
        let output = report
            .usage
            .map_or_else(|| estimate_tokens(&self.stored.to_string()), |usage| usage.output);
        Usage { output, ..uncached(input) }
    }
}
