//! Refuses a call whose options the route cannot honour.

use eve_instr_model::{CallOptions, Prompt, ToolChoice};

use super::{json::Json, options::with_conflict};
use crate::dialect::{Dialect, Quirk};

/// The body fields that options may not set, because they carry the prompt or the client relies on them.
pub(super) const RESERVED: &[&str] =
    &["model", "stream", "messages", "input", "system", "instructions", "tools"];

/// The options that restrict where data goes, each with the providers that honour it.
pub(super) const RESTRICTIONS: &[(&str, &[&str])] = &[
    ("gateway.zeroDataRetention", &["gateway"]),
    ("gateway.disallowPromptTraining", &["gateway"]),
    ("gateway.only", &["gateway"]),
    ("gateway.headquarters", &["gateway"]),
    ("anthropic.inferenceGeo", &["anthropic", "gateway"]),
    ("openrouter.provider.zdr", &["openrouter"]),
    ("openrouter.provider.dataCollection", &["openrouter"]),
    ("openrouter.provider.only", &["openrouter"]),
    ("openrouter.provider.ignore", &["openrouter"]),
];

/// Refuses options that the route cannot honour, with the reason.
pub(crate) fn check(dialect: &Dialect, options: &CallOptions) -> Result<(), String> {
    let (all, conflict) = with_conflict(options);
    // Merged options do not say which spelling came from the stronger source.
    if let Some(path) = conflict {
        return Err(format!(
            "`providerOptions.{path}` is also given in snake case, with another value; spell it \
             in one way wherever it is set"
        ));
    }
    let option = |path: &str| all.get("providerOptions")?.at(path);
    for (path, providers) in RESTRICTIONS {
        let Some(value) = option(path) else { continue };
        let restricts = *value.value() != false && value.value() != "allow";
        // A direct route to a listed provider satisfies `gateway.only`.
        let names_this_one = *path == "gateway.only"
            && !dialect.own_server
            && value.items().contains(&Json::scalar(&*dialect.provider));
        if restricts && !names_this_one && !providers.contains(&&*dialect.provider) {
            return Err(format!(
                "`providerOptions.{path}` restricts where data goes, and this route cannot honour \
                 it; use an id that starts with `{}/`, or remove the option",
                providers[0]
            ));
        }
    }
    if let Some(name) = RESERVED.iter().find(|name| options.extra_body.contains_key(**name)) {
        return Err(format!("the body field `{name}` is written by the client; leave it out"));
    }
    if dialect.has(Quirk::NoForcedTools) && options.tool_choice.iter().any(|it| it.forces_a_call())
    {
        return Err("this model cannot be made to call a tool; leave the choice to it".into());
    }
    Ok(())
}

pub(crate) fn check_tool_choice(prompt: &Prompt) -> Result<(), String> {
    let tools = prompt.tools.specs();
    match &prompt.options.tool_choice {
        Some(ToolChoice::Named(name)) if !tools.iter().any(|tool| tool.name == *name) => {
            Err(format!("the tool choice names `{name}`, which is not among the agent's tools"))
        }
        _ => Ok(()),
    }
}
