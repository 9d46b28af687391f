//! Detects credentials in call options, because manifests, journals and exports all store the options.

use serde_json::Value;

use crate::{BoxError, CallOptions, JsonText};

/// The suffixes that mark a field name as a credential, in lower case and without `_` or `-`.
const SECRET_ENDINGS: &str = "token secret password passphrase authorization bearer cookie \
    credential apikey accesskey secretkey privatekey subscriptionkey authkey";
/// Suffixes that end in `token` but mean a tokenizer's token or a paging cursor, not a credential.
const TEXT_TOKENS: &str = "bostoken eostoken padtoken unktoken starttoken stoptoken endtoken \
    continuationtoken";
/// The suffixes of field names under which every nested string counts as a credential.
const SECRET_GROUPS: &str = "headers credentials secrets apikeys byok";

impl CallOptions {
    /// Checks that the stored options contain no credential. The runtime runs this check before a call.
    ///
    /// # Errors
    /// As [`JsonText::refuse_secrets`], for `model_options` and each body field.
    pub fn refuse_secrets(&self) -> Result<(), BoxError> {
        let model_options = self.model_options.iter().map(|json| ("modelOptions", json));
        let body_fields = self.extra_body.iter().map(|(name, json)| (name.as_str(), json));
        model_options.chain(body_fields).try_for_each(|(name, json)| json.refuse_secrets(name))
    }
}

impl JsonText {
    /// Checks that this value, of the option `name`, contains no credential at any depth.
    ///
    /// # Errors
    /// If a field's name suggests a key, a token, a password or HTTP headers, or a URL contains a password or
    /// a key. The error gives the field's path, and never the credential.
    pub fn refuse_secrets(&self, name: &str) -> Result<(), BoxError> {
        let value: Value = serde_json::from_str(self.as_str())
            .map_err(|error| format!("`{name}` cannot be checked for credentials: {error}"))?;
        match find(name, &value, false) {
            None => Ok(()),
            Some(path) => Err(format!(
                "`{name}{}` is a credential, and options are stored in manifests, sessions and \
                 exports; remove it",
                path.escape_debug()
            )
            .into()),
        }
    }
}

/// The path from `value` to its first credential. `name` is the field that holds `value`.
fn find(name: &str, value: &Value, in_secret_group: bool) -> Option<String> {
    let in_secret_group = in_secret_group || ends_with_any(name, SECRET_GROUPS);
    match value {
        Value::String(text) if !text.is_empty() => {
            let is_secret = in_secret_group || is_secret_name(name) || is_secret_text(text);
            is_secret.then(String::new)
        }
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            Some(format!("[{index}]{}", find(name, item, in_secret_group)?))
        }),
        Value::Object(fields) => fields.iter().find_map(|(field, item)| {
            // The fields under a JSON Schema's `properties` describe values, and hold none.
            let holder = if name == "properties" && item.is_object() { "" } else { field };
            Some(format!(".{field}{}", find(holder, item, in_secret_group)?))
        }),
        _ => None,
    }
}

fn is_secret_name(name: &str) -> bool {
    ends_with_any(name, SECRET_ENDINGS) && !ends_with_any(name, TEXT_TOKENS)
}

fn ends_with_any(name: &str, endings: &str) -> bool {
    let name = name.replace(['_', '-'], "").to_ascii_lowercase();
    endings.split(' ').any(|ending| name.ends_with(ending))
}

/// Whether `text` is a bearer token, or a URL with a login or with a credential in its query.
fn is_secret_text(text: &str) -> bool {
    if text.strip_prefix("Bearer ").is_some_and(|token| !token.contains(' ')) {
        return true;
    }
    let Some((_, address)) = text.split_once("://").filter(|_| !text.contains(' ')) else {
        return false;
    };
    let (location, query) = address.split_once('?').unwrap_or((address, ""));
    let mut names = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    location.split('/').next().is_some_and(|authority| authority.contains('@'))
        || names.any(|name| is_secret_name(name) || matches!(name, "key" | "sig"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(value: Value) -> Option<String> {
        CallOptions::default()
            .body_field("x", value)
            .refuse_secrets()
            .err()
            .map(|it| it.to_string())
    }

    #[test]
    fn a_credential_is_refused_by_its_path_and_never_quoted() {
        let cases = [
            (
                json!({ "servers": [{ "authorizationToken": "s3" }] }),
                "servers[0].authorizationToken",
            ),
            (json!({ "a": { "API_KEY": "s3" } }), "a.API_KEY"),
            (json!({ "extraHeaders": { "x-tenant": "s3" } }), "extraHeaders.x-tenant"),
            (json!({ "byok": { "aws": [{ "accessKeyId": "s3" }] } }), "byok.aws[0].accessKeyId"),
            (json!({ "auth": "Bearer s3" }), "auth"),
            (json!({ "url": "https://me:s3@crm.invalid/mcp" }), "url"),
            (json!({ "url": "https://crm.invalid/mcp?v=1&api_key=s3" }), "url"),
        ];
        for (value, path) in cases {
            let text = refusal(value).expect(path);
            assert!(text.starts_with(&format!("`x.{path}` is")) && !text.contains("s3"), "{text}");
        }
        assert!(CallOptions::default().body_field("api_key", "s3").refuse_secrets().is_err());
    }

    #[test]
    fn options_that_only_resemble_credentials_pass() {
        let options = json!({
            "budgetTokens": 9,
            "promptCacheKey": "shop",
            "eos_token": "</s>",
            "authorizationToken": null,
            "metadata": { "key": "value" },
            "providerTimeouts": { "byok": { "openai": 500 } },
            "url": "https://crm.invalid/@team/mcp?page=2",
            "schema": { "properties": { "headers": { "type": "string" } }, "required": ["password"] },
        });
        assert_eq!(refusal(options), None);
    }
}
