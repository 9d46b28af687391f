//! A prompt as a series of prefixes, which is what caches hold and thinking is bound to.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::Value;

use crate::{Api, Request, request::text};

/// How many blocks back from a breakpoint Anthropic looks for a cached prefix.
const LOOKBACK: usize = 20;
const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn tokens(bytes: usize) -> usize {
    bytes.div_ceil(BYTES_PER_TOKEN)
}

/// Stands for reasoning that is tied to its model and its id, but not to a prompt.
pub(crate) fn seal(model: &str, id: &str) -> String {
    format!("sealed-{model}-{id}")
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix {
    hash: u64,
    pub(crate) tokens: usize,
    is_breakpoint: bool,
}

impl Prefix {
    /// The signature of a reply's block at `position`, if the reply follows this prefix.
    pub(crate) fn sign(self, position: usize, thinking: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (self.hash, position, thinking).hash(&mut hasher);
        format!("sig{:016x}", hasher.finish())
    }
}

/// The prefixes that end at each tool, block or message.
#[derive(Default)]
pub(crate) struct Prefixes {
    all: Vec<Prefix>,
    before_message: Vec<Prefix>,
    hasher: DefaultHasher,
    bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct CacheUse {
    pub(crate) read: usize,
    pub(crate) written: usize,
}

impl Prefixes {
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

    pub(crate) fn whole(&self) -> Prefix {
        self.all.last().copied().unwrap_or_default()
    }

    pub(crate) fn before_message(&self, index: usize) -> Prefix {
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
    ) -> CacheUse {
        if request.is_relayed_to_anthropic()
            && request.json["providerOptions"]["gateway"]["caching"] != "auto"
        {
            return CacheUse::default();
        }
        let marks_end = !request.json["cache_control"].is_null();
        let automatic = request.api != Api::Messages;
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
        CacheUse { read, written: stored.last().map_or(0, |last| last.tokens - read) }
    }

    fn add_each(&mut self, role: &str, content: &Value) {
        match content {
            Value::Null => {}
            Value::Array(blocks) => blocks.iter().for_each(|block| self.add(role, block)),
            text => self.add(role, text),
        }
    }

    fn add(&mut self, role: &str, block: &Value) {
        let is_breakpoint = block.get("cache_control").is_some();
        let json = match block {
            // A breakpoint moves from call to call, and is no part of the prompt.
            Value::Object(fields) if is_breakpoint => {
                let fields = fields.clone().into_iter();
                Value::from_iter(fields.filter(|(name, _)| name != "cache_control")).to_string()
            }
            _ => block.to_string(),
        };
        (role, &json).hash(&mut self.hasher);
        self.bytes += json.len();
        let (hash, tokens) = (self.hasher.finish(), tokens(self.bytes));
        self.all.push(Prefix { hash, tokens, is_breakpoint });
    }
}
