//! Anthropic Messages.

mod events;
mod request;

use eve_instr_model::Prompt;

use crate::{
    facts::Name,
    protocol::Protocol,
    reply::draft::Decoder,
    request::{
        calls::IdRule,
        conversation::{Entry, Form},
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
        let version = Name::new(&wire.model).version("claude").unwrap_or((u32::MAX, 0));
        let effort = wire.effort.take();
        wire.max_tokens = Some(match effort {
            _ if version < (3, 7) => 4_096,
            Some(Effort::Xhigh | Effort::Max) if version >= (4, 5) => 64_000,
            _ => 32_000,
        });
        if version >= (4, 6) {
            wire.effort = effort.and_then(|effort| match effort {
                // Before 5 a model thinks only if asked. From 5 on, some cannot be told not to.
                Effort::None if version < (5, 0) => None,
                Effort::None | Effort::Minimal => Some(Effort::Low),
                Effort::Xhigh if version == (4, 6) => Some(Effort::Max),
                other => Some(other),
            });
        } else if version >= (3, 7) {
            wire.thinking_budget = effort.and_then(|effort| match effort {
                Effort::None => None,
                Effort::Minimal => Some(1_024),
                Effort::Low => Some(4_096),
                Effort::Medium => Some(8_192),
                Effort::High => Some(16_384),
                Effort::Xhigh | Effort::Max => Some(24_576),
            });
        }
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
