//! `preview`: the prompt that `send` would make.

use anyhow::{Context, Result};
use eve_instr_model::ModelProfile;
use eve_instr_runtime::{Preview, Prompt, providers::request_body};
use serde::Serialize;

use crate::{
    args::{Format, TurnArgs},
    input::PipedText,
    project::{Access, Project},
    ui::{self, Level, prompt::PromptReport, text},
};

pub(super) async fn run(
    project: &Project,
    turn: &TurnArgs,
    text: String,
    body: bool,
    format: Format,
) -> Result<()> {
    let agent = Project::agent(&project.load()?)?;
    let route = if body { Some(project.required_route(&agent)?) } else { project.route(&agent)? };
    let mut builder = project.builder(agent, Access::Existing).await?;
    if let Some(route) = route {
        builder = builder.model_profile(route.profile().clone());
    }
    let session = project.session_for(&builder.build(), turn).await?;
    let preview = session.preview(turn.delivery(&PipedText::or_argument(text)?)).await?;
    if !body {
        return show(&preview, format);
    }
    if let Some(notice) = compaction_notice(&preview) {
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
        #[serde(flatten)]
        prompt: PromptReport<'a>,
    }

    let (prompt, tokens, window) =
        (PromptReport::of_preview(preview), preview.tokens, preview.window);
    if format.json {
        let (model, would_compact) = (&preview.model.id, preview.would_compact.is_some());
        return ui::print_json(&Report { model, tokens, window, would_compact, prompt });
    }
    let mut footer =
        format!("About {tokens} of {window} tokens. + marks what this turn would add.");
    footer.extend(compaction_notice(preview).map(|notice| format!("\n{notice}")));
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

fn compaction_notice(preview: &Preview) -> Option<String> {
    let messages = text::count(preview.would_compact?, "message");
    Some(format!(
        "The turn would compact first, and send a summary in place of the oldest {messages}."
    ))
}
