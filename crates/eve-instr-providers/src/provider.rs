//! The providers that an id can name: the address and the key variables of each.

use crate::dialect::{Api, Quirk, Quirk::*};

/// When a provider's models are routed through the gateway, given that a gateway key is set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GatewayUse {
    Never,
    /// Only if the provider itself has no key, and no base URL is given.
    AsFallback,
    /// Always. A base URL is then assumed to be a gateway's.
    First,
}

pub(crate) struct Provider {
    /// The prefix of the provider's ids, which is also its key in `providerOptions`.
    pub(crate) name: &'static str,
    pub(crate) api: Api,
    pub(crate) base_url: &'static str,
    /// The variables that may hold the API key. If the list is empty, no key is needed.
    pub(crate) keys: &'static [&'static str],
    pub(crate) gateway_use: GatewayUse,
    /// The quirks that all of the provider's models have.
    pub(crate) quirks: &'static [Quirk],
}

pub(crate) const GATEWAY: Provider = Provider {
    name: "gateway",
    api: Api::Gateway,
    base_url: "https://ai-gateway.vercel.sh/v1",
    keys: &["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"],
    gateway_use: GatewayUse::Never,
    quirks: &[Quirk::MaxTokens],
};

pub(crate) const OPENAI: Provider = Provider {
    name: "openai",
    api: Api::Responses,
    base_url: "https://api.openai.com/v1",
    keys: &["OPENAI_API_KEY"],
    gateway_use: GatewayUse::AsFallback,
    quirks: &[],
};

/// The provider of `openai/` ids when a base URL is given.
pub(crate) const OPENAI_COMPATIBLE: Provider = Provider { api: Api::Chat, ..OPENAI };

pub(crate) const OPENAI_RESPONSES: Provider = Provider { gateway_use: GatewayUse::Never, ..OPENAI };

pub(crate) const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    api: Api::Messages,
    base_url: "https://api.anthropic.com",
    keys: &["ANTHROPIC_API_KEY"],
    gateway_use: GatewayUse::AsFallback,
    quirks: &[],
};

const OTHERS: &[Provider] = &[
    ANTHROPIC,
    Provider {
        name: "google",
        api: Api::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        keys: &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
        gateway_use: GatewayUse::First,
        quirks: &[MaxTokens],
    },
    Provider {
        name: "deepseek",
        api: Api::Chat,
        base_url: "https://api.deepseek.com",
        keys: &["DEEPSEEK_API_KEY"],
        gateway_use: GatewayUse::First,
        quirks: &[MaxTokens, NoPdfs, ThinkingSwitch],
    },
    Provider {
        name: "groq",
        api: Api::Chat,
        base_url: "https://api.groq.com/openai/v1",
        keys: &["GROQ_API_KEY"],
        gateway_use: GatewayUse::First,
        quirks: &[MaxTokens, NoPdfs, NoSchemaWithTools],
    },
    Provider {
        name: "mistral",
        api: Api::Chat,
        base_url: "https://api.mistral.ai/v1",
        keys: &["MISTRAL_API_KEY"],
        gateway_use: GatewayUse::First,
        quirks: &[MaxTokens, NoPdfs, NoStreamOptions, MistralTurns],
    },
    Provider {
        name: "xai",
        api: Api::Chat,
        base_url: "https://api.x.ai/v1",
        keys: &["XAI_API_KEY"],
        gateway_use: GatewayUse::First,
        quirks: &[NoPdfs],
    },
    Provider {
        name: "openrouter",
        api: Api::Chat,
        base_url: "https://openrouter.ai/api/v1",
        keys: &["OPENROUTER_API_KEY"],
        gateway_use: GatewayUse::Never,
        quirks: &[MaxTokens],
    },
    Provider {
        name: "ollama",
        api: Api::Chat,
        base_url: "http://127.0.0.1:11434/v1",
        keys: &[],
        gateway_use: GatewayUse::Never,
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

    pub(crate) fn find_key(&self, env: impl Fn(&str) -> Option<String>) -> Option<ApiKey> {
        self.keys.iter().find_map(|name| ApiKey::new(name, &env(name)?))
    }

    /// The variables to suggest when no key is set. Vercel's OIDC token is omitted, as users do not set it.
    pub(crate) fn key_advice(&self, may_relay: bool) -> String {
        let relay: &[&str] = if may_relay { GATEWAY.keys } else { &[] };
        let mut names = [self.keys, relay].concat();
        names.retain(|name| name.ends_with("_KEY"));
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last.into() } else { format!("{} or {last}", names.join(", ")) }
    }
}

/// Splits a model's `id` into its provider (empty if it has none) and the model's name. The routing
/// markers `gateway/`, `direct/` and `-responses` are removed.
pub fn provider_and_name(id: &str) -> (&str, &str) {
    let id = strip_direct(id).unwrap_or(id);
    let (prefix, name) = id.split_once('/').unwrap_or(("", id));
    match Provider::named(prefix, false) {
        Some(provider) if provider.api == Api::Gateway => {
            name.split_once('/').unwrap_or(("", name))
        }
        provider => (provider.map_or(prefix, |provider| provider.name), name),
    }
}

/// The rest of `id`, if it starts with `direct/` and a known provider.
pub(crate) fn strip_direct(id: &str) -> Option<&str> {
    let rest = id.strip_prefix("direct/")?;
    Provider::named(rest.split_once('/')?.0, false).and(Some(rest))
}

/// Finds the provider whose default URL in the AI SDK is `url`. Returns the id prefix that routes to
/// the same provider, and the environment variables for its key.
pub fn sdk_provider(url: &str) -> Option<(String, &'static [&'static str])> {
    let url = url.strip_suffix('/')?;
    let is_at_url = |&&Provider { name, base_url, .. }: &&Provider| match name {
        "gateway" => (url.strip_prefix(base_url.trim_end_matches('1')))
            .and_then(|rest| rest.strip_suffix("/ai"))
            .is_some_and(|version| version.parse::<u32>().is_ok()),
        "google" => base_url.strip_suffix("/openai") == Some(url),
        "anthropic" => url.strip_suffix("/v1") == Some(base_url),
        "deepseek" => url.strip_suffix("/v1").unwrap_or(url) == base_url,
        "ollama" => false,
        _ => url == base_url,
    };
    let provider = [&GATEWAY, &OPENAI].into_iter().chain(OTHERS).find(is_at_url)?;
    let direct = if provider.gateway_use == GatewayUse::First { "direct/" } else { "" };
    Some((format!("{direct}{}", provider.name), provider.keys))
}

/// An API key, and the name that errors use for the key.
#[derive(Clone)]
pub(crate) struct ApiKey {
    pub(crate) name: &'static str,
    pub(crate) secret: String,
}

impl ApiKey {
    pub(crate) fn new(name: &'static str, secret: &str) -> Option<Self> {
        let secret = secret.trim();
        (!secret.is_empty()).then(|| Self { name, secret: secret.into() })
    }
}

/// Whether `name` is the gateway's faster and costlier tier of a model.
pub(crate) fn is_fast_tier(name: &str) -> bool {
    name.ends_with("-fast")
}
