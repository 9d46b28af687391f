//! The global options for limits that few users change.

use std::{
    num::{NonZeroU64, NonZeroUsize},
    time::Duration,
};

use clap::{Args, value_parser};

use super::shared::seconds;

#[derive(Args)]
pub(crate) struct LimitOptions {
    /// How long a build waits for one module [default: 30]
    #[arg(long, global = true, env = "EVE_INSTR_MODULE_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) module_timeout: Option<Duration>,
    /// How long JavaScript may compute without waiting [default: two thirds of --resolver-timeout]
    #[arg(long, global = true, env = "EVE_INSTR_SCRIPT_CPU_TIME", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) script_cpu_time: Option<Duration>,
    /// How much stack a session's JavaScript may use, up to 16 [default: 1]
    #[arg(long, global = true, env = "EVE_INSTR_SCRIPT_STACK", value_name = "MIB",
        value_parser = value_parser!(u8).range(1..=16), hide_short_help = true)]
    pub(crate) script_stack: Option<u8>,
    /// How many sessions may run JavaScript at once [default: 1024]
    #[arg(long, global = true, env = "EVE_INSTR_MAX_ENGINES", value_name = "N",
        value_parser = value_parser!(u16).range(1..), hide_short_help = true)]
    pub(crate) max_engines: Option<u16>,
    /// How many sessions keep their JavaScript loaded between turns [default: 128]
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_IDLE_ENGINES",
        value_name = "N",
        hide_short_help = true
    )]
    pub(crate) idle_engines: Option<u16>,
    /// How many sessions stay in memory between turns [default: 1024]
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_LIVE_SESSIONS",
        value_name = "N",
        hide_short_help = true
    )]
    pub(crate) live_sessions: Option<NonZeroUsize>,
    /// How much of one tool result the model sees [default: a quarter of the window, up to 25000]
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_RESULT_BUDGET",
        value_name = "TOKENS",
        hide_short_help = true
    )]
    pub(crate) result_budget: Option<NonZeroU64>,
    /// How often a model call is sent again after a passing failure [default: 2]
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_MODEL_RETRIES",
        value_name = "N",
        hide_short_help = true
    )]
    pub(crate) model_retries: Option<u8>,
    /// How long a model may add nothing to its reply [default: 600]
    #[arg(long, global = true, env = "EVE_INSTR_MODEL_STALL_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) model_stall_timeout: Option<Duration>,
}
