//! The providers that an id can name: where each is, and which key is its own.

use crate::wire::{Api, Quirk, Quirk::*};

/// Whether a provider's ids go to the gateway, when that has a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relay {
    Never,
    /// Only if the provider itself has no key, and no base URL is given.
    AsFallback,
    /// Yes, and a base URL is taken for a gateway's.
    First,
}

pub(crate) struct Provider {
    /// What its ids start with, and its name in `providerOptions`.
    pub(crate) name: &'static str,
    pub(crate) api: Api,
    pub(crate) base_url: &'static str,
    /// The variables that may hold its key. It needs no key if there are none.
    pub(crate) keys: &'static [&'static str],
    /// The variables to name when there is no key.
    pub(crate) key_advice: &'static str,
    pub(crate) relay: Relay,
    /// What holds for all its models.
    pub(crate) quirks: &'static [Quirk],
}

pub(crate) const GATEWAY: Provider = Provider {
    name: "gateway",
    api: Api::Gateway,
    base_url: "https://ai-gateway.vercel.sh/v1",
    keys: &["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
    key_advice: "AI_GATEWAY_API_KEY",
    relay: Relay::Never,
    quirks: &[],
};

pub(crate) const OPENAI: Provider = Provider {
    name: "openai",
    api: Api::Responses,
    base_url: "https://api.openai.com/v1",
    keys: &["OPENAI_API_KEY"],
    key_advice: "OPENAI_API_KEY or AI_GATEWAY_API_KEY",
    relay: Relay::AsFallback,
    quirks: &[],
};

/// What `openai/` means beside a base URL.
pub(crate) const OPENAI_COMPATIBLE: Provider = Provider { api: Api::Chat, ..OPENAI };

pub(crate) const OPENAI_RESPONSES: Provider =
    Provider { key_advice: "OPENAI_API_KEY", relay: Relay::Never, ..OPENAI };

pub(crate) const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    api: Api::Messages,
    base_url: "https://api.anthropic.com",
    keys: &["ANTHROPIC_API_KEY"],
    key_advice: "ANTHROPIC_API_KEY or AI_GATEWAY_API_KEY",
    relay: Relay::AsFallback,
    quirks: &[],
};

const OTHERS: &[Provider] = &[
    ANTHROPIC,
    Provider {
        name: "google",
        api: Api::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        keys: &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
        key_advice: "GOOGLE_GENERATIVE_AI_API_KEY, GEMINI_API_KEY or AI_GATEWAY_API_KEY",
        relay: Relay::First,
        quirks: &[MaxTokens],
    },
    Provider {
        name: "deepseek",
        api: Api::Chat,
        base_url: "https://api.deepseek.com",
        keys: &["DEEPSEEK_API_KEY"],
        key_advice: "DEEPSEEK_API_KEY or AI_GATEWAY_API_KEY",
        relay: Relay::First,
        quirks: &[MaxTokens, NoPdfs, ThinkingSwitch],
    },
    Provider {
        name: "groq",
        api: Api::Chat,
        base_url: "https://api.groq.com/openai/v1",
        keys: &["GROQ_API_KEY"],
        key_advice: "GROQ_API_KEY or AI_GATEWAY_API_KEY",
        relay: Relay::First,
        quirks: &[MaxTokens, NoPdfs, NoSchemaWithTools],
    },
    Provider {
        name: "mistral",
        api: Api::Chat,
        base_url: "https://api.mistral.ai/v1",
        keys: &["MISTRAL_API_KEY"],
        key_advice: "MISTRAL_API_KEY or AI_GATEWAY_API_KEY",
        relay: Relay::First,
        quirks: &[MaxTokens, NoPdfs, NoStreamOptions, MistralTurns],
    },
    Provider {
        name: "xai",
        api: Api::Chat,
        base_url: "https://api.x.ai/v1",
        keys: &["XAI_API_KEY"],
        key_advice: "XAI_API_KEY or AI_GATEWAY_API_KEY",
        relay: Relay::First,
        quirks: &[NoPdfs],
    },
    Provider {
        name: "openrouter",
        api: Api::Chat,
        base_url: "https://openrouter.ai/api/v1",
        keys: &["OPENROUTER_API_KEY"],
        key_advice: "OPENROUTER_API_KEY",
        relay: Relay::Never,
        quirks: &[MaxTokens],
    },
    Provider {
        name: "ollama",
        api: Api::Chat,
        base_url: "http://127.0.0.1:11434/v1",
        keys: &[],
        key_advice: "",
        relay: Relay::Never,
        quirks: &[MaxTokens, NoPdfs],
    },
];

impl Provider {
    /// The provider whose ids start with `prefix` and a slash.
    pub(crate) fn named(prefix: &str, has_base_url: bool) -> Option<&'static Self> {
        match prefix {
            "gateway" => Some(&GATEWAY),
            "openai" => Some(Self::openai(has_base_url)),
            "openai-responses" => Some(&OPENAI_RESPONSES),
            _ => OTHERS.iter().find(|provider| provider.name == prefix),
        }
    }

    pub(crate) fn openai(has_base_url: bool) -> &'static Self {
        if has_base_url { &OPENAI_COMPATIBLE } else { &OPENAI }
    }

    pub(crate) fn find_key(&self, env: impl Fn(&str) -> Option<String>) -> Option<Key> {
        self.keys.iter().find_map(|name| Key::new(name, &env(name)?))
    }
}

/// A secret, with the name by which errors refer to it.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) secret: String,
}

impl Key {
    pub(crate) fn new(name: &'static str, secret: &str) -> Option<Self> {
        let secret = secret.trim();
        (!secret.is_empty()).then(|| Self { name, secret: secret.into() })
    }
}
