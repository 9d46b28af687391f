//! Validating call options and attributes before they are sent or stored.

use std::collections::BTreeMap;

use eve_instr_model::{
    CallOptions, Caller,
    host::Secrets,
    limits::{ATTRIBUTE_DEPTH, INPUT_BYTES},
};
use eve_instr_schema::Schema;
use serde_json::Value;

use crate::Error;

/// Also rejects headers. `build` moves them to a fixed model, so any that remain have no model to go to.
pub(crate) fn check_runtime_options(options: &CallOptions) -> Result<(), Error> {
    if options.headers.iter().next().is_some() {
        return Err(Error::InvalidOption(
            "the runtime's headers belong to no one model; set them with `Model::options`",
        ));
    }
    check_options(options)
}

pub(crate) fn check_options(options: &CallOptions) -> Result<(), Error> {
    options.refuse_secrets().map_err(Error::SecretInOptions)?;
    if options.temperature.is_some_and(|value| !(0.0..=f64::MAX).contains(&value)) {
        return Err(Error::InvalidOption("the temperature must be a number from 0 up"));
    }
    if options.top_p.is_some_and(|value| !(0.0..=1.0).contains(&value)) {
        return Err(Error::InvalidOption("top-p must be a number from 0 to 1"));
    }
    if options.max_output_tokens == Some(0) {
        return Err(Error::InvalidOption("the limit on a reply must be at least 1 token"));
    }
    match &options.reply_schema {
        Some(schema) => Schema::compile(schema.as_str()).map(drop).map_err(Error::InvalidSchema),
        None => Ok(()),
    }
}

/// Refuses a sender or a decider that cannot be stored in a request with these `secrets`.
pub(crate) fn check_caller(caller: &Caller, secrets: &Secrets) -> Result<(), Error> {
    check_attributes(&caller.attributes)?;
    let bytes = serde_json::to_vec(caller).map_or(0, |json| json.len());
    if bytes > INPUT_BYTES {
        return Err(Error::InputTooLarge(bytes));
    }
    // Once redacted, the ids of different callers would be the same.
    if secrets.redact(caller.principal_id.clone()) != caller.principal_id {
        return Err(Error::InvalidOption(
            "a caller's id is stored, so it cannot hold a secret; give the user's own id",
        ));
    }
    Ok(())
}

/// Rejects values that serde_json can write but not read back, since they would make a journal unreadable.
pub(crate) fn check_attributes(attributes: &BTreeMap<String, Value>) -> Result<(), Error> {
    let reads_back = |value: &Value| {
        serde_json::from_str::<Value>(&value.to_string()).is_ok_and(|read| read == *value)
    };
    let is_storable = |value| nests_within(value, ATTRIBUTE_DEPTH) && reads_back(value);
    match attributes.iter().find(|(_, value)| !is_storable(value)) {
        Some((name, _)) => Err(Error::UnstorableAttribute(name.clone())),
        None => Ok(()),
    }
}

fn nests_within(value: &Value, levels: usize) -> bool {
    let fits = |inner| nests_within(inner, levels - 1);
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(fits),
        Value::Object(fields) => levels > 0 && fields.values().all(fits),
        _ => true,
    }
}
