//! The `approval` of an `agent.ts`.

use eve_instr_model::{Approval, ApprovalPolicy, BoxError, Context, ToolCall, async_trait};

use super::{drift, script::DefinitionHandle, tool::invocation_of};
use crate::engine::requests::ReviewAnyCall;

pub(super) struct ScriptApprovalPolicy {
    pub(super) script: DefinitionHandle,
    /// Whether the build saw a policy.
    pub(super) was_set: bool,
}

#[async_trait]
impl ApprovalPolicy for ScriptApprovalPolicy {
    async fn approval(&self, call: &ToolCall, context: Context) -> Result<Approval, BoxError> {
        let request = ReviewAnyCall { call: invocation_of(call)? };
        let answer = self.script.ask(&request, context).await?;
        let module = &self.script.module;
        let asks = answer.as_ref().is_some_and(|answer| *answer != Approval::NotNeeded);
        if let Some(warning) = drift::policy_warning(module, self.was_set, answer.is_none(), asks) {
            self.script.config.events.warn(warning);
        }
        Ok(answer.unwrap_or(drift::without_policy(self.was_set)))
    }

    fn is_set(&self) -> bool {
        self.was_set
    }
}
