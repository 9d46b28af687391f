//! `preview`: the prompt that `send` would make.

use anyhow::{Context, Result};
use eve_instr_model::{ModelProfile, Origin};
use eve_instr_runtime::{Misfit, Preview, Prompt, providers::request_body};
use serde::Serialize;

use crate::{
    args::{Format, InputArgs, TurnArgs},
    project::{Access, Project},
    sender::Sender,
    ui::{self, Level, prompt::PromptReport, text},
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
    format: Format,
    #[command(flatten)]
    input: InputArgs,
}

pub(super) async fn run(
    project: &Project,
    Args { ref turn, body, format, input }: Args,
) -> Result<()> {
    let agent = Project::agent(&project.load()?)?;
    let route = if body { Some(project.required_route(&agent)?) } else { project.route(&agent)? };
    let mut builder = project.builder(agent, Access::Existing).await?;
    if let Some(route) = route {
        builder = builder.model_profile(route.profile().clone());
    }
    let session = project.session_for(&builder.build(), turn).await?;
    let preview = session.preview(Sender::new(turn, &session).await?.delivery_of(input)?).await?;
    if !body {
        return show(&preview, format);
    }
    if let Some(notice) = window_notice(&preview) {
        ui::say(Level::Warning, notice);
    }
    print_body(&preview.model, &preview.prompt)
}

pub(super) fn show(preview: &Preview, format: Format) -> Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        model: &'a str,
        tokens: u64,
        window: u64,
        would_compact: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        misfit: &'a Option<Misfit>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        removed_instructions: &'a [Origin],
        #[serde(flatten)]
        prompt: PromptReport<'a>,
    }

    let (prompt, tokens, window) =
        (PromptReport::of_preview(preview), preview.tokens, preview.window);
    if format.json {
        let (model, would_compact) = (&preview.model.id, preview.would_compact.is_some());
        let Preview { misfit, removed_instructions, .. } = preview;
        return ui::print_json(&Report {
            model,
            tokens,
            window,
            would_compact,
            misfit,
            removed_instructions,
            prompt,
        });
    }
    let mut footer =
        format!("About {tokens} of {window} tokens. + marks what this turn would add.");
    footer.extend(window_notice(preview).map(|notice| format!("\n{notice}")));
    footer += &text::removed_instructions(&preview.removed_instructions);
    Ok(ui::print(&(prompt.render() + &ui::paragraph(&footer)))?)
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

fn window_notice(preview: &Preview) -> Option<String> {
    if let Some(misfit) = &preview.misfit {
        return Some(format!("The turn would be refused, since {misfit}."));
    }
    let messages = text::count(preview.would_compact?, "message");
    Some(format!(
        "The turn would compact first, and send a summary in place of the oldest {messages}."
    ))
}
