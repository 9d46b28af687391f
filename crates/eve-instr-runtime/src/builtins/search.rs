//! Deferred tools and skills, which no prompt lists, and the built-in tools that find and call them.

use std::cmp::Reverse;

use eve_instr_model::{JsonText, ToolCall, ToolOutput, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{invalid_input, skills::SkillSet};

pub(crate) const SEARCH_TOOL: &str = "eve__search";
/// The name of the built-in tool through which a model calls a deferred tool.
pub const CALL_TOOL: &str = "eve__tool";
const USUAL_RESULTS: usize = 10;
const MOST_RESULTS: usize = 50;
/// The most words of a query that are searched for. Later words are ignored.
const MOST_WORDS: usize = 32;

pub(crate) fn search_tool() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "A few words, or a name." },
            "limit": { "type": "integer", "minimum": 1, "maximum": MOST_RESULTS },
        },
        "required": ["query"],
        "additionalProperties": false,
    });
    ToolSpec::new(SEARCH_TOOL, "Finds tools and skills that are not listed.", schema)
}

pub(crate) fn call_tool() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "description": "The tool's name." },
            "input": { "type": "object", "description": "Input that fits the tool's signature." },
        },
        "required": ["name"],
        "additionalProperties": false,
    });
    ToolSpec::new(CALL_TOOL, "Calls a tool that eve__search found.", schema)
}

pub(crate) fn notice(has_tools: bool, has_skills: bool) -> Option<&'static str> {
    match (has_tools, has_skills) {
        (true, true) => Some(
            "There are more tools and skills than are listed. Find them with eve__search. \
             Then call a tool with eve__tool, or load a skill with eve__skill.",
        ),
        (true, false) => Some(
            "There are more tools than are listed. Find one with eve__search, and call it with eve__tool.",
        ),
        (false, true) => Some(
            "There are more skills than are listed. Find one with eve__search, and load it with eve__skill.",
        ),
        (false, false) => None,
    }
}

/// The call of a `deferred` tool that `call` wraps, if `call` is a call of [`CALL_TOOL`].
pub(crate) fn inner_call(call: &ToolCall, deferred: &[ToolSpec]) -> Option<ToolCall> {
    #[derive(Deserialize)]
    struct Request<'a> {
        name: String,
        #[serde(borrow)]
        input: Option<&'a RawValue>,
    }

    let arguments = (call.name == CALL_TOOL).then_some(&call.arguments)?;
    let Request { name, input } = serde_json::from_str(arguments).ok()?;
    let arguments = input.map_or("{}", RawValue::get).into();
    let is_deferred = deferred.iter().any(|spec| spec.name == name);
    is_deferred.then(|| ToolCall { id: call.id.clone(), name, arguments })
}

/// The arguments of a [`CALL_TOOL`] call that runs the tool `name` with `input`.
pub(crate) fn outer_arguments(name: &str, input: &str) -> String {
    format!(r#"{{"name":{},"input":{input}}}"#, json!(name))
}

/// Answers a call of [`CALL_TOOL`] that names no deferred tool.
pub(crate) fn no_such_tool() -> ToolOutput {
    ToolOutput::error(
        "`name` must be that of a tool which eve__search finds. Call a listed tool directly, and \
         load a skill with eve__skill.",
    )
}

#[derive(Serialize)]
#[serde(untagged)]
enum SearchMatch<'a> {
    Tool { tool: &'a str, description: &'a str, signature: &'a JsonText },
    Skill { skill: &'a str, description: &'a str },
}

impl SearchMatch<'_> {
    /// An exact name comes first, then words in the name, then words in the description.
    fn score(&self, words: &[&str]) -> (bool, usize, usize) {
        let (Self::Tool { tool: name, description, .. } | Self::Skill { skill: name, description }) =
            self;
        let (name, description) = (name.to_lowercase(), description.to_lowercase());
        let count_in = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
        (words_of(&name).eq(words.iter().copied()), count_in(&name), count_in(&description))
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Answers a call of [`SEARCH_TOOL`].
pub(crate) fn search(tools: &[ToolSpec], skills: &SkillSet, arguments: &str) -> ToolOutput {
    #[derive(Deserialize)]
    struct Request {
        query: String,
        limit: Option<usize>,
    }
    #[derive(Serialize)]
    struct Results<'a> {
        results: Vec<SearchMatch<'a>>,
        remaining: usize,
        searched: usize,
    }

    let Request { query, limit } = match serde_json::from_str(arguments) {
        Ok(request) => request,
        Err(error) => return invalid_input(error),
    };
    let query = query.to_lowercase();
    let words: Vec<_> = words_of(&query).take(MOST_WORDS).collect();
    if words.is_empty() {
        return invalid_input("`query` must have a word");
    }
    let tools = tools.iter().map(|spec| SearchMatch::Tool {
        tool: &spec.name,
        description: &spec.description,
        signature: &spec.input_schema,
    });
    let skills = skills
        .deferred()
        .map(|skill| SearchMatch::Skill { skill: &skill.name, description: &skill.description });
    let mut scored: Vec<_> =
        tools.chain(skills).map(|found| (found.score(&words), found)).collect();
    let searched = scored.len();
    scored.retain(|(score, _)| *score != (false, 0, 0));
    scored.sort_by_key(|(score, _)| Reverse(*score));
    let limit = limit.unwrap_or(USUAL_RESULTS).clamp(1, MOST_RESULTS);
    let remaining = scored.len().saturating_sub(limit);
    let results = scored.into_iter().take(limit).map(|(_, found)| found).collect();
    let answer = serde_json::to_string(&Results { results, remaining, searched });
    ToolOutput::ok(answer.expect("plain data always serializes"))
}
