//! Sanitizes past tool calls for a request. A model can write a call that its own provider refuses
//! as input, and one such call in history would fail every later request.

use std::{
    borrow::Cow,
    collections::{HashSet, VecDeque},
};

use eve_instr_model::{ToolCall, is_blank};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

const OPENAI_ID_BYTES: usize = 40;
const NAME_BYTES: usize = 64;
/// The nesting depth that any JSON parser can be expected to accept.
const SAFE_DEPTH: usize = 100;

pub(crate) struct RequestToolCall<'a> {
    pub(crate) id: Cow<'a, str>,
    pub(crate) name: Cow<'a, str>,
    /// Always a JSON object.
    pub(crate) arguments: Cow<'a, RawValue>,
}

impl<'a> RequestToolCall<'a> {
    pub(crate) fn new(call: &'a ToolCall, ids: &mut CallIdAllocator<'a>) -> Self {
        Self {
            id: ids.for_call(&call.id),
            name: name(&call.name),
            arguments: object(&call.arguments),
        }
    }
}

/// Which call ids an API accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallIdRule {
    /// Up to 40 bytes.
    Openai,
    /// Letters, digits, `_` and `-`.
    Anthropic,
    /// Nine letters or digits.
    Mistral,
}

/// Gives each tool call a unique id that the API accepts, and gives the call's result the same id.
pub(crate) struct CallIdAllocator<'a> {
    rule: CallIdRule,
    taken: HashSet<Cow<'a, str>>,
    /// The calls that have no result yet, each as its stored id and the id that is sent.
    unanswered: VecDeque<(&'a str, Cow<'a, str>)>,
    replacements: usize,
}

impl<'a> CallIdAllocator<'a> {
    pub(crate) fn new(rule: CallIdRule) -> Self {
        Self { rule, taken: HashSet::new(), unanswered: VecDeque::new(), replacements: 0 }
    }

    fn for_call(&mut self, id: &'a str) -> Cow<'a, str> {
        let valid = match self.rule {
            CallIdRule::Openai => id.len() <= OPENAI_ID_BYTES,
            CallIdRule::Anthropic => id.chars().all(is_plain),
            CallIdRule::Mistral => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        };
        let mut sent = Cow::from(id);
        let mut is_usable = valid && !id.is_empty();
        while !(is_usable && self.taken.insert(sent.clone())) {
            self.replacements += 1;
            sent = Cow::from(match self.rule {
                CallIdRule::Mistral => format!("r{:08}", self.replacements),
                CallIdRule::Openai | CallIdRule::Anthropic => {
                    format!("call_r{}", self.replacements)
                }
            });
            is_usable = true;
        }
        self.unanswered.push_back((id, sent.clone()));
        sent
    }

    pub(crate) fn for_result(&mut self, id: &'a str) -> Cow<'a, str> {
        let position = self.unanswered.iter().position(|(own, _)| *own == id);
        position.and_then(|at| self.unanswered.remove(at)).map_or(id.into(), |(_, sent)| sent)
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn name(name: &str) -> Cow<'_, str> {
    if name.is_empty() {
        "_".into()
    } else if name.len() <= NAME_BYTES && name.chars().all(is_plain) {
        name.into()
    } else {
        name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(NAME_BYTES).collect()
    }
}

/// The arguments if they are a JSON object, or else an object that quotes them.
fn object(arguments: &str) -> Cow<'_, RawValue> {
    // Reading a `RawValue` misses lone surrogates and deep nesting. A full parse finds both but
    // allocates, so only suspect text gets a full parse.
    let readable = || {
        let brackets = arguments.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
        (brackets <= SAFE_DEPTH && !arguments.contains("\\u"))
            || serde_json::from_str::<Value>(arguments).is_ok()
    };
    let stand_in = match serde_json::from_str::<&RawValue>(arguments) {
        Ok(raw) if raw.get().starts_with('{') && readable() => return Cow::Borrowed(raw),
        _ if is_blank(arguments) => json!({}),
        _ => json!({ "invalid_arguments": arguments }),
    };
    Cow::Owned(to_raw_value(&stand_in).expect("a JSON value always serializes"))
}
