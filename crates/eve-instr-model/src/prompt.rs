//! The input of one model call.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
};

use serde::{Deserialize, Serialize};

use crate::{
    CallOptions, Digest, Hasher, History, SystemPart, ToolSpec, estimate_tokens,
    tokens::estimate_fields,
};

/// The input of a model call: system text, tools and messages. All three are shared with the session, so
/// creating or cloning a prompt costs the same however long the history is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The system text, which is sent as one message ahead of history.
    pub system: SystemText,
    /// The tools on offer.
    pub tools: ToolList,
    /// The history. Each tool call is directly followed by its results.
    pub messages: History,
    /// The call's parameters, such as the temperature.
    #[serde(default)]
    pub options: CallOptions,
}

impl Prompt {
    /// The estimated size, in tokens.
    pub fn tokens(&self) -> u64 {
        self.system.tokens() + self.tools.tokens() + self.messages.tokens()
    }

    /// A digest of the system text, tools and messages. The options are not included.
    pub fn digest(&self) -> Digest {
        self.digest_before(self.messages.len())
    }

    /// The digest that the prompt would have with only its first `count` messages.
    pub fn digest_before(&self, count: usize) -> Digest {
        let mut hasher = Hasher::default();
        hasher.field(self.tools.digest()).field(self.system.digest());
        hasher.field(self.messages.digest_before(count)).finish()
    }
}

/// The system entries of a prompt, in the order in which they are sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Vec<SystemPart>", into = "Vec<SystemPart>")]
pub struct SystemText(Arc<JoinedSystemParts>);

#[derive(Debug)]
struct JoinedSystemParts {
    parts: Vec<SystemPart>,
    text: String,
    digest: Digest,
    tokens: u64,
}

impl SystemText {
    /// The entries, each with its source.
    pub fn parts(&self) -> &[SystemPart] {
        &self.0.parts
    }

    /// The entries joined by blank lines, or an empty string if there are no entries. No separator follows an
    /// entry that ends in a line break, as an entry recorded from eve may.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// The estimated size, in tokens.
    pub fn tokens(&self) -> u64 {
        self.0.tokens
    }

    /// A digest of the joined text.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }
}

impl From<Vec<SystemPart>> for SystemText {
    fn from(parts: Vec<SystemPart>) -> Self {
        thread_local! {
            /// Caches the last text built, so that an agent's sessions, which mostly match, share one copy.
            static LATEST: RefCell<Weak<JoinedSystemParts>> = const { RefCell::new(Weak::new()) };
        }
        if let Some(same) = LATEST.with_borrow(Weak::upgrade).filter(|it| it.parts == parts) {
            return Self(same);
        }
        let (mut pieces, mut separator) = (Vec::with_capacity(2 * parts.len()), "");
        for SystemPart { text, .. } in &parts {
            pieces.extend([separator, text]);
            separator = if text.ends_with('\n') { "" } else { "\n\n" };
        }
        let text = pieces.concat();
        let (digest, tokens) = (Digest::of(&text), estimate_tokens(&text));
        let joined = Arc::new(JoinedSystemParts { parts, text, digest, tokens });
        if !joined.parts.is_empty() {
            LATEST.set(Arc::downgrade(&joined));
        }
        Self(joined)
    }
}

impl Default for SystemText {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<SystemText> for Vec<SystemPart> {
    fn from(system: SystemText) -> Self {
        system.parts().to_vec()
    }
}

impl PartialEq for SystemText {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

/// The tools of a prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Arc<[ToolSpec]>", into = "Arc<[ToolSpec]>")]
pub struct ToolList {
    specs: Arc<[ToolSpec]>,
    digest: Digest,
    tokens: u64,
}

impl ToolList {
    /// The tools, in the order in which they are sent.
    pub fn specs(&self) -> &Arc<[ToolSpec]> {
        &self.specs
    }

    /// The estimated size, in tokens.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The estimated size of one tool.
    pub fn tokens_of(spec: &ToolSpec) -> u64 {
        estimate_fields(&fields(spec))
    }

    /// A digest of the names, descriptions and schemas.
    pub fn digest(&self) -> Digest {
        self.digest
    }
}

/// The fields of a tool that the model reads.
fn fields(spec: &ToolSpec) -> [&str; 3] {
    [&spec.name, &spec.description, spec.input_schema.as_str()]
}

impl From<Arc<[ToolSpec]>> for ToolList {
    fn from(specs: Arc<[ToolSpec]>) -> Self {
        let mut hasher = Hasher::default();
        for field in specs.iter().flat_map(fields) {
            hasher.field(field);
        }
        let tokens = specs.iter().map(Self::tokens_of).sum();
        Self { specs, digest: hasher.finish(), tokens }
    }
}

impl From<ToolList> for Arc<[ToolSpec]> {
    fn from(tools: ToolList) -> Self {
        tools.specs
    }
}

impl Default for ToolList {
    fn default() -> Self {
        Arc::<[ToolSpec]>::default().into()
    }
}
