//! `inspect`: an agent's instructions, skills and tools, and the files that were not loaded.

use anyhow::Result;
use console::{
    Alignment::{Left, Right},
    style,
};
use eve_instr_loader::{Build, InspectedInstruction, Inspection, Note};
use eve_instr_model::{Agent, Digest, EveRules, estimate_tokens};
use serde::Serialize;

use crate::{
    args::OutputFormat,
    project::Project,
    ui::{self, table::table, text},
};

/// List instructions, skills and tools, and what was not loaded
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr inspect --json")]
pub(crate) struct Args {
    #[command(flatten)]
    format: OutputFormat,
}

pub(crate) fn run(project: &Project, Args { format }: Args) -> Result<()> {
    let build = project.load()?;
    let agent = build.agent()?;
    if format.json {
        return print_json(&build, &agent);
    }
    let Inspection {
        eve,
        settings,
        instructions,
        skills,
        dynamic_skills,
        tools,
        dynamic_tools,
        dynamic_model,
        memory,
        notes,
        ..
    } = build.inspect();
    let model = dynamic_model.map(|source| format!("the model that {source} chooses"));
    let model = model.or(settings.model).map(|model| format!(", for {}", text::one_line(&model)));
    let mut sections = vec![
        format!(
            "Deployment {:.12}{}\n{}",
            agent.deployment(),
            model.unwrap_or_default(),
            rules_line(&build, eve, settings.rules)
        ),
        table(
            [("Instruction", Left), ("Role", Left), ("Scope", Left), ("~Tokens", Right)],
            instructions.iter().map(instruction_row),
        ),
    ];
    if !(skills.is_empty() && dynamic_skills.is_empty()) {
        let fixed = skills.into_iter().map(|skill| [skill.name, skill.description]);
        let dynamic = dynamic_skills.iter().map(|source| [source.to_string(), "(dynamic)".into()]);
        sections.push(table([("Skill", Left), ("Description", Left)], fixed.chain(dynamic)));
    }
    if !(tools.is_empty() && dynamic_tools.is_empty()) {
        let rows = tools.into_iter().map(|tool| {
            [tool.name, if tool.has_approval { "policy" } else { "-" }.into(), tool.description]
        });
        let dynamic = dynamic_tools
            .iter()
            .map(|source| [source.to_string(), "varies".into(), "(dynamic)".into()]);
        let rows = rows.chain(dynamic);
        sections.push(table([("Tool", Left), ("Approval", Left), ("Description", Left)], rows));
    }
    if !memory.is_empty() {
        let rows =
            memory.into_iter().map(|slot| [slot.name, slot.description.unwrap_or("-".into())]);
        sections.push(table([("Memory", Left), ("Description", Left)], rows));
    }
    let (frozen, left_out): (Vec<_>, Vec<_>) =
        notes.iter().partition(|note| matches!(note, Note::Frozen(_)));
    let (incompatible, left_out): (Vec<_>, Vec<_>) =
        left_out.into_iter().partition(|note| matches!(note, Note::Incompatible(_)));
    sections.extend(note_list("To change for eve", &incompatible));
    sections.extend(note_list("Not loaded", &left_out));
    sections.extend(note_list("Frozen until the next build", &frozen));
    Ok(ui::print(&sections.join("\n"))?)
}

pub(super) fn print_json(build: &Build, agent: &Agent) -> Result<()> {
    #[derive(Serialize)]
    struct Report {
        deployment: Digest,
        #[serde(flatten)]
        inspection: Inspection,
    }
    ui::print_json(&Report { deployment: agent.deployment(), inspection: build.inspect() })
}

/// The line that says which eve version's rules apply, and why. Empty for a project unrelated to eve.
fn rules_line(build: &Build, eve: Option<String>, rules: EveRules) -> String {
    let basis = match eve {
        Some(version) => format!("Follows eve {}", text::one_line(&version)),
        None if build.manifest().project.depends_on_eve => {
            "Follows eve 0.84.0, since the project's version cannot be told".into()
        }
        None if rules.is_empty() => return String::new(),
        None => "Follows eve 0.84.0".into(),
    };
    ui::paragraph(&format!("{basis}. Rules: {rules}"))
}

fn instruction_row(instruction: &InspectedInstruction) -> [String; 4] {
    let scopes: Vec<_> = instruction.scopes.iter().map(ToString::to_string).collect();
    [
        instruction.path.to_string(),
        instruction.role.map_or("dynamic".into(), |role| role.to_string()),
        scopes.join(", "),
        instruction.content.as_ref().map_or("-".into(), |text| estimate_tokens(text).to_string()),
    ]
}

fn note_list(heading: &str, notes: &[&Note]) -> Option<String> {
    let item = |note: &&Note| {
        format!("- {}", ui::indented(&note.diagnostic().to_string(), "  ").trim_start())
    };
    let items: String = notes.iter().map(item).collect();
    (!notes.is_empty()).then(|| format!("{}\n{items}", style(heading).bold()))
}
