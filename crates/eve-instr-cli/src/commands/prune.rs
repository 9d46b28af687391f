//! `prune`: removing sessions that the options choose.

use anyhow::{Context, Result, bail};
use eve_instr_runtime::{Prune, Pruned};
use serde_json::json;

use super::memory;
use crate::{
    args::Format,
    exit::UsageError,
    project::{Access, Project},
    selection::{Selection, SessionName},
    ui::{self, say, text},
};

/// Remove old sessions, or a caller's sessions and memories
#[derive(clap::Args)]
#[command(
    after_help = "--caller also removes the caller's stored memories, unless an option other than \
    --older-than narrows it.\n\nExamples:\n  eve-instr prune --older-than 30d\n  \
    eve-instr prune --caller c-17 --yes"
)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Remove them. Without it, this only says what would go
    #[arg(long)]
    yes: bool,
    /// Succeed although memories stay that the caller has written and others may share
    #[arg(long, requires = "caller")]
    keep_shared: bool,
    #[command(flatten)]
    format: Format,
}

const DRY_RUN: &str =
    "`eve-instr sessions` with the same options lists them, and --yes removes them";
const NO_CONDITION: &str = "say what to remove, with an option such as --older-than or --caller";

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    // An unset shell variable would otherwise choose every session.
    if [&args.selection.search, &args.selection.told]
        .into_iter()
        .flatten()
        .any(|text| text.trim().is_empty())
    {
        bail!(UsageError(
            "--search and --told need a text here, since every session matches a blank one"
        ));
    }
    if args.selection.all_tenants {
        return prune_all_tenants(project, args).await;
    }
    let Args { selection, yes, keep_shared, format } = args;
    let Selection { caller, older_than, .. } = selection.clone();
    let is_whole_caller =
        selection == Selection { caller: caller.clone(), older_than, ..Selection::default() };
    let prune = match caller.filter(|_| is_whole_caller) {
        Some(caller) => older_than.into_iter().fold(Prune::caller(caller), Prune::and_older_than),
        None => Prune::matching(selection.query()).context(UsageError(NO_CONDITION))?,
    };
    let prune = if yes { prune } else { prune.dry_run() };
    let stored = project.stored(Access::Required).await?;
    let mut pruned = stored.tenant.prune(&prune).await?;
    if selection.caller.is_some() && is_whole_caller {
        for stored in project.subagent_stores()? {
            let more = stored.tenant.prune(&prune).await?;
            pruned.sessions.extend(more.sessions);
            pruned.documents += more.documents;
            pruned.memories.extend(more.memories);
            pruned.kept_memories.extend(more.kept_memories);
            pruned.decided_in.extend(more.decided_in);
            pruned.unsearched.extend(more.unsearched);
        }
    }
    let Pruned { sessions, documents, memories, kept_memories, decided_in, unsearched, .. } =
        pruned;
    let removed_memories = memories.len();
    let names = memory::names(&[memories, kept_memories].concat());
    let (memories, kept_memories) = names.split_at(removed_memories);
    if format.json {
        ui::print_json(&json!({
            "removed": yes,
            "sessions": sessions,
            "memories": memories,
            "kept_memories": kept_memories,
            "decided_in": decided_in,
            "unsearched": unsearched,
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
    if selection.caller.is_some() && !is_whole_caller {
        say!(Warning, "the caller's memories stay, since other options narrow --caller");
    }
    if !unsearched.is_empty() {
        let recorded = text::some_sessions(&unsearched);
        say!(Warning, "could not search {recorded}, since a recording from eve names no caller");
        say!(
            Hint,
            "choose among those with --session or --search, and remove them from the recording too"
        );
    }
    if !decided_in.is_empty() {
        let others = text::some_sessions(&decided_in);
        say!(
            Warning,
            "the caller's id, attributes and notes stay where they decided for others: {others}"
        );
        say!(Hint, "`eve-instr sessions --decided-by ID` lists those, and `delete` removes one");
    }
    if !yes && (documents > 0 || !sessions.is_empty()) {
        say!(Hint, "{DRY_RUN}");
    }
    if stored.has_other_tenants().await? {
        say!(Hint, "other tenants have sessions here, and each is pruned with its own --tenant");
    }
    report_kept(kept_memories, yes && !keep_shared)
}

/// An erasure that leaves some of the caller's words behind fails, unless that was asked for.
fn report_kept(memories: &[String], is_failure: bool) -> Result<()> {
    if memories.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = memories.iter().map(|name| text::shell_word(name)).collect();
    let kept = format!(
        "these memories may hold what the caller wrote, and stay since others may share them: {}",
        names.join(", ")
    );
    if is_failure {
        bail!("{kept}; remove each with `eve-instr memory delete SCOPE`, or pass --keep-shared");
    }
    say!(Warning, "{kept}");
    say!(Hint, "`eve-instr memory delete SCOPE` removes one");
    Ok(())
}

async fn prune_all_tenants(
    project: &Project,
    Args { selection, yes, format, .. }: Args,
) -> Result<()> {
    if selection.caller.is_some() || selection.decided_by.is_some() {
        bail!(UsageError(
            "one id may be different people in two tenants; prune each with its own --tenant"
        ));
    }
    if !selection.has_conditions() {
        bail!(UsageError(NO_CONDITION));
    }
    let stored = project.stored(Access::Required).await?;
    let mut chosen = selection.all(&stored).await?;
    chosen.sort();
    // Every tenant is opened first, so that an unknown tenant stops the command before anything goes.
    let groups = chosen.chunk_by(|a, b| a.tenant == b.tenant);
    let groups = groups.map(|group| Ok((group[0].open_tenant(&stored)?, group)));
    let mut removed = Vec::new();
    for (tenant, group) in groups.collect::<Result<Vec<_>>>()? {
        // The conditions apply again, since a session may have been used since it was chosen.
        let query = selection.query().ids(group.iter().map(|name| name.id.clone()));
        let prune = Prune::matching(query).context(UsageError(NO_CONDITION))?;
        let pruned = tenant.prune(&if yes { prune } else { prune.dry_run() }).await?;
        let name = |id| SessionName { tenant: group[0].tenant.clone(), id };
        removed.extend(pruned.sessions.into_iter().map(name));
    }
    if format.json {
        return ui::print_json(&json!({ "removed": yes, "sessions": removed }));
    }
    let verb = if yes { "Removed" } else { "Would remove" };
    ui::print(&ui::paragraph(&format!("{verb} {}.", text::some_sessions(&removed))))?;
    if !yes && !removed.is_empty() {
        say!(Hint, "{DRY_RUN}");
    }
    Ok(())
}
