//! `resume`: continues a turn, optionally approving or denying its waiting tool calls.

use anyhow::Result;

use super::{
    approvals::{Decision, to_decide},
    outcome::finish,
};
use crate::{
    args::{self, CallerDetails, OutputFormat, SessionArg},
    project::Project,
    ui::{say, text},
};

/// Carry on a turn that is parked, was interrupted or failed part-way
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr resume demo --approve")]
pub(crate) struct Args {
    #[command(flatten)]
    target: SessionArg,
    #[command(flatten)]
    decision: DecisionArgs,
    #[command(flatten)]
    format: OutputFormat,
}

#[derive(clap::Args)]
struct DecisionArgs {
    /// Let the waiting calls run
    #[arg(long, group = "verdict")]
    approve: bool,
    /// Run the approved calls although their tools have changed since the calls were made
    #[arg(long, requires = "approve", conflicts_with = "deny")]
    accept_changed: bool,
    /// Refuse the waiting calls
    #[arg(long, group = "verdict")]
    deny: bool,
    /// Why the calls are refused, which the model is told
    #[arg(long, value_name = "TEXT", requires = "deny", conflicts_with = "approve")]
    note: Option<String>,
    /// Decide on this call alone [default: all that wait]
    #[arg(long, value_name = "ID", requires = "verdict")]
    call: Option<String>,
    /// Who decides, which is stored [default: your user name]
    #[arg(long, value_name = "ID", value_parser = args::caller_id)]
    caller: Option<String>,
    #[command(flatten)]
    details: CallerDetails,
}

pub(crate) async fn run(project: &Project, Args { target, decision, format }: Args) -> Result<()> {
    let DecisionArgs { approve, accept_changed, deny, note, call, caller, details } = decision;
    let session = project.connected_session(target.session).await?;
    let mut answers = Vec::new();
    if approve || deny {
        let verb = if approve { "Approving" } else { "Denying" };
        let decision = Decision::new(approve, note);
        for waiting in &to_decide(&session, call.as_deref()).await? {
            say!(Note, "{verb} {}", text::one_line(&waiting.call.to_string()));
            answers.push(decision.answer(waiting, details.caller(caller.as_deref())));
        }
    }
    let session = if accept_changed { session.accept_changed() } else { session };
    finish(project, &session, session.resume(answers), format).await
}
