//! The command line.

use std::{env, num::NonZeroU64, path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};
use eve_instr_model::{Caller, DeliveryId, SessionId, TenantId};

/// Runs an eve agent folder with no Node, keeps its sessions, and shows what its model is told.
#[derive(Parser)]
#[command(
    name = "eve-instr",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  eve-instr init my-agent
  eve-instr -C my-agent --model echo send \"Hello\"
  eve-instr -C my-agent --model anthropic/claude-sonnet-5 chat --continue

Exit status: 0 done, 1 the agent or the turn failed, 2 wrong usage, 3 parked."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

impl Cli {
    /// Parses the process's arguments. A variable that is set to nothing counts as unset. With
    /// them comes the format of whichever command it is, in which a failure is reported.
    pub(crate) fn from_process() -> (Self, Format) {
        let command = Self::command().mut_args(|arg| match arg.get_env().and_then(env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        });
        let matches = command.get_matches();
        let json =
            matches.subcommand().and_then(|(_, options)| options.try_get_one("json").ok()?);
        let cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        (cli, Format { json: json == Some(&true) })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) directory: Option<PathBuf>,
    /// The model, or `echo` for an offline stand-in [default: the one in agent.ts]
    #[arg(long, global = true, env = "EVE_INSTR_MODEL", value_name = "PROVIDER/NAME")]
    pub(crate) model: Option<String>,
    /// A server to call in the provider's place
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_BASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub(crate) base_url: Option<String>,
    /// A SQLite file or a postgres:// URL [default: .eve-instr/sessions.db]
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_STORE",
        hide_env_values = true,
        value_name = "PATH|URL"
    )]
    pub(crate) store: Option<String>,
    /// The model's window in tokens [default: from agent.ts, else the model's family, else 128000]
    #[arg(long, global = true, env = "EVE_INSTR_CONTEXT_WINDOW", value_name = "N")]
    pub(crate) context_window: Option<NonZeroU64>,
    /// How freely the model samples [default: the provider's]
    #[arg(long, global = true, env = "EVE_INSTR_TEMPERATURE", value_name = "NUMBER", hide_short_help = true,
        value_parser = temperature)]
    pub(crate) temperature: Option<f64>,
    /// The most tokens that a reply may have
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_MAX_OUTPUT_TOKENS",
        value_name = "N",
        hide_short_help = true
    )]
    pub(crate) max_output_tokens: Option<NonZeroU64>,
    /// How long one model call may take, with its retries [default: no limit]
    #[arg(long, global = true, env = "EVE_INSTR_MODEL_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) model_timeout: Option<Duration>,
    /// Run a manifest from `build --out`, and read no sources
    #[arg(long, global = true, env = "EVE_INSTR_MANIFEST", value_name = "FILE")]
    pub(crate) manifest: Option<PathBuf>,
    /// Work on this tenant's sessions
    #[arg(
        long,
        global = true,
        env = "EVE_INSTR_TENANT",
        value_name = "ID",
        hide_short_help = true
    )]
    pub(crate) tenant: Option<TenantId>,
    /// Bring user-role instructions back after a clear or a summary [default: from package.json]
    #[arg(long, global = true, env = "EVE_INSTR_RESTORE_CONTEXT", hide_short_help = true,
        value_parser = clap::builder::FalseyValueParser::new())]
    pub(crate) restore_context: bool,
    /// How long a resolver may take. JavaScript may compute for two thirds of it [default: 30]
    #[arg(long, global = true, env = "EVE_INSTR_RESOLVER_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) resolver_timeout: Option<Duration>,
    /// How long a tool may take [default: 300]
    #[arg(long, global = true, env = "EVE_INSTR_TOOL_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) tool_timeout: Option<Duration>,
    /// How long to wait for another turn on the same session [default: 120]
    #[arg(long, global = true, env = "EVE_INSTR_LOCK_TIMEOUT", value_name = "SECONDS",
        value_parser = seconds, hide_short_help = true)]
    pub(crate) lock_timeout: Option<Duration>,
    /// How many replies one turn may take [default: 100]
    #[arg(long, global = true, env = "EVE_INSTR_MAX_STEPS", value_name = "N", hide_short_help = true,
        value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_steps: Option<u32>,
    /// How much memory a session's JavaScript may use [default: 128]
    #[arg(long, global = true, env = "EVE_INSTR_SCRIPT_MEMORY", value_name = "MIB", hide_short_help = true,
        value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) script_memory: Option<u16>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a small agent to start from, overwriting nothing
    #[command(after_help = "Example:\n  eve-instr init my-agent")]
    Init {
        /// Where [default: here]
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: Option<PathBuf>,
    },
    /// Build the agent afresh, and report every error
    #[command(after_help = "Example:\n  eve-instr build --out agent.json\n  \
        eve-instr --manifest agent.json send \"Hello\"")]
    Build(crate::commands::build::Args),
    /// List instructions, skills and tools, and what was not loaded
    #[command(after_help = "Example:\n  eve-instr inspect --json")]
    Inspect(Format),
    /// Run one turn, and print the reply
    #[command(
        after_help = "Examples:\n  eve-instr send --caller c-17 --attr plan=gold \"Where is my order?\"\n  \
        eve-instr send --continue - < question.txt"
    )]
    Send {
        #[command(flatten)]
        turn: TurnArgs,
        /// Makes the command safe to repeat: one id takes effect once per session
        #[arg(long, value_name = "ID", requires = "existing")]
        delivery_id: Option<DeliveryId>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        input: InputArgs,
    },
    /// Talk to the agent, picking up edits between turns
    #[command(after_help = "With piped input, each line is one turn.\n\n\
        Examples:\n  eve-instr chat --continue\n  eve-instr chat --session demo < questions.txt")]
    Chat(TurnArgs),
    /// Show the prompt that `send` would make, storing nothing
    #[command(
        after_help = "Examples:\n  eve-instr preview --continue \"And the other order?\"\n  \
        eve-instr --model openai/gpt-5.5 preview --body \"Hello\""
    )]
    Preview {
        #[command(flatten)]
        turn: TurnArgs,
        /// Print the exact request body
        #[arg(long, conflicts_with = "json")]
        body: bool,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        input: InputArgs,
    },
    /// Show past calls and what broke their cache, or rebuild one
    #[command(
        after_help = "Examples:\n  eve-instr explain\n  eve-instr explain demo --call 3 --body"
    )]
    Explain {
        /// The session [default: the latest]
        #[arg(value_name = "ID")]
        session: Option<SessionId>,
        /// Rebuild this call, counted from 1
        #[arg(long, value_name = "N")]
        call: Option<u64>,
        /// Print the exact request body [default call: the latest]
        #[arg(long, conflicts_with = "json")]
        body: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Show what the model currently sees, with origins
    #[command(after_help = "Example:\n  eve-instr history demo")]
    History {
        /// The session [default: the latest]
        #[arg(value_name = "ID")]
        session: Option<SessionId>,
        #[command(flatten)]
        format: Format,
    },
    /// List sessions, latest first
    #[command(after_help = "Example:\n  eve-instr sessions --json")]
    Sessions(Format),
    /// Empty the model's history; system text, memos and past calls stay
    #[command(after_help = "Example:\n  eve-instr clear demo")]
    Clear(Target),
    /// Replace all finished turns with a summary
    #[command(after_help = "Example:\n  eve-instr compact demo")]
    Compact(Target),
    /// Carry on a turn that is parked, was interrupted or failed part-way
    #[command(after_help = "Example:\n  eve-instr resume demo --approve")]
    Resume {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        decision: Decision,
        #[command(flatten)]
        format: Format,
    },
    /// Copy a session as it stood after a turn
    #[command(after_help = "Example:\n  eve-instr fork demo demo-retry --turn 2")]
    Fork {
        #[command(flatten)]
        target: Target,
        /// The id of the copy
        new: SessionId,
        /// The last turn to keep, counted from 1 [default: the latest that ended]
        #[arg(long, value_name = "N")]
        turn: Option<u64>,
    },
    /// Remove all that is stored of a session
    #[command(after_help = "Example:\n  eve-instr delete demo")]
    Delete(Target),
    /// Print shell completions
    #[command(after_help = "Example:\n  source <(eve-instr completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Target {
    /// The session
    #[arg(value_name = "ID")]
    pub(crate) session: SessionId,
}

#[derive(Args)]
pub(crate) struct Decision {
    /// Let the waiting calls run
    #[arg(long, group = "verdict")]
    pub(crate) approve: bool,
    /// Refuse the waiting calls
    #[arg(long, group = "verdict")]
    pub(crate) deny: bool,
    /// Why they are refused, which the model is told
    #[arg(long, value_name = "TEXT", requires = "deny", conflicts_with = "approve")]
    pub(crate) note: Option<String>,
    /// Decide on this call alone [default: all that wait]
    #[arg(long, value_name = "ID", requires = "verdict")]
    pub(crate) call: Option<String>,
    /// Who decides, which is stored [default: your user name]
    #[arg(long, value_name = "ID")]
    pub(crate) caller: Option<String>,
}

#[derive(Args)]
pub(crate) struct InputArgs {
    /// An image, a PDF or a text file to send along; may be repeated
    #[arg(long = "file", value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub(crate) files: Vec<PathBuf>,
    /// Ask for a reply that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) schema: Option<PathBuf>,
    /// The input, or `-` to read it from standard input
    pub(crate) text: String,
}

#[derive(Args)]
pub(crate) struct TurnArgs {
    /// The session, which is started if need be [default: a new one]
    #[arg(long, value_name = "ID", group = "existing")]
    pub(crate) session: Option<SessionId>,
    /// Use the latest session, and its last caller unless one is given
    #[arg(long = "continue", group = "existing")]
    pub(crate) latest: bool,
    /// Who is talking
    #[arg(long, value_name = "ID")]
    pub(crate) caller: Option<String>,
    /// An attribute of the caller; may be repeated
    #[arg(long = "attr", value_name = "K=V", requires = "caller", value_parser = attribute)]
    pub(crate) attributes: Vec<(String, String)>,
    /// Start the session as the successor of this one
    #[arg(long, value_name = "ID")]
    pub(crate) predecessor: Option<SessionId>,
}

impl TurnArgs {
    pub(crate) fn is_for_new_session(&self) -> bool {
        self.session.is_none() && !self.latest
    }
}

pub(crate) const CHANNEL: &str = "cli";

/// The caller with this id, or else whoever runs the command.
pub(crate) fn caller(id: Option<&str>) -> Caller {
    let user = || env::var("USER").or_else(|_| env::var("USERNAME")).ok();
    let id = id.map(String::from).or_else(user).unwrap_or_else(|| "local".into());
    Caller { authenticator: CHANNEL.into(), ..Caller::new(id) }
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("give a number from 0 up, such as 0.7")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 2.5")
}
