//! String ids, each with its own type so that one kind cannot be passed for another.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::limits::ID_BYTES;

/// An id that is empty or too long. Any other text is a valid id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a {kind} must have 1 to {ID_BYTES} bytes, and this one has {length}")]
pub struct IdError {
    kind: &'static str,
    length: usize,
}

macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The text, exactly as it was given.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, any text) => {
        text_type!($(#[$doc])* #[derive(Deserialize)] $name);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, checked as $kind:literal) => {
        text_type!($(#[$doc])* $name);

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                match text.len() {
                    1..=ID_BYTES => Ok(Self(text.into())),
                    length => Err(IdError { kind: $kind, length }),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

text_type! {
    /// Names a session within its tenant. It is not a credential.
    SessionId, checked as "session id"
}
text_type! {
    /// Names a group of sessions that no other group can reach.
    TenantId, checked as "tenant id"
}
text_type! {
    /// Makes a delivery safe to repeat: one id takes effect once per session.
    DeliveryId, checked as "delivery id"
}
text_type! {
    /// Names a turn. A turn reuses an earlier turn's id only when the same delivery is sent again.
    TurnId, any text
}
text_type! {
    /// The name of a definition: its path in the agent folder, or the name that a program gave it.
    Source, any text
}

/// The name of the folder that holds the agent. It is matched case-insensitively.
pub const AGENT_FOLDER: &str = "agent";

/// Makes a project-relative path relative to the main agent's folder. Other paths are returned unchanged.
pub fn path_in_agent(path: &str) -> &str {
    let parts = path.split_once('/').filter(|(first, _)| first.eq_ignore_ascii_case(AGENT_FOLDER));
    parts.map_or(path, |(_, inner)| inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_within_the_limit_is_an_id() {
        for text in ["a", "../x", "\0'\"\u{1b}[0m", &"x".repeat(ID_BYTES)] {
            assert_eq!(text.parse::<SessionId>().unwrap().as_str(), text);
        }
        assert!("".parse::<SessionId>().is_err());
        assert!("x".repeat(ID_BYTES + 1).parse::<SessionId>().is_err());
    }

    #[test]
    fn deserializing_checks_what_parsing_does() {
        fn check<Id: FromStr<Err = IdError> + de::DeserializeOwned + PartialEq + fmt::Debug>() {
            for text in [String::new(), "\"a\"".into(), "x".repeat(ID_BYTES + 1)] {
                let parsed = text.parse::<Id>().map_err(|error| error.to_string());
                let read = serde_json::from_value(text.into()).map_err(|error| error.to_string());
                assert_eq!(read, parsed);
            }
        }
        check::<SessionId>();
        check::<TenantId>();
        check::<DeliveryId>();
    }
}
