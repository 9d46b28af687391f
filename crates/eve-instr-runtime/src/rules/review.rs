//! What becomes of a tool call before it runs.

use std::sync::Arc;

use eve_instr_model::{
    AgentTool, Approval, SchemaError, Tool, ToolOutput,
    journal::ToolProgress,
    limits::{ATTACHMENTS, TOOL_RESULT_BYTES},
};

use super::{
    CallStatus, OpenCall, State, Toolbox,
    toolbox::InputFault,
    window::{self, WindowSettings},
};
use crate::builtins::{
    paging::{PageRequest, RESULT_TOOL},
    search::{self, CALL_TOOL, SEARCH_TOOL},
    skills::{SKILL_TOOL, SkillSet},
};

/// What is needed to decide on a call.
pub(crate) enum Review<'a> {
    /// Nothing.
    Decided(ToolProgress),
    /// The answer of the tool's policy, for [`verdict`].
    AskPolicy(&'a Arc<dyn Tool>),
    /// Nothing can be: the tool's schema is not one.
    BrokenSchema(SchemaError),
}

pub(crate) fn review<'a>(
    state: &State,
    tools: &'a Toolbox,
    skills: &SkillSet,
    settings: &WindowSettings,
    OpenCall { call, is_deferred, .. }: &OpenCall,
) -> Review<'a> {
    let name = &call.name;
    let specs = if *is_deferred { &state.deferred_tools } else { state.prompt.tools.specs() };
    let Some(offered) = specs.iter().find(|spec| spec.name == *name) else {
        return Review::Decided(refusal(format!("There is no tool `{name}`.")));
    };
    let built_in = match name.as_str() {
        SKILL_TOOL => Some(skills.load(&call.arguments)),
        RESULT_TOOL => Some(match serde_json::from_str::<PageRequest>(&call.arguments) {
            Ok(page) => page.answer(
                window::whole_result(state, &page.call),
                window::page_tokens(state, settings),
            ),
            Err(error) => ToolOutput::error(format!("invalid input: {error}")),
        }),
        SEARCH_TOOL => Some(search::search(&state.deferred_tools, skills, &call.arguments)),
        CALL_TOOL => Some(search::no_such_tool()),
        _ => None,
    };
    if let Some(output) = built_in {
        return Review::Decided(finished(output));
    }
    let tool = tools.tool(name).filter(|tool| match tool {
        AgentTool::Local(tool) => tool.is_same_as(offered),
        AgentTool::External(spec) => spec == offered,
    });
    let Some(tool) = tool else {
        return Review::Decided(refusal(format!(
            "`{name}` changed after this call was made, so the call did not run."
        )));
    };
    match (tools.check_input(call), tool) {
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
    let full_bytes = output.full_output.as_ref().map_or(0, |full| full.as_str().len());
    // The model is not given it, so losing it is no reason to call the tool failed.
    output.full_output.take_if(|_| full_bytes > TOOL_RESULT_BYTES);
    match (output.text.len(), output.attachments.len()) {
        (bytes, _) if bytes > TOOL_RESULT_BYTES => over(bytes, "bytes", TOOL_RESULT_BYTES),
        (_, files) if files > ATTACHMENTS => over(files, "files", ATTACHMENTS),
        _ => ToolProgress::Finished(output),
    }
}
