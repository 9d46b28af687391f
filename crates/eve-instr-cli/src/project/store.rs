//! Opens the store that `--store` names, or the project's default store.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail};
use eve_instr_loader::Loader;
use eve_instr_store::{HistoryStore, MemoryStore, PostgresStore, SqliteStore};
use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::{args::GlobalOptions, exit::UsageError, ui::say};

const NOT_A_STORE: &str = "--store takes a postgres:// URL or a file's path; put ./ before a name \
    that holds `:` or `=`";
/// The characters of a subagent's name that are percent-encoded in the name of its store.
const ESCAPED: &[u8] = b"%/\\:";

/// What a command does when the store does not exist yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StoreOpenMode {
    Create,
    Existing,
    /// Like `Existing`, but fails if `--store` is mistyped or the command runs in the wrong folder, so that a
    /// backup or an erasure cannot falsely appear to succeed.
    Required,
}

impl StoreOpenMode {
    /// `Required` if `--fail-on` is given, so that a mistyped `--store` is named.
    pub(crate) fn for_gate(has_gate: bool) -> Self {
        if has_gate { Self::Required } else { Self::Existing }
    }
}

pub(super) async fn open(
    options: &GlobalOptions,
    loader: &Loader,
    access: StoreOpenMode,
) -> Result<Arc<dyn HistoryStore>> {
    // Each subagent has its own file, so the main agent never continues or diffs a subagent's sessions.
    let default_file = options.subagent.as_deref().map_or("sessions.db".into(), |name| {
        let escape =
            |name: String, byte: &u8| name.replace(char::from(*byte), percent_encode_byte(*byte));
        format!("sessions.{}.db", ESCAPED.iter().fold(name.to_owned(), escape))
    });
    let path = match options.store.as_deref() {
        Some(url) if PostgresStore::is_url(url) => {
            return Ok(Arc::new(PostgresStore::connect(url).await?));
        }
        // The error omits the value, which may hold a password.
        Some(store) if store.is_empty() || resembles_address(store) => {
            bail!(UsageError(NOT_A_STORE))
        }
        Some(path) => path.into(),
        None if access != StoreOpenMode::Create => loader.state_folder()?.join(default_file),
        None => {
            let advice = "cannot make .eve-instr/ in the project; name another place with --store";
            loader.create_state_folder().context(advice)?.join(default_file)
        }
    };
    Ok(match access {
        StoreOpenMode::Create => Arc::new(SqliteStore::open(path)?),
        StoreOpenMode::Existing | StoreOpenMode::Required => {
            match SqliteStore::open_existing(&path)? {
                Some(store) => Arc::new(store),
                None if names_unknown_subagent(options, loader) => {
                    return Err(loader.load().err().context("there is no such subagent")?.into());
                }
                None if access == StoreOpenMode::Required && options.store.is_some() => {
                    bail!("there is no store at {}; check --store", path.display())
                }
                None if access == StoreOpenMode::Required && !loader.has_agent() => {
                    bail!(
                        "there is no agent and no store here; go to the project's folder, or name it with -C"
                    )
                }
                None => {
                    if options.store.is_some() {
                        say!(Warning, "there is no store at {} yet", path.display());
                    }
                    Arc::new(MemoryStore::default())
                }
            }
        }
    })
}

/// Detects a mistyped `--subagent`, which would otherwise look like a subagent with no sessions.
fn names_unknown_subagent(options: &GlobalOptions, loader: &Loader) -> bool {
    options.subagent.is_some() && options.manifest.is_none() && !loader.has_agent()
}

/// Opens each subagent's default store, by subagent name. Empty if `--store` or `--subagent` is given.
pub(super) fn of_subagents(
    options: &GlobalOptions,
    loader: &Loader,
) -> Result<BTreeMap<String, SqliteStore>> {
    let (folder, mut stores) = (loader.state_folder()?, BTreeMap::new());
    if options.store.is_some() || options.subagent.is_some() || !folder.exists() {
        return Ok(stores);
    }
    for entry in folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        if let Some(name) = file.strip_prefix("sessions.").and_then(|it| it.strip_suffix(".db")) {
            let name = percent_decode_str(name).decode_utf8_lossy();
            stores.extend(
                SqliteStore::open_existing(folder.join(&file))?.map(|it| (name.into(), it)),
            );
        }
    }
    Ok(stores)
}

/// Whether `store` looks like a mistyped URL or a connection string, which must not become the name of a new
/// SQLite file. A single letter before a colon is a Windows drive.
fn resembles_address(store: &str) -> bool {
    let first = store.split(['/', '\\']).next().unwrap_or_default();
    first.find([':', '=']).is_some_and(|at| at > 1)
}
