//! Gives options that are written in snake case the names that the AI SDK has for them.

use super::{snake_case, table};
use crate::request::{checks::RESTRICTIONS, json::Json};

/// The options that code reads by their path, and that are neither in the table nor restrictions.
const READ_BY_PATH: &[&str] = &[
    "gateway.sessionAffinity",
    "anthropic.thinking.budgetTokens",
    "anthropic.thinking.blockBinding",
    "openai.allowedTools.toolNames",
    "openrouter.cacheControl",
    "openrouter.serviceTier",
];
/// The most names in the path of a known option.
const DEEPEST: usize = 3;

/// `all` with the AI SDK's names, and the path of an option whose two spellings have different values.
pub(super) fn respell(mut all: Json) -> (Json, Option<String>) {
    let mut conflict = None;
    if let Json::Object(groups) = &mut all
        && let Some(providers) = groups.get_mut("providerOptions")
    {
        respell_under(&[], providers, &mut conflict);
    }
    (all, conflict)
}

fn respell_under(parents: &[&str], options: &mut Json, conflict: &mut Option<String>) {
    let Json::Object(fields) = options else { return };
    for (written, mut value) in std::mem::take(fields) {
        let name = sdk_name(parents, &written).unwrap_or(&written);
        let path = [parents, &[name]].concat();
        if path.len() < DEEPEST {
            respell_under(&path, &mut value, conflict);
        }
        if fields.get(name).is_some_and(|other| *other != value) {
            *conflict = Some(path.join("."));
        }
        fields.insert(name.into(), value);
    }
}

fn sdk_name(parents: &[&str], written: &str) -> Option<&'static str> {
    if !written.contains('_') {
        return None;
    }
    let by_path = RESTRICTIONS.iter().map(|(path, _)| path).chain(READ_BY_PATH);
    let by_path = by_path.filter_map(|path| path.rsplit_once('.'));
    let by_path = by_path.filter(|(above, _)| above.split('.').eq(parents.iter().copied()));
    let in_table = if let [provider] = parents { table::names(provider) } else { Vec::new() };
    by_path.map(|(_, name)| name).chain(in_table).find(|name| snake_case(name) == written)
}
