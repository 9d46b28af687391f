//! What becomes of a tool call before it runs.

use std::sync::Arc;

use eve_instr_model::{
    AgentTool, Approval, SchemaError, Tool, ToolOutput,
    journal::ToolProgress,
    limits::{ATTACHMENTS, TOOL_RESULT_BYTES},
};

use super::{
    CallStatus, Deployment, OpenCall, State,
    deployment::InputFault,
    skills::SKILL_TOOL,
    window::{self, RESULT_TOOL, WindowSettings},
};

/// What is needed to decide on a call.
pub(crate) enum Review<'a> {
    /// Nothing.
    Decided(ToolProgress),
    /// The skills that the model was offered.
    LoadSkill,
    /// The answer of the tool's policy, for [`verdict`].
    AskPolicy(&'a Arc<dyn Tool>),
    /// Nothing can be: the tool's schema is not one.
    BrokenSchema(SchemaError),
}

pub(crate) fn review<'a>(
    state: &State,
    deployment: &'a Deployment,
    settings: &WindowSettings,
    OpenCall { call, .. }: &OpenCall,
) -> Review<'a> {
    let name = &call.name;
    let Some(offered) = state.prompt.tools.specs().iter().find(|spec| spec.name == *name) else {
        return Review::Decided(refusal(format!("There is no tool `{name}`.")));
    };
    match name.as_str() {
        SKILL_TOOL => return Review::LoadSkill,
        RESULT_TOOL => {
            return Review::Decided(finished(window::read_on(state, settings, &call.arguments)));
        }
        _ => {}
    }
    let tool = deployment.tool(name).filter(|tool| match tool {
        AgentTool::Local(tool) => tool.is_same_as(offered),
        AgentTool::External(spec) => spec == offered,
    });
    let Some(tool) = tool else {
        return Review::Decided(refusal(format!(
            "`{name}` changed after this call, which did not run."
        )));
    };
    match (deployment.check_input(call), tool) {
        (Err(InputFault::Schema(why)), _) => Review::BrokenSchema(why),
        (Err(InputFault::Input(why)), _) => {
            Review::Decided(did_not_run(&format!("invalid input: {why}")))
        }
        (Ok(()), AgentTool::Local(tool)) => Review::AskPolicy(tool),
        (Ok(()), AgentTool::External(_)) => Review::Decided(ToolProgress::Started),
    }
}

/// What a policy's answer means. `None` is a policy that failed.
pub(crate) fn verdict(state: &State, open: &OpenCall, answer: Option<Approval>) -> ToolProgress {
    let is_approved = open.status == CallStatus::Approved;
    match answer {
        Some(Approval::Denied(reason)) => did_not_run(&reason),
        Some(Approval::NotNeeded) => ToolProgress::Started,
        Some(Approval::Ask | Approval::AskOnce) if is_approved => ToolProgress::Started,
        Some(Approval::AskOnce) if state.approved_tools.contains(&open.call.name) => {
            ToolProgress::Started
        }
        Some(Approval::AskOnce) => ToolProgress::Asked { once: true },
        // It might have denied the call, and nobody is left to ask.
        None if is_approved => did_not_run("its approval policy failed"),
        Some(Approval::Ask) | None => ToolProgress::Asked { once: false },
    }
}

pub(crate) fn did_not_run(reason: &str) -> ToolProgress {
    refusal(format!("This call did not run: {reason}"))
}

fn refusal(text: String) -> ToolProgress {
    ToolProgress::Finished(ToolOutput::error(text))
}

/// The end of a call that gave `output`, which is kept only within the limits.
pub(crate) fn finished(mut output: ToolOutput) -> ToolProgress {
    let over = |count, what, limit| {
        refusal(format!(
            "The tool ran, but its result has {count} {what}, over the limit of {limit}."
        ))
    };
    output.whole = None;
    match (output.text.len(), output.attachments.len()) {
        (bytes, _) if bytes > TOOL_RESULT_BYTES => over(bytes, "bytes", TOOL_RESULT_BYTES),
        (_, files) if files > ATTACHMENTS => over(files, "files", ATTACHMENTS),
        _ => ToolProgress::Finished(output),
    }
}
