//! Deciding whether a tool call runs, is refused, waits, or is answered by a built-in tool.

use eve_instr_model::{
    AgentTool, Approval, ToolCall, ToolOutput, ToolSpec,
    journal::ToolProgress,
    limits::{ATTACHMENTS, TOOL_RESULT_BYTES},
};

use super::{Draft, OpenToolCall, State, ToolCallStatus, Toolbox};
use crate::{
    Error,
    builtins::{
        invalid_input,
        paging::{RESULT_TOOL, ResultPageRequest},
        search::{self, CALL_TOOL, SEARCH_TOOL},
        skills::{SKILL_TOOL, SkillSet},
    },
};

/// The result of reviewing a tool call: a decision, or what is still needed for one.
pub(crate) enum ToolCallReview<'a> {
    /// The review is complete, and the call makes this progress.
    Decided(ToolProgress),
    /// The tool's and the agent's approval policies must be asked. [`verdict`] takes their answers.
    AskPolicies(&'a AgentTool),
    /// A page of an earlier result must be read, from history or else from the journal.
    ReadResult(ResultPageRequest),
}

/// Whether a call of the tool that was `offered` may still run. The offer was stored with any secret redacted.
pub(crate) fn is_unchanged(draft: &Draft, tools: &Toolbox, offered: &ToolSpec) -> bool {
    tools.still_has(offered)
        || tools
            .tool(&offered.name)
            .is_some_and(|tool| tool.spec() != offered && draft.is_stored_as(tool.spec(), offered))
}

/// Reviews one call. With `accepts_changed`, an approved call may run even if its tool has since changed.
pub(crate) fn review<'a>(
    draft: &Draft,
    tools: &'a Toolbox,
    skills: &SkillSet,
    open: &OpenToolCall,
    accepts_changed: bool,
) -> Result<ToolCallReview<'a>, Error> {
    let (state, ToolCall { id, name, arguments }) = (draft.state(), &open.call);
    let specs = if open.is_deferred { &state.deferred_tools } else { state.prompt.tools.specs() };
    let Some(offered) = specs.iter().find(|spec| spec.name == *name) else {
        return Ok(ToolCallReview::Decided(refusal(format!("There is no tool `{name}`."))));
    };
    let built_in = match name.as_str() {
        SKILL_TOOL => Some(skills.load(arguments)),
        RESULT_TOOL => match serde_json::from_str(arguments) {
            Ok(page) => return Ok(ToolCallReview::ReadResult(page)),
            Err(error) => Some(invalid_input(error)),
        },
        SEARCH_TOOL => Some(search::search(&state.deferred_tools, skills, arguments)),
        CALL_TOOL => Some(search::no_such_tool()),
        _ => None,
    };
    if let Some(output) = built_in {
        return Ok(ToolCallReview::Decided(finished(output)));
    }

    let is_approved = open.status == ToolCallStatus::Approved;
    let changed =
        || refusal(format!("`{name}` changed after this call was made, so the call did not run."));
    let (told, error) = match tools.tool(name) {
        None => (changed(), unavailable(open, "the tool is gone or failed to load".into())),
        Some(_) if !(is_unchanged(draft, tools, offered) || (accepts_changed && is_approved)) => {
            (changed(), Error::ToolChanged { call: id.clone(), tool: name.clone() })
        }
        Some(tool) => match tools.check_input(&open.call) {
            Ok(()) => return Ok(ToolCallReview::AskPolicies(tool)),
            Err(why) => (
                did_not_run(&format!("invalid input: {why}")),
                unavailable(open, format!("its input no longer fits: {why}")),
            ),
        },
    };
    // The model is told why a new call did not run. An approved call returns an error instead, so that the
    // call keeps waiting and can be approved again.
    if is_approved { Err(error) } else { Ok(ToolCallReview::Decided(told)) }
}

/// Decides a call by the strictest of the policies' answers. `None` stands for a policy that failed.
pub(crate) fn verdict(
    state: &State,
    open: &OpenToolCall,
    answers: Vec<Option<Approval>>,
) -> Result<ToolProgress, Error> {
    let is_approved = open.status == ToolCallStatus::Approved;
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
        // A failed policy might have denied the call, so even an approved call must not run.
        None if is_approved => return Err(unavailable(open, "its approval policy failed".into())),
        Some(Approval::Ask) | None => ToolProgress::Asked { once: false },
    })
}

fn unavailable(OpenToolCall { call, .. }: &OpenToolCall, reason: String) -> Error {
    Error::ToolUnavailable { call: call.id.clone(), tool: call.name.clone(), reason }
}

pub(super) fn did_not_run(reason: &str) -> ToolProgress {
    refusal(format!("This call did not run: {reason}"))
}

pub(super) fn refusal(text: String) -> ToolProgress {
    ToolProgress::Finished(ToolOutput::error(text))
}

/// Finishes a call with `output`, or with an error if `output` exceeds the limits.
pub(crate) fn finished(mut output: ToolOutput) -> ToolProgress {
    let over = |count, what, limit| {
        refusal(format!(
            "The tool ran, but its result has {count} {what}, over the limit of {limit}."
        ))
    };
    (output.whole, output.unread) = (None, None);
    let full_bytes = output.full_output.as_ref().map_or(0, |full| full.as_str().len());
    // The model never sees the full output, so an oversized one is dropped without failing the call.
    output.full_output.take_if(|_| full_bytes > TOOL_RESULT_BYTES);
    match (output.text.len(), output.attachments.len()) {
        (bytes, _) if bytes > TOOL_RESULT_BYTES => over(bytes, "bytes", TOOL_RESULT_BYTES),
        (_, files) if files > ATTACHMENTS => over(files, "files", ATTACHMENTS),
        _ => ToolProgress::Finished(output),
    }
}
