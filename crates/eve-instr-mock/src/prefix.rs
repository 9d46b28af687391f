//! Hashes each prefix of a prompt, to simulate prompt caching and thinking signatures.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::{
    Api, Request,
    request::{items, text},
};

/// How many blocks back from a breakpoint Anthropic looks for a cached prefix.
const LOOKBACK: usize = 20;
const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}

/// Fake encrypted reasoning, which is bound to a model and an id, but not to a prompt.
pub(crate) fn seal(model: &str, id: &str) -> String {
    format!("sealed-{model}-{id}")
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PromptPrefix {
    hash: u64,
    pub(crate) tokens: usize,
    is_breakpoint: bool,
}

impl PromptPrefix {
    /// The signature of a reply's block at `position`, if the reply follows this prefix.
    pub(crate) fn sign(self, position: usize, thinking: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (self.hash, position, thinking).hash(&mut hasher);
        format!("sig{:016x}", hasher.finish())
    }
}

/// The prefixes that end at each tool, block or message.
#[derive(Default)]
pub(crate) struct PromptPrefixes {
    all: Vec<PromptPrefix>,
    before_message: Vec<PromptPrefix>,
    hasher: DefaultHasher,
    bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct CacheTokens {
    pub(crate) read: usize,
    pub(crate) written: usize,
}

impl PromptPrefixes {
    pub(crate) fn of(request: &Request) -> Self {
        let mut prefixes = Self::default();
        request.model().hash(&mut prefixes.hasher);
        prefixes.add_each("tool", &request.json["tools"]);
        prefixes.add_each("system", request.system());
        for message in request.history() {
            prefixes.before_message.push(prefixes.whole());
            match request.api {
                Api::Messages => prefixes.add_each(text(&message["role"]), &message["content"]),
                Api::Chat | Api::Gateway | Api::Responses => prefixes.add("", message),
            }
        }
        prefixes
    }

    pub(crate) fn whole(&self) -> PromptPrefix {
        self.all.last().copied().unwrap_or_default()
    }

    pub(crate) fn before_message(&self, index: usize) -> PromptPrefix {
        self.before_message[index]
    }

    pub(crate) fn breakpoints(&self) -> usize {
        self.all.iter().filter(|prefix| prefix.is_breakpoint).count()
    }

    /// Reads and writes `cache` as the request's provider would.
    pub(crate) fn use_cache(
        &self,
        request: &Request,
        cache: &mut HashSet<u64>,
        shortest: usize,
    ) -> CacheTokens {
        if request.api == Api::Gateway
            && request.is_relayed_to_anthropic()
            && request.json["providerOptions"]["gateway"]["caching"] != "auto"
        {
            return CacheTokens::default();
        }
        let marks_end = !request.json["cache_control"].is_null();
        let automatic = match request.api {
            Api::Messages => false,
            Api::Chat => !request.is_relayed_to_anthropic(),
            Api::Gateway | Api::Responses => true,
        };
        let (mut read, mut stored) = (0, Vec::new());
        for (index, prefix) in self.all.iter().enumerate() {
            let marked = prefix.is_breakpoint || (marks_end && index + 1 == self.all.len());
            if (automatic || marked) && prefix.tokens >= shortest {
                let mut nearby = self.all[..=index].iter().rev().take(LOOKBACK);
                let hit = nearby.find(|earlier| cache.contains(&earlier.hash));
                read = read.max(hit.map_or(0, |hit| hit.tokens));
                stored.push(prefix);
            }
        }
        cache.extend(stored.iter().map(|prefix| prefix.hash));
        CacheTokens { read, written: stored.last().map_or(0, |last| last.tokens - read) }
    }

    fn add_each(&mut self, role: &str, content: &Value) {
        match content {
            Value::Null => {}
            Value::Array(blocks) => blocks.iter().for_each(|block| self.add(role, block)),
            text => self.add(role, text),
        }
    }

    fn add(&mut self, role: &str, block: &Value) {
        let last_part = items(&block["content"]).last().unwrap_or(&Value::Null);
        let is_breakpoint = [block, last_part].iter().any(|it| it.get("cache_control").is_some());
        let json = if is_breakpoint { unmarked(block).to_string() } else { block.to_string() };
        (role, &json).hash(&mut self.hasher);
        self.bytes += json.len();
        let (hash, tokens) = (self.hasher.finish(), tokens(self.bytes));
        self.all.push(PromptPrefix { hash, tokens, is_breakpoint });
    }
}

/// A block or message without its cache breakpoint, which moves between calls and must not affect the
/// hash. Text that was wrapped in a part only to carry the breakpoint becomes a plain string again.
fn unmarked(block: &Value) -> Value {
    let mut block = block.clone();
    let remove = |value: &mut Value| value.as_object_mut()?.remove("cache_control");
    if remove(&mut block).is_none()
        && let Some(parts) = block["content"].as_array_mut()
    {
        parts.last_mut().and_then(remove);
        if let [only] = &parts[..]
            && only["type"] == "text"
        {
            block["content"] = only["text"].clone();
        }
    }
    block
}
