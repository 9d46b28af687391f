//! `preview`: the prompt that `send` would make.

use anyhow::{Context, Result};
use eve_instr_model::{ModelProfile, Origin};
use eve_instr_review::SavedSizes;
use eve_instr_runtime::{
    Change, Prefix, Preview, Prompt, PromptTooLarge, SourceSize, WaitingCall,
    providers::request_body,
};
use serde::Serialize;

use crate::{
    args::{InputArgs, OutputFormat, TurnArgs},
    project::{Project, StoreOpenMode},
    sender::{SenderIdentity, TurnInput},
    ui::{self, prompt::PromptReport, say, text},
};

/// Show the prompt that `send` would make, storing nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr preview --continue \"And the other order?\"\n  \
        eve-instr --model openai/gpt-5.5 preview --body \"Hello\"")]
pub(crate) struct Args {
    #[command(flatten)]
    turn: TurnArgs,
    /// Print the exact request body
    #[arg(long, conflicts_with = "json")]
    body: bool,
    #[command(flatten)]
    format: OutputFormat,
    #[command(flatten)]
    input: InputArgs,
}

pub(crate) async fn run(
    project: &Project,
    Args { ref turn, body, format, input }: Args,
) -> Result<()> {
    let build = project.load()?;
    let agent = Project::agent(&build)?;
    if body {
        project.require_model(&agent)?;
    }
    let session = project.unconnected(agent, StoreOpenMode::Existing).await?.for_turn(turn).await?;
    let sender = SenderIdentity::new(turn, &session).await?;
    let preview = session.preview(sender.delivery_of(TurnInput::from_args(input)?)?).await?;
    if body {
        obstacle(&preview).into_iter().for_each(|notice| say!(Warning, "{notice}"));
        print_body(&preview.model, &preview.prompt)?;
    } else {
        show(project, &preview, format)?;
    }
    Ok(ui::on_eve::show(ui::on_eve::notice(&build), body || format.json)?)
}

/// The data of a preview, for both text and JSON output.
#[derive(Serialize)]
pub(super) struct PreviewReport<'a> {
    model: &'a str,
    tokens: u64,
    /// The part of `tokens` that only eve would add, if the project has saved those sizes.
    #[serde(skip_serializing_if = "Option::is_none")]
    added_by_eve: Option<u64>,
    window: u64,
    would_compact: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    would_park: &'a [WaitingCall],
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "misfit")]
    too_large: &'a Option<PromptTooLarge>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    removed_instructions: &'a [Origin],
    sources: Vec<SourceSize>,
    changes: &'a [Change],
    prefix: &'a Option<Prefix>,
    #[serde(flatten)]
    prompt: PromptReport<'a>,
}

impl<'a> PreviewReport<'a> {
    pub(super) fn new(preview: &'a Preview, saved: &SavedSizes, subagent: Option<&str>) -> Self {
        let (sources, added_by_eve) = saved.sources(subagent, &preview.prompt);
        let Preview { would_park, too_large, removed_instructions, changes, prefix, .. } = preview;
        Self {
            model: &preview.model.id,
            tokens: preview.tokens + added_by_eve.unwrap_or_default(),
            added_by_eve,
            window: preview.window,
            would_compact: preview.would_compact.is_some(),
            would_park,
            too_large,
            removed_instructions,
            sources,
            changes,
            prefix,
            prompt: PromptReport::of_preview(preview),
        }
    }
}

pub(super) fn show(project: &Project, preview: &Preview, format: OutputFormat) -> Result<()> {
    let report = PreviewReport::new(preview, &project.saved_sizes()?, project.subagent());
    if format.json {
        return ui::print_json(&report);
    }
    let PreviewReport { tokens, added_by_eve, window, sources, prompt, .. } = report;
    let mut footer = String::from("+ marks what this turn would add.");
    if let Some(added) = added_by_eve {
        footer += &format!(
            "\nThe total counts ~{added} tokens that eve adds, from {}.",
            SavedSizes::FILE
        );
    }
    if let Some(prefix) = preview.prefix.as_ref().filter(|_| preview.would_compact.is_none()) {
        footer += &format!("\n{}", prefix_notice(prefix));
    }
    footer.extend(obstacle(preview).map(|notice| format!("\n{notice}")));
    footer += &text::removed_instructions(&preview.removed_instructions);
    let removed = preview.changes.iter().map(ui::prompt::removed).collect();
    let window = ui::window::render(&sources, tokens, Some(window));
    Ok(ui::print(&[prompt.render(), removed, window, ui::paragraph(&footer)].concat())?)
}

pub(super) fn print_body(model: &ModelProfile, prompt: &Prompt) -> Result<()> {
    let body = request_body(model, prompt).with_context(|| {
        format!(
            "eve-instr sends no request for model `{}`; leave out --body to see the prompt",
            model.id
        )
    })?;
    Ok(ui::print_body(&body)?)
}

fn prefix_notice(prefix: &Prefix) -> String {
    if prefix.breaks.is_empty() {
        return prefix.to_string();
    }
    format!("{prefix}\nAbout {} would be read afresh.", text::counted(prefix.afresh, "token"))
}

/// Why the turn would not send this prompt as shown: it would park, be refused or compact first.
fn obstacle(preview: &Preview) -> Option<String> {
    if !preview.would_park.is_empty() {
        return Some(
            "The turn would park first: the session is at its limit on usage, so this prompt is \
             sent only after an approval."
                .into(),
        );
    }
    if let Some(why) = &preview.too_large {
        return Some(format!("The turn would be refused, since {why}."));
    }
    let messages = text::counted(preview.would_compact?, "message");
    Some(format!(
        "The turn would compact first, and send a summary in place of the oldest {messages}."
    ))
}
