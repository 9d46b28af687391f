//! The state and skill files that code reads and writes while a job runs.

use eve_instr_model::{BoxError, Context, JsonText, Skill, host::Evaluation};
use serde_json::json;

/// The state's JSON, as a string or null, with an `owner` that is unique among the sessions in use.
pub(super) fn read_state(context: &Context, name: &str) -> Result<String, BoxError> {
    let owner =
        json!([context.tenant(), context.session_id(), Evaluation::of(context).step.state.id()]);
    let value = context.state(name);
    Ok(json!({ "owner": owner, "json": value.as_ref().map(JsonText::as_str) }).to_string())
}

pub(super) fn write_state(context: &Context, name: &str, json: String) -> Result<(), BoxError> {
    Ok(context.set_state(name, JsonText::parse(json)?)?)
}

/// The text of one of a skill's files, as JSON.
pub(super) fn skill_file(context: &Context, name: &str, path: &str) -> Result<String, BoxError> {
    let skill = context.skill(name).ok_or_else(|| format!("there is no skill `{name}`"))?;
    let Some(path) = Skill::supporting_path(path) else {
        return Ok(serde_json::to_string(&skill.content)?);
    };
    let text = match skill.files.get(path) {
        Some(Some(text)) => text,
        Some(None) => return Err(format!("`{path}` of the skill `{name}` is not text").into()),
        None => return Err(format!("the skill `{name}` has no file `{path}`").into()),
    };
    Ok(serde_json::to_string(text)?)
}
