//! Arguments that several commands take.

use std::{env, fmt, path::PathBuf, str::FromStr, time::Duration};

use clap::{Args, ValueHint, builder::NonEmptyStringValueParser};
use eve_instr_model::{Caller, SessionId, is_blank};
use serde_json::Value;

/// Whether a command prints JSON or text.
#[derive(Args, Clone, Copy, Default)]
pub(crate) struct OutputFormat {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct SessionArg {
    /// The session
    #[arg(value_name = "ID")]
    pub(crate) session: SessionId,
}

/// The input of one turn, with its files and its schema.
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

/// The session, the caller and the channel of a command's turns.
#[derive(Args)]
pub(crate) struct TurnArgs {
    /// The session, which is started if need be [default: a new one]
    #[arg(long, value_name = "ID", group = "existing")]
    pub(crate) session: Option<SessionId>,
    /// Use the latest session, and its last caller unless one is given
    #[arg(long = "continue", group = "existing")]
    pub(crate) latest: bool,
    /// Who is talking
    #[arg(long, value_name = "ID", value_parser = caller_id)]
    pub(crate) caller: Option<String>,
    #[command(flatten)]
    pub(crate) details: CallerDetails,
    /// The channel's kind. The one in channels/NAME.ts is channel:NAME
    #[arg(long, value_name = "KIND", default_value = CHANNEL, value_parser = NonEmptyStringValueParser::new())]
    pub(crate) channel: String,
    /// Start the session as the successor of this one
    #[arg(long, value_name = "ID")]
    pub(crate) predecessor: Option<SessionId>,
}

impl TurnArgs {
    pub(crate) fn is_for_new_session(&self) -> bool {
        self.session.is_none() && !self.latest
    }
}

/// What is known of `--caller` beside the id.
#[derive(Args)]
pub(crate) struct CallerDetails {
    /// An attribute of the caller. Repeat it for more, or repeat a key to make a list
    #[arg(long = "attr", value_name = "K=V", requires = "caller", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// The kind of caller, such as service or anonymous [default: user]
    #[arg(long, value_name = "TYPE", requires = "caller", value_parser = NonEmptyStringValueParser::new())]
    caller_type: Option<String>,
    /// What established the caller's identity [default: cli]
    #[arg(long, value_name = "NAME", requires = "caller", value_parser = NonEmptyStringValueParser::new())]
    authenticator: Option<String>,
}

impl CallerDetails {
    /// Like [`caller`], with these details.
    pub(crate) fn caller(&self, id: Option<&str>) -> Caller {
        let mut caller = caller(id);
        caller.principal_type = self.caller_type.clone().unwrap_or(caller.principal_type);
        caller.authenticator = self.authenticator.clone().unwrap_or(caller.authenticator);
        for (name, value) in &self.attributes {
            let value = Value::from(value.as_str());
            let value = match caller.attributes.remove(name) {
                None => value,
                Some(Value::Array(earlier)) => earlier.into_iter().chain([value]).collect(),
                Some(earlier) => vec![earlier, value].into(),
            };
            caller.attributes.insert(name.clone(), value);
        }
        caller
    }
}

const CHANNEL: &str = "cli";

/// Parses a caller's id. A blank id is refused, since an unset shell variable would otherwise merge all of a
/// script's users into one caller.
pub(crate) fn caller_id(text: &str) -> Result<String, &'static str> {
    if is_blank(text) {
        Err("a caller's id cannot be blank; give an id, or leave it out")
    } else {
        Ok(text.into())
    }
}

/// The caller with this id. With no id, the caller is the user who runs the command.
pub(crate) fn caller(id: Option<&str>) -> Caller {
    let user =
        || ["USER", "USERNAME"].iter().find_map(|name| caller_id(&env::var(name).ok()?).ok());
    let id = id.map(String::from).or_else(user).unwrap_or_else(|| "local".into());
    Caller { authenticator: CHANNEL.into(), ..Caller::new(id) }
}

/// Parses a duration, such as `30d` or `1h 30m`.
pub(crate) fn age(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::Span>();
    let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let age = length.ok().and_then(|length| length.try_into().ok());
    age.ok_or("give a number with s, m (minutes), h, d or w, such as 30d")
}

/// A duration that is written as a number of seconds.
#[derive(Clone, Copy)]
pub(crate) struct Seconds(pub(crate) Duration);

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds.map(Self).ok_or("give a number of seconds, such as 2.5")
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_secs_f64().fmt(formatter)
    }
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}
