//! `memory`: the documents that `fileMemory` keeps in the store.

use std::collections::HashMap;

use anyhow::{Result, bail};
use console::Alignment::{Left, Right};
use eve_instr_model::{
    Timestamp,
    memory::{FileMemory, MemoryScope},
};
use eve_instr_runtime::StoredMemory;
use serde::Serialize;
use serde_json::json;

use crate::{
    project::{Project, StoreOpenMode},
    ui::{self, say, table::table, text},
};

/// List, show or delete what `fileMemory` keeps in the store
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr memory list\n  eve-instr memory show profile/ann")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: MemoryCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum MemoryCommand {
    /// List the memories, one for each scope
    List,
    /// Show the notes of one memory
    Show(ScopeArg),
    /// Erase one memory. Sessions that recalled it keep it in their journals
    Delete(ScopeArg),
}

#[derive(clap::Args)]
struct ScopeArg {
    /// A scope as `memory list` shows it, or just its part after the first `/`
    scope: String,
}

/// A memory, with the name that the command line uses for it.
#[derive(Serialize)]
struct NamedMemory<'a> {
    scope: String,
    owner: &'a Option<String>,
    updated: Timestamp,
    /// `None` if the document is damaged.
    notes: Option<Vec<MemoryNote>>,
    #[serde(skip)]
    stored: &'a StoredMemory,
}

#[derive(Serialize)]
struct MemoryNote {
    index: u64,
    text: String,
}

pub(crate) async fn run(project: &Project, Args { action, json }: Args) -> Result<()> {
    let tenant = project.stored(StoreOpenMode::Existing).await?.tenant;
    let stored = tenant.memories().await?;
    let memories = named(&stored);
    match action {
        MemoryCommand::List => list(&memories, json),
        MemoryCommand::Show(ScopeArg { scope }) => show(find(&memories, &scope)?, json),
        MemoryCommand::Delete(ScopeArg { scope }) => {
            let NamedMemory { scope, stored, .. } = find(&memories, &scope)?;
            tenant.delete_memory(stored).await?;
            if json {
                return ui::print_json(&json!({ "deleted": scope }));
            }
            say!(Note, "Deleted memory {}.", text::one_line(scope));
            Ok(())
        }
    }
}

fn list(memories: &[NamedMemory<'_>], json: bool) -> Result<()> {
    if json {
        return ui::print_json(&memories);
    }
    if memories.is_empty() {
        say!(Note, "There are no memories yet; a slot with `fileMemory()` saves them here.");
        return Ok(());
    }
    let rows = memories.iter().map(|NamedMemory { scope, updated, notes, .. }| {
        let notes = notes.as_ref().map_or("damaged".into(), |notes| notes.len().to_string());
        [scope.clone(), notes, text::local_time(*updated)]
    });
    Ok(ui::print(&table([("Scope", Left), ("Notes", Right), ("Updated", Left)], rows))?)
}

fn show(memory: &NamedMemory<'_>, json: bool) -> Result<()> {
    if json {
        return ui::print_json(memory);
    }
    let Some(notes) = &memory.notes else {
        say!(Warning, "the document is damaged, and is shown as it is stored");
        return Ok(ui::print(&text::escape_for_terminal(&memory.stored.content))?);
    };
    if notes.is_empty() {
        say!(Note, "All of its notes have been removed.");
    }
    let line = |MemoryNote { index, text: note }: &MemoryNote| {
        format!("{index}: {}\n", text::one_line(note))
    };
    Ok(ui::print(&notes.iter().map(line).collect::<String>())?)
}

fn find<'a>(memories: &'a [NamedMemory<'a>], wanted: &str) -> Result<&'a NamedMemory<'a>> {
    let has = |name: fn(&StoredMemory) -> String| -> Vec<_> {
        memories.iter().filter(|memory| name(memory.stored) == wanted).collect()
    };
    let forms: [fn(&StoredMemory) -> String; 3] = [StoredMemory::name, short_name, short_value];
    let near = forms.into_iter().map(has).find(|found| !found.is_empty()).unwrap_or_default();
    match near[..] {
        [only] => Ok(only),
        [] => {
            bail!("there is no memory `{wanted}`; `eve-instr memory list` shows those that exist")
        }
        _ => {
            let names: Vec<_> = near.iter().map(|memory| text::shell_word(&memory.scope)).collect();
            bail!("`{wanted}` has several memories; name one of {}", names.join(", "))
        }
    }
}

fn named(stored: &[StoredMemory]) -> Vec<NamedMemory<'_>> {
    let named = names(stored).into_iter().zip(stored).map(|(scope, stored)| {
        let note = |(index, text)| MemoryNote { index, text };
        let notes =
            FileMemory::notes(&stored.content).ok().map(|it| it.into_iter().map(note).collect());
        NamedMemory { scope, owner: &stored.owner, updated: stored.updated, notes, stored }
    });
    named.collect()
}

/// Names each memory `NAMESPACE/VALUE`, or by its full name if that short name is ambiguous.
pub(super) fn names(memories: &[StoredMemory]) -> Vec<String> {
    let mut counts = HashMap::new();
    for memory in memories {
        *counts.entry(short_name(memory)).or_insert(0) += 1;
    }
    let unique = |memory| Some(short_name(memory)).filter(|name| counts[name] == 1);
    memories.iter().map(|memory| unique(memory).unwrap_or_else(|| memory.name())).collect()
}

fn short_name(memory: &StoredMemory) -> String {
    format!("{}/{}", memory.namespace, short_value(memory))
}

/// Joins the parts of a memory's scope, showing a `byPrincipal` part as just the caller's id.
fn short_value(memory: &StoredMemory) -> String {
    let short = |part: &String| MemoryScope::principal_in(part).unwrap_or_else(|| part.clone());
    memory.scope.iter().map(short).collect::<Vec<_>>().join("/")
}
