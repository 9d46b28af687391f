#![doc = include_str!("../README.md")]

mod defaults;
mod pattern;

use jsonschema::{Draft, ValidationError, Validator, error::ValidationErrorKind as Kind};
use serde_json::{Map, Value};

/// The most validation errors that are reported for one value.
const NAMED_FAULTS: usize = 5;
/// The length limit of one error's description, which may list many allowed values.
const RULE_CHARACTERS: usize = 2000;

/// A compiled JSON Schema that validates values.
///
/// The schema is read as draft 2020-12, unless it names another draft or is valid only as draft 7. `format`
/// is not validated, and `$ref` cannot refer to anything outside the schema.
#[derive(Debug)]
pub struct Schema {
    document: Value,
    validator: Validator,
}

/// What is wrong with a schema, or with a value that was checked against one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemaError(String);

impl From<serde_json::Error> for SchemaError {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

impl Schema {
    /// Compiles `schema`. Fails if the text is not a valid JSON Schema.
    pub fn compile(schema: &str) -> Result<Self, SchemaError> {
        let document: Value = serde_json::from_str(schema)?;
        let options = || jsonschema::options().should_validate_formats(false);
        // Fall back to draft 7, whose tuple syntax differs and is still what the AI SDK assumes.
        let build = |document: &Value| {
            options().build(document).or_else(|error| {
                options().with_draft(Draft::Draft7).build(document).map_err(|_| error)
            })
        };
        let validator = build(&document).or_else(|error| {
            let mut strict = document.clone();
            pattern::make_strict(&mut strict);
            build(&strict).map_err(|_| error)
        });
        let validator = validator.map_err(|error| SchemaError(describe(&error)))?;
        Ok(Self { document, validator })
    }

    /// Checks that `json` is valid JSON that satisfies the schema.
    pub fn check(&self, json: &str) -> Result<(), SchemaError> {
        let value: Value = serde_json::from_str(json)?;
        let faults = self.validator.iter_errors(&value).take(NAMED_FAULTS);
        let faults: Vec<_> = faults.map(|fault| describe(&fault)).collect();
        if faults.is_empty() { Ok(()) } else { Err(SchemaError(faults.join("; "))) }
    }

    /// Returns `json` with the defaults of missing properties filled in at any depth, or `None` if there is
    /// nothing to add. Existing properties keep their order, and numbers keep their exact digits.
    ///
    /// Defaults are found only through `properties`, `items`, `prefixItems`, `allOf` and `$ref`.
    pub fn with_defaults(&self, json: &str) -> Option<String> {
        defaults::fill_in(&self.document, json)
    }
}

/// Calls `edit` on `schema` and then on each schema inside it, but not on data such as a `default`.
pub fn edit_subschemas(schema: &mut Value, edit: &impl Fn(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|it| edit_subschemas(it, edit)),
        Value::Object(keywords) => {
            edit(keywords);
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("const" | "default" | "enum", _) => {}
                    // The keys here are the author's names, which may equal a keyword.
                    (
                        "$defs" | "definitions" | "dependencies" | "dependentRequired"
                        | "dependentSchemas" | "patternProperties" | "properties",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|it| edit_subschemas(it, edit)),
                    (_, value) => edit_subschemas(value, edit),
                }
            }
        }
        _ => {}
    }
}

/// Describes an error by its path and the broken rule. The value is left out, since it may be large.
fn describe(fault: &ValidationError<'_>) -> String {
    let rule = broken_rule(fault);
    let rule = match rule.char_indices().nth(RULE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &rule[..end]),
        None => rule,
    };
    match fault.instance_path().as_str() {
        "" => rule,
        place => format!("at {place}: {rule}"),
    }
}

/// Describes the broken rule, listing the allowed values so that a model can correct its input.
fn broken_rule(fault: &ValidationError<'_>) -> String {
    match fault.kind() {
        Kind::Enum { options } => format!("value is not one of {options}"),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if !context.is_empty() => {
            let of_branch = |inner: &ValidationError<'_>| {
                let is_here = inner.instance_path() == fault.instance_path();
                if is_here { broken_rule(inner) } else { describe(inner) }
            };
            // A type mismatch is the least informative error, so prefer any other error in the branch.
            let branches = context.iter().filter_map(|faults| {
                faults.iter().min_by_key(|inner| matches!(inner.kind(), Kind::Type { .. }))
            });
            branches.map(of_branch).collect::<Vec<_>>().join(", or ")
        }
        _ => fault.masked().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema(schema: Value) -> Schema {
        Schema::compile(&schema.to_string()).unwrap()
    }

    #[test]
    fn a_fault_is_named_with_its_place() {
        let cents = schema(json!({ "properties": { "cents": { "minimum": 1 } } }));
        assert_eq!(cents.check(r#"{"cents":1}"#), Ok(()));
        let fault = cents.check(r#"{"cents":-900000}"#).unwrap_err().to_string();
        assert_eq!(fault, "at /cents: value is less than the minimum of 1");
    }

    #[test]
    fn every_allowed_value_is_named() {
        let size =
            schema(json!({ "anyOf": [{ "enum": ["s", "m", "l", "xl", "xxl"] }, { "const": 0 }] }));
        let fault = size.check(r#""xs""#).unwrap_err().to_string();
        assert_eq!(fault, r#"value is not one of ["s","m","l","xl","xxl"], or 0 was expected"#);
    }

    #[test]
    fn schemas_are_read_as_authors_write_them() {
        assert_eq!(schema(json!({ "format": "email" })).check(r#""nobody""#), Ok(()));
        let looks_ahead = schema(json!({ "pattern": "^(?!tmp)\\w+$" }));
        assert!(looks_ahead.check(r#""a""#).is_ok() && looks_ahead.check(r#""tmp""#).is_err());
        for keyword in ["items", "prefixItems"] {
            let pair = schema(json!({ keyword: [{ "type": "string" }, { "type": "number" }] }));
            assert!(pair.check(r#"["a",1]"#).is_ok() && pair.check("[1,1]").is_err(), "{keyword}");
        }
        assert!(Schema::compile(&json!({ "$ref": "file:///schema.json" }).to_string()).is_err());
    }

    #[test]
    fn a_pattern_is_read_as_javascript_reads_it() {
        let cases = [
            (r"^[\w-.]{1,3}$", "a-.", "a/"),
            (r"^[.-\d]+$", "1-.", "/"),
            (r"^{\w+}]$", "{a}]", "a"),
            (r"^(?!x)\_\:\-[a\-c]$", "_:--", "_:-b"),
            (r"^[\s-]\p{L}\é$", "-éé", "-1é"),
        ];
        for (pattern, fits, misfits) in cases {
            let schema = schema(json!({ "items": { "pattern": pattern } }));
            assert_eq!(schema.check(&json!([fits]).to_string()), Ok(()), "{pattern}");
            assert!(schema.check(&json!([misfits]).to_string()).is_err(), "{pattern}");
            let keyed = self::schema(json!({ "patternProperties": { pattern: false } }));
            let allows = |key: &str| keyed.check(&json!({ key: 1 }).to_string()).is_ok();
            assert_eq!((allows(fits), allows(misfits)), (false, true), "{pattern}");
        }
        let twice = schema(
            json!({ "patternProperties": { r"a\_": { "minimum": 1 }, "a_": { "maximum": 1 } } }),
        );
        assert_eq!(
            [0, 1, 2].map(|it| twice.check(&json!({ "a_": it }).to_string()).is_ok()),
            [false, true, false]
        );
        assert!(Schema::compile(&json!({ "pattern": "(\\" }).to_string()).is_err());
    }

    #[test]
    fn data_that_looks_like_a_pattern_is_left_alone() {
        let fields =
            json!({ "enum": { "pattern": "^{a}$" }, "b": { "const": { "pattern": "{" } } });
        let value = json!({ "enum": "{a}", "b": { "pattern": "{" } }).to_string();
        assert_eq!(schema(json!({ "properties": fields })).check(&value), Ok(()));
        let if_enum = json!({ "enum": { "properties": { "enum": { "pattern": "^{a}$" } } } });
        assert_eq!(schema(json!({ "dependentSchemas": if_enum })).check(&value), Ok(()));
    }

    #[test]
    fn defaults_are_filled_in_at_any_depth_and_nothing_else_changes() {
        let order = schema(json!({
            "$defs": { "line": { "properties": { "count": { "default": 1 } } } },
            "allOf": [{ "properties": { "dry": { "default": true } } }],
            "properties": {
                "lines": { "items": { "$ref": "#/$defs/line" } },
                "gift": { "default": {}, "properties": { "wrap": { "default": "red" } } },
            },
        }));
        let given = r#"{"z":12345678901234567890123,"lines":[{},{"count":null}]}"#;
        let filled = r#"{"z":12345678901234567890123,"lines":[{"count":1},{"count":null}],"gift":{"wrap":"red"},"dry":true}"#;
        assert_eq!(order.with_defaults(given).as_deref(), Some(filled));
        assert_eq!(order.with_defaults(filled), None);
    }

    #[test]
    fn a_default_is_found_through_any_chain_of_references() {
        let form = schema(json!({
            "$defs": { "a": { "$ref": "#/$defs/b%20c" }, "b c": { "default": 1 } },
            "properties": { "n": { "allOf": [{ "$ref": "#/$defs/a" }] } },
        }));
        assert_eq!(form.with_defaults("{}").as_deref(), Some(r#"{"n":1}"#));
    }

    #[test]
    fn defaults_that_have_no_end_are_left_out() {
        let again = json!({ "$ref": "#", "default": {} });
        let tree = schema(json!({ "properties": { "a": again, "b": again, "c": again } }));
        assert_eq!(tree.with_defaults("{}"), None);
    }
}
