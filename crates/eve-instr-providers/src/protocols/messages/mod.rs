//! Anthropic Messages.

mod betas;
mod events;
mod request;
mod thinking;

use eve_instr_model::{CallOptions, Prompt};

use crate::{
    protocol::Protocol,
    reply::draft::Decoder,
    request::{
        calls::IdRule,
        conversation::{Entry, Form},
        options::model_options,
    },
    wire::{Effort, Quirk, Wire},
};

pub(super) struct Messages;

impl Protocol for Messages {
    fn fit(&self, wire: &mut Wire) {
        if wire.model.starts_with("claude-") {
            // The gateway, and so eve, writes `4.5` where Anthropic writes `4-5`.
            wire.model = wire.model.replace('.', "-");
        }
        // Any other name may be an alias for Claude, unless it is known to be another's.
        wire.add_if(!wire.has(Quirk::ReasoningContent), Quirk::Claude);
        // This API has no effort below `low`. Without an effort, no thinking is asked for.
        let effort = wire.effort.filter(|effort| *effort != Effort::None);
        wire.effort = effort.map(|effort| effort.max(Effort::Low));
    }

    /// Anthropic's clients add all of `/v1/messages`. A base URL may also have some of it.
    fn path(&self, base: &str) -> String {
        match base.strip_suffix("/messages") {
            Some(_) => base.into(),
            None => format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base)),
        }
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn feature_header(&self, options: &CallOptions) -> Option<(&'static str, String)> {
        let betas = betas::needed(&model_options(options)).join(",");
        (!betas.is_empty()).then_some(("anthropic-beta", betas))
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.into())
    }

    fn form(&self, _: &Wire, _: &Prompt) -> Form {
        Form {
            ids: IdRule::Anthropic,
            reply_may_lead: false,
            reply_may_end_in_thought: false,
            input_may_follow_result: true,
            results_hold_files: true,
        }
    }

    fn encode(&self, wire: &Wire, prompt: &Prompt, entries: &[Entry<'_>]) -> Vec<u8> {
        request::encode(wire, prompt, entries)
    }

    fn decoder(&self, wire: &Wire) -> Box<dyn Decoder> {
        Box::new(events::Events::new(wire.has(Quirk::ReasoningContent)))
    }
}
