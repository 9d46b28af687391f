//! A tool whose code is a module.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use eve_instr_model::{
    Approval, ApprovalPolicy, Attachment, BoxError, Context, Decision, JsonText, Permission, Tool,
    ToolCall, ToolOutput, ToolSpec, Tools, async_trait,
};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    drift::{self, ToolDriftReport},
    numbers::first_rounded,
    script::DefinitionHandle,
};
use crate::{
    definitions::ToolBody,
    diagnostic::Diagnostic,
    engine::{
        Failure, ToolOfferHandle,
        requests::{
            Execute, ExecuteOutput, FullOutput, NamedTools, ParseInput, RedescribeTool, Request,
            ReviewCall, ReviewDecision, ToolInvocation,
        },
    },
};

pub(super) struct ScriptTool {
    pub(super) script: DefinitionHandle,
    pub(super) body: ToolBody,
}

/// One link in the chain of a tool's error.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct ToolError {
    message: String,
    source: Option<BoxError>,
}

/// Reserves an offer, sends `request(offer_number)`, and returns the tools in the response.
pub(super) async fn resolve_tools<R: Request<Response = NamedTools>>(
    script: &DefinitionHandle,
    version: &str,
    context: Context,
    request: impl FnOnce(u64) -> R,
) -> Result<Tools, BoxError> {
    let offer = Arc::new(ToolOfferHandle::reserve());
    let script = DefinitionHandle { offer: Some(offer.clone()), ..script.clone() };
    let tools = script.ask(&request(offer.number()), context).await?;
    let tools = tools.into_iter().map(|(name, tool)| {
        let body = tool.into_body(&script.module, name, version.into());
        Arc::new(ScriptTool { script: script.clone(), body }) as Arc<dyn Tool>
    });
    Ok(tools.collect())
}

impl ScriptTool {
    /// Loads the tool, and warns of each way in which it differs from the build's.
    async fn current(&self, context: &Context) -> Result<ToolDriftReport, Failure> {
        if self.script.offer.is_some() {
            // A dynamic tool was described in this instance, and not in the build.
            let has_response = self.body.has_response == Some(true);
            return Ok(ToolDriftReport { has_response, ..ToolDriftReport::default() });
        }
        let described = self.script.run(&RedescribeTool {}, context.clone()).await?;
        let current = ToolDriftReport::compare(&self.body, described);
        for warning in current.conflict.iter().chain(&current.warnings) {
            self.script.config.events.warn(warning.clone());
        }
        Ok(current)
    }

    fn call_of(&self, call: &ToolCall) -> Result<ToolInvocation, BoxError> {
        let offered =
            self.script.offer.as_ref().map(|offer| (offer.number(), self.spec().name.clone()));
        Ok(ToolInvocation { offered, ..invocation_of(call)? })
    }

    /// The error chain for `failure`: the thrown message, which the model sees, then its location,
    /// then its causes.
    fn error_of(&self, failure: Failure) -> ToolError {
        let (file, line) = failure.place(&self.script.module, &*self.script.config.modules);
        let mut place = Diagnostic::new(file, "failed here").at(line);
        place.fix = failure.fix;
        let mut source = None;
        for message in failure.causes.into_iter().rev().chain([place.to_string()]) {
            source = Some(ToolError { message, source }.into());
        }
        ToolError { message: failure.message, source }
    }
}

#[async_trait]
impl ApprovalPolicy for ScriptTool {
    async fn approval(&self, call: &ToolCall, context: Context) -> Result<Approval, BoxError> {
        if let Some(number) = first_rounded(&call.arguments) {
            return Ok(Approval::Denied(format!(
                "invalid input: JavaScript would round the number {number:.40}; \
                 pass it as a string, or with fewer digits if they do not matter"
            )));
        }
        let current = match self.current(&context).await {
            Ok(current) => current,
            // Deny the call. An error would park it for approval, though the tool has no approval policy.
            Err(failure) if !self.body.may_ask() && context.approver().is_none() => {
                let reason = failure.message.clone();
                self.script.config.events.warn(self.script.locate(failure));
                return Ok(Approval::Denied(reason));
            }
            Err(failure) => return Err(self.script.locate(failure).into()),
        };
        if let Some(conflict) = current.conflict {
            return Ok(Approval::Denied(conflict.message));
        } else if !self.body.has_approval && !current.has_approval {
            return Ok(Approval::NotNeeded);
        }
        let answer = self.script.ask(&ReviewCall { call: self.call_of(call)? }, context).await?;
        Ok(answer.unwrap_or(drift::without_policy(self.body.may_ask())))
    }

    fn is_set(&self) -> bool {
        self.body.may_ask()
    }
}

#[async_trait]
impl Tool for ScriptTool {
    fn spec(&self) -> &ToolSpec {
        &self.body.spec
    }

    fn checks_input(&self) -> bool {
        self.body.checks_input
    }

    /// Always there, since the policy also refuses a tool that differs from its build.
    fn policy(&self) -> Option<&dyn ApprovalPolicy> {
        Some(self)
    }

    fn has_valid_schema(&self) -> bool {
        self.script.offer.is_none() || self.checks_input()
    }

    fn is_lost(&self) -> bool {
        self.script.offer.as_ref().is_some_and(|offer| offer.is_lost())
    }

    /// Also matches a spec from stored format 1, which wrote a tool's description and version differently.
    fn is_same_as(&self, offered: &ToolSpec) -> bool {
        let ToolBody { spec, format_1_version, .. } = &self.body;
        spec.name == offered.name
            && authored_description(spec) == authored_description(offered)
            && [Some(&spec.version), format_1_version.as_ref()].contains(&Some(&offered.version))
    }

    async fn parsed(
        &self,
        call: &ToolCall,
        context: Context,
    ) -> Result<Result<ToolCall, String>, BoxError> {
        if !self.checks_input() {
            return Ok(Ok(call.clone()));
        }
        let parsed = self.script.ask(&ParseInput { call: self.call_of(call)? }, context).await?;
        Ok(parsed.map(|input| ToolCall { arguments: input.as_str().into(), ..call.clone() }))
    }

    async fn response(
        &self,
        call: &ToolCall,
        decision: &Decision,
        context: Context,
    ) -> Result<Permission, BoxError> {
        let (approved, by) = (decision.approved, decision.by.clone());
        let current = match self.current(&context).await {
            Ok(current) => current,
            // Accept a denial despite the error: it runs no code, and the build found no response policy.
            Err(_) if !approved && self.body.has_response == Some(false) => {
                return Ok(Permission::Allowed);
            }
            Err(failure) => return Err(self.script.locate(failure).into()),
        };
        if let Some(conflict) = current.conflict.filter(|_| approved) {
            return Err(conflict.into());
        } else if !current.has_response {
            return Ok(Permission::Allowed);
        }
        let request = ReviewDecision { call: self.call_of(call)?, approved, by };
        let rejection = self.script.ask(&request, context).await?;
        Ok(rejection.map_or(Permission::Allowed, Permission::Rejected))
    }

    async fn call(&self, call: &ToolCall, context: Context) -> Result<ToolOutput, BoxError> {
        let request = Execute { call: self.call_of(call)? };
        let executed = self.script.run(&request, context).await;
        let ExecuteOutput { mut text, files, ends_turn, whole } =
            executed.map_err(|failure| self.error_of(failure))??;
        let full_output = match whole {
            Some(FullOutput::Json(json)) => Some(JsonText::parse(json)?),
            // Store a string that is valid JSON, such as "42", explicitly, or it would be read back as JSON.
            Some(FullOutput::Text) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => {
                Some(Value::from(&*text).into())
            }
            _ => None,
        };
        let mut attachments = Vec::new();
        for (name, base64) in files {
            // The tool has run, so a file that cannot be shown must not make the call look failed.
            match attachment(name, &base64) {
                Ok(attachment) => attachments.push(attachment),
                Err(why) => text += &format!("\n[A file was left out: {why}.]"),
            }
        }
        let mut output = ToolOutput::ok(text);
        (output.attachments, output.full_output, output.ends_turn) =
            (attachments, full_output, ends_turn);
        Ok(output)
    }
}

pub(super) fn invocation_of(call: &ToolCall) -> Result<ToolInvocation, BoxError> {
    let input =
        JsonText::parse(&call.arguments).map_err(|error| format!("invalid input: {error}"))?;
    Ok(ToolInvocation {
        call_id: call.id.clone(),
        tool_name: call.name.clone(),
        input,
        offered: None,
    })
}

/// The description without the note that eve-instr adds, which format 1 lacks.
fn authored_description(spec: &ToolSpec) -> &str {
    spec.description_before_note().unwrap_or(&spec.description)
}

fn attachment(name: String, base64: &str) -> Result<Attachment, BoxError> {
    let content = BASE64_STANDARD.decode(base64).map_err(|_| format!("`{name}` is not base64"))?;
    Ok(Attachment::new(name, &content)?)
}
