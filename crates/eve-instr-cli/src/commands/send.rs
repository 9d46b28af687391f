//! `send`: one turn, to its reply or until it parks.

use anyhow::Result;
use eve_instr_model::DeliveryId;

use super::outcome::finish;
use crate::{
    args::{InputArgs, OutputFormat, TurnArgs},
    project::{Project, StoreOpenMode},
    sender::{SenderIdentity, TurnInput},
    ui::say,
};

/// Run one turn, and print the reply
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  eve-instr send --caller c-17 --attr plan=gold \"Where is my order?\"\n  \
        eve-instr send --continue - < question.txt"
)]
pub(crate) struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    /// Makes the command safe to repeat: one id takes effect once per session
    #[arg(long, value_name = "ID", requires = "existing")]
    delivery_id: Option<DeliveryId>,
    #[command(flatten)]
    format: OutputFormat,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) async fn run(
    project: &Project,
    Args { ref turn, delivery_id, format, input }: Args,
) -> Result<()> {
    let session =
        project.connected(&project.load()?, StoreOpenMode::Create).await?.for_turn(turn).await?;
    let sender = SenderIdentity::new(turn, &session).await?;
    let delivery =
        sender.delivery_of(TurnInput { id: delivery_id, ..TurnInput::from_args(input)? })?;
    if turn.session.is_none() {
        say!(Note, "session {}", session.id());
    }
    finish(project, &session, session.send(delivery), format).await
}
