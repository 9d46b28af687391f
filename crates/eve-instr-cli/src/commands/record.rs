//! `test --record`: a scenario from a stored session.

use std::path::Path;

use anyhow::{Result, bail};
use eve_instr_model::SessionId;
use eve_instr_review::PromptTest;

use super::init::write_new;
use crate::{
    exit::UsageError,
    project::Project,
    ui::{say, text},
};

pub(super) async fn record(
    project: &Project,
    id: SessionId,
    folder: &Path,
    name: &str,
) -> Result<()> {
    let name = name.strip_suffix(".toml").unwrap_or(name);
    let is_plain = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|letter| letter.is_alphanumeric() || "-_. ".contains(letter))
    };
    let file = format!("{name}.toml");
    if !name.split('/').all(is_plain) || file.split('/').any(PromptTest::ignores) {
        bail!(UsageError(
            "give the scenario a name of letters, digits, `-` and `_`, such as late-parcel"
        ));
    }
    let session = project.stored_session(id.clone()).await?;
    let scenario = eve_instr_review::record(&session).await?;
    // A recording holds the sessions of all its agents in one store.
    let subagent = match session.explain().await?.pop().and_then(|call| call.recorded) {
        Some(ran_on) => {
            ran_on.subagent.as_deref().map(|it| project.path_of_recorded(it)).transpose()?
        }
        None => project.subagent().map(String::from),
    };
    // A JSON string is a TOML string too.
    let subagent = subagent.map(|name| format!("subagent = {}\n", serde_json::json!(name)));
    let scenario = subagent.unwrap_or_default() + &scenario;
    let path = folder.join(file);
    if !write_new(&path, &scenario)? {
        bail!("{} exists already; choose another name, or remove it", path.display());
    }
    say!(Note, "wrote {}", path.display());
    say!(
        Warning,
        "it holds the text of session {id}: its inputs, callers, replies, tool results and memories; read it \
         before you commit it"
    );
    say!(Hint, "`eve-instr test {} --update` writes its snapshot", text::shell_word(name));
    Ok(())
}
