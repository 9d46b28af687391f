//! From `--store` to an open store.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use eve_instr_loader::Loader;
use eve_instr_store::{HistoryStore, MemoryStore, PostgresStore, SqliteStore};

use crate::{args::Options, exit::Usage, ui};

const NOT_A_STORE: &str = "--store takes a postgres:// URL or a file's path; put ./ before a name \
    that holds `:` or `=`";

/// Whether a command may make the store, if there is none yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Create,
    Existing,
    /// As `Existing`, but a backup or an erasure must not seem done when `--store` is mistyped, or
    /// the command is run in the wrong folder.
    Required,
}

pub(super) async fn open(
    options: &Options,
    loader: &Loader,
    access: Access,
) -> Result<Arc<dyn HistoryStore>> {
    const DEFAULT_FILE: &str = "sessions.db";
    refuse_options_in_env_files(options, loader)?;
    let path = match options.store.as_deref() {
        Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
            return Ok(Arc::new(PostgresStore::connect(url).await?));
        }
        // The value is not repeated, as it may hold a password.
        Some(store) if store.is_empty() || resembles_address(store) => {
            bail!(Usage(NOT_A_STORE))
        }
        Some(path) => path.into(),
        None if access != Access::Create => loader.state_folder()?.join(DEFAULT_FILE),
        None => {
            let advice = "cannot make .eve-instr/ in the project; name another place with --store";
            loader.create_state_folder().context(advice)?.join(DEFAULT_FILE)
        }
    };
    Ok(match access {
        Access::Create => Arc::new(SqliteStore::open(path)?),
        Access::Existing | Access::Required => match SqliteStore::open_existing(&path)? {
            Some(store) => Arc::new(store),
            None if access == Access::Required && options.store.is_some() => {
                bail!("there is no store at {}; check --store", path.display())
            }
            None if access == Access::Required && !loader.has_agent() => {
                bail!(
                    "there is no agent and no store here; go to the project's folder, or name it with -C"
                )
            }
            None => {
                if options.store.is_some() {
                    let notice = format!("there is no store at {} yet", path.display());
                    ui::say(ui::Level::Warning, notice);
                }
                Arc::new(MemoryStore::default())
            }
        },
    })
}

/// Options are never read from `.env`, or a project could send its user's keys elsewhere. Ignoring
/// such an option would send prompts or sessions to the wrong place, so it is refused.
fn refuse_options_in_env_files(options: &Options, loader: &Loader) -> Result<()> {
    let variables = loader.variables().unwrap_or_default();
    let Options { model, base_url, store, tenant, .. } = options;
    for (is_given, option, name) in [
        (model.is_some(), "--model", "EVE_INSTR_MODEL"),
        (base_url.is_some(), "--base-url", "EVE_INSTR_BASE_URL"),
        (store.is_some(), "--store", "EVE_INSTR_STORE"),
        (tenant.is_some(), "--tenant", "EVE_INSTR_TENANT"),
    ] {
        if variables.get(name).is_some_and(|value| !value.is_empty()) && !is_given {
            bail!(
                "{name} is set in a .env file, from which no option is read; export it, or pass {option}"
            );
        }
    }
    Ok(())
}

/// A mistyped URL or a connection string must not become the name of a new SQLite file. A single
/// letter before a colon is a drive.
fn resembles_address(store: &str) -> bool {
    let first = store.split(['/', '\\']).next().unwrap_or_default();
    first.find([':', '=']).is_some_and(|at| at > 1)
}
