//! `prune`: removing sessions that the options choose.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use eve_instr_runtime::{Error, Prune, Pruned, SessionQuery};
use serde_json::{Value, json};

use super::memory;
use crate::{
    args::OutputFormat,
    exit::{AlreadyReported, UsageError},
    project::{Project, StoreOpenMode, TenantSessions},
    selection::{self, SessionRef, SessionSelection},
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
    selection: SessionSelection,
    /// Remove them. Without it, this only says what would go
    #[arg(long)]
    yes: bool,
    /// Succeed although shared memories, successors or recordings stay that may hold the caller's words
    #[arg(long, requires = "caller")]
    keep_shared: bool,
    #[command(flatten)]
    format: OutputFormat,
}

const INCOMPLETE: &str = "some of the caller's words may remain; remove what is named above, or \
    pass --keep-shared";

impl Args {
    /// The `--caller` id, if no other option except `--older-than` narrows the selection.
    fn whole_caller(&self) -> Option<&String> {
        let SessionSelection { caller, older_than, .. } = self.selection.clone();
        let is_whole = self.selection
            == SessionSelection { caller, older_than, ..SessionSelection::default() };
        self.selection.caller.as_ref().filter(|_| is_whole)
    }

    /// Builds a `Prune` of a caller's sessions and memories, or else of the sessions that match `query`.
    fn prune(&self, query: SessionQuery) -> Result<Prune> {
        let ages = self.selection.older_than.into_iter();
        let prune = match self.whole_caller() {
            Some(caller) => ages.fold(Prune::caller(caller), Prune::and_older_than),
            None => Prune::matching(query).context(UsageError(
                "say what to remove, with an option such as --older-than or --caller, and no blank --search or --told",
            ))?,
        };
        Ok(if self.yes { prune } else { prune.dry_run() })
    }
}

pub(crate) async fn run(project: &Project, args: Args) -> Result<()> {
    let prune = args.prune(args.selection.query())?;
    let stored = project.stored(StoreOpenMode::Required).await?;
    // This is no error, so that an erasure can be repeated.
    for id in args.selection.missing(&stored).await? {
        say!(Warning, "{}", Error::NotFound(id));
    }
    if args.selection.all_tenants {
        return prune_all_tenants(stored, &args).await;
    }
    let is_whole_caller = args.whole_caller().is_some();
    let Args { selection, yes, keep_shared, format } = args;
    let mut stores = vec![(None, stored)];
    if is_whole_caller {
        stores.extend(project.subagent_stores()?.into_iter().map(|(name, it)| (Some(name), it)));
    }
    let (mut reports, mut has_recorded, mut has_other_tenants) = (Vec::new(), false, false);
    for (subagent, stored) in stores {
        let recorded =
            BTreeSet::from_iter(selection.recorded(&stored).await?.into_iter().map(|it| it.id));
        let pruned = stored.tenant.prune(&prune).await?;
        has_recorded |= pruned.sessions.iter().any(|id| recorded.contains(id));
        has_other_tenants |= stored.has_other_tenants().await?;
        reports.push(StorePruneReport::new(subagent, pruned));
    }
    if format.json {
        let mut report = reports[0].as_json();
        report["removed"] = yes.into();
        for other in &reports[1..] {
            report["subagents"][other.subagent.as_deref().unwrap_or_default()] = other.as_json();
        }
        ui::print_json(&report)?;
    } else {
        let shown = reports.iter().filter(|it| it.subagent.is_none() || it.removes_any());
        ui::print(&shown.map(|report| report.sentence(yes)).collect::<String>())?;
    }
    if selection.caller.is_some() && !is_whole_caller {
        say!(Warning, "the caller's memories stay, since other options narrow --caller");
    }
    // An erasure that may leave some of the caller's text behind fails, unless `--keep-shared` is given.
    let fails = yes
        && is_whole_caller
        && !keep_shared
        && reports.iter().any(StorePruneReport::may_leave_words);
    reports.iter().for_each(|report| report.warn_of_what_stays());
    hint_after(has_recorded, !yes && reports.iter().any(StorePruneReport::removes_any));
    if has_other_tenants {
        say!(Hint, "other tenants have sessions here, and each is pruned with its own --tenant");
    }
    if fails {
        say!(Error, "{INCOMPLETE}");
        bail!(AlreadyReported);
    }
    Ok(())
}

/// The sessions and named memories that were pruned in one store.
struct StorePruneReport {
    /// `None` for the command's own store.
    subagent: Option<String>,
    pruned: Pruned,
    memories: Vec<String>,
    kept_memories: Vec<String>,
}

impl StorePruneReport {
    fn new(subagent: Option<String>, pruned: Pruned) -> Self {
        let mut memories = memory::names(&[&pruned.memories[..], &pruned.kept_memories].concat());
        let kept_memories = memories.split_off(pruned.memories.len());
        Self { subagent, pruned, memories, kept_memories }
    }

    fn removes_any(&self) -> bool {
        self.pruned.documents > 0 || !self.pruned.sessions.is_empty()
    }

    fn may_leave_words(&self) -> bool {
        let Pruned { kept_memories, successors, unsearched, .. } = &self.pruned;
        !(kept_memories.is_empty() && successors.is_empty() && unsearched.is_empty())
    }

    fn place(&self) -> String {
        self.subagent
            .as_ref()
            .map(|name| format!(" under --subagent {}", text::shell_word(name)))
            .unwrap_or_default()
    }

    fn as_json(&self) -> Value {
        json!({
            "sessions": self.pruned.sessions,
            "memories": self.memories,
            "kept_memories": self.kept_memories,
            "decided_in": self.pruned.decided_in,
            "successors": self.pruned.successors,
            "unsearched": self.pruned.unsearched,
        })
    }

    fn sentence(&self, is_done: bool) -> String {
        let mut what = text::holdings(&self.pruned.sessions, self.pruned.documents);
        if !self.memories.is_empty() {
            what += &format!(" ({})", self.memories.join(", "));
        }
        removal(is_done, &(what + &self.place()))
    }

    fn warn_of_what_stays(&self) {
        let place = self.place();
        selection::warn_of_unsearched(&self.pruned.unsearched, &place);
        if !self.pruned.decided_in.is_empty() {
            let others = text::some_sessions(&self.pruned.decided_in) + &place;
            say!(
                Warning,
                "the caller's id, attributes and notes stay where they decided for others: {others}"
            );
            say!(
                Hint,
                "`eve-instr sessions --decided-by ID` lists those, and `delete` removes one"
            );
        }
        if !self.pruned.successors.is_empty() {
            let others = text::some_sessions(&self.pruned.successors) + &place;
            say!(
                Warning,
                "the caller's words may have been copied into successors of other callers, which stay: {others}"
            );
            say!(Hint, "--json lists those, and `eve-instr delete` removes one");
        }
        if self.kept_memories.is_empty() {
            return;
        }
        let names: Vec<_> = self.kept_memories.iter().map(|name| text::shell_word(name)).collect();
        say!(
            Warning,
            "these memories may hold what the caller wrote, and stay since others may share them: {}{place}",
            names.join(", ")
        );
        say!(Hint, "`eve-instr memory delete SCOPE` removes one");
    }
}

fn removal(is_done: bool, what: &str) -> String {
    ui::paragraph(&format!("{} {what}.", if is_done { "Removed" } else { "Would remove" }))
}

async fn prune_all_tenants(stored: TenantSessions, args: &Args) -> Result<()> {
    let (selection, yes) = (&args.selection, args.yes);
    if selection.caller.is_some() || selection.decided_by.is_some() {
        bail!(UsageError(
            "one id may be different people in two tenants; prune each with its own --tenant"
        ));
    }
    let mut chosen = selection.matching(&stored).await?;
    chosen.sort();
    let recorded = BTreeSet::from_iter(selection.recorded(&stored).await?);
    // Open every tenant first, so that an unknown tenant stops the command before anything is deleted.
    let groups = chosen.chunk_by(|a, b| a.tenant == b.tenant);
    let groups = groups.map(|group| Ok((group[0].open_tenant(&stored)?, group)));
    let mut removed = Vec::new();
    for (tenant, group) in groups.collect::<Result<Vec<_>>>()? {
        // The conditions apply again, since a session may have been used since it was chosen.
        let query = selection.query().ids(group.iter().map(|name| name.id.clone()));
        let pruned = tenant.prune(&args.prune(query)?).await?;
        let name = |id| SessionRef { tenant: group[0].tenant.clone(), id };
        removed.extend(pruned.sessions.into_iter().map(name));
    }
    if args.format.json {
        ui::print_json(&json!({ "removed": yes, "sessions": removed }))?;
    } else {
        ui::print(&removal(yes, &text::some_sessions(&removed)))?;
    }
    hint_after(removed.iter().any(|name| recorded.contains(name)), !yes && !removed.is_empty());
    Ok(())
}

fn hint_after(has_recorded: bool, would_remove: bool) {
    if has_recorded {
        selection::hint_at_recording();
    }
    if would_remove {
        say!(Hint, "`eve-instr sessions` with the same options lists them, and --yes removes them");
    }
}
