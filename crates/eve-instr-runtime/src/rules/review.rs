//! Deciding whether a tool call runs, is refused, waits, or is answered by a built-in tool.

use eve_instr_model::{
    AgentTool, Approval, ToolCall, ToolOutput,
    journal::ToolProgress,
    limits::{ATTACHMENTS, TOOL_RESULT_BYTES},
};

use super::{
    CallStatus, OpenCall, State, Toolbox, is_same_tool,
    window::{self, WindowSettings},
};
use crate::{
    Error,
    builtins::{
        paging::{PageRequest, RESULT_TOOL},
        search::{self, CALL_TOOL, SEARCH_TOOL},
        skills::{SKILL_TOOL, SkillSet},
    },
};

/// The result of reviewing a tool call: a decision, an obstacle, or the I/O that is still needed.
pub(crate) enum Review<'a> {
    /// Nothing.
    Decided(ToolProgress),
    /// The answers of the tool's and the agent's policies, for [`verdict`].
    AskPolicies(&'a AgentTool),
    /// The result to be paged, which history lacks. A summary may have replaced it.
    ReadJournal(PageRequest),
    /// The call cannot run, which [`blocked`] turns into its outcome.
    Blocked(ToolCallObstacle),
}

/// What keeps a call from running, whoever approves it.
pub(crate) enum ToolCallObstacle {
    ToolChanged,
    ToolMissing,
    InvalidInput(String),
}

/// `accepts_changed` lets an approved call run on a tool that has changed since it was offered.
pub(crate) fn review<'a>(
    state: &State,
    tools: &'a Toolbox,
    skills: &SkillSet,
    settings: &WindowSettings,
    OpenCall { call, is_deferred, status, .. }: &OpenCall,
    accepts_changed: bool,
) -> Review<'a> {
    let name = &call.name;
    let specs = if *is_deferred { &state.deferred_tools } else { state.prompt.tools.specs() };
    let Some(offered) = specs.iter().find(|spec| spec.name == *name) else {
        return Review::Decided(refusal(format!("There is no tool `{name}`.")));
    };
    let built_in = match name.as_str() {
        SKILL_TOOL => Some(skills.load(&call.arguments)),
        RESULT_TOOL => Some(match serde_json::from_str::<PageRequest>(&call.arguments) {
            Ok(page) => match window::whole_result(state, &page.call) {
                None => return Review::ReadJournal(page),
                whole => page.answer(whole, window::page_tokens(state, settings)),
            },
            Err(error) => ToolOutput::error(format!("invalid input: {error}")),
        }),
        SEARCH_TOOL => Some(search::search(&state.deferred_tools, skills, &call.arguments)),
        CALL_TOOL => Some(search::no_such_tool()),
        _ => None,
    };
    if let Some(output) = built_in {
        return Review::Decided(finished(output));
    }
    let Some(tool) = tools.tool(name) else {
        return Review::Blocked(ToolCallObstacle::ToolMissing);
    };
    if !(is_same_tool(tool, offered) || (accepts_changed && *status == CallStatus::Approved)) {
        return Review::Blocked(ToolCallObstacle::ToolChanged);
    }
    tools.check_input(call).map_or_else(Review::Blocked, |()| Review::AskPolicies(tool))
}

/// The model is told why a new call did not run. An approval is refused instead, so that it is not
/// used up.
pub(crate) fn blocked(open: &OpenCall, obstacle: ToolCallObstacle) -> Result<ToolProgress, Error> {
    let ToolCall { id, name, .. } = &open.call;
    if open.status != CallStatus::Approved {
        return Ok(match obstacle {
            ToolCallObstacle::ToolChanged | ToolCallObstacle::ToolMissing => refusal(format!(
                "`{name}` changed after this call was made, so the call did not run."
            )),
            ToolCallObstacle::InvalidInput(why) => did_not_run(&format!("invalid input: {why}")),
        });
    }
    Err(match obstacle {
        ToolCallObstacle::ToolChanged => {
            Error::ToolChanged { call: id.clone(), tool: name.clone() }
        }
        ToolCallObstacle::ToolMissing => {
            unavailable(open, "the tool is gone or failed to load".into())
        }
        ToolCallObstacle::InvalidInput(why) => {
            unavailable(open, format!("its input no longer fits: {why}"))
        }
    })
}

/// What the strictest of the policies' answers means. `None` is a policy that failed.
pub(crate) fn verdict(
    state: &State,
    open: &OpenCall,
    answers: Vec<Option<Approval>>,
) -> Result<ToolProgress, Error> {
    let is_approved = open.status == CallStatus::Approved;
    let strictest = answers.into_iter().max_by_key(|answer| match answer {
        Some(Approval::NotNeeded) => 0,
        Some(Approval::AskOnce) => 1,
        Some(Approval::Ask) => 2,
        None => 3,
        Some(Approval::Denied(_)) => 4,
    });
    Ok(match strictest.unwrap_or(Some(Approval::NotNeeded)) {
        Some(Approval::Denied(reason)) => did_not_run(&reason),
        Some(Approval::NotNeeded) => ToolProgress::Started,
        Some(Approval::Ask | Approval::AskOnce) if is_approved => ToolProgress::Started,
        Some(Approval::AskOnce) if state.approved_tools.contains(&open.call.name) => {
            ToolProgress::Started
        }
        Some(Approval::AskOnce) => ToolProgress::Asked { once: true },
        // The policy might have denied the call, or the tool's code did not load.
        None if is_approved => return Err(unavailable(open, "its approval policy failed".into())),
        Some(Approval::Ask) | None => ToolProgress::Asked { once: false },
    })
}

fn unavailable(OpenCall { call, .. }: &OpenCall, reason: String) -> Error {
    Error::ToolUnavailable { call: call.id.clone(), tool: call.name.clone(), reason }
}

pub(super) fn did_not_run(reason: &str) -> ToolProgress {
    refusal(format!("This call did not run: {reason}"))
}

pub(super) fn refusal(text: String) -> ToolProgress {
    ToolProgress::Finished(ToolOutput::error(text))
}

/// The end of a call that gave `output`, which is kept only within the limits.
pub(crate) fn finished(mut output: ToolOutput) -> ToolProgress {
    let over = |count, what, limit| {
        refusal(format!(
            "The tool ran, but its result has {count} {what}, over the limit of {limit}."
        ))
    };
    (output.whole, output.unread) = (None, None);
    let full_bytes = output.full_output.as_ref().map_or(0, |full| full.as_str().len());
    // The model is not given it, so losing it is no reason to call the tool failed.
    output.full_output.take_if(|_| full_bytes > TOOL_RESULT_BYTES);
    match (output.text.len(), output.attachments.len()) {
        (bytes, _) if bytes > TOOL_RESULT_BYTES => over(bytes, "bytes", TOOL_RESULT_BYTES),
        (_, files) if files > ATTACHMENTS => over(files, "files", ATTACHMENTS),
        _ => ToolProgress::Finished(output),
    }
}
