//! `prune`: removing sessions by age or by caller.

use std::time::Duration;

use anyhow::{Result, bail};
use eve_instr_runtime::{Prune, Pruned};
use serde_json::json;

use super::memory;
use crate::{
    args::{self, Format},
    exit::Usage,
    project::{Access, Project},
    ui::{self, Level, text},
};

/// Remove old sessions, or a caller's sessions and memories
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr prune --older-than 30d\n  \
    eve-instr prune --caller c-17 --yes")]
pub(crate) struct Args {
    /// Those that have been left alone for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = args::age)]
    older_than: Option<Duration>,
    /// Those in which this caller has sent a turn, and that caller's stored memories
    #[arg(long, value_name = "ID", value_parser = args::caller_id)]
    caller: Option<String>,
    /// Remove them. Without it, this only says what would go
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn run(
    project: &Project,
    Args { older_than, caller, yes, format }: Args,
) -> Result<()> {
    let prune = match (caller, older_than) {
        (Some(caller), Some(age)) => Prune::caller(caller).and_older_than(age),
        (Some(caller), None) => Prune::caller(caller),
        (None, Some(age)) => Prune::older_than(age),
        (None, None) => bail!(Usage("say what to remove, with --older-than, --caller or both")),
    };
    let prune = if yes { prune } else { prune.dry_run() };
    let runtime = project.stored(Access::Required).await?;
    let Pruned { sessions, documents, memories, kept_memories, decided_in, .. } =
        project.tenant(&runtime).prune(&prune).await?;
    let [memories, kept_memories] =
        [memories, kept_memories].map(|all| all.iter().map(memory::short_name).collect::<Vec<_>>());
    if format.json {
        ui::print_json(&json!({
            "removed": yes,
            "sessions": sessions,
            "memories": memories,
            "kept_memories": kept_memories,
            "decided_in": decided_in,
        }))?;
    } else {
        let verb = if yes { "Removed" } else { "Would remove" };
        let names =
            if memories.is_empty() { String::new() } else { format!(" ({})", memories.join(", ")) };
        ui::print(&ui::paragraph(&format!(
            "{verb} {}{names}.",
            text::holdings(&sessions, documents)
        )))?;
    }
    if !kept_memories.is_empty() {
        let kept = kept_memories.join(", ");
        ui::say(
            Level::Warning,
            format!(
                "these memories have to do with the caller, and stay since they may be shared: {kept}"
            ),
        );
        ui::say(Level::Hint, "`eve-instr memory delete SCOPE` removes one");
    }
    if !decided_in.is_empty() {
        let others = text::some_sessions(&decided_in);
        ui::say(
            Level::Warning,
            format!(
                "the caller's id, attributes and notes stay where they decided for others: {others}"
            ),
        );
        ui::say(
            Level::Hint,
            "`eve-instr sessions --decided-by ID` lists those, and `delete` removes one",
        );
    }
    if !yes && (documents > 0 || !sessions.is_empty()) {
        ui::say(
            Level::Hint,
            "`eve-instr sessions` with the same options lists them, and --yes removes them",
        );
    }
    if project.shares_store(&runtime).await? {
        ui::say(
            Level::Hint,
            "other tenants have sessions here, and each is pruned with its own --tenant",
        );
    }
    Ok(())
}
