//! The options that every command takes.

use std::{
    collections::BTreeMap,
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
    time::Duration,
};

use anyhow::bail;
use clap::{Arg, Args, ValueHint, value_parser};
use eve_instr_loader::{EngineKind, Limits};
use eve_instr_model::TenantId;
use eve_instr_runtime::{RuntimeBuilder, providers::RouteOptions};

use super::shared::Seconds;

/// The options that `-h` lists. `--help` lists all.
const COMMON: [&str; 7] =
    ["directory", "model", "base_url", "store", "context_window", "engine", "manifest"];

/// The options that every command takes.
#[derive(Args)]
#[command(next_help_heading = "Global options", mut_args = as_global)]
pub(crate) struct GlobalOptions {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) directory: Option<PathBuf>,
    /// The model, or `echo` for an offline stand-in [default: the one in agent.ts]
    #[arg(long, env = "EVE_INSTR_MODEL", value_name = "PROVIDER/NAME")]
    pub(crate) model: Option<String>,
    /// A server to call in the provider's place
    #[arg(long, env = "EVE_INSTR_BASE_URL", hide_env_values = true, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// A SQLite file or a postgres:// URL [default: .eve-instr/sessions.db]
    #[arg(long, env = "EVE_INSTR_STORE", hide_env_values = true, value_name = "PATH|URL")]
    pub(crate) store: Option<String>,
    /// The model's window in tokens [default: from agent.ts, else the model's family, else 128000]
    #[arg(long, env = "EVE_INSTR_CONTEXT_WINDOW", value_name = "N")]
    pub(crate) context_window: Option<NonZeroU64>,
    /// How freely the model samples [default: the provider's]
    #[arg(long, env = "EVE_INSTR_TEMPERATURE", value_name = "NUMBER", value_parser = temperature)]
    pub(crate) temperature: Option<f64>,
    /// The most tokens that a reply may have
    #[arg(long, env = "EVE_INSTR_MAX_OUTPUT_TOKENS", value_name = "N")]
    pub(crate) max_output_tokens: Option<NonZeroU64>,
    /// How long one model call may take, with its retries [default: no limit]
    #[arg(long, env = "EVE_INSTR_MODEL_TIMEOUT", value_name = "SECONDS")]
    pub(crate) model_timeout: Option<Seconds>,
    /// What runs modules. With `node`, sessions share one process and its module variables
    /// [default: from package.json, else builtin]
    #[arg(long, env = "EVE_INSTR_ENGINE", value_name = "builtin|node")]
    pub(crate) engine: Option<EngineKind>,
    /// Run a manifest from `build --out`, and read no sources
    #[arg(long, env = "EVE_INSTR_MANIFEST", value_name = "FILE")]
    pub(crate) manifest: Option<PathBuf>,
    /// Work on the agent in agent/subagents/NAME, within this project
    #[arg(long, env = "EVE_INSTR_SUBAGENT", value_name = "NAME")]
    pub(crate) subagent: Option<String>,
    /// Work on this tenant's sessions
    #[arg(long, env = "EVE_INSTR_TENANT", value_name = "ID")]
    pub(crate) tenant: Option<TenantId>,
    /// Bring user-role instructions back after a clear or a summary [default: from package.json]
    #[arg(long, env = "EVE_INSTR_RESTORE_CONTEXT",
        value_parser = clap::builder::FalseyValueParser::new())]
    pub(crate) restore_context: bool,
    /// How long a resolver may take. JavaScript may compute for two thirds of it
    #[arg(long, env = "EVE_INSTR_RESOLVER_TIMEOUT", value_name = "SECONDS",
        default_value_t = Seconds(RuntimeBuilder::RESOLVER_TIMEOUT))]
    pub(crate) resolver_timeout: Seconds,
    /// How long a tool may take
    #[arg(long, env = "EVE_INSTR_TOOL_TIMEOUT", value_name = "SECONDS",
        default_value_t = Seconds(RuntimeBuilder::TOOL_TIMEOUT))]
    pub(crate) tool_timeout: Seconds,
    /// How long to wait for a turn in another process that stores nothing [default: --tool-timeout plus 120]
    #[arg(long, env = "EVE_INSTR_LOCK_TIMEOUT", value_name = "SECONDS")]
    pub(crate) lock_timeout: Option<Seconds>,
    /// How long running turns may go on after SIGTERM, before they are cancelled
    #[arg(long, env = "EVE_INSTR_SHUTDOWN_TIMEOUT", value_name = "SECONDS",
        default_value_t = Seconds(Duration::from_secs(20)))]
    pub(crate) shutdown_timeout: Seconds,
    /// How many replies one turn may take
    #[arg(long, env = "EVE_INSTR_MAX_STEPS", value_name = "N",
        value_parser = value_parser!(u32).range(1..),
        default_value_t = RuntimeBuilder::MAX_STEPS)]
    pub(crate) max_steps: u32,
    /// How much memory a session's JavaScript may use
    #[arg(long, env = "EVE_INSTR_SCRIPT_MEMORY", value_name = "MIB",
        value_parser = value_parser!(u16).range(1..),
        default_value_t = (Limits::default().memory_bytes >> 20) as u16)]
    pub(crate) script_memory: u16,
    /// How long a build waits for one module
    #[arg(long, env = "EVE_INSTR_MODULE_TIMEOUT", value_name = "SECONDS",
        default_value_t = Seconds(Limits::default().module_deadline))]
    pub(crate) module_timeout: Seconds,
    /// How long JavaScript may compute without waiting [default: two thirds of --resolver-timeout]
    #[arg(long, env = "EVE_INSTR_SCRIPT_CPU_TIME", value_name = "SECONDS")]
    pub(crate) script_cpu_time: Option<Seconds>,
    /// How much stack a session's JavaScript may use, up to 16
    #[arg(long, env = "EVE_INSTR_SCRIPT_STACK", value_name = "MIB",
        value_parser = value_parser!(u8).range(1..=16),
        default_value_t = (Limits::default().stack_bytes >> 20) as u8)]
    pub(crate) script_stack: u8,
    /// How many sessions may run JavaScript at once
    #[arg(long, env = "EVE_INSTR_MAX_ENGINES", value_name = "N",
        value_parser = value_parser!(u16).range(1..),
        default_value_t = Limits::default().engines as u16)]
    pub(crate) max_engines: u16,
    /// How many sessions keep their JavaScript loaded between turns
    #[arg(long, env = "EVE_INSTR_IDLE_ENGINES", value_name = "N",
        default_value_t = Limits::default().idle_engines as u16)]
    pub(crate) idle_engines: u16,
    /// How many sessions stay in memory between turns
    #[arg(long, env = "EVE_INSTR_LIVE_SESSIONS", value_name = "N",
        default_value_t = RuntimeBuilder::LIVE_SESSIONS)]
    pub(crate) live_sessions: NonZeroUsize,
    /// How much of one tool result the model sees [default: a quarter of the window, up to 25000]
    #[arg(long, env = "EVE_INSTR_RESULT_BUDGET", value_name = "TOKENS")]
    pub(crate) result_budget: Option<NonZeroU64>,
    /// How often a model call is sent again after a passing failure
    #[arg(long, env = "EVE_INSTR_MODEL_RETRIES", value_name = "N",
        default_value_t = RouteOptions::default().retries as u8)]
    pub(crate) model_retries: u8,
    /// How long a model may add nothing to its reply
    #[arg(long, env = "EVE_INSTR_MODEL_STALL_TIMEOUT", value_name = "SECONDS",
        default_value_t = Seconds(RouteOptions::default().stall_timeout))]
    pub(crate) model_stall_timeout: Seconds,
}

impl GlobalOptions {
    /// Fails if a `.env` file sets the model, base URL, store or tenant. Options are never read from `.env`,
    /// or a project could redirect its user's keys. Ignoring these four would misdirect prompts or sessions.
    pub(crate) fn refuse_any_in_env_files(
        &self,
        variables: &BTreeMap<String, String>,
    ) -> anyhow::Result<()> {
        let given = [
            ("model", self.model.is_some()),
            ("base-url", self.base_url.is_some()),
            ("store", self.store.is_some()),
            ("tenant", self.tenant.is_some()),
        ];
        for (option, is_given) in given {
            let name = format!("EVE_INSTR_{}", option.to_uppercase().replace('-', "_"));
            if !is_given && variables.get(&name).is_some_and(|value| !value.is_empty()) {
                bail!(
                    "{name} is set in a .env file, from which no option is read; export it, or pass --{option}"
                );
            }
        }
        Ok(())
    }
}

fn as_global(option: Arg) -> Arg {
    let is_common = COMMON.contains(&option.get_id().as_str());
    option.global(true).hide_short_help(!is_common)
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("give a number from 0 up, such as 0.7")
}
